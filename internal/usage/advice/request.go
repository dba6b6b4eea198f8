package advice

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

// measure is what differs between memory and CPU.
type measure struct {
	field string
	// request applies the rule of sizing: auto, and rounds up to a value that people would write. roundDown rounds to
	// one that they might.
	request   func([]sizing.Need) float64
	roundDown func(float64) float64
	// verb and text word a need.
	verb string
	text func(float64) string
}

var (
	memoryMeasure = measure{
		field:     MemRequest,
		request:   func(needs []sizing.Need) float64 { return tidyBytes(float64(sizing.Auto.MemRequest(needs))) },
		roundDown: func(size float64) float64 { return math.Floor(size/mebibyte) * mebibyte },
		verb:      "peaked at or below",
		text:      Bytes,
	}
	cpuMeasure = measure{
		field:     CPURequest,
		request:   func(needs []sizing.Need) float64 { return tidyCores(sizing.Auto.MilliCPU(needs)) },
		roundDown: func(cores float64) float64 { return math.Floor(cores*100+1e-6) / 100 },
		verb:      "averaged at most",
		text:      func(cores float64) string { return strconv.FormatFloat(cores, 'g', 3, 64) + " cores" },
	}
)

func measureOf(field string) measure {
	if field == CPURequest {
		return cpuMeasure
	}
	return memoryMeasure
}

// requestAdvice is the advice on one request. It is empty if the runs are too few.
type requestAdvice struct {
	Advice
	isWorthIt bool
	remarks   []string
}

// adviseRequest applies the rule to the samples that the default request reaches; now is that default.
func (p *Pool) adviseRequest(m measure, all Samples, now float64, bounds Bounds, isAuto bool) (a requestAdvice) {
	samples, isSure := all.reachedBy(now, isAuto)
	if len(samples) < MinRuns {
		return a
	}
	high := sizing.Auto.High(samples.Needs())
	a.Advice = Advice{Field: m.field, From: now, To: bounds.within(m.request(samples.Needs()))}
	a.Evidence = fmt.Sprintf("95%% of %d runs %s %s", len(samples), m.verb, m.text(high))
	// byCount is what the default would be if a short run counted as much as a long one.
	evenly := samples.Needs()
	for i := range evenly {
		evenly[i].Seconds = 1
	}
	byCount := bounds.within(m.request(evenly))
	if byCount != a.To {
		a.Evidence += ", weighted by their length"
	}
	a.reserved, a.hours = samples.Reserved()
	if !isSure {
		a.Evidence += ", though few had today's default, so they may set their own request"
	}
	if whyNot := p.whyNotLower(samples); whyNot == "" {
		a.spareTheStarved(m, samples, min(a.To, byCount))
	} else if a.To < now && a.isLargeEnough() {
		a.remarks = []string{fmt.Sprintf("%s is not lowered to %s, since %s", m.field, a.Text(a.To), whyNot)}
		a.To = now
	}
	if a.To > now && p.Room == (usage.Room{}) {
		// A job may have used all that its node had, and then any more would fit no node.
		a.To = max(now, min(a.To, m.roundDown(high)))
		a.Evidence += "; no headroom is added, since the nodes are not known"
	}
	// Where there is no default and the runs set their own request, a default would reach none.
	reachesAny := now > 0 || slices.ContainsFunc(samples, func(s Sample) bool { return s.Request == 0 })
	a.isWorthIt = a.isLargeEnough() && reachesAny
	return a
}

func (a Advice) isLargeEnough() bool {
	return a.To != a.From && math.Abs(a.To-a.From) >= worthwhile*a.From
}

// whyNotLower returns "" if the samples show all that a lower request would have to cover.
func (p *Pool) whyNotLower(samples Samples) string {
	switch {
	case p.MayHideWork:
		return "it reserves room for the Docker daemon's containers, which may not be measured"
	case samples.areMostlyUnnamed():
		return "the pods name no job, so jobs of any size cannot be told apart"
	}
	return ""
}

// spareTheStarved keeps the request from being lowered under a job that usually needs more than most runs do, and
// names each such job.
func (a *requestAdvice) spareTheStarved(m measure, samples Samples, forMost float64) {
	if forMost > (1-worthwhile)*a.From {
		return
	}
	var starved []string
	for job, runs := range samples.byJob() {
		if need := runs.usualNeed(); need > forMost {
			starved = append(starved, fmt.Sprintf("%s (%s)", nameOf(job), m.text(need)))
			a.To = max(a.To, min(a.From, m.request(runs.Needs())))
		}
	}
	if len(starved) > 0 {
		slices.Sort(starved)
		const format = "%s is not lowered to %s, since that would starve jobs that usually need more: %s; " +
			"give those a profile of their own, or use sizing: auto"
		a.remarks = []string{fmt.Sprintf(format, m.field, a.Text(forMost), strings.Join(starved, ", "))}
		a.Evidence += ", and some jobs usually need more than most"
	}
}

func nameOf(job usage.Job) string {
	return strings.TrimSpace(job.Project + " " + cmp.Or(job.Name, "the pods that name no job"))
}
