package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
)

// Overview is all that the usage page shows of the record. Its sums come from the same pass as its table.
type Overview struct {
	Totals
	By Grouping `json:"by"`
	// Days are in order, and Profiles are by name. Teams is empty unless the costs name some.
	Days     []*Group   `json:"days"`
	Teams    []*Group   `json:"teams,omitempty"`
	Profiles []*Profile `json:"profiles"`
	// Dearest holds the jobs that cost the most or, with no prices, that reserved the most memory.
	Dearest []*Group `json:"dearest"`
	// Endings counts the pods by how they ended, and Waits by the first of WaitBounds that their wait was under.
	// Neither counts the pods of which that is not on record.
	Endings map[podlife.Ending]int `json:"endings"`
	Waits   []int                  `json:"waits"`
}

// WaitBounds are in seconds. Overview.Waits has one more entry, for longer waits.
var WaitBounds = []float64{5, 15, 30, 60, 120, 300, 900}

// These bound the memory of the sums beside the table.
const mostJobs, mostDays, mostProfiles = 30_000, 40_000, 2000

// Survey sums up the pods, which must be those of the query's period, in each way that the usage page shows.
func Survey(pods usage.Source, query Query) (*Overview, error) {
	t, err := newTotalling(query)
	if err != nil {
		return nil, err
	}
	o := &Overview{By: query.By, Endings: map[podlife.Ending]int{}, Waits: make([]int, len(WaitBounds)+1)}
	profiles := t.groupBy(mostProfiles, t.keysBy(ByProfile))
	days := t.groupBy(mostDays, func(pod *usage.Pod, _ usage.Job) Key {
		return Key{Day: pod.Start().UTC().Truncate(24 * time.Hour)}
	})
	jobs := t.groupBy(mostJobs, func(_ *usage.Pod, job usage.Job) Key {
		job.Container = ""
		return Key{Job: job}
	})
	teams := &grouping{}
	if query.Costs.HasTeams() {
		teams = t.groupBy(mostGroups, t.keysBy(ByTeam))
	}
	memory := newMemorySurvey()
	for pod, err := range pods {
		if err == nil {
			err = t.add(pod)
		}
		if err == nil && (profiles.hasOverflowed || days.hasOverflowed) {
			err = fmt.Errorf("the page passes the limit of %d profiles or %d days", mostProfiles, mostDays)
		}
		if err != nil {
			return nil, err
		}
		o.count(pod)
		memory.add(pod)
	}
	o.Totals, o.Teams = *t.totals(), teams.sorted()
	o.Days = slices.SortedFunc(slices.Values(days.groups), func(a, b *Group) int { return a.Day.Compare(b.Day) })
	o.Dearest = dearestOf(jobs.groups)
	o.Profiles = memory.profilesOf(profiles.groups)
	if jobs.hasOverflowed || memory.hasTooManyJobs {
		const tooMany = "there are over %d jobs or containers, so the page names none; choose a shorter period"
		o.Lacks = append(o.Lacks, fmt.Sprintf(tooMany, mostJobs))
	}
	return o, nil
}

func (o *Overview) count(pod *usage.Pod) {
	if pod.Ending != "" {
		o.Endings[pod.Ending]++
	}
	// A runs file leaves a wait of no time empty, as it does one that is not known.
	if pod.WaitSeconds > 0 || !pod.Created.IsZero() && !pod.IsPartial {
		isUnder := func(bound float64) bool { return pod.WaitSeconds < bound }
		if i := slices.IndexFunc(WaitBounds, isUnder); i >= 0 {
			o.Waits[i]++
		} else {
			o.Waits[len(WaitBounds)]++
		}
	}
}

func dearestOf(jobs []*Group) []*Group {
	const shown = 10
	slices.SortStableFunc(jobs, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.CostOrZero(), a.CostOrZero()), cmp.Compare(b.ReservedGiBHours, a.ReservedGiBHours))
	})
	return jobs[:min(len(jobs), shown)]
}
