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

	// AfterKill multiplies the limit at which a job was OOM-killed.
	AfterKill = 1.5

	mebibyte = 1 << 20
	// A container needs this much to start.
	leastMem, leastMilliCPU = 16 * mebibyte, 10
)

// Rule says how much of a job's need a request covers.
type Rule struct{ Percentile, Headroom float64 }

// The rules of sizing: auto, and of sizing: tight.
var (
	Auto  = Rule{0.95, 1.1}
	Tight = Rule{0.9, 1.05}
)

// Need is what one run needed, in bytes or cores, and for how long it worked.
type Need struct{ Amount, Seconds float64 }

// Percentile returns the least amount that runs do not exceed for this share of their working time. So a rare, long,
// cold build counts for what it is. It sorts the needs, of which there must be some.
func Percentile(needs []Need, share float64) float64 {
	slices.SortFunc(needs, func(a, b Need) int { return cmp.Compare(a.Amount, b.Amount) })
	weight := func(need Need) float64 { return max(1, need.Seconds) }
	total := 0.0
	for _, need := range needs {
		total += weight(need)
	}
	left := share * total * (1 - 1e-12) // That forgives floating-point error.
	for _, need := range needs {
		left -= weight(need)
		if left <= 0 {
			return need.Amount
		}
	}
	return needs[len(needs)-1].Amount
}

// High returns the need that the rule covers.
func (r Rule) High(needs []Need) float64 { return Percentile(needs, r.Percentile) }

// MemRequest returns the bytes to request for runs with these peaks.
func (r Rule) MemRequest(peaks []Need) int64 {
	return max(leastMem, roundUp(r.High(peaks)*r.Headroom, mebibyte))
}

// MilliCPU returns the thousandths of a core to request for runs that used these cores on average.
func (r Rule) MilliCPU(cores []Need) int64 {
	return roundUp(r.High(cores)*r.Headroom*1000, leastMilliCPU)
}

// Requests are what a rule gives a job. One is 0 if there are too few runs.
type Requests struct{ MemRequest, MilliCPU int64 }

// Size is what a job's recent runs say that it needs.
type Size struct {
	// Requests is by the rule Auto.
	Requests
	Tight Requests
	// Runs counts the runs whose memory is known, and Seen counts them all. Named counts those of Runs that have a
	// Member.
	Runs, Seen, Named int
	// MemLimit is the limit to give a job that was OOM-killed at KilledAt. Both are 0 for any other job.
	MemLimit, KilledAt int64
	// Room is what every node on which it has run has.
	Room usage.Room
	// IsStranded is set if a raise has left a pod of the job with no node.
	IsStranded bool
	// Last is when the newest run ended.
	Last time.Time
}

// Size works out what the job needs, from the runs that still count at the time now. A pool needs what the largest of
// its jobs does.
func (r *Recent) Size(now time.Time) Size {
	size := Size{IsStranded: now.Sub(r.StrandedAt) <= KeepFor}
	peaks, cores, timed := map[uint32][]Need{}, map[uint32][]Need{}, 0
	for _, run := range r.Runs {
		if now.Sub(run.End()) > KeepFor {
			continue
		}
		size.Seen++
		size.Room = size.Room.Least(run.Room)
		if run.MemNeed() > 0 {
			peaks[run.Member] = append(peaks[run.Member], Need{float64(run.MemNeed()), run.Seconds})
			size.Runs++
		}
		if run.Cores() > 0 {
			cores[run.Member] = append(cores[run.Member], Need{run.Cores(), run.Seconds})
			timed++
		}
		if run.End().After(size.Last) {
			size.Last = run.End()
		}
	}
	size.Named = size.Runs - len(peaks[0])
	if size.Runs >= MinRuns {
		size.MemRequest, size.Tight.MemRequest = largest(peaks, Auto.MemRequest), largest(peaks, Tight.MemRequest)
	}
	if timed >= MinRuns {
		size.MilliCPU, size.Tight.MilliCPU = largest(cores, Auto.MilliCPU), largest(cores, Tight.MilliCPU)
	}
	if r.KilledAt > 0 && !size.Last.IsZero() {
		size.KilledAt = r.KilledAt
		size.MemLimit = roundUp(float64(r.KilledAt)*AfterKill, mebibyte)
	}
	return size
}

func largest(members map[uint32][]Need, requestFor func([]Need) int64) (request int64) {
	for _, needs := range members {
		request = max(request, requestFor(needs))
	}
	return request
}

// roundUp rounds a value up to a multiple of step. It forgives floating-point error, so that 100 times 1.1 is 110.
func roundUp(value float64, step int64) int64 {
	return int64(math.Ceil(value/float64(step)-1e-9)) * step
}
