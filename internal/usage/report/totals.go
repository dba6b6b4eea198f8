package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/usage"
)

// Grouping says what a report sums by.
type Grouping string

// The groupings. ByJob keeps a job's containers apart.
const (
	ByProfile Grouping = "profile"
	ByProject Grouping = "project"
	ByJob     Grouping = "job"
	ByTeam    Grouping = "team"
)

// Query asks for totals.
type Query struct {
	usage.Period
	By Grouping `json:"by"`
	// Costs may be nil.
	Costs *Costs `json:"costs,omitempty"`
}

// Key is what the pods of one group share. The grouping says which parts are set.
type Key struct {
	usage.Job
	Team string `json:"team,omitempty"`
}

// Group is the sum of one profile, project, job or team.
type Group struct {
	Key
	Sum
	Pods int `json:"pods"`
	// Cost is nil unless some of the pods have a price. Unpriced counts those that have none, if there are prices.
	Cost     *float64 `json:"cost,omitempty"`
	Unpriced int      `json:"unpricedPods,omitempty"`

	// lastPod is the number of the last pod that was counted.
	lastPod int
}

// Totals answers a Query.
type Totals struct {
	// Groups has the dearest first or, with no prices, the one with the most unused memory.
	Groups []*Group `json:"groups"`
	All    Group    `json:"all"`
	// HasPrices is set if the pods were priced, in Currency.
	HasPrices bool   `json:"hasPrices,omitempty"`
	Currency  string `json:"currency,omitempty"`
	// Lacks says, in sentences, what the totals leave out or may have wrong.
	Lacks []string `json:"lacks,omitempty"`
}

// ErrNoTeams is the error of a query by team that has no costs file.
var ErrNoTeams = errors.New("--by team needs the teams of a costs file; give --costs, or set the chart's usage.costs")

// mostGroups bounds the memory of a report on names that are never the same twice.
const mostGroups = 100_000

// Total sums up the pods, which must be those of the query's period. It holds only the sums in memory.
func Total(pods usage.Source, query Query) (*Totals, error) {
	if query.By == ByTeam && (query.Costs == nil || len(query.Costs.Teams) == 0) {
		return nil, ErrNoTeams
	}
	t := &totalling{
		Query:  query,
		byKey:  map[Key]*Group{},
		teams:  map[usage.Job]string{},
		biller: newBiller(query.Costs),
	}
	for pod, err := range pods {
		if err != nil {
			return nil, err
		}
		t.add(pod)
		if len(t.Groups) > mostGroups {
			const tooMany = "the report passes the limit of %d rows; choose a shorter period, or another --by"
			return nil, fmt.Errorf(tooMany, mostGroups)
		}
	}
	costOf := func(g *Group) float64 { return *cmp.Or(g.Cost, new(float64)) }
	slices.SortStableFunc(t.Groups, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(costOf(b), costOf(a)), cmp.Compare(b.Unused(), a.Unused()))
	})
	if t.partial > 0 {
		const partial = "%d of the pods are partial: they come from the ConfigMaps, which keep only each job's last 100 runs, and no node or ending"
		t.Lacks = append(t.Lacks, fmt.Sprintf(partial, t.partial))
	}
	if query.Costs.HasPrices() {
		t.HasPrices, t.Currency = true, query.Costs.Currency
		t.Lacks = append(t.Lacks, t.biller.lacks()...)
	}
	return &t.Totals, nil
}

// totalling is the state of one Total.
type totalling struct {
	Query
	Totals
	byKey map[Key]*Group
	// teams remembers the team of each namespace and project.
	teams   map[usage.Job]string
	biller  *biller
	partial int
}

func (t *totalling) add(pod *usage.Pod) {
	if pod.IsPartial {
		t.partial++
	}
	reserved := pod.Reserved()
	var costs []float64
	if t.Costs.HasPrices() {
		costs = t.biller.bill(pod, reserved)
	}
	number := t.All.Pods + 1
	// A step may use what the pod holds for all the steps.
	for i, row := range usage.Held(pod.Rows) {
		for _, g := range [...]*Group{&t.All, t.groupOf(row.Job)} {
			isNewPod := g.lastPod != number
			g.lastPod = number
			g.Add(&row, reserved[i])
			if isNewPod {
				g.Pods++
			}
			switch {
			case costs != nil && g.Cost == nil:
				g.Cost = new(costs[i])
			case costs != nil:
				*g.Cost += costs[i]
			case isNewPod && t.Costs.HasPrices():
				g.Unpriced++
			}
		}
	}
}

func (t *totalling) groupOf(job usage.Job) *Group {
	var key Key
	switch project := (usage.Job{Namespace: job.Namespace, Project: job.Project}); t.By {
	case ByProfile:
		key.Profile = job.Profile
	case ByProject:
		key.Job = project
	case ByJob:
		key.Job = job
	case ByTeam:
		key.Team = t.teamOf(project)
	}
	if t.byKey[key] == nil {
		key.Job = detached(key.Job)
		t.byKey[key] = &Group{Key: key}
		t.Groups = append(t.Groups, t.byKey[key])
	}
	return t.byKey[key]
}

func (t *totalling) teamOf(project usage.Job) string {
	team, isKnown := t.teams[project]
	if !isKnown {
		team = t.Costs.teamOf(project)
		if len(t.teams) < mostGroups {
			t.teams[detached(project)] = team
		}
	}
	return team
}

// detached copies a job's names, which would otherwise keep the whole line of a runs file in memory.
func detached(j usage.Job) usage.Job {
	return usage.Job{
		Namespace: strings.Clone(j.Namespace),
		Profile:   strings.Clone(j.Profile),
		Project:   strings.Clone(j.Project),
		Name:      strings.Clone(j.Name),
		Container: strings.Clone(j.Container),
	}
}
