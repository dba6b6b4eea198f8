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
	// IsAuto is set under sizing, where a default request serves only the jobs that are not known yet.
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

// Advise returns better values for the defaults that the pool's role has now. It never lowers a limit. remarks say
// what it cannot advise on, or has held back from, and why.
func (p *Pool) Advise(now Defaults) (list []Advice, remarks []string) {
	if len(p.Memory) < MinRuns {
		tooFew := fmt.Sprintf("too few runs: %d measured, and it takes %d", len(p.Memory), MinRuns)
		return nil, []string{tooFew + p.describeKills("; %d of them were OOM-killed")}
	}
	memory := now.Memory
	limit := cmp.Or(memory.Limit, memory.Cap) // With no default, the cap is the limit.
	isRaised := false
	switch why := p.tightness(limit); {
	case why == "":
		const elsewhere = "%d runs were OOM-killed at a limit that is not today's default; podtailor usage --by job shows which"
		remarks = append(remarks, p.describeKills(elsewhere))
	case limit == memory.Cap:
		remarks = append(remarks, why+", which is max_mem; raise that, or move those jobs to a larger profile")
	default:
		memory.Limit = Bounds{Cap: memory.Cap}.within(tidyBytes(limit * sizing.AfterKill))
		list = append(list, Advice{Field: MemLimit, From: limit, To: memory.Limit, Evidence: why})
		isRaised = true
	}
	forMemory := p.adviseRequest(memoryMeasure, p.Memory, now.Memory.reserved(), memory, now.IsAuto)
	// With no default request, a higher limit would be reserved too.
	offsetsRaise := isRaised && now.Memory.Request == 0 && now.Memory.Limit > 0
	if offsetsRaise && forMemory.To == 0 {
		const why = "keeps what is reserved as it is, under the higher limit"
		forMemory.Advice = Advice{Field: MemRequest, From: now.Memory.Limit, To: now.Memory.Limit, Evidence: why}
	}
	if forMemory.isWorthIt || offsetsRaise {
		list = slices.Insert(list, 0, forMemory.Advice)
	}
	forCPU := p.adviseRequest(cpuMeasure, p.CPU, now.CPU.reserved(), now.CPU, now.IsAuto)
	if forCPU.isWorthIt {
		list = append(list, forCPU.Advice)
	}
	remarks = slices.Concat(remarks, forMemory.remarks, forCPU.remarks)
	return list, slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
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
	var peaks []sizing.Need
	kills := 0
	for _, run := range p.Runs {
		if limit > 0 && float64(run.MemLimit) == limit && run.MemNeed() > 0 {
			peaks = append(peaks, sizing.Need{Amount: float64(run.MemNeed()), Seconds: run.Seconds})
			if run.OOMKilled {
				kills++
			}
		}
	}
	switch {
	case kills > 0:
		return fmt.Sprintf("%d of %d runs were OOM-killed at %s", kills, len(peaks), Bytes(limit))
	case len(peaks) >= MinRuns && sizing.Auto.High(peaks) > tight*limit:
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
