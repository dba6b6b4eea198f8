package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// Fit says how a run's memory compared with its own request and limit.
type Fit int

// The fits.
const (
	WithinRequest Fit = iota
	AboveRequest
	Killed
)

// FitOf returns the fit of a run.
func FitOf(peak, request int64, wasKilled bool) Fit {
	switch {
	case wasKilled:
		return Killed
	case peak > request:
		return AboveRequest
	}
	return WithinRequest
}

// ContainerPeaks holds the peaks of the containers that have one name. A plot can draw a request and a limit only for
// runs that all had them, so the runs are parted by those.
type ContainerPeaks struct {
	Name string `json:"name"`
	// Sized has the few sizings that were common, the latest first. Others has all other runs.
	Sized  []SizedPeaks `json:"sized,omitempty"`
	Others Peaks        `json:"others,omitempty"`

	// These are gathered, until finish sorts them into the above.
	bySizing map[Sizing]tally
	latest   map[Sizing]time.Time
	mixed    tally
	reserved float64
}

// SizedPeaks are those of the runs that had one sizing.
type SizedPeaks struct {
	Sizing
	Peaks Peaks `json:"peaks"`
}

// Sizing is a memory request and limit. One that is not set is 0.
type Sizing struct {
	Request int64 `json:"request"`
	Limit   int64 `json:"limit"`
	// IsStep is set if Request is that of all a pod's steps together, which each may use in its turn.
	IsStep bool `json:"isStep,omitempty"`
}

// All returns the peaks of all the runs, in no order.
func (c *ContainerPeaks) All() Peaks {
	all := slices.Clone(c.Others)
	for _, sized := range c.Sized {
		all = append(all, sized.Peaks...)
	}
	return all
}

// Peaks are sorted by size.
type Peaks []Peak

// Peak counts the runs that needed about this much memory, and had this fit.
type Peak struct {
	Bytes int64 `json:"bytes"`
	Fit   Fit   `json:"fit,omitempty"`
	Runs  int   `json:"runs"`
}

// Runs counts those that had one of the fits, or all if none is given.
func (peaks Peaks) Runs(fits ...Fit) (runs int) {
	for _, peak := range peaks {
		if len(fits) == 0 || slices.Contains(fits, peak.Fit) {
			runs += peak.Runs
		}
	}
	return runs
}

// tally counts runs by a Peak whose Runs is 0.
type tally map[Peak]int

func (t tally) peaks() (peaks Peaks) {
	for peak, runs := range t {
		peak.Runs = runs
		peaks = append(peaks, peak)
	}
	slices.SortFunc(peaks, func(a, b Peak) int { return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), int(a.Fit-b.Fit)) })
	return peaks
}

func newContainerPeaks(name string) *ContainerPeaks {
	return &ContainerPeaks{Name: name, bySizing: map[Sizing]tally{}, latest: map[Sizing]time.Time{}, mixed: tally{}}
}

func (c *ContainerPeaks) add(row *usage.Row) {
	c.reserved += float64(row.MemRequest) * row.Seconds
	peak := Peak{Bytes: rounded(row.MemNeed()), Fit: FitOf(row.MemPeak, row.MemRequest, row.OOMKilled)}
	const mostSizings = 50
	sizing := Sizing{row.MemRequest, row.MemLimit, row.IsStep()}
	if c.bySizing[sizing] == nil && len(c.bySizing) == mostSizings {
		c.mixed[peak]++
		return
	}
	// Rounding must not take a run across the line of its request or its limit.
	for _, line := range [...]int64{sizing.Request, sizing.Limit} {
		if line > 0 && row.MemNeed() <= line {
			peak.Bytes = min(peak.Bytes, line)
		}
	}
	if c.bySizing[sizing] == nil {
		c.bySizing[sizing] = tally{}
	}
	c.bySizing[sizing][peak]++
	if row.Start.After(c.latest[sizing]) {
		c.latest[sizing] = row.Start
	}
}

// rounded rounds a size up by at most 2%, so that millions of runs have a few hundred sizes between them.
func rounded(bytes int64) int64 {
	step := int64(max(1, math.Exp2(float64(math.Ilogb(float64(max(1, bytes)))-6))))
	return (bytes + step - 1) / step * step
}

func (c *ContainerPeaks) finish() {
	const mostSized, leastShare = 3, 0.1
	all := c.mixed.peaks().Runs()
	for _, counted := range c.bySizing {
		all += counted.peaks().Runs()
	}
	latestFirst := func(a, b Sizing) int {
		return cmp.Or(
			c.latest[b].Compare(c.latest[a]),
			cmp.Compare(a.Request, b.Request),
			cmp.Compare(a.Limit, b.Limit),
		)
	}
	for _, sizing := range slices.SortedFunc(maps.Keys(c.bySizing), latestFirst) {
		if peaks := c.bySizing[sizing].peaks(); len(c.Sized) < mostSized &&
			float64(peaks.Runs()) >= leastShare*float64(all) {
			c.Sized = append(c.Sized, SizedPeaks{sizing, peaks})
			delete(c.bySizing, sizing)
		}
	}
	for _, counted := range c.bySizing {
		for peak, runs := range counted {
			c.mixed[peak] += runs
		}
	}
	c.Others = c.mixed.peaks()
}
