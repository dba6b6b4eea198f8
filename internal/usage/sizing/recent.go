package sizing

import (
	"cmp"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// Recent holds one job's recent runs.
type Recent struct {
	// Runs is ordered by start.
	Runs []usage.Run
	// KilledAt is the highest limit at which the job was ever OOM-killed. It is kept after that run is dropped.
	// Otherwise the limit would fall back every KeepRuns runs, and the job would be killed again.
	KilledAt int64
	// StrandedAt is when a pod of the job last found no node because its requests had been raised, or zero.
	StrandedAt time.Time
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
			run.Room, run.Member = cmp.Or(run.Room, r.Runs[i].Room), cmp.Or(run.Member, r.Runs[i].Member)
			r.Runs[i] = run
		}
		r.Runs[i].OOMKilled = run.OOMKilled
		return false
	}
	if i == 0 && len(r.Runs) >= KeepRuns {
		return false
	}
	r.Runs = slices.Insert(r.Runs, i, run)
	r.Keep(KeepRuns)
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

// Keep drops all but that many runs. The oldest go first, except in a pool.
func (r *Recent) Keep(count int) {
	for len(r.Runs) > count && r.isPool() {
		i := r.leastTelling()
		r.Runs = slices.Delete(r.Runs, i, i+1)
	}
	r.Runs = r.Runs[max(0, len(r.Runs)-count):]
}

// isPool reports whether the runs are known to be of several jobs, which admission cannot tell apart.
func (r *Recent) isPool() bool {
	return slices.ContainsFunc(r.Runs, func(run usage.Run) bool { return run.Member != r.Runs[0].Member })
}

// leastTelling returns the run that a pool misses least: the oldest of a job that has plenty, or else the oldest of the
// job that needs least. A pool is sized for its largest job, which a matrix of small ones must not push out.
func (r *Recent) leastTelling() int {
	const plenty = 20
	var mostMemory, mostCores float64
	for _, run := range r.Runs {
		mostMemory, mostCores = max(mostMemory, float64(run.MemNeed())), max(mostCores, run.Cores())
	}
	counts, needs := map[uint32]int{}, map[uint32]float64{}
	for _, run := range r.Runs {
		counts[run.Member]++
		share := max(float64(run.MemNeed())/max(1, mostMemory), run.Cores()/max(0.001, mostCores))
		needs[run.Member] = max(needs[run.Member], share)
	}
	least := 0
	for i, run := range r.Runs {
		if counts[run.Member] > plenty {
			return i
		}
		if needs[run.Member] < needs[r.Runs[least].Member] {
			least = i
		}
	}
	return least
}

// Expire drops the runs that are too old to count.
func (r *Recent) Expire(now time.Time) {
	r.Runs = slices.DeleteFunc(r.Runs, func(run usage.Run) bool { return now.Sub(run.End()) > KeepFor })
}
