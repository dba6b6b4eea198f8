package usage

import (
	"fmt"
	"strings"
	"time"
)

// Coverage says how complete the record is in some period.
type Coverage struct {
	// CompleteSince is when the record began, or up to when its oldest pods have been dropped.
	CompleteSince time.Time `json:"completeSince"`
	// Gaps are the later times in which no collector was recording.
	Gaps []Period `json:"gaps,omitempty"`
	// Live counts the pods that are still waiting or working.
	Live int `json:"live,omitempty"`
	// Unsaved counts the pods that wait in the collector's memory, while it cannot write to the database.
	Unsaved int `json:"unsaved,omitempty"`
	// IsFilling is set while the ledger's runs are still being added to a new record.
	IsFilling bool `json:"isFilling,omitempty"`
}

// Sentences says what a report on the period rests on, and then each thing that it lacks.
func (c Coverage) Sentences(period Period) (basis string, lacks []string) {
	const layout, mostGaps = "2006-01-02 15:04:05", 5
	basis = fmt.Sprintf("the record is complete since %s UTC", c.CompleteSince.UTC().Format(layout))
	if c.Live > 0 {
		basis += fmt.Sprintf(", and leaves out the pods that are still waiting or working: %d", c.Live)
	}
	if period != (Period{}) && period.From.Before(c.CompleteSince) {
		lacks = append(lacks, "the period begins before the record is complete, so the totals may be too low")
	}
	if c.Unsaved > 0 {
		lacks = append(
			lacks,
			fmt.Sprintf("the collector cannot write to its database, and holds back these many pods: %d", c.Unsaved),
		)
	}
	if c.IsFilling {
		lacks = append(lacks, "the runs from before the record began are still being added")
	}
	var gaps []string
	for _, gap := range c.Gaps[max(0, len(c.Gaps)-mostGaps):] {
		gaps = append(gaps, fmt.Sprintf("for %s from %s", gap.Until.Sub(gap.From), gap.From.UTC().Format(layout)))
	}
	if earlier := len(c.Gaps) - mostGaps; earlier > 0 {
		gaps = append(gaps, fmt.Sprintf("and %d times before, which --until shows", earlier))
	}
	if len(gaps) > 0 {
		lacks = append(
			lacks,
			"a pod that came and went in a gap is missing: no collector ran "+strings.Join(gaps, ", "),
		)
	}
	return basis, lacks
}
