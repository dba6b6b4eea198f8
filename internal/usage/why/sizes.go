package why

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/pkg/runners"
)

// kind is a resource of which a container has a request and a limit. Its amounts are in bytes or cores.
type kind struct {
	name corev1.ResourceName
	// noun is its name for people. capField and podCapField are its caps in a profile.
	noun, capField, podCapField string
	text                        func(float64) string
	// request and limit return 0 for an amount that is not set, or that the record does not keep.
	request, limit func(*usage.Row) float64
}

func sizeText(bytes float64) string { return report.Size(int64(bytes)) }

var (
	memory = kind{
		name: corev1.ResourceMemory, noun: "memory", capField: "max_mem", podCapField: "max_pod_mem",
		text:    sizeText,
		request: func(row *usage.Row) float64 { return float64(row.MemRequest) },
		limit:   func(row *usage.Row) float64 { return float64(row.MemLimit) },
	}
	cpu = kind{
		name: corev1.ResourceCPU, noun: "CPU", capField: "max_cpu", podCapField: "max_pod_cpu",
		text:    func(cores float64) string { return usage.Cores(cores).String() },
		request: func(row *usage.Row) float64 { return row.CPURequest },
		limit:   func(row *usage.Row) float64 { return row.CPULimit },
	}
	disk = kind{
		name: corev1.ResourceEphemeralStorage, noun: "disk", capField: "max_ephemeral",
		text:    sizeText,
		request: func(*usage.Row) float64 { return 0 },
		limit:   func(*usage.Row) float64 { return 0 },
	}
	kinds = map[corev1.ResourceName]kind{memory.name: memory, cpu.name: cpu, disk.name: disk}
)

// size is a container's request or limit, with where it came from.
type size struct {
	kind
	row     *usage.Row
	isLimit bool
	amount  float64
	// field is the profile's that gave it, if one did. origin words its source, and is empty if that is not known.
	field, origin string
}

// String returns, for example, "2Gi (default_mem_limit of profile small)".
func (s size) String() string { return s.text(s.amount) + aside(s.origin) }

func (q *inquiry) limitOf(row *usage.Row, k kind) size {
	return q.withOrigin(size{kind: k, row: row, isLimit: true, amount: k.limit(row)})
}

func (q *inquiry) requestOf(row *usage.Row, k kind) size {
	return q.withOrigin(size{kind: k, row: row, amount: k.request(row)})
}

func (q *inquiry) withOrigin(s size) size {
	source := q.note[usage.SizeKey(nameOf(s.row), runners.Slot{Resource: s.name, IsLimit: s.isLimit})]
	field, isAdjusted := strings.CutSuffix(source, usage.AdjustedMark)
	switch {
	case source == "" && (len(q.note) == 0 || s.amount == 0):
	case source == "":
		s.origin = "set by the job or its runner"
	case source == usage.FromOutside:
		s.origin = "set by a LimitRange or another webhook"
	case isAdjusted:
		s.field, s.origin = field, q.ofProfile(field)+", adjusted to fit this pod"
	default:
		s.field, s.origin = field, q.ofProfile(field)
	}
	return s
}

// ceiling returns the highest limit that the job may ask for, and what sets that. It returns 0 if nothing does.
func (q *inquiry) ceiling(s size) (most float64, by string) {
	consider := func(key string, taken float64, name string) {
		value, isSet := amountOf(q.note[key])
		if isSet && (by == "" || value-taken < most) {
			most, by = max(0, value-taken), name
		}
	}
	consider(s.capField, 0, q.ofProfile(s.capField))
	consider(usage.LimitRangeKey(s.name), 0, "the namespace's LimitRange")
	// Kubernetes copies a limit that comes alone into the request, which then counts against the pod's cap.
	others := 0.0
	for i := range q.Pod.Rows {
		if other := &q.Pod.Rows[i]; other != s.row && !other.IsInit() {
			others += s.request(other)
		}
	}
	consider(s.podCapField, others, q.ofProfile(s.podCapField))
	return most, by
}

// amountOf reads a quantity.
func amountOf(text string) (amount float64, isOne bool) {
	quantity, err := resource.ParseQuantity(text)
	return quantity.AsApproximateFloat64(), err == nil
}
