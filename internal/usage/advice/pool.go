// Package advice works out better defaults for profiles from their runs, and which field of which profile to change.
package advice

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Pool holds the runs of one role under one profile. The job containers of a pod count as one, since a default request
// is a budget that they share.
type Pool struct {
	Profile, Role string
	// Memory and CPU have a sample for each pod in which that was measured, in the order of their starts.
	Memory, CPU Samples
	// Runs has the run of each single container, since a limit applies to each.
	Runs []usage.Run
	// MayHideWork is set if some of the containers are Docker daemons, whose own containers may not be measured.
	MayHideWork bool
	// Room is what all their nodes have. It is zero if no node is on record.
	Room usage.Room
}

// Sample is what one pod's containers of a role requested and needed, in bytes or cores.
type Sample struct {
	Job                  usage.Job
	Request, Need, Hours float64
	// IsOwn is set if the record says that the job gave the request, or a part of it, itself.
	IsOwn bool
}

// Samples are those of one resource.
type Samples []Sample

// Pools sorts the runs into pools. They are ordered by profile, and then in the order of the roles.
func (r *Recent) Pools() []*Pool {
	pools := map[[2]string]*Pool{}
	add := func(rows []usage.Row) {
		name := [2]string{rows[0].Profile, rows[0].Role}
		if pools[name] == nil {
			pools[name] = &Pool{Profile: rows[0].Profile, Role: rows[0].Role}
		}
		pools[name].add(rows)
	}
	for _, profile := range r.byProfile {
		profile.sort()
		for _, pod := range profile.pods {
			var jobs []usage.Row
			for i, row := range pod {
				if row.Role == "job" {
					jobs = append(jobs, row)
				} else {
					add(pod[i : i+1])
				}
			}
			if len(jobs) > 0 {
				add(jobs)
			}
		}
	}
	return slices.SortedFunc(maps.Values(pools), func(a, b *Pool) int {
		return cmp.Or(
			cmp.Compare(a.Profile, b.Profile),
			cmp.Compare(slices.Index(profiles.Roles(), a.Role), slices.Index(profiles.Roles(), b.Role)),
		)
	})
}

func (p *Pool) add(pod []usage.Row) {
	var memory, cpu Sample
	var length time.Duration
	for _, row := range pod {
		p.Runs = append(p.Runs, row.Run)
		p.MayHideWork = p.MayHideWork || row.MayHideWork()
		p.Room = p.Room.Least(row.Room)
		memory.IsOwn, cpu.IsOwn = memory.IsOwn || row.OwnsMemory, cpu.IsOwn || row.OwnsCPU
		length = max(length, row.End().Sub(pod[0].Start))
		memory.add(row, float64(row.MemRequest), float64(row.MemNeed()))
		cpu.add(row, row.CPURequest, row.Cores())
	}
	memory.Hours, cpu.Hours = length.Hours(), length.Hours()
	if memory.Need > 0 {
		p.Memory = append(p.Memory, memory)
	}
	if cpu.Need > 0 {
		p.CPU = append(p.CPU, cpu)
	}
}

// add counts one of the pod's containers. Steps work in turn, so together they need only what the largest does.
func (s *Sample) add(row usage.Row, request, need float64) {
	s.Job = row.Job
	s.Request += request
	if row.IsStep() {
		s.Need = max(s.Need, need)
	} else {
		s.Need += need
	}
}

// Needs returns what each sample needed.
func (s Samples) Needs() []sizing.Need {
	needs := make([]sizing.Need, len(s))
	for i, sample := range s {
		needs[i] = sizing.Need{Amount: sample.Need, Seconds: sample.Hours * 3600}
	}
	return needs
}

// byJob sorts the samples by their jobs, whatever their containers are called.
func (s Samples) byJob() map[usage.Job]Samples {
	jobs := map[usage.Job]Samples{}
	for _, sample := range s {
		job := sample.Job
		job.Container = ""
		jobs[job] = append(jobs[job], sample)
	}
	return jobs
}

// usualNeed is what the samples needed for half of their time.
func (s Samples) usualNeed() float64 { return sizing.Percentile(s.Needs(), 0.5) }

// areMostlyUnnamed reports whether most of the samples are of pods that name no job.
func (s Samples) areMostlyUnnamed() bool {
	return 2*len(s.where(func(sample Sample) bool { return sample.Job.Name == "" })) > len(s)
}

// Usual returns the commonest request, and whether at least half of the samples had it.
func (s Samples) Usual() (request float64, isMost bool) {
	counts := map[float64]int{}
	for _, sample := range s {
		counts[sample.Request]++
		if counts[sample.Request] > counts[request] {
			request = sample.Request
		}
	}
	return request, 2*counts[request] >= len(s)
}

// reachedBy returns the samples whose pods got the default request, which today is request. It leaves out the pods that
// set their own, as far as that can be told. A pod that got the default had today's, or an earlier one that no pod has
// had since today's began. If few had today's, the usual request stands in for it, and isSure is set only if those few
// are at least half of the samples.
func (s Samples) reachedBy(request float64, isAuto bool) (reached Samples, isSure bool) {
	s = s.where(func(sample Sample) bool { return !sample.IsOwn })
	// A budget loses a little when it is divided among containers.
	hasTodays := func(sample Sample) bool { return sample.Request <= request && request-sample.Request <= 0.02*request }
	matching := s.where(hasTodays)
	if isAuto {
		return matching, true
	}
	if len(matching) < MinRuns {
		usual, isMost := s.Usual()
		reached = s.where(func(sample Sample) bool { return !isMost || sample.Request == usual || hasTodays(sample) })
		return reached, 2*len(matching) >= len(s)
	}
	first := slices.IndexFunc(s, hasTodays)
	earlier, wasMost := s[:first].Usual()
	hasEarlier := func(sample Sample) bool { return sample.Request == earlier }
	wasDefault := wasMost && !slices.ContainsFunc(s[first:], hasEarlier)
	return s.where(func(sample Sample) bool { return hasTodays(sample) || wasDefault && hasEarlier(sample) }), true
}

// where returns a copy with only the samples that keep accepts.
func (s Samples) where(keep func(Sample) bool) Samples {
	return slices.DeleteFunc(slices.Clone(s), func(sample Sample) bool { return !keep(sample) })
}

// Reserved returns the byte-hours or core-hours that the samples held, and their hours.
func (s Samples) Reserved() (reserved, hours float64) {
	for _, sample := range s {
		reserved += sample.Request * sample.Hours
		hours += sample.Hours
	}
	return reserved, hours
}
