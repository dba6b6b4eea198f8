package pages

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// These are the parts of the usage page that say what pods cost, how long they waited and how they ended.

func (u Usage) costHeading() string { return strings.TrimSuffix("Cost, "+u.Currency, ", ") }

// measure is what the bill goes by: the cost or, with no prices, the memory that was reserved.
type measure struct {
	heading string
	amount  func(*report.Group) float64
	text    func(*report.Group) string
}

func (u Usage) measure() measure {
	if !u.HasPrices {
		amount := func(group *report.Group) float64 { return group.ReservedGiBHours }
		return measure{
			"GiB-hours reserved",
			amount,
			func(group *report.Group) string { return report.Amount(amount(group)) },
		}
	}
	return measure{u.costHeading(), (*report.Group).CostOrZero, func(group *report.Group) string {
		if group.Cost == nil {
			return "unpriced"
		}
		return report.Money(*group.Cost)
	}}
}

func (u Usage) bill() g.Node {
	about, jobs := "The cost is that of what pods held or used. Idle nodes and disks are left out.", "Dearest jobs"
	if !u.HasPrices {
		about, jobs = "No prices are given, so this goes by memory. With --costs it is in money.", "Largest jobs"
	}
	teamOf := func(group *report.Group) string { return group.Team }
	jobOf := func(group *report.Group) string { return jobName(group.Job) + " (" + group.Profile + ")" }
	return h.Section(h.ID("bill"),
		h.H2(g.Text("Bill")),
		softly(about),
		u.daysPlot(),
		h.Div(h.Class("grid"),
			u.ranking("teams", "Teams", textColumn("Team", teamOf), u.Teams),
			u.ranking("jobs", jobs, textColumn("Job, with all its containers", jobOf), u.Dearest),
		),
	)
}

func (u Usage) ranking(id, title string, name column[*report.Group], groups []*report.Group) g.Node {
	m := u.measure()
	share := func(group *report.Group) (float64, string) { return m.amount(group), "within" }
	columns := []column[*report.Group]{
		name,
		figureColumn("Pods", func(group *report.Group) string { return strconv.Itoa(group.Pods) }),
		figureColumn(m.heading, m.text),
		shareColumn("Share of all", m.amount(&u.All), share),
	}
	return g.If(len(groups) > 0, h.Div(h.H4(g.Text(title)), table(id, columns, groups)))
}

func (u Usage) daysPlot() g.Node {
	const day, leastDays, mostTicks = 24 * time.Hour, 7, 5
	m, first := u.measure(), u.Days[0].Day
	indexOf := func(group *report.Group) float64 {
		return float64((group.Day.Unix() - first.Unix()) / int64(day.Seconds()))
	}
	days := indexOf(u.Days[len(u.Days)-1]) + 1
	p := &plot{title: "By day", x: axis{title: "Day on which the pod started, UTC", end: max(days, leastDays)}}
	for index := 0.0; index < days; index += math.Ceil(p.x.end / mostTicks) {
		p.x.ticks = append(p.x.ticks, tick{index + 0.5, first.AddDate(0, 0, int(index)).Format("2 Jan")})
	}
	most := 0.0
	for _, group := range u.Days {
		if amount := m.amount(group); amount > 0 {
			most = max(most, amount)
			tip := group.Day.Format(time.DateOnly) + ": " + m.text(group)
			p.bars = append(p.bars, bar{indexOf(group) + 0.1, indexOf(group) + 0.9, 0, amount, "within", tip})
		}
	}
	p.y = numberAxis(m.heading, most, 0.001)
	return h.Div(h.ID("days"), p.draw())
}

func (u Usage) waitsAndEndings() g.Node {
	return h.Section(h.ID("pods"), h.H2(g.Text("Waits and endings")), h.Div(h.Class("grid"), u.waits(), u.endings()))
}

// tallied is a number of pods that have something in common.
type tallied struct {
	name, class string
	pods        int
}

// tallyTable lists the tallies that have pods, and then the pods that none of them has.
func (u Usage) tallyTable(id, title, heading string, tallies []tallied) g.Node {
	var rows []tallied
	rest := u.All.Pods
	for _, one := range tallies {
		if one.pods > 0 {
			rows = append(rows, one)
			rest -= one.pods
		}
	}
	if rest > 0 {
		rows = append(rows, tallied{"not on record", "", rest})
	}
	columns := []column[tallied]{
		textColumn(heading, func(one tallied) string { return one.name }),
		figureColumn("Pods", func(one tallied) string { return strconv.Itoa(one.pods) }),
		figureColumn("Share", func(one tallied) string { return report.Percent(one.pods, u.All.Pods) }),
		shareColumn("", float64(u.All.Pods), func(one tallied) (float64, string) {
			return float64(one.pods), cmp.Or(one.class, "unknown")
		}),
	}
	return h.Div(h.H4(g.Text(title)), table(id, columns, rows))
}

func (u Usage) waits() g.Node {
	var tallies []tallied
	from := 0.0
	for i, pods := range u.Waits {
		one := tallied{report.Duration(from) + " or more", "within", pods}
		if from >= time.Minute.Seconds() {
			one.class = "above"
		}
		if i < len(report.WaitBounds) {
			one.name = report.Duration(from) + " to " + report.Duration(report.WaitBounds[i])
			from = report.WaitBounds[i]
		}
		tallies = append(tallies, one)
	}
	return u.tallyTable("waits", "How long pods waited", "From creation to start", tallies)
}

func (u Usage) endings() g.Node {
	var tallies []tallied
	for _, ending := range podlife.Endings() {
		one := tallied{string(ending), "killed", u.Endings[ending]}
		if ending == podlife.EndedFinished || ending == podlife.EndedFailed {
			one.class = "within"
		}
		tallies = append(tallies, one)
	}
	return u.tallyTable("endings", "How pods ended", "Ending; finished need not mean passed", tallies)
}
