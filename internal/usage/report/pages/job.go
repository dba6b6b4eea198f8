package pages

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/why"
)

// WriteJob writes the page of one job's pod. Anyone who has the link can read it, so it leaves out the answer's Cause
// and OtherPods.
func WriteJob(out io.Writer, a *why.Answer) error {
	title := cmp.Or(strings.TrimSpace(a.Project+" "+a.Job), a.Pod)
	overview := func(row [2]string) g.Node { return g.Group{h.Dt(g.Text(row[0])), h.Dd(g.Text(row[1]))} }
	return document(
		title,
		h.Class("narrow"),
		h.H1(g.Text(title)),
		h.P(h.Class("soft"), g.Text("Pod "+a.Pod+". "), g.If(a.URL != "", webLink(a.URL, "Open the job"))),
		h.Div(h.Class("card answer "+classOf(a)),
			h.P(h.ID("summary"), h.Class("large"), g.Text(a.Summary)),
			paragraph(strings.Join(a.Details, " ")),
			g.If(a.Remedy != "", g.Group{h.H4(g.Text("What to do")), remedyOf(a)}),
		),
		h.Dl(g.Map(a.Overview(), overview)),
		g.If(
			a.Cost != nil,
			softly("The cost is that of what the pod held or used. Idle nodes and disks are left out."),
		),
		runsPlot(a),
		h.H2(g.Text("Containers")),
		table("containers", containerColumns, a.Containers),
	).Render(out)
}

func classOf(a *why.Answer) string {
	switch {
	case a.Trouble == "":
		return "fine"
	case a.Ending == "" || a.Ending == "finished":
		return "above"
	}
	return "killed"
}

// remedyOf makes a link of the help URL that ends the remedy.
func remedyOf(a *why.Answer) g.Node {
	return h.P(h.ID("remedy"), g.Text(strings.TrimSuffix(a.Remedy, a.HelpURL)), webLink(a.HelpURL, a.HelpURL))
}

var containerColumns = []column[why.Container]{
	textColumn("Container", func(c why.Container) string { return c.Name }),
	textColumn("Role", func(c why.Container) string { return c.Role }),
	textColumn("Memory", why.Container.Memory),
	textColumn("CPU", why.Container.CPU),
	textColumn("Limits from", why.Container.Sources),
}

// runsPlot draws each recent run against the request and the limit that it had.
func runsPlot(a *why.Answer) g.Node {
	var most int64
	isMeasured := false
	for _, run := range a.Runs {
		most = max(most, run.MemPeak, run.MemRequest, run.MemLimit)
		isMeasured = isMeasured || run.MemPeak > 0
	}
	if !isMeasured {
		return nil
	}
	// A few runs keep to the right of the plot, so that their bars are not drawn wide.
	const leastSlots = 8
	slots := max(len(a.Runs), leastSlots)
	tickFormat := "2 Jan"
	if a.Runs[len(a.Runs)-1].Start.Sub(a.Runs[0].Start) < 24*time.Hour {
		tickFormat = "15:04"
	}
	p := &plot{
		title:  "Container " + a.Container,
		x:      axis{title: "Runs by their start, UTC", end: float64(slots)},
		y:      memoryAxis("Peak memory", float64(most)),
		legend: memoryLegend("request", "limit"),
	}
	for i, run := range a.Runs {
		left := float64(slots - len(a.Runs) + i)
		if run.MemPeak > 0 {
			p.bars = append(p.bars, bar{
				left: left + 0.15, right: left + 0.85, top: float64(run.MemPeak),
				class: fitClasses[report.FitOf(run.MemPeak, run.MemRequest, run.OOMKilled)],
				tip:   fmt.Sprintf("%s: %s", run.Start.UTC().Format("2 Jan 15:04 UTC"), report.RoughSize(run.MemPeak)),
			})
		}
		level := func(bytes int64, class string) {
			if bytes > 0 {
				p.lines = append(p.lines, line{left, float64(bytes), left + 1, float64(bytes), class})
			}
		}
		level(run.MemRequest, requestLine)
		level(run.MemLimit, limitLine)
		switch after := len(a.Runs) - 1 - i; {
		case after == 0 && a.HasRun():
			p.x.ticks = append(p.x.ticks, tick{left + 0.5, "this run"})
		case after%5 == 0:
			p.x.ticks = append(p.x.ticks, tick{left + 0.5, run.Start.UTC().Format(tickFormat)})
		}
	}
	return g.Group{h.H2(g.Text("Recent runs of this job")), p.draw()}
}
