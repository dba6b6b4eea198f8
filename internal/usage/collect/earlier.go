package collect

import (
	"cmp"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
)

// These carry on the records that an earlier collector left unfinished.

// presumedGone ends the record of a pod that went while no collector was watching, at the time when one last was.
func presumedGone(last *usage.Pod, lastSeen time.Time) *usage.Pod {
	pod := new(*last)
	pod.Rows = slices.Clone(pod.Rows)
	if pod.Stage == usage.Live {
		pod.Outcome = unseen(pod.Outcome)
	}
	// Had a collector seen it for longer, it would have saved it again.
	lastSeen = earliest(lastSeen, savedAt(last).Add(resaveEvery))
	pod.Stage = usage.Presumed
	pod.Gone = cmp.Or(pod.Gone, latest(lastSeen, pod.Start()))
	for i := range pod.Rows {
		if row := &pod.Rows[i]; row.IsRunning {
			row.IsRunning = false
			lengthen(row, max(row.Seconds, pod.Gone.Sub(row.Start).Seconds()))
		}
	}
	pod.SetDurations(pod.Gone)
	return pod
}

// unseen returns the outcome of a pod whose end nobody saw, given the one that it would have had when it was last seen.
func unseen(last podlife.Outcome) podlife.Outcome {
	if last.Ending == podlife.EndedFinished || last.Ending == podlife.EndedNeverStarted {
		last.Cause = podlife.Unseen
	}
	return last
}

// savedAt returns the time as of which an unfinished pod's record was made.
func savedAt(pod *usage.Pod) time.Time {
	waited := pod.Created.Add(time.Duration(pod.WaitSeconds) * time.Second)
	return latest(waited, pod.Scheduled.Add(time.Duration(pod.HeldSeconds)*time.Second))
}

// lengthen sets a run's length, and takes it to have used CPU at the same rate throughout.
func lengthen(row *usage.Row, seconds float64) {
	row.CPUSeconds = row.Cores() * seconds
	row.Seconds = seconds
}

// withEarlier returns a pod's record with what only an earlier collector saw of it. earlier may be nil.
func withEarlier(now, earlier *usage.Pod) *usage.Pod {
	if earlier == nil || len(earlier.Rows) != len(now.Rows) {
		return now
	}
	pod := new(*now)
	pod.Rows = slices.Clone(pod.Rows)
	pod.NodeLabels = cmp.Or(pod.NodeLabels, earlier.NodeLabels)
	pod.URL = cmp.Or(pod.URL, earlier.URL)
	pod.Waited = cmp.Or(pod.Waited, earlier.Waited)
	pod.Note = cmp.Or(pod.Note, earlier.Note)
	if earlier.Stage > usage.Live || earlier.Ending == podlife.EndedOOMKilled {
		pod.Outcome = earlier.Then(pod.Outcome)
	}
	for i := range pod.Rows {
		row, was := &pod.Rows[i], &earlier.Rows[i]
		// ARC's EphemeralRunner, which named the job and its start, may be gone.
		if row.Name == "" && was.Name != "" {
			row.Job = was.Job
			if !row.NeverRan && was.Start.After(row.Start) {
				row.Seconds = max(0, row.End().Sub(was.Start).Seconds())
				row.Start = was.Start
			}
		}
		row.Room = cmp.Or(row.Room, was.Room)
		row.OOMKilled = row.OOMKilled || was.OOMKilled
		row.MemPeak = max(row.MemPeak, was.MemPeak)
		row.Throttled = cmp.Or(row.Throttled, was.Throttled)
		row.CPUSeconds = cmp.Or(row.CPUSeconds, was.Cores()*row.Seconds)
	}
	return pod
}
