package report

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

//go:embed page.html
var source string

var layout = template.Must(
	template.New("page").Funcs(template.FuncMap{"amount": Amount, "percent": Percent}).Parse(source),
)

// view is what page.html is filled from.
type view struct {
	From, To string
	Total    Sum
	// Wasteful and Tight are the worst of their kind, or nil.
	Wasteful, Tight *profile
	Sections        []section
}

type section struct {
	Title, Kind string
	Profiles    []*profile
}

// profile is one row of the page.
type profile struct {
	*Group
	Anchor int
	Plot   *plot
	// Why says why the profile is too tight, and is empty if it is not. Changes has the most important first.
	Why     string
	Changes []change
	// Remark explains why a change cannot be advised.
	Remark string
	// UnusedBar is the profile's unused memory, in percent of the most that any profile has.
	UnusedBar float64
	isWasting bool
}

type change struct{ Field, From, To string }

// ErrNoRuns is the error of a page that would be empty.
var ErrNoRuns = errors.New("there are no runs to draw yet")

// WritePage writes an HTML page that shows which profiles waste memory and which are too tight. It returns what the
// page lacks, in sentences.
func WritePage(out io.Writer, pods usage.Source) (lacks []string, err error) {
	var recent advice.Recent
	var first, last time.Time
	noted := func(yield func(*usage.Pod, error) bool) {
		for pod, err := range pods {
			if err == nil {
				recent.Add(pod)
				first = slices.MinFunc([]time.Time{cmp.Or(first, pod.Start()), pod.Start()}, time.Time.Compare)
				last = slices.MaxFunc([]time.Time{last, pod.Start()}, time.Time.Compare)
			}
			if !yield(pod, err) {
				return
			}
		}
	}
	totals, err := Total(noted, Query{By: ByProfile})
	if err != nil {
		return nil, err
	}
	if totals.All.Runs == 0 {
		return nil, ErrNoRuns
	}
	v := view{Total: totals.All.Sum, From: first.UTC().Format("2 Jan 2006"), To: last.UTC().Format("2 Jan 2006")}

	tight := section{Title: "Too tight", Kind: "tight"}
	wasting := section{Title: "Reserving more than they use", Kind: "waste"}
	fine := section{Title: "About right, or too few runs to say", Kind: "fine"}
	for _, p := range profilesOf(totals.Groups, recent.Pools()) {
		if p.isWasting && v.Wasteful == nil {
			v.Wasteful = p
		}
		switch {
		case p.Why != "":
			tight.Profiles = append(tight.Profiles, p)
		case p.isWasting:
			wasting.Profiles = append(wasting.Profiles, p)
		default:
			fine.Profiles = append(fine.Profiles, p)
		}
	}
	slices.SortStableFunc(tight.Profiles, func(a, b *profile) int { return cmp.Compare(b.OOMKills, a.OOMKills) })
	if len(tight.Profiles) > 0 {
		v.Tight = tight.Profiles[0]
	}
	isEmpty := func(s section) bool { return len(s.Profiles) == 0 }
	v.Sections = slices.DeleteFunc([]section{tight, wasting, fine}, isEmpty)
	return append(totals.Lacks, recent.Lacks()...), layout.Execute(out, v)
}

// profilesOf sums up and advises on each profile that has runs. The one with the most unused memory comes first.
func profilesOf(groups []*Group, pools []*advice.Pool) (all []*profile) {
	byName := map[string]*profile{}
	for i, group := range groups {
		p := &profile{Group: group, Anchor: i}
		if group.Unused() > 0 {
			p.UnusedBar = math.Round(100 * group.Unused() / groups[0].Unused())
		}
		byName[group.Profile] = p
		all = append(all, p)
	}
	for _, pool := range pools {
		byName[pool.Profile].add(pool)
	}
	for _, p := range all {
		if p.Why == "" && p.OOMKills > 0 {
			p.Why = fmt.Sprintf("%d of %d runs were OOM-killed", p.OOMKills, p.Runs)
			p.Remark = cmp.Or(p.Remark, "podtailor usage --by job shows which jobs were killed")
		}
	}
	return all
}

// add puts the advice for one of the profile's pools in its row. The first pool that was measured gives the plot. Pools
// come in the order of the roles, so that is the job's if it has one.
func (p *profile) add(pool *advice.Pool) {
	typical := pool.Typical()
	list, remarks := pool.Advise(typical)
	if p.Plot == nil {
		p.Plot = plotOf(pool, typical.Memory)
		p.Remark = strings.Join(remarks, "; ")
	}
	reserved, hours := pool.Memory.Reserved()
	_, hasUsualMemory := pool.Memory.Usual()
	_, hasUsualCPU := pool.CPU.Usual()
	if !hasUsualMemory && p.Plot.Role == pool.Role {
		p.Remark = cmp.Or(p.Remark, "Its jobs request different amounts; the plot marks the commonest.")
	}
	for _, a := range list {
		// The page leaves two cases to podtailor advise: a role that requests nothing, and so wastes nothing, and a
		// default that the runs do not show.
		requestsNothing := a.From == 0 && pool.Role != "job"
		isDefaultUnknown := a.Field == advice.MemRequest && !hasUsualMemory ||
			a.Field == advice.CPURequest && !hasUsualCPU
		if requestsNothing || isDefaultUnknown {
			continue
		}
		if a.Field == advice.MemRequest {
			reserved = a.To * hours
		}
		c := changeFor(pool.Role, a)
		switch {
		case a.Field == advice.MemLimit:
			p.Why = a.Evidence
			p.Changes = slices.Insert(p.Changes, 0, c)
			continue
		case a.Field == advice.MemRequest && sizing.Auto.High(pool.Memory.Needs()) > a.From:
			p.Why = cmp.Or(p.Why, "its request is too low: "+a.Evidence)
		case a.To < a.From:
			p.isWasting = true
		}
		p.Changes = append(p.Changes, c)
	}
	// No single default suits jobs that differ much, so suggest sizing: auto if it would reserve clearly less.
	const worthwhile = 0.8
	if pool.Role == "job" && pool.Memory.UnderAuto() < worthwhile*reserved {
		p.Changes = append(p.Changes, change{"sizing", "off", "auto"})
		p.isWasting = true
	}
}

// changeFor words a piece of advice for the page. Only a role other than job is named in the field.
func changeFor(role string, a advice.Advice) change {
	prefix := strings.TrimPrefix("containers."+role+".", "containers.job.")
	c := change{Field: prefix + a.Field, From: a.Text(a.From), To: a.Text(a.To)}
	if a.Field != advice.CPURequest {
		c.From = advice.Bytes(a.From)
	}
	return c
}
