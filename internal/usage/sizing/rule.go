// Package sizing is the rule that sizes a job from its recent runs. It has no client and no clock.
package sizing

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// The figures of the rule. docs/sizing.md gives the reason for each.
const (
	// MinRuns is how many measured runs it takes to size a job.
	MinRuns = 5
	// KeepRuns and KeepFor bound the runs of a job that count.
	KeepRuns = 100
	KeepFor  = 30 * 24 * time.Hour

	percentile = 0.95
	headroom   = 1.1
	// AfterKill multiplies the limit at which a job was OOM-killed.
	AfterKill = 1.5

	mebibyte = 1 << 20
	// A container needs this much to start.
	leastMem, leastMilliCPU = 16 * mebibyte, 10
)

// Recent holds one job's recent runs.
type Recent struct {
	// Runs is ordered by start.
	Runs []usage.Run
	// KilledAt is the highest limit at which the job was ever OOM-killed. It is kept after that run is dropped.
	// Otherwise the limit would fall back every KeepRuns runs, and the job would be killed again.
	KilledAt int64
}

// Add records a run, and reports whether it is new. Of two records of one run it keeps the one with the higher peak,
// or else the longer, and a kill that either saw.
func (r *Recent) Add(run usage.Run) bool {
	if run.OOMKilled {
		r.KilledAt = max(r.KilledAt, run.MemLimit)
	}
	i, known := slices.BinarySearchFunc(r.Runs, run, compareRuns)
	if known {
		run.OOMKilled = run.OOMKilled || r.Runs[i].OOMKilled
		if cmp.Or(cmp.Compare(run.MemPeak, r.Runs[i].MemPeak), cmp.Compare(run.Seconds, r.Runs[i].Seconds)) > 0 {
			r.Runs[i] = run
		}
		r.Runs[i].OOMKilled = run.OOMKilled
		return false
	}
	if i == 0 && len(r.Runs) >= KeepRuns {
		return false
	}
	r.Runs = slices.Insert(r.Runs, i, run)
	r.KeepNewest(KeepRuns)
	return true
}

// Find returns the record that it has of the run, if it has one.
func (r *Recent) Find(run usage.Run) (_ usage.Run, isKnown bool) {
	if i, known := slices.BinarySearchFunc(r.Runs, run, compareRuns); known {
		return r.Runs[i], true
	}
	return usage.Run{}, false
}

// compareRuns orders a job's runs by start, and then by serial. Two records of one run are equal.
func compareRuns(a, b usage.Run) int {
	return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Serial, b.Serial))
}

// KeepNewest drops all but that many runs.
func (r *Recent) KeepNewest(count int) { r.Runs = r.Runs[max(0, len(r.Runs)-count):] }

// Expire drops the runs that are too old to count.
func (r *Recent) Expire(now time.Time) {
	r.Runs = slices.DeleteFunc(r.Runs, func(run usage.Run) bool { return now.Sub(run.End()) > KeepFor })
}

// Size is what a job's recent runs say that it needs. A request is 0 if there are too few runs.
type Size struct {
	// Runs counts the runs whose memory is known, and Seen counts them all.
	Runs, Seen           int
	MemRequest, MilliCPU int64
	// MemLimit is the limit to give a job that was OOM-killed at KilledAt. Both are 0 for any other job.
	MemLimit, KilledAt int64
	// Last is when the newest run ended.
	Last time.Time
}

// Size works out what the job needs, from the runs that still count at the time now.
func (r *Recent) Size(now time.Time) Size {
	var size Size
	var peaks, cores []float64
	for _, run := range r.Runs {
		if now.Sub(run.End()) > KeepFor {
			continue
		}
		size.Seen++
		if need := run.MemNeed(); need > 0 {
			peaks = append(peaks, float64(need))
		}
		if run.Cores() > 0 {
			cores = append(cores, run.Cores())
		}
		if run.End().After(size.Last) {
			size.Last = run.End()
		}
	}
	size.Runs = len(peaks)
	if len(peaks) >= MinRuns {
		size.MemRequest = MemRequestFor(peaks)
	}
	if len(cores) >= MinRuns {
		size.MilliCPU = MilliCPUFor(cores)
	}
	if r.KilledAt > 0 && !size.Last.IsZero() {
		size.KilledAt = r.KilledAt
		size.MemLimit = roundUp(float64(r.KilledAt)*AfterKill, mebibyte)
	}
	return size
}

// MemRequestFor returns the bytes to request for runs with these peaks.
func MemRequestFor(peaks []float64) int64 {
	return max(leastMem, roundUp(High(peaks)*headroom, mebibyte))
}

// MilliCPUFor returns the thousandths of a core to request for runs that used these cores on average.
func MilliCPUFor(cores []float64) int64 {
	return roundUp(High(cores)*headroom*1000, leastMilliCPU)
}

// High returns the 95th percentile of the values. It sorts them.
func High(values []float64) float64 { return Percentile(values, percentile) }

// Percentile returns the least of the values that this share of them do not exceed. It sorts them.
func Percentile(values []float64, share float64) float64 {
	slices.Sort(values)
	return values[max(0, int(math.Ceil(share*float64(len(values))))-1)]
}

// roundUp rounds a value up to a multiple of step. It forgives floating-point error, so that 100 times 1.1 is 110.
func roundUp(value float64, step int64) int64 {
	return int64(math.Ceil(value/float64(step)-1e-9)) * step
}
