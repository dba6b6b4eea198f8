package collect

import (
	"cmp"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/observe"
)

// tracked is all that has been seen of a pod, with a meter for each of its containers.
type tracked struct {
	jobPod
	meters []meter
	// ahead is how far its node's clock has been seen to be ahead of ours.
	ahead     time.Duration
	firstSeen time.Time
	// wasFollowed is set if it was seen before it ended.
	wasFollowed bool
	// reportedKills counts the kills that the ledger has been told of.
	reportedKills int
	// hasReportedStranding is set once the ledger has been told that it found no node.
	hasReportedStranding bool
	// hadVolumeElsewhere is set if one of its volumes has kept it from a node.
	hadVolumeElsewhere bool
	// warned holds the concerns for which it has had an event.
	warned concernSet
	// room is that of its node, once that is known.
	room usage.Room
	// job is what ARC's EphemeralRunner says, or nil if there is none.
	job *arcJob
	// savedAt is when it was last queued for the database, and savedPeaks the sum of its peaks then.
	savedAt    time.Time
	savedPeaks float64
}

// update takes in a newer state of the pod. It keeps the facts that the newer one has lost, as happens to a container
// that the kubelet can no longer find.
func (t *tracked) update(pod *jobPod, now time.Time) {
	was := t.jobPod
	t.jobPod = *pod
	t.Containers = slices.Clone(pod.Containers)
	t.Facts.NodeLabels = was.Facts.NodeLabels
	t.Facts.Note = cmp.Or(was.Facts.Note, t.Facts.Note)
	t.Facts.Waited = was.Facts.Waited
	if was.Facts.Ending == podlife.EndedNeverStarted && podlife.ObstacleOf(was.Facts.Cause).IsNamed() {
		t.Facts.Waited = was.Facts.Cause
		t.hadVolumeElsewhere = t.hadVolumeElsewhere ||
			podlife.ObstacleOf(was.Facts.Cause).Kind == podlife.VolumeElsewhere
	}
	if !was.Facts.Stopped.IsZero() {
		t.Facts.Outcome = was.Facts.Then(t.Facts.Outcome)
		t.Facts.Stopped, t.isCutShort = was.Facts.Stopped, was.isCutShort
	}
	for _, c := range t.Containers {
		t.ahead = max(t.ahead, latest(c.Start, c.Ended).Sub(now).Truncate(time.Second))
	}
	if len(was.Containers) != len(t.Containers) {
		t.meters = make([]meter, len(t.Containers))
		return
	}
	for i := range t.Containers {
		earlier, c := &was.Containers[i], &t.Containers[i]
		// A runner may change the pod's labels and annotations later, but admission looks the job up by the first ones.
		c.Job = earlier.Job
		c.OOMKilled = c.OOMKilled || earlier.OOMKilled
		switch {
		case c.Start.IsZero():
			c.Start, c.Ended, c.RuntimeID = earlier.Start, earlier.Ended, earlier.RuntimeID
		case c.RuntimeID != earlier.RuntimeID && !earlier.Start.IsZero():
			t.meters[i].restart()
			c.Start = earlier.Start
		case t.meters[i].hasRestarted:
			c.Start = earlier.Start
		}
	}
}

// end notes that the pod has finished or is gone, which was seen at the time now.
func (t *tracked) end(now time.Time) {
	// The status of a pod whose node was lost does not say when its containers ended.
	switch {
	case !t.hasFinished:
		t.Facts.Gone = now
	case !t.finishedAt.IsZero() && !slices.ContainsFunc(t.Containers, isAtWork):
		t.Facts.Gone = earliest(now, t.byOurClock(t.finishedAt))
	case t.firstSeen.Equal(now):
		// It may have finished long before we first saw it.
		t.Facts.Gone = earliest(now, latest(t.changedAt, t.Facts.Created))
	default:
		t.Facts.Gone = now
	}
}

// endUnseen notes that the pod went at some time after lastContact. It ends when it was last known to exist.
func (t *tracked) endUnseen(lastContact time.Time) {
	t.Facts.Gone = latest(lastContact, t.Facts.Created)
	for i := range t.meters {
		t.Facts.Gone = latest(t.Facts.Gone, t.meters[i].last.at)
	}
	if t.Facts.Stopped.IsZero() {
		t.Facts.Outcome = unseen(t.Facts.Outcome)
	}
}

// byOurClock converts a time of the node's.
func (t *tracked) byOurClock(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(-t.ahead)
}

// window is the time in which a container works, by our clock. Its end is zero while it does.
type window struct{ start, end time.Time }

// never is the start of work that has not begun.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func (t *tracked) windowOf(c *observe.Container) window {
	w := window{t.byOurClock(c.Start), earliest(t.byOurClock(c.Ended), earliest(t.Facts.Stopped, t.Facts.Gone))}
	switch {
	case w.start.IsZero():
		w.start = never
	case t.arc.isRunner && t.job != nil && !c.IsInit():
		// A runner that waits for a job is not working.
		w.start = latest(w.start, cmp.Or(t.job.began, never))
	}
	return w
}

// read gives a reading to the meter of the container that it is about.
func (t *tracked) read(name string, r reading, now time.Time) {
	for i := range t.Containers {
		if c := &t.Containers[i]; c.PodContainer == name {
			// One that is dated in the future would have every later one ignored.
			r.at = earliest(t.byOurClock(r.at), now)
			t.meters[i].add(r, t.windowOf(c))
		}
	}
}

// rows returns a row for each container, under the job by which admission sizes it, as of the time now.
func (t *tracked) rows(now time.Time) []usage.Row {
	rows := make([]usage.Row, len(t.Containers))
	for i := range t.Containers {
		c, m := &t.Containers[i], &t.meters[i]
		w, row := t.windowOf(c), c.Row
		row.NeverRan = w.start.Equal(never)
		row.Room = t.room
		if t.job != nil && t.job.project != "" {
			row.Member = usage.MemberOf(t.job.project, t.job.name)
		}
		if !row.NeverRan {
			row.IsRunning = w.end.IsZero()
			w.end = latest(w.start, cmp.Or(w.end, now))
			row.Start = w.start.Truncate(time.Second).UTC()
			row.Seconds = w.end.Sub(w.start).Round(time.Second).Seconds()
			row.MemPeak, row.CPUSeconds = m.result(w)
			row.Throttled = m.throttled()
		}
		row.OOMKilled = c.OOMKilled || m.oomKilled || t.seemsOOMKilled(c, m)
		rows[i] = row
	}
	return rows
}

// isStranded reports whether a raise has kept the pod from a node for long, or until its runner gave up on it.
func (t *tracked) isStranded(now time.Time) bool {
	const patience = 5 * time.Minute
	hasEnded := !t.Facts.Stopped.IsZero() || !t.Facts.Gone.IsZero()
	return t.lacksRaise && (hasEnded || now.Sub(t.Facts.Created) >= patience)
}

// seemsOOMKilled recognises a kill that the runtime reported only as an error, as containerd sometimes does.
func (t *tracked) seemsOOMKilled(c *observe.Container, m *meter) bool {
	const near = 0.95
	return c.WasKilled && t.Facts.Ending == podlife.EndedFailed && c.MemLimit > 0 && m.peak >= near*float64(c.MemLimit)
}

// stage is that of a pod which is not final yet.
func (t *tracked) stage() usage.Stage {
	if t.Facts.Stopped.IsZero() && t.Facts.Gone.IsZero() {
		return usage.Live
	}
	return usage.Ended
}

// record returns the pod's record as of the time now.
func (t *tracked) record(stage usage.Stage, now time.Time) *usage.Pod {
	pod := new(t.Facts)
	pod.Stage = stage
	pod.Rows = t.rows(now)
	pod.Started = t.byOurClock(t.StartedAt())
	for i := 0; i < len(t.Containers) && !pod.Scheduled.IsZero(); i++ {
		pod.Scheduled = earliest(pod.Scheduled, t.byOurClock(t.Containers[i].Start))
	}
	for i := range pod.Rows {
		row := &pod.Rows[i]
		if row.NeverRan {
			row.Start = pod.Start()
		}
		if t.job != nil && t.job.project != "" {
			row.Project, row.Name, pod.URL = t.job.project, t.job.name, t.job.url
		}
		isUnexplained := pod.Ending == podlife.EndedFinished || pod.Ending == podlife.EndedFailed
		if row.OOMKilled && isUnexplained {
			pod.Outcome = podlife.OutOfMemory(row.PodContainer)
			if t.seemsOOMKilled(&t.Containers[i], &t.meters[i]) {
				pod.Outcome = podlife.ProbablyOutOfMemory(row.PodContainer)
			}
		}
	}
	pod.SetDurations(now)
	// A cache that has kept its pod from a node for so long has been replaced by an empty one.
	if t.hadVolumeElsewhere && pod.Scheduled.Sub(pod.Created) >= podlife.MisplacedFor {
		pod.Note = usage.PairsOf(usage.NoteOf(pod.Note).WithColdCaches())
	}
	if pod.Started.IsZero() || pod.WaitSeconds < usage.LongWait.Seconds() {
		pod.Waited = ""
	}
	return pod
}

// resaveEvery is the longest that a pod which is being followed goes without being saved.
const resaveEvery = 5 * time.Minute

// isWorthSaving reports whether enough has been measured since the pod was last saved.
func (t *tracked) isWorthSaving(now time.Time) bool {
	const growth = 1.05
	isNewlyStranded := t.isStranded(now) && !t.hasReportedStranding
	return isNewlyStranded || t.peaks(now) > growth*t.savedPeaks || now.Sub(t.savedAt) > resaveEvery
}

// peaks sums the peaks that would be recorded now.
func (t *tracked) peaks(now time.Time) (sum float64) {
	for i := range t.Containers {
		w := t.windowOf(&t.Containers[i])
		w.end = cmp.Or(w.end, now)
		peak, _ := t.meters[i].result(w)
		sum += float64(peak)
		if t.meters[i].oomKilled {
			sum *= 2 // A kill is always worth saving.
		}
	}
	return sum
}
