package why

import (
	"cmp"
	"fmt"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// These answers are given while the job runs, since some runners look for a pod's events only at the moment it fails.

// NearItsLimit warns that one of the pod's rows is near its memory limit, or soon will be.
func NearItsLimit(facts Facts, index int) *Answer {
	q := inquireInto(facts)
	row := &q.Pod.Rows[index]
	found := q.nearLimit(row)
	if float64(row.MemPeak) < report.NearLimit*float64(row.MemLimit) {
		found.summary += ", and is killed if it goes on growing so"
		return q.answer(found.led("Growing fast"))
	}
	return q.answer(found.led("At risk of being killed"))
}

// Throttled warns that one of the pod's rows is being held back by its CPU limit.
func Throttled(facts Facts, index int) *Answer {
	q := inquireInto(facts)
	return q.answer(q.throttled(&q.Pod.Rows[index]).led("Running slowly"))
}

// KilledBefore warns that the job's last run was killed for its memory or disk use. It returns nil if it was not.
func KilledBefore(facts Facts) *Answer {
	if len(facts.Earlier) == 0 {
		return nil
	}
	last := facts.Earlier[len(facts.Earlier)-1]
	if !wasKilledForItsSize(last) {
		return nil
	}
	q, before := inquireInto(facts), inquireInto(Facts{Pod: last}).diagnose()
	isSame := func(row *usage.Row) bool { return before.row != nil && row.Container == before.row.Container }
	found := finding{trouble: before.trouble, row: cmp.Or(q.rowWhere(isSame), q.jobRow())}
	// Its last run may have had another profile, which this one's author need not know of.
	switch limit := q.limitOf(found.row, memory); {
	case before.trouble == Disk:
		found.summary = "Its last run was evicted for its disk use, and this one may be too."
		found.remedy = q.askForMore(q.limitOf(found.row, disk))
	case limit.amount == 0 || before.row.MemLimit == 0:
		found.summary = "Its last run was killed: container " + nameOf(found.row) + " ran out of memory."
		found.remedy = q.askForMore(q.requestOf(found.row, memory))
	default:
		const sentence = "Its last run was killed: container %s reached a memory limit of %s, and now has one of %s."
		found.summary = fmt.Sprintf(sentence, nameOf(found.row), report.Size(before.row.MemLimit), limit)
		found.remedy = "If this run is killed too, the limit is still too low. " + q.askForMore(limit)
		found.field = limit.field
	}
	return q.answer(found)
}
