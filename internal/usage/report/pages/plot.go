package pages

import (
	"math"
	"slices"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/podtailor/podtailor/internal/usage/report"
)

// plot is a bar chart with two axes. Its widths are drawn in percent, so that it fits any screen with its text at the
// same size.
type plot struct {
	title string
	x, y  axis
	bars  []bar
	lines []line
	// legend says what each class of the bars and lines means. An entry that the plot has no use for is left out.
	legend []legendEntry
}

// axis runs from 0 to end.
type axis struct {
	// title names what it measures, and the unit.
	title string
	end   float64
	ticks []tick
}

type tick struct {
	at    float64
	label string
}

// bar and line are in the units of the axes. A class is one of the style sheet's.
type bar struct {
	left, right, bottom, top float64
	class, tip               string
}

type line struct {
	x1, y1, x2, y2 float64
	class          string
}

type legendEntry struct{ class, text string }

// The classes of bars, by report.Fit, and those of lines.
var fitClasses = [...]string{report.WithinRequest: "within", report.AboveRequest: "above", report.Killed: "killed"}

const requestLine, limitLine = "request", "limit"

func memoryLegend(request, limit string) []legendEntry {
	return []legendEntry{
		{fitClasses[report.WithinRequest], "within its request"},
		{fitClasses[report.AboveRequest], "above its request"},
		{fitClasses[report.Killed], "OOM-killed"},
		{requestLine, request},
		{limitLine, limit},
	}
}

// steppedAxis returns an axis with a tick at each step, which ends at the first step that reaches most.
func steppedAxis(title string, most, step float64, label func(float64) string) axis {
	a := axis{title: title}
	for i := range int(max(1, math.Ceil(most/step))) + 1 {
		a.end = float64(i) * step
		a.ticks = append(a.ticks, tick{a.end, label(a.end)})
	}
	return a
}

const mostSteps = 4

// numberAxis takes steps of 1, 2 or 5 times a power of ten, and of at least least.
func numberAxis(title string, most, least float64) axis {
	wanted := max(most/mostSteps, least)
	power := math.Pow(10, math.Floor(math.Log10(wanted)))
	steps := []float64{power, 2 * power, 5 * power, 10 * power}
	step := steps[slices.IndexFunc(steps, func(step float64) bool { return step >= wanted })]
	return steppedAxis(title, most, step, report.Amount)
}

// memoryAxis takes steps of a power of two, in GiB or, for small sizes, in MiB.
func memoryAxis(title string, most float64) axis {
	const mebibyte, gibibyte = 1 << 20, 1 << 30
	step := math.Exp2(math.Ceil(math.Log2(max(most/(mostSteps+1), mebibyte))))
	unit, name := float64(gibibyte), "GiB"
	if step < gibibyte/2 {
		unit, name = mebibyte, "MiB"
	}
	return steppedAxis(title+", "+name, most, step, func(bytes float64) string { return report.Amount(bytes / unit) })
}

// The plot's measures, in pixels.
const plotHeight, belowPlot, leastBar = 110, 38, 3

func number(value float64) string { return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64) }

func (p *plot) across(x float64) string { return number(100*x/p.x.end) + "%" }

func (p *plot) down(y float64) float64 { return plotHeight * (1 - y/p.y.end) }

func (p *plot) draw() g.Node {
	var marks g.Group
	for _, t := range p.y.ticks {
		marks = append(marks, p.line(line{0, t.at, p.x.end, t.at, "grid"}), label("-8", p.down(t.at)+4, "end", t.label))
	}
	for _, t := range p.x.ticks {
		notch := line{t.at, 0, t.at, -4 * p.y.end / plotHeight, "axis"}
		marks = append(marks, p.line(notch), label(p.across(t.at), plotHeight+17, "middle", t.label))
	}
	return h.Figure(
		h.FigCaption(g.Text(p.title), h.Span(g.Text(p.y.title))),
		h.SVG(h.Class("plot"), h.Height(number(plotHeight+belowPlot)), h.Role("img"), h.Aria("label", p.title),
			marks,
			g.Map(p.bars, p.bar),
			p.line(line{0, 0, p.x.end, 0, "axis"}),
			g.Map(p.lines, p.line),
			label("50%", plotHeight+belowPlot-5, "middle", p.x.title),
		),
		h.Div(h.Class("legend"), g.Map(p.legend, p.explain)),
	)
}

func label(x string, y float64, anchor, text string) g.Node {
	return g.El("text", g.Attr("x", x), g.Attr("y", number(y)), g.Attr("text-anchor", anchor), g.Text(text))
}

// bar draws even the smallest amount tall enough to be seen, since one kill among thousands of runs matters.
func (p *plot) bar(b bar) g.Node {
	height := max(leastBar, p.down(b.bottom)-p.down(b.top))
	return g.El("rect", h.Class(b.class),
		g.Attr("x", p.across(b.left)), g.Attr("y", number(p.down(b.bottom)-height)),
		h.Width(p.across(b.right-b.left)), h.Height(number(height)),
		h.TitleEl(g.Text(b.tip)),
	)
}

func (p *plot) line(l line) g.Node {
	return g.El("line", h.Class(l.class),
		g.Attr("x1", p.across(l.x1)), g.Attr("y1", number(p.down(l.y1))),
		g.Attr("x2", p.across(l.x2)), g.Attr("y2", number(p.down(l.y2))),
	)
}

// explain draws an entry of the legend. Its sample is a drawing and not a background, which a printer would drop.
func (p *plot) explain(entry legendEntry) g.Node {
	var sample g.Node
	switch {
	case slices.ContainsFunc(p.bars, func(b bar) bool { return b.class == entry.class }):
		sample = g.El("rect", h.Class(entry.class), h.Width("16"), h.Height("10"))
	case slices.ContainsFunc(p.lines, func(l line) bool { return l.class == entry.class }):
		sample = g.El("line", h.Class(entry.class), g.Attr("x2", "16"), g.Attr("y1", "5"), g.Attr("y2", "5"))
	default:
		return nil
	}
	return h.Span(h.SVG(h.Width("16"), h.Height("10"), sample), g.Text(entry.text))
}

// shareColumn draws a bar in each row, whose full width is whole.
func shareColumn[T any](heading string, whole float64, partOf func(T) (part float64, class string)) column[T] {
	return column[T]{heading, "share", func(row T) g.Node {
		part, class := partOf(row)
		if part <= 0 {
			return nil
		}
		width := number(max(0.5, 100*part/whole)) + "%"
		return h.SVG(h.Width("100%"), h.Height("10"), g.El("rect", h.Class(class), h.Width(width), h.Height("10")))
	}}
}
