// Package advice works out better defaults for profiles from their runs, and edits the files that hold them.
package advice

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Pool holds the runs of one role under one profile. The job containers of a pod count as one, since a default request is their budget.
type Pool struct {
	Profile, Role string
	// Peaks and Cores have a value for each run in which that was measured, and the requests one for each run.
	Peaks, Cores             []float64
	MemRequests, CPURequests []float64
	// Hours is how long they all ran.
	Hours float64
	// Runs are those of single containers, since a limit is for each.
	Runs []sizing.Run
}

// PoolsOf returns the pools by profile, and then in the order of the roles.
func PoolsOf(rows []sizing.Row) []*Pool {
	type key struct {
		role string
		sizing.Job
	}
	// Runs of the containers of one job, by container.
	jobs := map[key]map[string][]sizing.Run{}
	for _, row := range rows {
		k := key{row.Role, row.Job}
		if row.Role == "job" {
			k.Container = ""
		}
		if jobs[k] == nil {
			jobs[k] = map[string][]sizing.Run{}
		}
		jobs[k][row.Container] = append(jobs[k][row.Container], row.Run)
	}
	pools := map[[2]string]*Pool{}
	for k, containers := range jobs {
		name := [2]string{k.Profile, k.role}
		if pools[name] == nil {
			pools[name] = &Pool{Profile: k.Profile, Role: k.role}
		}
		pools[name].add(containers)
	}
	return slices.SortedFunc(maps.Values(pools), func(a, b *Pool) int {
		return cmp.Or(cmp.Compare(a.Profile, b.Profile), cmp.Compare(slices.Index(profiles.Roles(), a.Role), slices.Index(profiles.Roles(), b.Role)))
	})
}

func (p *Pool) add(containers map[string][]sizing.Run) {
	sum := func(a, b float64) float64 { return a + b }
	need, longest := sum, 0.0
	for name, runs := range containers {
		// Tekton's steps run in turn, so the largest counts.
		if strings.HasPrefix(name, "step-") {
			need = func(a, b float64) float64 { return max(a, b) }
		}
		seconds := 0.0
		for _, run := range runs {
			seconds += run.Seconds
		}
		p.Runs, longest = append(p.Runs, runs...), max(longest, seconds)
	}
	p.Hours += longest / 3600
	p.Peaks = append(p.Peaks, together(containers, need, func(r sizing.Run) (float64, bool) { return float64(r.MemNeed()), r.MemNeed() > 0 })...)
	p.Cores = append(p.Cores, together(containers, need, func(r sizing.Run) (float64, bool) { return r.Cores(), r.Cores() > 0 })...)
	p.MemRequests = append(p.MemRequests, together(containers, sum, func(r sizing.Run) (float64, bool) { return float64(r.MemRequest), true })...)
	p.CPURequests = append(p.CPURequests, together(containers, sum, func(r sizing.Run) (float64, bool) { return r.CPURequest, true })...)
}

// together combines the containers' values rank by rank. A run does not say which pod it was in, so their high runs are taken to coincide.
func together(containers map[string][]sizing.Run, combine func(a, b float64) float64, valueOf func(sizing.Run) (float64, bool)) []float64 {
	var lists [][]float64
	count := 0
	for _, runs := range containers {
		var values []float64
		for _, run := range runs {
			if value, isKnown := valueOf(run); isKnown {
				values = append(values, value)
			}
		}
		if slices.Sort(values); len(values) > 0 {
			lists, count = append(lists, values), max(count, len(values))
		}
	}
	combined := make([]float64, count)
	for i := range combined {
		for _, values := range lists {
			combined[i] = combine(combined[i], values[i*len(values)/count])
		}
	}
	return combined
}

// Typical returns the defaults that the runs seem to have had.
func (p *Pool) Typical() (typical Defaults) {
	counts := map[int64]int{}
	for _, run := range p.Runs {
		counts[run.MemLimit]++
	}
	commonest := slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b int64) int { return cmp.Compare(counts[a], counts[b]) })
	typical.Memory = Bounds{Request: sizing.Percentile(p.MemRequests, 0.5), Limit: float64(commonest)}
	typical.CPU.Request = sizing.Percentile(p.CPURequests, 0.5)
	return typical
}
