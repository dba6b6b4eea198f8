package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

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
	// Day is set only in an Overview, to a day in UTC.
	Day time.Time `json:"day,omitzero"`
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
	t, err := newTotalling(query)
	if err != nil {
		return nil, err
	}
	for pod, err := range pods {
		if err == nil {
			err = t.add(pod)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.totals(), nil
}

// totalling is the state of one Total. It can sum the same pods in further ways, at little cost.
type totalling struct {
	Query
	all Group
	// table sums by the query's grouping, and is the first of groupings.
	table     *grouping
	groupings []*grouping
	// teams remembers the team of each namespace and project.
	teams   map[usage.Job]string
	biller  *biller
	partial int
}

func newTotalling(query Query) (*totalling, error) {
	if query.By == ByTeam && !query.Costs.HasTeams() {
		return nil, ErrNoTeams
	}
	t := &totalling{Query: query, teams: map[usage.Job]string{}, biller: newBiller(query.Costs)}
	t.table = t.groupBy(mostGroups, t.keysBy(query.By))
	return t, nil
}

// keyFunc returns the key of the group in which one of a pod's containers counts.
type keyFunc func(pod *usage.Pod, job usage.Job) Key

func (t *totalling) keysBy(by Grouping) keyFunc {
	return func(_ *usage.Pod, job usage.Job) (key Key) {
		switch project := (usage.Job{Namespace: job.Namespace, Project: job.Project}); by {
		case ByProfile:
			key.Profile = job.Profile
		case ByProject:
			key.Job = project
		case ByJob:
			key.Job = job
		case ByTeam:
			key.Team = t.teamOf(project)
		}
		return key
	}
}

// grouping holds the sums of one way to group pods.
type grouping struct {
	keyOf  keyFunc
	byKey  map[Key]*Group
	groups []*Group
	// Once there are more groups than most, it has overflowed, and holds none.
	most          int
	hasOverflowed bool
}

// groupBy adds a way to group the pods.
func (t *totalling) groupBy(most int, keyOf keyFunc) *grouping {
	added := &grouping{keyOf: keyOf, byKey: map[Key]*Group{}, most: most}
	t.groupings = append(t.groupings, added)
	return added
}

// groupOf returns nil if the grouping has overflowed.
func (g *grouping) groupOf(pod *usage.Pod, job usage.Job) *Group {
	if g.hasOverflowed {
		return nil
	}
	key := g.keyOf(pod, job)
	if group := g.byKey[key]; group != nil {
		return group
	}
	if len(g.groups) == g.most {
		*g = grouping{hasOverflowed: true}
		return nil
	}
	key.Job = detached(key.Job)
	g.byKey[key] = &Group{Key: key}
	g.groups = append(g.groups, g.byKey[key])
	return g.byKey[key]
}

// sorted returns the dearest group first or, with no prices, the one with the most unused memory.
func (g *grouping) sorted() []*Group {
	slices.SortStableFunc(g.groups, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.CostOrZero(), a.CostOrZero()), cmp.Compare(b.Unused(), a.Unused()))
	})
	return g.groups
}

// CostOrZero returns 0 if none of the group's pods has a price.
func (g *Group) CostOrZero() float64 { return ptr.Deref(g.Cost, 0) }

func (t *totalling) add(pod *usage.Pod) error {
	if pod.IsPartial {
		t.partial++
	}
	reserved := pod.Reserved()
	var costs []float64
	if t.Costs.HasPrices() {
		costs = t.biller.bill(pod, reserved)
	}
	number := t.all.Pods + 1
	// A step may use what the pod holds for all the steps.
	for i, row := range usage.Held(pod.Rows) {
		addTo := func(g *Group) {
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
		addTo(&t.all)
		for _, one := range t.groupings {
			if group := one.groupOf(pod, row.Job); group != nil {
				addTo(group)
			}
		}
	}
	if t.table.hasOverflowed {
		return fmt.Errorf(
			"the report passes the limit of %d rows; choose a shorter period, or another --by",
			mostGroups,
		)
	}
	return nil
}

func (t *totalling) totals() *Totals {
	totals := &Totals{Groups: t.table.sorted(), All: t.all}
	if t.partial > 0 {
		const partial = "%d of the pods are partial: they come from the ConfigMaps, which keep only each job's last 100 runs, and no node or ending"
		totals.Lacks = append(totals.Lacks, fmt.Sprintf(partial, t.partial))
	}
	if t.Costs.HasPrices() {
		totals.HasPrices, totals.Currency = true, t.Costs.Currency
		totals.Lacks = append(totals.Lacks, t.biller.lacks()...)
	}
	return totals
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
