package advice

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/usage/sizing"
)

// MinRuns is how many measured runs it takes to advise on a default, which many jobs share.
const MinRuns = 10

const (
	mebibyte, gibibyte = 1 << 20, 1 << 30
	// A request is worth changing only by at least this share of it.
	worthwhile = 0.1
	// A limit is too tight if runs often reach this share of it.
	tight = 0.9
)

// The fields that are advised on, without their role.
const (
	MemRequest = "default_mem_request"
	MemLimit   = "default_mem_limit"
	CPURequest = "default_cpu_request"
)

// Bounds are a role's settings for one resource, in bytes or cores. What is not set is 0.
type Bounds struct{ Request, Limit, Cap, PodCap float64 }

// reserved returns what a container with these defaults reserves. With no request, that is its limit.
func (b Bounds) reserved() float64 { return cmp.Or(b.Request, b.Limit) }

// within lowers a request to the limit and the caps, where those are set.
func (b Bounds) within(request float64) float64 {
	for _, most := range []float64{b.Limit, b.Cap, b.PodCap} {
		if most > 0 {
			request = min(request, most)
		}
	}
	return request
}

// Defaults are a role's settings as they stand.
type Defaults struct {
	Memory, CPU Bounds
	// IsAuto is set under sizing: auto, where a default request serves only the jobs that are not known yet.
	IsAuto bool
}

// Advice is a better value for one field.
type Advice struct {
	Field    string
	From, To float64
	Evidence string
	// reserved is what the runs held, in byte-hours or core-hours, and hours is for how long. Both are 0 for a limit.
	reserved, hours float64
}

// Saving returns the GiB-hours or core-hours that the runs would have saved at this value. It is negative for a cost.
func (a Advice) Saving(value float64) float64 {
	if a.Field == CPURequest {
		return a.reserved - value*a.hours
	}
	return (a.reserved - value*a.hours) / gibibyte
}

// Text returns a value of the field as a profile would hold it.
func (a Advice) Text(value float64) string {
	if a.Field == CPURequest {
		return resource.NewMilliQuantity(int64(math.Round(value*1000)), resource.DecimalSI).String()
	}
	return resource.NewQuantity(int64(value), resource.BinarySI).String()
}

// Advise returns better values for the defaults that the pool's role has now. It never lowers a limit. remark says
// what it cannot advise on, and why.
func (p *Pool) Advise(now Defaults) (list []Advice, remark string) {
	if len(p.Memory) < MinRuns {
		remark = fmt.Sprintf("too few runs: %d measured, and it takes %d", len(p.Memory), MinRuns)
		return nil, remark + p.describeKills("; %d of them were OOM-killed")
	}
	memory := now.Memory
	limit := cmp.Or(memory.Limit, memory.Cap) // With no default, the cap is the limit.
	isRaised := false
	switch why := p.tightness(limit); {
	case why == "":
		remark = p.describeKills(
			"%d runs were OOM-killed at a limit that is not today's default; podtailor usage --by job shows which",
		)
	case limit == memory.Cap:
		remark = why + ", which is max_mem; raise that, or move those jobs to a larger profile"
	default:
		memory.Limit = Bounds{Cap: memory.Cap}.within(tidyBytes(limit * sizing.AfterKill))
		list = append(list, Advice{Field: MemLimit, From: limit, To: memory.Limit, Evidence: why})
		isRaised = true
	}
	request, isWorthIt := adviseRequest(MemRequest, p.Memory, now.Memory.reserved(), now.IsAuto, memory.memRequestFor)
	// With no default request, a higher limit would be reserved too.
	offsetsRaise := isRaised && now.Memory.Request == 0 && request.To > 0
	if isWorthIt || offsetsRaise {
		list = slices.Insert(list, 0, request)
	}
	request, isWorthIt = adviseRequest(CPURequest, p.CPU, now.CPU.reserved(), now.IsAuto, now.CPU.cpuRequestFor)
	if isWorthIt {
		list = append(list, request)
	}
	return list, remark
}

// memRequestFor returns the bytes to request for runs with these needs, and what 95% of those runs did.
func (b Bounds) memRequestFor(needs []float64) (request float64, evidence string) {
	request = b.within(tidyBytes(float64(sizing.MemRequestFor(needs))))
	return request, "peaked at or below " + Bytes(sizing.High(needs))
}

// cpuRequestFor returns the cores to request for runs with these needs, and what 95% of those runs did.
func (b Bounds) cpuRequestFor(needs []float64) (request float64, evidence string) {
	request = b.within(tidyCores(sizing.MilliCPUFor(needs)))
	return request, "averaged at most " + strconv.FormatFloat(sizing.High(needs), 'g', 3, 64) + " cores"
}

// adviseRequest applies a rule to the samples that the default request reaches; now is that default. The advice is
// empty if those samples are too few.
func adviseRequest(
	field string,
	all Samples,
	now float64,
	isAuto bool,
	rule func(needs []float64) (request float64, evidence string),
) (a Advice, isWorthIt bool) {
	samples, isSure := all.reachedBy(now, isAuto)
	if len(samples) < MinRuns {
		return a, false
	}
	value, evidence := rule(samples.Needs())
	a = Advice{Field: field, From: now, To: value, Evidence: fmt.Sprintf("95%% of %d runs %s", len(samples), evidence)}
	a.reserved, a.hours = samples.Reserved()
	if !isSure {
		a.Evidence += ", though few had today's default, so they may set their own request"
	}
	differsEnough := math.Abs(a.To-a.From) >= worthwhile*a.From
	// Where there is no default and the runs set their own request, a default would reach none.
	reachesAny := a.From > 0 || slices.ContainsFunc(samples, func(s Sample) bool { return s.Request == 0 })
	return a, differsEnough && reachesAny
}

// describeKills fills the format with the number of runs that were OOM-killed. It returns "" if there were none.
func (p *Pool) describeKills(format string) string {
	kills := 0
	for _, run := range p.Runs {
		if run.OOMKilled {
			kills++
		}
	}
	if kills == 0 {
		return ""
	}
	return fmt.Sprintf(format, kills)
}

// tightness says why the limit is too low for the runs that had it, or returns "".
func (p *Pool) tightness(limit float64) string {
	var peaks []float64
	kills := 0
	for _, run := range p.Runs {
		if limit > 0 && float64(run.MemLimit) == limit && run.MemNeed() > 0 {
			peaks = append(peaks, float64(run.MemNeed()))
			if run.OOMKilled {
				kills++
			}
		}
	}
	switch {
	case kills > 0:
		return fmt.Sprintf("%d of %d runs were OOM-killed at %s", kills, len(peaks), Bytes(limit))
	case len(peaks) >= MinRuns && sizing.High(peaks) > tight*limit:
		return fmt.Sprintf("over 5%% of %d runs came within a tenth of the limit of %s", len(peaks), Bytes(limit))
	}
	return ""
}

// tidyBytes rounds up, by at most a sixteenth, to a size that people would write.
func tidyBytes(size float64) float64 {
	step := max(mebibyte, math.Exp2(math.Floor(math.Log2(size))-4))
	return math.Ceil(size/step) * step
}

// tidyCores turns thousandths of a core into cores, rounded up to two significant digits.
func tidyCores(milli int64) float64 {
	step := math.Pow(10, math.Floor(math.Log10(float64(milli)))-1)
	return math.Ceil(float64(milli)/step) * step / 1000
}

// Bytes returns a size for people to read, such as 1.4Gi.
func Bytes(size float64) string {
	if size < gibibyte {
		return fmt.Sprintf("%.0fMi", math.Ceil(size/mebibyte))
	}
	return strconv.FormatFloat(math.Round(size/gibibyte*10)/10, 'f', -1, 64) + "Gi"
}
