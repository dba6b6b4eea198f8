package report

import (
	"cmp"
	_ "embed"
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

type profile struct {
	*Group
	Anchor int
	Plot   *plot
	// Why is set if it is too tight. Changes has the most important first.
	Why     string
	Changes []change
	// Remark stands in for changes that cannot be advised.
	Remark string
	// UnusedBar is its unused memory in percent of the most that any has.
	UnusedBar float64
	isWasting bool
}

type change struct{ Field, From, To string }

// WritePage draws the runs, of which there must be some.
func WritePage(out io.Writer, rows []usage.Row) error {
	var v view
	v.Total = GroupBy(rows, func(usage.Job) usage.Job { return usage.Job{} })[0].Sum
	first, last := rows[0].Start, rows[0].Start
	for _, row := range rows {
		first, last = slices.MinFunc(
			[]time.Time{first, row.Start},
			time.Time.Compare,
		), slices.MaxFunc(
			[]time.Time{last, row.Start},
			time.Time.Compare,
		)
	}
	v.From, v.To = first.UTC().Format("2 Jan 2006"), last.UTC().Format("2 Jan 2006")

	all := profilesOf(rows)
	tight, wasting, fine := section{
		"Too tight",
		"tight",
		nil,
	}, section{
		"Reserving more than they use",
		"waste",
		nil,
	}, section{
		"About right, or too few runs to say",
		"fine",
		nil,
	}
	for _, p := range all {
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
	v.Sections = slices.DeleteFunc(
		[]section{tight, wasting, fine},
		func(s section) bool { return len(s.Profiles) == 0 },
	)
	return layout.Execute(out, v)
}

// profilesOf puts the one with the most unused memory first.
func profilesOf(rows []usage.Row) (all []*profile) {
	byName := map[string]*profile{}
	groups := GroupBy(rows, ByProfile)
	for i, group := range groups {
		p := &profile{Group: group, Anchor: i}
		if group.Unused() > 0 {
			p.UnusedBar = math.Round(100 * group.Unused() / groups[0].Unused())
		}
		byName[group.Profile], all = p, append(all, p)
	}
	for _, pool := range advice.PoolsOf(rows) {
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

// add takes a profile's pools in the order of the roles, so the plot is the job's if it has one.
func (p *profile) add(pool *advice.Pool) {
	typical := pool.Typical()
	list, remark := pool.Advise(typical)
	if p.Plot == nil {
		p.Plot, p.Remark = plotOf(pool, typical.Memory), remark
	}
	reserved, hours := pool.Memory.Reserved()
	_, hasUsualMemory := pool.Memory.Usual()
	_, hasUsualCPU := pool.CPU.Usual()
	if !hasUsualMemory && p.Plot.Role == pool.Role {
		p.Remark = cmp.Or(p.Remark, "Its jobs request different amounts; the plot marks the commonest.")
	}
	for _, a := range list {
		// A role that requests nothing wastes nothing, and is left to advise. So is one whose default the runs do not show.
		if a.From == 0 && pool.Role != "job" || a.Field == advice.MemRequest && !hasUsualMemory ||
			a.Field == advice.CPURequest && !hasUsualCPU {
			continue
		}
		if a.Field == advice.MemRequest {
			reserved = a.To * hours
		}
		c := change{
			strings.TrimPrefix("containers."+pool.Role+".", "containers.job.") + a.Field,
			a.Text(a.From),
			a.Text(a.To),
		}
		if a.Field != advice.CPURequest {
			c.From = advice.Bytes(a.From)
		}
		switch {
		case a.Field == advice.MemLimit:
			p.Why, p.Changes = a.Evidence, slices.Insert(p.Changes, 0, c)
			continue
		case a.Field == advice.MemRequest && sizing.High(pool.Memory.Needs()) > a.From:
			p.Why = cmp.Or(p.Why, "its request is too low: "+a.Evidence)
		case a.To < a.From:
			p.isWasting = true
		}
		p.Changes = append(p.Changes, c)
	}
	// No one default suits jobs that differ much.
	const worthwhile = 0.8
	if pool.Role == "job" && pool.Memory.UnderAuto() < worthwhile*reserved {
		p.Changes, p.isWasting = append(p.Changes, change{"sizing", "off", "auto"}), true
	}
}
