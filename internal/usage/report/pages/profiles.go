package pages

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// These are the parts of the usage page that show each profile's memory.

func profileID(index int) string { return fmt.Sprint("profile-", index) }

func (u Usage) profiles() g.Node {
	var index, sections g.Group
	for i, profile := range u.Profiles {
		index = append(index, anchor(profileID(i), profile.Profile))
		sections = append(sections, h.Div(h.ID(profileID(i)), h.Class("profile"),
			h.H3(g.Text(profile.Profile)),
			factsOf(profile),
			plotsOf(profile),
			u.Advice.forProfile(profile.Profile),
		))
	}
	return h.Section(h.ID("profiles"), h.H2(g.Text("Profiles")), h.Nav(index), u.Advice.introduce(), sections)
}

func jobName(job usage.Job) string {
	return strings.TrimSpace(cmp.Or(job.Project, job.Namespace) + " " + cmp.Or(job.Name, "(pods that name no job)"))
}

func killsOf(group *report.Group) string {
	verb := "were"
	if group.OOMKills == 1 {
		verb = "was"
	}
	return fmt.Sprintf("%d of %s %s OOM-killed.", group.OOMKills, report.Count(group.Runs, "run"), verb)
}

func nearnessOf(p *report.Profile) string {
	within := max(1, math.Ceil(100*(1-p.LeastNear)))
	return fmt.Sprintf("%d of %s came within %.0f%% of the memory limit.", p.Near, report.Count(p.Runs, "run"), within)
}

// factsOf says what the record shows of a profile. It claims nothing of the profile's own fields.
func factsOf(p *report.Profile) g.Node {
	use := fmt.Sprintf("%s reserved %s GiB-hours. ", report.Count(p.Runs, "run"), report.Amount(p.ReservedGiBHours))
	reserved, used := report.Amount(p.MeasuredReservedGiBHours), report.Amount(p.UsedGiBHours)
	switch p.Measured {
	case 0:
		use += nothingMeasured
	case p.Runs:
		use += "They needed " + used + "."
	default:
		use += fmt.Sprintf("The %d that were measured reserved %s, and needed %s.", p.Measured, reserved, used)
	}
	var items g.Group
	warn := func(class, headline, more string) {
		items = append(items, h.Li(h.B(h.Class(class), g.Text(headline)), g.Text(more)))
	}
	if p.OOMKills > 0 {
		warn("killed", killsOf(p.Group), killedJobsOf(p))
	}
	if p.Near > 0 {
		warn("above", nearnessOf(p), "")
	}
	if p.Unused() < 0 || 2*p.OverRequest > p.Measured {
		more := fmt.Sprintf(" %d of %s peaked above their request.", p.OverRequest, report.Count(p.Runs, "run"))
		warn("above", "They needed more than they requested.", more)
	}
	for _, job := range p.Roomy {
		request := "requests " + report.Size(job.Request)
		if job.IsOwn {
			request = "sets its own request of " + report.Size(job.Request)
		}
		text := fmt.Sprintf(
			"%s %s, and has peaked at %s at most.",
			containerName(job),
			request,
			report.RoughSize(job.Peak),
		)
		items = append(items, h.Li(g.Text(text)))
	}
	return g.Group{paragraph(use), g.If(len(items) > 0, h.Ul(items))}
}

func containerName(job *report.JobMemory) string {
	if job.Container == "" {
		return "Job " + jobName(job.Job)
	}
	return "Container " + job.Container + " of " + jobName(job.Job)
}

func killedJobsOf(p *report.Profile) (text string) {
	for _, job := range p.Killed {
		text += fmt.Sprintf(" %s had %d.", containerName(job), job.Kills)
	}
	return text
}

// plotsOf draws the containers that reserved the most, and every one that was killed.
func plotsOf(p *report.Profile) g.Node {
	const mostDrawn = 4
	var plots g.Group
	var leftOut []string
	for i, c := range p.Containers {
		if i >= mostDrawn && c.All().Runs(report.Killed) == 0 {
			leftOut = append(leftOut, c.Name)
			continue
		}
		plots = append(plots, plotsOfContainer(c))
	}
	notDrawn := "These containers reserved less, and are not drawn: " + strings.Join(leftOut, ", ") + "."
	return g.Group{h.Div(h.Class("grid"), plots), g.If(leftOut != nil, softly(notDrawn))}
}

// plotsOfContainer draws all its plots on one scale.
func plotsOfContainer(c *report.ContainerPeaks) (plots g.Group) {
	var most int64
	for _, peak := range c.All() {
		most = max(most, peak.Bytes)
	}
	for _, sized := range c.Sized {
		most = max(most, sized.Request, sized.Limit)
	}
	x := memoryAxis("Peak memory", float64(most))
	draw := func(peaks report.Peaks, which string, sizing report.Sizing) {
		title := fmt.Sprintf("Container %s: %s%s", c.Name, report.Count(peaks.Runs(), "run"), which)
		plots = append(plots, histogram(title, x, peaks, sizing).draw())
	}
	for _, sized := range c.Sized {
		draw(sized.Peaks, "", sized.Sizing)
	}
	if len(c.Others) > 0 {
		draw(c.Others, " with less common requests and limits", report.Sizing{})
	}
	return plots
}

// histogram counts runs by their peaks, and draws the request and the limit that they all had, if there are any.
func histogram(title string, x axis, peaks report.Peaks, sized report.Sizing) *plot {
	const bins = 48
	width := x.end / bins
	// The request lies between two bins, so that each colour keeps to its own side of that line.
	if request := float64(sized.Request); request > width/2 {
		width = request / math.Round(request/width)
	}
	counts := make([][len(fitClasses)]int, int(x.end/width)+1)
	for _, peak := range peaks {
		const roundingError = 1e-9
		counts[max(0, int(math.Ceil(float64(peak.Bytes)/width-roundingError))-1)][peak.Fit] += peak.Runs
	}
	request, limit := "request of "+report.Size(sized.Request), "limit of "+report.Size(sized.Limit)
	if sized.IsStep {
		request += ", for all the steps together"
	}
	p := &plot{title: title, x: x, legend: memoryLegend(request, limit)}
	most := 0.0
	for bin, byFit := range counts {
		left, right, bottom := float64(bin)*width, min(float64(bin+1)*width, x.end), 0.0
		for fit, runs := range byFit {
			if runs > 0 {
				tip := fmt.Sprintf("%s, up to %s", report.Count(runs, "run"), report.RoughSize(int64(right)))
				p.bars = append(p.bars, bar{left, right, bottom, bottom + float64(runs), fitClasses[fit], tip})
				bottom += float64(runs)
			}
		}
		most = max(most, bottom)
	}
	p.y = numberAxis("Runs", most, 1)
	if sized.Request > 0 {
		p.lines = append(p.lines, line{float64(sized.Request), 0, float64(sized.Request), p.y.end, requestLine})
	}
	if sized.Limit > 0 {
		p.lines = append(p.lines, line{float64(sized.Limit), 0, float64(sized.Limit), p.y.end, limitLine})
	}
	return p
}
