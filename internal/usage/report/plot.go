package report

import (
	"math"
	"slices"

	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

// The plot's measures, in pixels.
const (
	plotWidth, plotHeight = 440, 34
	bins                  = 88
)

// plot is a histogram of peaks, on a scale from zero to just past the highest peak, request or limit.
type plot struct {
	Role           string
	Bars           []bar
	Request, Limit *mark
	// High is the 95th percentile, and Spare the pixels from there up to the request.
	High  mark
	Spare float64
}

type bar struct {
	X, Y, Height float64
	// Kind is the bar's CSS class: "over" for peaks above the request, and "killed" for those at the limit.
	Kind string
}

// mark is a labelled size on the plot's scale.
type mark struct {
	X     float64
	Label string
	// Anchor is the label's SVG text-anchor, chosen to keep it inside the plot.
	Anchor string
}

// plotOf draws a pool's peaks against its request and limit. It returns nil if no run was measured.
func plotOf(pool *advice.Pool, memory advice.Bounds) *plot {
	var peaks []float64
	for _, sample := range pool.Memory {
		peaks = append(peaks, sample.Need)
	}
	if len(peaks) == 0 {
		return nil
	}
	scale := 1.02 * max(slices.Max(peaks), memory.Request, memory.Limit)
	markAt := func(size float64) *mark {
		if size == 0 {
			return nil
		}
		m := &mark{math.Round(size / scale * plotWidth), advice.Bytes(size), "start"}
		if m.X > plotWidth*0.7 {
			m.Anchor = "end"
		}
		return m
	}
	p := &plot{
		Role:    pool.Role,
		Request: markAt(memory.Request),
		Limit:   markAt(memory.Limit),
		High:    *markAt(sizing.Auto.High(pool.Memory.Needs())),
	}
	if p.Request != nil {
		p.Spare = max(0, p.Request.X-p.High.X)
	}
	var counts [bins]float64
	var kinds [bins]string
	for _, sample := range pool.Memory {
		bin := int(sample.Need / scale * bins)
		counts[bin]++
		if sample.Need == memory.Limit {
			kinds[bin] = "killed"
		} else if sample.Need > sample.Request && kinds[bin] == "" {
			kinds[bin] = "over"
		}
	}
	for bin, count := range counts {
		if count > 0 {
			// The square root keeps a rare peak visible beside common ones.
			height := max(3, math.Round(plotHeight*math.Sqrt(count/slices.Max(counts[:]))))
			p.Bars = append(p.Bars, bar{float64(bin) * plotWidth / bins, plotHeight - height, height, kinds[bin]})
		}
	}
	return p
}
