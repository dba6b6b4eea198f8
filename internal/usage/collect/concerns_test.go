package collect

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/testkit"
)

// reasons returns those of the events that the fleet's one pod calls for, that many seconds into its run.
func (f *fleet) reasons(second int) (reasons []string) {
	f.now = after(second)
	f.each(func(pod *tracked) {
		for _, c := range concerns {
			if _, isGiven := pod.gives(c, f.now); isGiven {
				reasons = append(reasons, c.reason())
			}
		}
	})
	return reasons
}

// firstWarned reads a container as cAdvisor does, every 10 to 20 seconds. It returns the time of the reading that first
// calls for an event, or -1. shareAt gives the share of its memory limit that the container uses at a time.
func firstWarned(t *testing.T, random *rand.Rand, until int, shareAt func(second int) float64) int {
	f := newFleet(t)
	f.see(corev1.PodRunning, running, false)
	for second := random.IntN(2); second < until; second += 10 + random.IntN(11) {
		f.now = after(second)
		f.hear("n", sample(rssSeries, "abc", 2048*shareAt(second), second))
		if f.reasons(second) != nil {
			return second
		}
	}
	return -1
}

func TestMemoryThatGrowsOverAMinuteIsWarnedOfInTime(t *testing.T) {
	const untilReadAndWritten = 6
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		length, idle, base := 60+random.IntN(120), 60*random.IntN(2), 0.1*random.Float64()
		growing := func(second int) float64 { return base + (1-base)*float64(max(0, second-idle))/float64(length) }
		warned := firstWarned(t, random, idle+length, growing)
		assert.True(
			t,
			warned > 0 && warned <= idle+length-untilReadAndWritten,
			"at %d of %d+%d s",
			warned,
			idle,
			length,
		)
	}
}

func TestAJobThatTakesItsMemoryAndKeepsItIsNotWarnedOf(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		level, takenAt := 0.85*random.Float64(), 2+random.IntN(60)
		steady := func(second int) float64 {
			if second < takenAt {
				return level / 100
			}
			return level
		}
		assert.Equal(t, -1, firstWarned(t, random, 200, steady), level)
	}
}

func TestWhatCallsForAnEvent(t *testing.T) {
	const unpulled, creating = `state: {waiting: {reason: ErrImagePull}}`, `state: {waiting: {reason: ContainerCreating}}`
	unscheduled := func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Status.ContainerStatuses = "", nil }
	withHelper := func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "helper"})
		status := testkit.Object[corev1.ContainerStatus](t, "{name: helper, "+running+"}")
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, *status)
	}
	halfStarted := podWith(t, corev1.PodPending, "", unpulled, withHelper)
	assert.Zero(t, halfStarted.StartedAt(), "a helper that runs does not end the wait")
	for name, c := range map[string]struct {
		pod         *jobPod
		early, late []string
	}{
		"at work":      {podWith(t, corev1.PodRunning, "abc", running), nil, nil},
		"no node":      {podWith(t, corev1.PodPending, "", creating, unscheduled), nil, []string{"JobHasNoNode"}},
		"a big pull":   {podWith(t, corev1.PodPending, "", creating), nil, []string{"JobCannotStart"}},
		"no image":     {podWith(t, corev1.PodPending, "", unpulled), []string{"JobCannotStart"}, []string{"JobCannotStart"}},
		"half started": {halfStarted, []string{"JobCannotStart"}, []string{"JobCannotStart"}},
		"given up":     {podWith(t, corev1.PodPending, "", unpulled, toldToStop(1, 30)), nil, nil},
		"killed":       {podWith(t, corev1.PodRunning, "abc", endedAs("OOMKilled")), []string{"JobKilled"}, []string{"JobKilled"}},
	} {
		f := newFleet(t)
		f.seePod(c.pod, false)
		assert.Equal(t, c.early, f.reasons(49), name)
		assert.Equal(t, c.late, f.reasons(50), name)
	}
	for throttled, want := range map[float64][]string{100: nil, 280: {"JobThrottled"}} {
		f := newFleet(t)
		f.seePod(podWith(t, corev1.PodRunning, "abc", running, func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse("1")
		}), false)
		f.hear(
			"n",
			sample(cpuSeries, "abc", 28, 30),
			sample(periodsSeries, "abc", 300, 30),
			sample(throttledSeries, "abc", throttled, 30),
		)
		assert.Equal(t, want, f.reasons(40))
	}
}

func TestEventsThatWaitAreBounded(t *testing.T) {
	results := newEventCounter(promauto.With(prometheus.NewRegistry()))
	f, w := newFleet(t), newWarner(nil, nil, newProblems(), results)
	f.now = time.Now()
	f.onChange, f.onEnd = w.look, w.look
	for i := range mostQueued + 10 {
		named := func(pod *corev1.Pod) { pod.UID = types.UID(strconv.Itoa(i)) }
		pod := podWith(t, corev1.PodRunning, "abc", endedAs("OOMKilled"), named)
		f.change(nil, pod, false)
		f.change(pod, pod, true)
	}
	assert.Len(t, w.queues[isKilled], mostQueued, "each pod is queued once")
	assert.EqualValues(t, 10, testutil.ToFloat64(results.WithLabelValues("JobKilled", "dropped")))
}
