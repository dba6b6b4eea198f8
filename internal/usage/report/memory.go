package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// NearLimit is the share of its memory limit from which a run counts as close to it.
const NearLimit = 0.9

// Profile is one profile's totals, and how its runs' memory compares with their requests and limits.
type Profile struct {
	*Group
	// Near counts the runs that came close to their limit, but were not killed. LeastNear is the lowest share of its
	// limit that any of them reached.
	Near      int     `json:"near,omitempty"`
	LeastNear float64 `json:"leastNear,omitempty"`
	// Containers has the one that reserved the most first.
	Containers []*ContainerPeaks `json:"containers"`
	// Killed and Roomy hold the few jobs with the most kills, and with the most unused memory.
	Killed []*JobMemory `json:"killed,omitempty"`
	Roomy  []*JobMemory `json:"roomy,omitempty"`
}

// JobMemory is the memory of one container of one job.
type JobMemory struct {
	usage.Job
	Runs  int `json:"runs"`
	Kills int `json:"kills,omitempty"`
	// Request and Limit are those of its latest run. IsOwn is set if the record says that the job gave that request.
	Request int64 `json:"request"`
	Limit   int64 `json:"limit"`
	IsOwn   bool  `json:"isOwn,omitempty"`
	Peak    int64 `json:"peak"`

	latest time.Time
	// unused is in byte-seconds.
	unused float64
}

// memorySurvey gathers the memory of runs in bounded room.
type memorySurvey struct {
	profiles       map[string]*profileMemory
	jobs           map[usage.Job]*JobMemory
	hasTooManyJobs bool
}

type profileMemory struct {
	Profile
	byContainer map[string]*ContainerPeaks
}

func newMemorySurvey() *memorySurvey {
	return &memorySurvey{profiles: map[string]*profileMemory{}, jobs: map[usage.Job]*JobMemory{}}
}

func (m *memorySurvey) add(pod *usage.Pod) {
	for i, row := range usage.Held(pod.Rows) {
		if row.MemNeed() == 0 && !row.OOMKilled {
			continue
		}
		profile := m.profiles[row.Profile]
		if profile == nil {
			profile = &profileMemory{byContainer: map[string]*ContainerPeaks{}}
			m.profiles[strings.Clone(row.Profile)] = profile
		}
		profile.add(&row)
		m.addToJob(&pod.Rows[i])
	}
}

func (p *profileMemory) add(row *usage.Row) {
	if share := float64(row.MemPeak) / float64(row.MemLimit); row.MemLimit > 0 && share >= NearLimit && !row.OOMKilled {
		p.Near++
		p.LeastNear = min(cmp.Or(p.LeastNear, share), share)
	}
	// Past a bound, containers go by their roles.
	const mostNames = 30
	name := cmp.Or(row.Container, row.Role)
	if p.byContainer[name] == nil && len(p.byContainer) >= mostNames {
		name = "with the role " + row.Role
	}
	if p.byContainer[name] == nil {
		name = strings.Clone(name)
		p.byContainer[name] = newContainerPeaks(name)
	}
	p.byContainer[name].add(row)
}

func (m *memorySurvey) addToJob(row *usage.Row) {
	job := m.jobs[row.Job]
	if job == nil && len(m.jobs) == mostJobs {
		m.hasTooManyJobs, m.jobs = true, nil
	}
	if m.hasTooManyJobs {
		return
	}
	if job == nil {
		job = &JobMemory{Job: detached(row.Job)}
		m.jobs[job.Job] = job
	}
	job.Runs++
	if row.OOMKilled {
		job.Kills++
	}
	job.Peak = max(job.Peak, row.MemNeed())
	job.unused += float64(row.MemRequest-row.MemNeed()) * row.Seconds
	if !row.Start.Before(job.latest) {
		job.latest = row.Start
		job.Request, job.Limit, job.IsOwn = row.MemRequest, row.MemLimit, row.OwnsMemory
	}
}

// profilesOf returns a Profile for each group, sorted by name.
func (m *memorySurvey) profilesOf(groups []*Group) (profiles []*Profile) {
	jobs := map[string][]*JobMemory{}
	for _, job := range m.jobs {
		jobs[job.Profile] = append(jobs[job.Profile], job)
	}
	for _, group := range groups {
		gathered := cmp.Or(m.profiles[group.Profile], &profileMemory{})
		profile := gathered.Profile
		profile.Group = group
		profile.Containers = slices.SortedFunc(maps.Values(gathered.byContainer), func(a, b *ContainerPeaks) int {
			return cmp.Or(cmp.Compare(b.reserved, a.reserved), cmp.Compare(a.Name, b.Name))
		})
		for _, container := range profile.Containers {
			container.finish()
		}
		profile.Killed = topJobs(jobs[group.Profile], func(job *JobMemory) float64 { return float64(job.Kills) })
		profile.Roomy = topJobs(jobs[group.Profile], (*JobMemory).spare)
		profiles = append(profiles, &profile)
	}
	slices.SortFunc(profiles, func(a, b *Profile) int { return cmp.Compare(a.Profile, b.Profile) })
	return profiles
}

// spare is the job's unused memory, or 0 unless it still requests far more than it has ever needed.
func (j *JobMemory) spare() float64 {
	const roomy = 1.5
	if float64(j.Request) < roomy*float64(j.Peak) || j.Kills > 0 {
		return 0
	}
	return j.unused
}

// topJobs returns the few jobs with the highest scores above 0.
func topJobs(jobs []*JobMemory, score func(*JobMemory) float64) []*JobMemory {
	const shown = 3
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *JobMemory) bool { return score(job) <= 0 })
	slices.SortFunc(jobs, func(a, b *JobMemory) int {
		return cmp.Or(
			cmp.Compare(score(b), score(a)),
			cmp.Compare(a.Project, b.Project), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Container, b.Container),
		)
	})
	return jobs[:min(len(jobs), shown)]
}
