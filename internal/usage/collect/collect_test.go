package collect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
)

var start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func after(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// fleet is a tracker whose clock stands 40 seconds after start, and the pods that it has recorded.
type fleet struct {
	*tracker
	t    *testing.T
	now  time.Time
	last *jobPod
	// ended holds the final records, and runs the rows of those that are runs.
	ended []*usage.Pod
	runs  []usage.Row
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{tracker: newTracker(), t: t, now: after(40)}
	f.clock = func() time.Time { return f.now }
	f.lastContact = f.clock
	f.roomOf = func(string) usage.Room { return usage.Room{} }
	f.labelsOf = func(string) usage.Pairs { return "" }
	f.jobOf = func(string, arcLink) *arcJob { return nil }
	f.onNode = func(string) {}
	f.onChange = func(*tracked) {}
	f.onEnd = func(pod *tracked) {
		record := pod.record(usage.Final, pod.Facts.Gone)
		f.ended = append(f.ended, record)
		for _, row := range record.Rows {
			if !row.NeverRan {
				f.runs = append(f.runs, row)
			}
		}
	}
	return f
}

// podWith returns pod ci/job on node n. Its one container has this ID and status.
func podWith(t *testing.T, phase corev1.PodPhase, id, status string, edits ...func(*corev1.Pod)) *jobPod {
	pod := testkit.Object[corev1.Pod](t, `
metadata: {name: job, namespace: ci, uid: u, creationTimestamp: "2026-03-01T08:59:50Z", labels: {gocdnext.io/profile: small}}
spec:
  nodeName: "n"
  containers: [{name: main, resources: {requests: {cpu: 500m, memory: 1Ki}, limits: {memory: 2Ki}}}]
status:
  containerStatuses: [{name: main, containerID: "containerd://`+id+`", `+status+`}]`)
	pod.Status.Phase = phase
	for _, edit := range edits {
		edit(pod)
	}
	return jobPodOf(pod)
}

// see shows the tracker pod ci/job, whose container abc has this status.
func (f *fleet) see(phase corev1.PodPhase, status string, isDeleted bool) {
	f.seePod(podWith(f.t, phase, "abc", status), isDeleted)
}

func (f *fleet) seePod(now *jobPod, isDeleted bool) {
	f.change(f.last, now, isDeleted)
	f.last = now
}

// sample returns a line of a kubelet's answer about the container of ci/job with this ID, that far into its run.
func sample(series, id string, value float64, second int) string {
	const format = `%s{container="main",id="/kubepods/%s",namespace="ci",pod="job"} %g %d` + "\n"
	return fmt.Sprintf(format, series, id, value, after(second).UnixMilli())
}

// hear gives the tracker these lines as a node's answer.
func (f *fleet) hear(node string, answer ...string) {
	readings, err := readingsIn(strings.NewReader(strings.Join(answer, "")), f.containersOn(node))
	require.NoError(f.t, err)
	f.read(node, readings)
}

// onlyRun deletes the pod as it was last seen, and returns its one run.
func (f *fleet) onlyRun() usage.Row {
	f.seePod(f.last, true)
	require.Len(f.t, f.runs, 1)
	return f.runs[0]
}

// scrape has a node report a container's RSS, half a minute into its run.
func (f *fleet) scrape(node, id string, rss int) {
	answer := "# TYPE container_memory_rss gauge\nmachine_cpu_cores 2\n"
	others := []string{
		`container="",id="/abc",namespace="ci",pod="job"`,
		`container="main",id="/abc",namespace="other",pod="job"`,
		`container="main",id="/abc",namespace="ci",pod="other"`,
	}
	for _, other := range others {
		answer += fmt.Sprintf("container_memory_rss{%s} 9e+09 %d\n", other, after(30).UnixMilli())
	}
	answer += fmt.Sprintf(
		`container_memory_rss{container="main",id="/kubepods/%s",image="a,b\"c",namespace="ci",pod="job"} %d %d`+"\n",
		id,
		rss,
		after(30).UnixMilli(),
	)
	f.hear(node, answer)
}

const running = `state: {running: {startedAt: "2026-03-01T09:00:00Z"}}`

func endedAs(reason string) string {
	return `state: {terminated: {exitCode: 0, reason: ` + reason + `, startedAt: "2026-03-01T09:00:00Z", finishedAt: "2026-03-01T09:00:35Z"}}`
}

func TestTheTracker(t *testing.T) {
	t.Run("a pod that ends and is then deleted is one run", func(t *testing.T) {
		f := newFleet(t)
		f.see(corev1.PodRunning, running, false)
		f.scrape("n", "abc", 900)
		f.see(corev1.PodSucceeded, endedAs("Completed"), false)
		f.see(corev1.PodSucceeded, endedAs("Completed"), true)
		require.Len(t, f.runs, 1)
		job := usage.Job{Namespace: "ci", Profile: "small", Container: "job"}
		run := usage.Run{
			Serial:     f.runs[0].Serial,
			Start:      start,
			Seconds:    35,
			MemRequest: 1024,
			MemLimit:   2048,
			CPURequest: 0.5,
			MemPeak:    900,
		}
		assert.Equal(t, usage.Row{Job: job, Role: "job", Run: run, PodContainer: "main"}, f.runs[0])
		assert.True(t, f.release("n"))
	})
	for name, c := range map[string]struct {
		node, id, last string
		peak           int64
		isKilled       bool
	}{
		"a pod deleted while it runs":              {"n", "abc", running, 900, false},
		"a kill with exit code 0":                  {"n", "abc", endedAs("OOMKilled"), 900, true},
		"a container that the kubelet has lost":    {"n", "abc", "state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}", 900, false},
		"what another node says of it is not used": {"other", "abc", running, 0, false},
		"nor is an earlier pod of the same name":   {"n", "earlier", running, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.see(corev1.PodRunning, running, false)
			f.scrape(c.node, c.id, 900)
			f.see(corev1.PodRunning, c.last, true)
			require.Len(t, f.runs, 1)
			assert.Equal(t, c.peak, f.runs[0].MemPeak)
			assert.Equal(t, c.isKilled, f.runs[0].OOMKilled)
		})
	}
	t.Run("a container that never started is no run", func(t *testing.T) {
		f := newFleet(t)
		f.see(corev1.PodPending, "state: {waiting: {reason: ImagePullBackOff}}", true)
		assert.Empty(t, f.runs)
	})
}

func TestTheOOMSeriesShowsAKillThatTheStatusDoesNot(t *testing.T) {
	for name, c := range map[string]struct {
		events   []float64
		isKilled bool
	}{
		"no event is no kill":                      {[]float64{0, 0}, false},
		"an event is a kill":                       {[]float64{0, 1}, true},
		"a later reading of zero does not undo it": {[]float64{1, 0}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.see(corev1.PodRunning, running, false)
			for i, events := range c.events {
				f.hear("n", sample("container_oom_events_total", "abc", events, 20+i))
			}
			f.see(corev1.PodFailed, endedAs("Error"), false)
			assert.Equal(t, c.isKilled, f.onlyRun().OOMKilled)
		})
	}
}

func TestOnlyANewerReadingCounts(t *testing.T) {
	for name, c := range map[string]struct {
		second     int
		peak       int64
		cpuSeconds float64
	}{
		"an older one is ignored":    {10, 100, 20},
		"so is one of the same time": {20, 100, 20},
		"a newer one is used":        {40, 900, 36},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.see(corev1.PodRunning, running, false)
			f.hear("n", sample(rssSeries, "abc", 100, 20), sample(cpuSeries, "abc", 10, 20))
			f.hear("n", sample(rssSeries, "abc", 900, c.second), sample(cpuSeries, "abc", 36, c.second))
			run := f.onlyRun()
			assert.Equal(t, c.peak, run.MemPeak)
			assert.InDelta(t, c.cpuSeconds, run.CPUSeconds, 1e-9)
		})
	}
}

func TestAContainerThatRestarts(t *testing.T) {
	// The first container needs 100 bytes, but with its cache the kernel's peak is 1000.
	restarted := func(t *testing.T) *fleet {
		f := newFleet(t)
		f.see(corev1.PodRunning, running, false)
		f.hear("n", sample(maxUsageSeries, "abc", 1000, 10), sample(cacheSeries, "abc", 900, 10))
		f.seePod(podWith(t, corev1.PodRunning, "def", `state: {running: {startedAt: "2026-03-01T09:00:12Z"}}`), false)
		return f
	}
	t.Run("its spike counts, though it is below the kernel's peak for the first container", func(t *testing.T) {
		f := restarted(t)
		f.hear("n", sample(maxUsageSeries, "def", 600, 30), sample(cacheSeries, "def", 0, 30))
		assert.EqualValues(t, 600, f.onlyRun().MemPeak)
	})
	t.Run("it keeps the first container's peak if that was higher", func(t *testing.T) {
		f := restarted(t)
		f.hear("n", sample(maxUsageSeries, "def", 50, 30), sample(cacheSeries, "def", 0, 30))
		assert.EqualValues(t, 100, f.onlyRun().MemPeak)
	})
}

func TestAPodWhoseDeletionWasMissedEndsWhenItsNameIsTaken(t *testing.T) {
	f := newFleet(t)
	f.see(corev1.PodRunning, running, false)
	f.scrape("n", "abc", 900)
	successor := podWith(t, corev1.PodRunning, "def", running)
	successor.UID = "another"
	f.seePod(successor, false)
	require.Len(t, f.runs, 1)
	assert.EqualValues(t, 900, f.runs[0].MemPeak)
	assert.False(t, f.release("n"), "the new pod is still followed")
}

func TestNoNameThatAnAuthorChoseIsALabel(t *testing.T) {
	registry := prometheus.NewRegistry()
	count := newCounters(promauto.With(registry))
	run := usage.Run{Seconds: 10, MemPeak: 3}
	shaped := usage.Job{Profile: "small", Project: "acme/app", Name: "test"}
	count(news{ended: ended{Row: usage.Row{Job: shaped, Run: run}, isShaped: true}, isNewRun: true})
	count(news{ended: ended{Row: usage.Row{Job: usage.Job{Profile: "invented"}, Run: run}}, isNewRun: true})
	const name = "podtailor_usage_memory_used_byte_seconds_total"
	want := "# HELP " + name + " The memory peaks of measured runs, times their length.\n" +
		"# TYPE " + name + " counter\n" +
		name + `{profile="small"} 30` + "\n" +
		name + `{profile="(unknown)"} 30` + "\n"
	assert.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(want), name))
}
