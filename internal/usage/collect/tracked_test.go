package collect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// toldToStop marks a pod as deleted that many seconds after start, with this grace period.
func toldToStop(second int, grace int64) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.DeletionTimestamp = new(metav1.NewTime(after(second + int(grace))))
		pod.DeletionGracePeriodSeconds = &grace
	}
}

// GitLab deletes a pod when its script ends, and the pod then stays Terminating for 30 seconds.
func TestWorkEndsWhenThePodIsToldToStop(t *testing.T) {
	const killedAtLast = `state: {terminated: {exitCode: 137, reason: Error, startedAt: "2026-03-01T09:00:00Z", finishedAt: "2026-03-01T09:01:10Z"}}`
	for seconds, isMeasured := range map[int]bool{40: true, 6: false} {
		f := newFleet(t)
		f.see(corev1.PodRunning, running, false)
		f.seePod(podWith(t, corev1.PodRunning, "abc", running, toldToStop(seconds, 30)), false)
		f.now = after(70)
		f.hear("n", sample(rssSeries, "abc", 900, 40), sample(cpuSeries, "abc", 40, 40))
		f.seePod(podWith(t, corev1.PodFailed, "abc", killedAtLast, toldToStop(70, 0)), false)

		run, pod := f.onlyRun(), f.ended[0]
		assert.EqualValues(t, seconds, run.Seconds)
		assert.Equal(t, isMeasured, run.IsMeasured())
		assert.Equal(t, podlife.EndedFinished, pod.Ending)
		assert.EqualValues(t, 80, pod.HeldSeconds, "it held its node from its creation until it was gone")
		assert.EqualValues(t, 10, pod.WaitSeconds)
	}
}

func TestAKillReachesTheLedgerBeforeItsPodIsGone(t *testing.T) {
	f, w := newFleet(t), &writer{}
	f.onChange, f.onEnd = w.recordKills, w.record
	var page ledger.Page
	write := func() (runs []usage.Run, kills int) {
		_, waiting, _ := w.take()
		var added []news
		page, added = addRuns(page, waiting, start)
		for _, run := range added {
			if run.isNewKill {
				kills++
			}
		}
		require.Len(t, page, 1)
		return page[0].Runs, kills
	}
	f.seePod(podWith(t, corev1.PodRunning, "abc", endedAs("OOMKilled"), toldToStop(36, 30)), false)
	runs, kills := write()
	require.Len(t, runs, 1)
	assert.EqualValues(t, 2048, runs[0].MemNeed())
	assert.Equal(t, 1, kills)

	f.seePod(f.last, true)
	runs, kills = write()
	require.Len(t, runs, 1, "the whole run takes its place")
	assert.EqualValues(t, 35, runs[0].Seconds)
	assert.Zero(t, kills)
}

func TestAKillThatTheRuntimeCallsAnError(t *testing.T) {
	const killed = `state: {terminated: {exitCode: 137, reason: Error, startedAt: "2026-03-01T09:00:00Z", finishedAt: "2026-03-01T09:00:35Z"}}`
	for peak, want := range map[int]podlife.Ending{2000: podlife.EndedOOMKilled, 900: podlife.EndedFailed} {
		f := newFleet(t)
		f.see(corev1.PodRunning, running, false)
		f.scrape("n", "abc", peak)
		f.see(corev1.PodFailed, killed, false)
		assert.Equal(t, want, f.ended[0].Ending)
	}
}

func TestClocksThatAreWrong(t *testing.T) {
	t.Run("a reading from the future hides no later one", func(t *testing.T) {
		f := newFleet(t)
		f.now = after(10)
		f.see(corev1.PodRunning, running, false)
		f.hear("n", sample(rssSeries, "abc", 20, 3600))
		f.now = after(40)
		f.hear("n", sample(rssSeries, "abc", 300, 30))
		assert.EqualValues(t, 300, f.onlyRun().MemPeak)
	})
	t.Run("a node that is ahead changes no figure", func(t *testing.T) {
		f := newFleet(t)
		f.now = after(-40)
		f.see(corev1.PodRunning, running, false)
		f.now = after(20)
		f.hear("n", sample(cpuSeries, "abc", 60, 60))
		run := f.onlyRun()
		assert.EqualValues(t, 60, run.Seconds)
		assert.InDelta(t, 1, run.Cores(), 1e-9)
	})
}

func TestThrottling(t *testing.T) {
	f := newFleet(t)
	f.see(corev1.PodRunning, running, false)
	f.hear("n", sample(periodsSeries, "abc", 200, 30), sample(throttledSeries, "abc", 50, 30))
	assert.InDelta(t, 0.25, f.onlyRun().Throttled, 1e-9)
}

func TestWhatOnlyAnEarlierCollectorSawIsKept(t *testing.T) {
	first := newFleet(t)
	var saved *usage.Pod
	first.onChange = func(pod *tracked) { saved = pod.record(usage.Live, first.now) }
	first.labelsOf = func(string) usage.Pairs { return "kind=spot" }
	first.see(corev1.PodRunning, running, false)
	first.hear("n", sample(rssSeries, "abc", 900, 40), sample(cpuSeries, "abc", 20, 40))
	first.refresh(false)

	t.Run("by the one that sees the pod end", func(t *testing.T) {
		second := newFleet(t)
		second.see(corev1.PodSucceeded, endedAs("Completed"), false)
		whole := withEarlier(second.ended[0], saved)
		assert.EqualValues(t, "kind=spot", whole.NodeLabels)
		assert.EqualValues(t, 900, whole.Rows[0].MemPeak)
		assert.InDelta(t, 17.5, whole.Rows[0].CPUSeconds, 1e-9)
	})
	t.Run("and if none does", func(t *testing.T) {
		whole := presumedGone(saved, after(60))
		assert.Equal(t, after(60), whole.Gone)
		assert.EqualValues(t, 70, whole.HeldSeconds)
		assert.Contains(t, whole.Cause, "how it ended is not known")
		assert.InDelta(t, 30, whole.Rows[0].CPUSeconds, 1e-9)
	})
	t.Run("a pod whose last save was lost is not billed until it is found", func(t *testing.T) {
		assert.Equal(t, after(40).Add(resaveEvery), presumedGone(saved, after(1_000_000)).Gone.UTC())
	})
}

func TestWhatMakesTheRecordPoorerIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		series []string
		grace  int64
		want   string
	}{
		"nothing":             {[]string{maxUsageSeries, rssSeries}, 30, ""},
		"only CPU series":     {[]string{cpuSeries}, 30, "the memory of most recent runs was not measured"},
		"no series":           {nil, 30, "the memory of most recent runs was not measured"},
		"no peak":             {[]string{rssSeries}, 30, "most recent runs have no container_memory_max_usage_bytes"},
		"a grace period of 0": {[]string{maxUsageSeries, rssSeries}, 0, "cleanup_grace_period_seconds"},
	} {
		t.Run(name, func(t *testing.T) {
			f, h := newFleet(t), &health{}
			f.onEnd = h.observe
			asGitLabs := func(pod *corev1.Pod) {
				if c.grace == 0 {
					pod.Annotations = testkit.Fixture(t, "gitlab-plain").Annotations
				}
			}
			f.seePod(podWith(t, corev1.PodRunning, "abc", running, asGitLabs), false)
			f.now = after(600)
			var answer []string
			for _, series := range c.series {
				answer = append(answer, sample(series, "abc", 900, 590))
			}
			f.hear("n", answer...)
			f.seePod(podWith(t, corev1.PodRunning, "abc", running, asGitLabs, toldToStop(600, c.grace)), true)
			if c.want == "" {
				assert.Empty(t, h.notices())
				return
			}
			require.Len(t, h.notices(), 1)
			assert.Contains(t, h.notices()[0].Message+h.notices()[0].Remedy, c.want)
		})
	}
}

func TestAnARCRunnerWorksOnlyOnceItHasAJob(t *testing.T) {
	f, job := newFleet(t), &arcJob{}
	f.jobOf = func(string, arcLink) *arcJob { return job }
	owned := func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "EphemeralRunner", Name: "job", Controller: new(true)}}
	}
	f.seePod(podWith(t, corev1.PodRunning, "abc", running, owned), false)
	f.hear("n", sample(cpuSeries, "abc", 5, 30))
	job = &arcJob{project: "acme/app", name: "ci.yml / test", began: after(100)}
	f.now = after(100).Add(time.Minute)
	f.refresh(false)
	f.hear("n", sample(cpuSeries, "abc", 65, 160))

	run := f.onlyRun()
	assert.Equal(t, "acme/app ci.yml / test", run.Project+" "+run.Name)
	assert.EqualValues(t, 60, run.Seconds)
	assert.InDelta(t, 1, run.Cores(), 1e-9)
	assert.EqualValues(t, 170, f.ended[0].HeldSeconds)
}

func TestAPodThatWentWhileTheWatchWasBrokenEndsWhenLastSeen(t *testing.T) {
	f := newFleet(t)
	f.lastContact = func() time.Time { return after(20) }
	f.see(corev1.PodRunning, running, false)
	f.scrape("n", "abc", 900)
	f.now = after(3 * 3600)
	f.vanish(f.last)
	require.Len(t, f.runs, 1)
	assert.Equal(t, after(30), f.ended[0].Gone.UTC())
	assert.Contains(t, f.ended[0].Cause, "how it ended is not known")
	assert.EqualValues(t, 900, f.runs[0].MemPeak)
}

func TestARaiseThatFindsNoNodeSendsItsJobBackToTheDefaults(t *testing.T) {
	for name, c := range map[string]struct {
		raised, message string
		waited          time.Duration
		isDeleted, want bool
	}{
		"after five minutes":         {"cpu", "1 Insufficient cpu.", 5 * time.Minute, false, true},
		"not before":                 {"cpu", "1 Insufficient cpu.", 4 * time.Minute, false, false},
		"unless its runner gives up": {"cpu memory", "1 Insufficient memory.", 3 * time.Minute, true, true},
		"not for lack of another":    {"memory", "1 Insufficient cpu.", time.Hour, true, false},
		"nor for a selector":         {"cpu", "1 node(s) didn't match Pod's node affinity/selector.", time.Hour, true, false},
		"nor if nothing was raised":  {"", "1 Insufficient cpu.", time.Hour, true, false},
	} {
		f, w := newFleet(t), &writer{}
		f.onChange, f.onEnd, f.now = w.recordStranding, w.record, time.Now()
		f.seePod(podWith(t, corev1.PodPending, "", "", func(pod *corev1.Pod) {
			pod.Spec.NodeName, pod.CreationTimestamp.Time = "", time.Now().Add(-c.waited)
			pod.Annotations = map[string]string{profiles.RaisedAnnotation: c.raised}
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodScheduled, Message: "0/1 nodes are available: " + c.message},
			}
		}), c.isDeleted)
		_, waiting, _ := w.take()
		object := &corev1.ConfigMap{}
		page, _ := addRuns(nil, waiting, time.Now())
		page.Encode(object)
		page, err := ledger.Decode(object)
		require.NoError(t, err)
		assert.Equal(t, c.want, len(page) == 1 && page[0].Size(time.Now()).IsStranded, name)
	}
}
