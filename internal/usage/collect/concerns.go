package collect

import (
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/observe"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// concern is a reason to write an event on a pod. A pod gets at most one event for each.
type concern uint8

const (
	hasNoNode concern = iota
	cannotStart
	wasKilledBefore
	nearsItsLimit
	isThrottled
	isKilled
)

var concerns = []concern{hasNoNode, cannotStart, wasKilledBefore, nearsItsLimit, isThrottled, isKilled}

// reason is that of its events.
func (c concern) reason() string {
	return [...]string{
		hasNoNode:       "JobHasNoNode",
		cannotStart:     "JobCannotStart",
		wasKilledBefore: "JobKilledBefore",
		nearsItsLimit:   "JobNearMemoryLimit",
		isThrottled:     "JobThrottled",
		isKilled:        "JobKilled",
	}[c]
}

// concernSet has a bit for each concern.
type concernSet uint8

func (s concernSet) has(c concern) bool { return s&(1<<c) != 0 }
func (s *concernSet) add(c concern)     { *s |= 1 << c }

// gives reports whether the pod gives the concern at the time now and, if one container does, which.
func (t *tracked) gives(c concern, now time.Time) (row int, isGiven bool) {
	isLive := t.Facts.Gone.IsZero() && t.Facts.Stopped.IsZero()
	isWaiting := isLive && t.Facts.Ending == podlife.EndedNeverStarted
	hasWaitedLong := now.Sub(t.Facts.Created) >= usage.LongWait
	switch c {
	case hasNoNode:
		return 0, isWaiting && t.Facts.Node == "" && hasWaitedLong
	case cannotStart:
		// GitLab gives up at once on an image that cannot be pulled, so that does not wait for the minute.
		isUnpullable := isWaiting && podlife.ObstacleOf(t.Facts.Cause).Kind == podlife.NoImage
		isPreparing := func(c observe.Container) bool { return c.IsInit() && isAtWork(c) }
		isStuck := isWaiting && t.Facts.Node != "" && hasWaitedLong && !slices.ContainsFunc(t.Containers, isPreparing)
		return 0, isUnpullable || isStuck
	case wasKilledBefore:
		// Whether it was is for the record to say, once the pod has a node and its job has a name.
		hasName := t.Containers[0].Name != "" || t.job != nil && t.job.project != ""
		return 0, isLive && t.Facts.Node != "" && hasName
	case nearsItsLimit:
		row = t.firstAtWork(func(c *observe.Container, m *meter) bool { return m.nears(float64(c.MemLimit)) })
		return row, isLive && row >= 0 && !t.isKilled()
	case isThrottled:
		row = t.firstAtWork(func(c *observe.Container, m *meter) bool { return m.isHeldBack() && c.CPULimit > 0 })
		return row, isLive && row >= 0
	default:
		// A collector that starts finds pods which were killed long ago.
		const stale = 5 * time.Minute
		return 0, t.isKilled() && (t.Facts.Gone.IsZero() || now.Sub(t.Facts.Gone) < stale)
	}
}

func isAtWork(c observe.Container) bool { return !c.Start.IsZero() && c.Ended.IsZero() }

// firstAtWork returns the index of the first running container that passes the test, or -1.
func (t *tracked) firstAtWork(test func(*observe.Container, *meter) bool) int {
	for i := range t.Containers {
		if c := &t.Containers[i]; isAtWork(*c) && test(c, &t.meters[i]) {
			return i
		}
	}
	return -1
}

// isKilled reports whether the kernel or the cluster has stopped the pod, or one of its processes.
func (t *tracked) isKilled() bool {
	for i := range t.Containers {
		if t.meters[i].oomKilled || t.seemsOOMKilled(&t.Containers[i], &t.meters[i]) {
			return true
		}
	}
	byItself := []podlife.Ending{podlife.EndedFinished, podlife.EndedFailed, podlife.EndedNeverStarted}
	return !slices.Contains(byItself, t.Facts.Ending)
}

// snapshot returns the pod's record as of the time now, with the peaks of runs that are too short to count as measured.
func (t *tracked) snapshot(now time.Time) *usage.Pod {
	pod := t.record(t.stage(), now)
	for i := range pod.Rows {
		if row := &pod.Rows[i]; row.IsRunning && float64(row.MemLimit)/2 <= t.meters[i].peak {
			row.MemPeak = max(row.MemPeak, int64(t.meters[i].peak))
		}
	}
	return pod
}

// nears reports whether the container is near a memory limit, or is growing so that it would reach that before another
// reading could be warned of. cAdvisor looks at it only every 10 to 20 seconds, and a job that grows over a minute
// crosses the last tenth in 6.
func (m *meter) nears(limit float64) bool {
	const untilNextWarning = 26 // seconds
	// A job that takes its memory in one step does not grow at a like rate in two intervals.
	slower, faster := min(m.growth, m.growthBefore), max(m.growth, m.growthBefore)
	willReachIt := slower >= faster/2 && m.peak >= limit/2 && m.peak+slower*untilNextWarning >= limit
	return limit > 0 && (m.peak >= report.NearLimit*limit || willReachIt)
}

// isHeldBack reports whether its CPU limit has stopped the container in most of at least 20 seconds of work.
func (m *meter) isHeldBack() bool {
	const leastPeriods, most = 200, 0.5
	return m.periods >= leastPeriods && m.throttled() >= most
}
