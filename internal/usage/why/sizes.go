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
	limit := size{kind: k, row: row, isLimit: true, amount: k.limit(row)}
	if k.name == disk.name {
		limit.amount, _ = amountOf(q.note[usage.DiskLimitKey(nameOf(row))])
	}
	return q.withOrigin(limit)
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

// ceiling returns the most that the job may ask for, and what sets that. by is empty if nothing does.
func (q *inquiry) ceiling(s size) (most float64, by string) {
	consider := func(value float64, isSet bool, name string) {
		if isSet && (by == "" || value < most) {
			most, by = value, name
		}
	}
	value, isSet := amountOf(q.note[s.capField])
	consider(value, isSet, q.ofProfile(s.capField))
	value, isSet = amountOf(q.note[usage.LimitRangeKey(s.name)])
	consider(value, isSet, "the namespace's LimitRange")
	value, isSet = q.roomUnderPodCap(s)
	consider(value, isSet && !s.isLimit, q.ofProfile(s.podCapField))
	return most, by
}

// roomUnderPodCap returns what the other containers leave of the cap on the pod's requests, if there is one.
func (q *inquiry) roomUnderPodCap(s size) (room float64, isCapped bool) {
	room, isCapped = amountOf(q.note[s.podCapField])
	for i := range q.Pod.Rows {
		if other := &q.Pod.Rows[i]; other != s.row && !other.IsInit() {
			room -= s.request(other)
		}
	}
	return max(0, room), isCapped
}

// amountOf reads a quantity.
func amountOf(text string) (amount float64, isOne bool) {
	quantity, err := resource.ParseQuantity(text)
	return quantity.AsApproximateFloat64(), err == nil
}
