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

// Pods yields the runs that keep accepts, grouped by the pod that they seem to have shared.
func (s Stored) Pods(keep func(*usage.Row) bool) iter.Seq[[]usage.Row] {
	return func(yield func([]usage.Row) bool) {
		containers := map[usage.ID]int{}
		for entry := range s.Entries() {
			if entry.Role == "job" {
				containers[entry.podID()]++
			}
		}
		// Only job containers are grouped, and most jobs have one.
		isShared := func(entry *Entry) bool { return entry.Role == "job" && containers[entry.podID()] > 1 }
		shared := 0
		for entry := range s.Entries() {
			if isShared(entry) {
				shared += len(entry.Runs)
				continue
			}
			for _, row := range entry.appendRows(nil, keep) {
				if !yield([]usage.Row{row}) {
					return
				}
			}
		}
		// The others are taken a part at a time. A pod's containers lie in different pages, so each part reads
		// them all.
		const runsAtOnce = 30_000
		parts := (shared + runsAtOnce - 1) / runsAtOnce
		var rows []usage.Row
		for part := range parts {
			rows = rows[:0]
			for entry := range s.Entries() {
				if isShared(entry) && int(entry.podID()[0])%parts == part {
					rows = entry.appendRows(rows, keep)
				}
			}
			for _, indexes := range usage.GuessPods(rows) {
				if !yield(usage.Pick(rows, indexes)) {
					return
				}
			}
		}
	}
}

// podID is the same for all the containers of a job.
func (e *Entry) podID() usage.ID {
	job := e.Job
	job.Container = ""
	return job.ID()
}

func (e *Entry) appendRows(rows []usage.Row, keep func(*usage.Row) bool) []usage.Row {
	for _, run := range e.Runs {
		rows = append(rows, usage.Row{Job: e.Job, Role: e.Role, Run: run})
		if !keep(&rows[len(rows)-1]) {
			rows = rows[:len(rows)-1]
		}
	}
	return rows
}
