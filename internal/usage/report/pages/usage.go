package pages

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/podtailor/podtailor/internal/usage/report"
)

// Usage is what the usage page is made from.
type Usage struct {
	*report.Overview
	// Basis says what the record rests on, and Gaps what it lacks. Both are clauses, and are empty for a runs file.
	Basis string
	Gaps  []string
	// Advice is nil if no profiles were read.
	Advice *Advice
}

// ErrNoRuns is the error of a page that would be empty.
var ErrNoRuns = errors.New("there are no runs to draw yet")

// WriteUsage writes the page for the platform team.
func WriteUsage(out io.Writer, u Usage) error {
	if u.All.Pods == 0 {
		return ErrNoRuns
	}
	const title, day = "CI usage", "2 Jan 2006"
	first, last := u.Days[0].Day.Format(day), u.Days[len(u.Days)-1].Day.Format(day)
	scope := fmt.Sprintf("%s with %s, which started from %s to %s, UTC.",
		report.Count(u.All.Pods, "pod"), report.Count(u.All.Runs, "run"), first, last)
	lack := func(clause string) g.Node { return h.Li(g.Text(sentence(clause))) }
	lacks := slices.Concat(u.Gaps, u.Lacks)
	return document(title,
		h.H1(g.Text(title)),
		softly(scope+" A run is the work of one container."),
		h.Nav(anchor("bill", "Bill"), anchor("pods", "Waits and endings"), anchor("totals", "Totals"),
			anchor("profiles", "Profiles")),
		h.Div(h.Class("cards"), u.billCard(), u.unusedCard(), u.killsCard(), u.nearCard()),
		g.If(len(lacks) > 0, h.Div(h.ID("lacks"), h.Class("card above"),
			h.B(g.Text("These figures are not complete")), h.Ul(g.Map(lacks, lack)))),
		u.bill(),
		u.waitsAndEndings(),
		u.totals(),
		u.profiles(),
		h.Footer(
			g.Iff(u.Basis != "", func() g.Node { return softly(sentence(u.Basis)) }),
			softly("What was reserved counts every run. What was used or unused counts the measured runs, "+
				"and takes each to use its peak memory for as long as it works."),
		),
	).Render(out)
}

func anchor(id, text string) g.Node { return h.A(h.Href("#"+id), g.Text(text)) }

func card(id, class, title string, large g.Node, text string) g.Node {
	return h.Div(h.ID(id), h.Class("card "+class),
		h.Span(h.Class("soft"), g.Text(title)), h.Span(h.Class("large"), large), paragraph(text))
}

func (u Usage) money(cost float64) string {
	return strings.TrimSpace(report.Money(cost) + " " + u.Currency)
}

func (u Usage) billCard() g.Node {
	memory := report.Amount(u.All.ReservedGiBHours) + " GiB-hours"
	cpu := report.Amount(u.All.ReservedCoreHours) + " core-hours"
	if u.All.Cost == nil {
		return card("reserved", "within", "Reserved", g.Text(memory), "And "+cpu+".")
	}
	return card("reserved", "within", "Cost", g.Text(u.money(*u.All.Cost)), "Pods reserved "+memory+" and "+cpu+".")
}

const nothingMeasured = "Nothing was measured; podtailor doctor says why."

// worst returns the profile with the highest score, and a link to it.
func (u Usage) worst(score func(*report.Profile) float64) (*report.Profile, g.Node) {
	found := slices.MaxFunc(u.Profiles, func(a, b *report.Profile) int { return cmp.Compare(score(a), score(b)) })
	return found, anchor(profileID(slices.Index(u.Profiles, found)), found.Profile)
}

func (u Usage) unusedCard() g.Node {
	const id, title = "unused", "Most unused memory"
	profile, link := u.worst((*report.Profile).Unused)
	switch {
	case u.All.Measured == 0:
		return card(id, "", title, g.Text("Not known"), nothingMeasured)
	case profile.Unused() <= 0:
		return card(id, "fine", title, g.Text("None"), "Each profile's measured runs needed all that they reserved.")
	}
	text := fmt.Sprintf("%s of the %s GiB-hours that its measured runs reserved.",
		report.Amount(profile.Unused()), report.Amount(profile.MeasuredReservedGiBHours))
	return card(id, "above", title, link, text)
}

func (u Usage) killsCard() g.Node {
	const id, title = "kills", "Most OOM kills"
	profile, link := u.worst(func(p *report.Profile) float64 { return float64(p.OOMKills) })
	if profile.OOMKills == 0 {
		return card(id, "fine", title, g.Text("None"), "No run was OOM-killed.")
	}
	text := killsOf(profile.Group)
	if u.All.OOMKills > profile.OOMKills {
		text += fmt.Sprintf(" In all profiles, %d were.", u.All.OOMKills)
	}
	return card(id, "killed", title, link, text)
}

func (u Usage) nearCard() g.Node {
	const id, title = "near", "Most runs close to their limit"
	profile, link := u.worst(func(p *report.Profile) float64 { return float64(p.Near) })
	switch {
	case u.All.Measured == 0:
		return card(id, "", title, g.Text("Not known"), nothingMeasured)
	case profile.Near > 0:
		return card(id, "above", title, link, nearnessOf(profile))
	case u.All.OOMKills > 0:
		return card(
			id,
			"",
			title,
			g.Text("Only the killed"),
			"No other measured run came within 10% of its memory limit.",
		)
	}
	return card(id, "fine", title, g.Text("None"), "No measured run came within 10% of its memory limit.")
}

// pageHeadings spells out the headings that the terminal's table shortens.
var pageHeadings = map[string]string{
	"reserved_gib_hours": "GiB-hours reserved",
	"used_gib_hours":     "GiB-hours used",
	"used_core_hours":    "Core-hours used",
	"oom_kills":          "OOM kills",
}

// totals draws the very table that podtailor usage prints.
func (u Usage) totals() g.Node {
	const mostRows = 500
	var columns []column[*report.Group]
	for i, c := range u.Columns(u.By) {
		heading := cmp.Or(pageHeadings[c.Name], c.Heading[:1]+strings.ToLower(c.Heading[1:]))
		if c.Name == "cost" {
			heading = u.costHeading()
		}
		if !c.IsKey {
			columns = append(columns, figureColumn(heading, c.Shown))
			continue
		}
		columns = append(columns, textColumn(heading, func(group *report.Group) string {
			switch {
			case group != &u.All:
				return c.Shown(group)
			case i == 0:
				return "All"
			}
			return ""
		}))
	}
	return h.Section(h.ID("totals"),
		h.H2(g.Text("Totals by "+string(u.By))),
		table("table", columns, u.Groups[:min(len(u.Groups), mostRows)], &u.All),
		g.If(len(u.Groups) > mostRows, softly(fmt.Sprintf(
			"These are the first %d of %d rows, which All sums up. With -o summary-csv, podtailor usage gives every row.",
			mostRows,
			len(u.Groups),
		))),
	)
}
