package ledger

import (
	"iter"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/usage"
)

// Stored is the ledger's pages, still compressed. Their runs would not all fit in memory.
type Stored []*corev1.ConfigMap

// Entries yields each job's entry. It passes over a page that cannot be read.
func (s Stored) Entries() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, object := range s {
			page, _ := Decode(object)
			for _, entry := range page {
				if !yield(entry) {
					return
				}
			}
		}
	}
}

// Unreadable returns the error of each page that has one.
func (s Stored) Unreadable() (errs []error) {
	for _, object := range s {
		if _, err := Decode(object); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// Pods yields the runs that keep accepts, grouped by the pod that they seem to have shared. It takes the jobs a part at
// a time. A pod's containers lie in different pages, so each part reads them all.
func (s Stored) Pods(keep func(*usage.Row) bool) iter.Seq[[]usage.Row] {
	const runsAtOnce = 100_000
	return func(yield func([]usage.Row) bool) {
		runs := 0
		for entry := range s.Entries() {
			runs += len(entry.Runs)
		}
		parts := (runs + runsAtOnce - 1) / runsAtOnce
		var rows []usage.Row
		for part := range parts {
			rows = s.appendPart(rows[:0], part, parts, keep)
			for _, indexes := range usage.GuessPods(rows) {
				if !yield(usage.Pick(rows, indexes)) {
					return
				}
			}
		}
	}
}

func (s Stored) appendPart(rows []usage.Row, part, parts int, keep func(*usage.Row) bool) []usage.Row {
	for entry := range s.Entries() {
		job := entry.Job
		job.Container = ""
		if int(job.ID()[0])%parts != part {
			continue
		}
		for _, run := range entry.Runs {
			if row := (usage.Row{Job: entry.Job, Role: entry.Role, Run: run}); keep(&row) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}
