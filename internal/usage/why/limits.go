package why

import (
	"fmt"
	"strings"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// These findings are about a container that ran, and its limits.

// slowed is the share of its time in which a container must be throttled for that to be worth telling.
const slowed = 0.25

func (q *inquiry) killed() finding {
	row := q.jobRow()
	for i := range q.Pod.Rows {
		if other := &q.Pod.Rows[i]; other.OOMKilled && (!row.OOMKilled || other.End().Before(row.End())) {
			row = other
		}
	}
	limit := q.limitOf(row, memory)
	found := finding{trouble: Memory, row: row, field: limit.field}
	switch {
	case limit.amount == 0 && q.note[usage.PodMemLimitKey] != "":
		found.summary = "its pod reached the memory limit of " + q.note[usage.PodMemLimitKey] + " that it has as a whole"
		found.remedy = "Raise that limit where the job or its runner sets it, or have the job use less memory."
	case limit.amount == 0:
		found.summary = "container " + nameOf(row) + " has no memory limit of its own, so its pod or its node ran out"
		found.remedy = q.askForMore(q.requestOf(row, memory))
	case q.Pod.IsGuess():
		found.summary = fmt.Sprintf("container %s probably reached its memory limit of %s", nameOf(row), limit)
		found.remedy = q.afterKill(limit)
	default:
		found.summary = fmt.Sprintf("container %s reached its memory limit of %s", nameOf(row), limit)
		found.remedy = q.afterKill(limit)
	}
	// Kubernetes reports a kill for the node's lack of memory in the same way.
	if row.IsMeasured() && row.MemPeak < row.MemLimit/2 && row.MemRequest < row.MemLimit {
		const doubt = "It was last seen using %s, so either it grew very fast, or it was its node that ran out."
		found.details = append(found.details, fmt.Sprintf(doubt, report.RoughSize(row.MemPeak)))
	}
	found.details = append(found.details, q.pastPeaks(row)...)
	return found.led(q.after("Killed", row))
}

// addOtherKills tells of each OOM kill that the finding is not about.
func (q *inquiry) addOtherKills(found *finding) {
	for i := range q.Pod.Rows {
		row := &q.Pod.Rows[i]
		if !row.OOMKilled || row == found.row && found.trouble == Memory {
			continue
		}
		clause := "Also, container " + nameOf(row) + " ran out of memory"
		if limit := q.limitOf(row, memory); limit.amount > 0 {
			clause += ", at a limit of " + limit.String()
		}
		found.details = append(found.details, clause+".")
	}
}

// afterKill returns the remedy for a memory limit that is too low. Sizing raises a default one by itself.
func (q *inquiry) afterKill(limit size) string {
	most, _ := amountOf(q.note[memory.capField])
	isDefault := limit.field == "sizing" || strings.HasSuffix(limit.field, "default_mem_limit")
	if ceiling, _ := q.ceiling(limit); q.note["sizing"] == "" || !isDefault || min(most, ceiling) <= limit.amount {
		return q.askForMore(limit)
	}
	remedy := "Run the job again: after a kill, sizing raises its limit, up to " + memory.text(most) + "."
	if setting := q.terms().setting(limit); setting != "" {
		remedy += " Or set the limit yourself with " + setting + "."
	}
	return remedy
}

// strains returns a clause for the first container that came near its memory limit, and for the one that was throttled
// most.
func (q *inquiry) strains() (found []finding) {
	isNear := func(row *usage.Row) bool {
		return row.MemLimit > 0 && float64(row.MemPeak) >= report.NearLimit*float64(row.MemLimit)
	}
	if row := q.rowWhere(isNear); row != nil {
		found = append(found, q.nearLimit(row))
	}
	var slowest *usage.Row
	for i := range q.Pod.Rows {
		row := &q.Pod.Rows[i]
		// A container that works for a few moments is throttled in most of them, and loses next to nothing.
		isSlowed := row.Throttled >= slowed && row.CPULimit > 0 && row.Cores() >= slowed*row.CPULimit
		if isSlowed && (slowest == nil || row.Throttled > slowest.Throttled) {
			slowest = row
		}
	}
	if slowest != nil {
		found = append(found, q.throttled(slowest))
	}
	return found
}

func (q *inquiry) nearLimit(row *usage.Row) finding {
	limit := q.limitOf(row, memory)
	share := min(1, float64(row.MemPeak)/limit.amount)
	return finding{
		trouble: Memory,
		summary: fmt.Sprintf("container %s has used %.0f%% of its memory limit of %s", nameOf(row), 100*share, limit),
		details: q.pastPeaks(row),
		remedy:  q.askForMore(limit),
		row:     row,
		field:   limit.field,
	}
}

func (q *inquiry) throttled(row *usage.Row) finding {
	limit := q.limitOf(row, cpu)
	const clause = "container %s was throttled %.0f%% of the time by its CPU limit of %s"
	return finding{
		trouble: CPU,
		summary: fmt.Sprintf(clause, nameOf(row), 100*row.Throttled, limit),
		remedy:  q.askForMore(limit),
		row:     row,
		field:   limit.field,
	}
}

// asDetail turns a finding that is only a clause into sentences, for an answer that leads with something else.
func (f finding) asDetail() []string {
	return append([]string{"Also, " + f.summary + "."}, f.details...)
}

// ranOn is for a pod that is still at work, or that nothing stopped.
func (q *inquiry) ranOn() finding {
	worked := report.Duration(q.workedUntil(nil).Seconds())
	lead, isIdle := "Finished after "+worked, q.jobRow().NeverRan && q.Pod.Runner == "arc"
	if q.Pod.Stage == usage.Live {
		lead = "Running for " + worked
	}
	strains := q.strains()
	switch {
	case isIdle && q.Pod.Stage == usage.Live:
		return finding{summary: "Its runner is ready, and waits for a job."}
	case isIdle:
		return finding{summary: "Its runner ended without having had a job."}
	case len(strains) > 0:
		found := strains[0].led(lead)
		for _, other := range strains[1:] {
			found.details = append(found.details, other.asDetail()...)
			found.remedy += " " + other.remedy
		}
		return found
	case q.Pod.Stage == usage.Live:
		return finding{summary: lead + ", with no sign of trouble."}
	}
	const unknown = "A pod does not always show whether its job passed. If it failed, its log says why."
	return finding{summary: lead + ", and nothing in the cluster stopped it.", details: []string{unknown}}
}
