package collect

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
)

var start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func after(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func TestTheMeter(t *testing.T) {
	at := func(second int, maxUsage, usage, cache float64) reading {
		return reading{at: after(second), maxUsage: maxUsage, usage: usage, cache: cache, hasCache: true}
	}
	const mi = 1 << 20
	// faulted has kept 30 MiB of a peak of 540, and 20 of cache.
	faulted := func(pages float64) []reading {
		r := at(25, 540*mi, 50*mi, 20*mi)
		r.rss, r.faults = 30*mi, pages
		return []reading{at(1, 0, 0, 0), r}
	}
	inShm := at(20, 300, 300, 280)
	inShm.set(activeFileSeries, 10)
	inShm.set(inactiveFileSeries, 20)
	for name, c := range map[string]struct {
		readings []reading
		seconds  int
		want     int64
	}{
		"a spike between two readings counts":         {[]reading{at(10, 20, 20, 5), at(25, 205, 20, 5)}, 40, 200},
		"page cache does not":                         {[]reading{at(10, 530, 530, 500), at(25, 530, 530, 500)}, 40, 30},
		"nor does cache that has since been freed":    {[]reading{at(10, 530, 530, 500), at(25, 530, 30, 0)}, 40, 30},
		"nor cache that came and went, by the faults": {faulted(60 << 8), 40, 60 * mi},
		"a spike has a fault for each page":           {faulted(600 << 8), 40, 520 * mi},
		"with huge pages, faults say nothing":         {faulted(300), 40, 520 * mi},
		"files in memory count":                       {[]reading{inShm}, 40, 270},
		"a kernel with no peak gives the readings":    {[]reading{at(10, 0, 90, 10), at(25, 0, 50, 10)}, 40, 80},
		"a short run is unmeasured":                   {[]reading{at(9, 50, 50, 0)}, 12, 0},
		"so is one seen only as it started":           {[]reading{at(1, 3, 3, 0)}, 20, 0},
		"and one whose kubelet fell silent":           {[]reading{at(20, 50, 50, 0)}, 600, 0},
		"and one that was never read":                 {nil, 600, 0},
		"with no cache series, only RSS is trusted":   {[]reading{{at: after(30), maxUsage: 500, usage: 500, rss: 30}}, 40, 30},
	} {
		t.Run(name, func(t *testing.T) {
			var m meter
			for _, r := range c.readings {
				m.add(r)
			}
			peak, _ := m.result(start, after(c.seconds))
			assert.Equal(t, c.want, peak)
		})
	}
	t.Run("CPU goes on at its rate after the last reading", func(t *testing.T) {
		_, seconds := (&meter{last: reading{at: after(30), cpu: 15}}).result(start, after(40))
		assert.InDelta(t, 20, seconds, 1e-9)
	})
}

// fleet is a tracker, and the runs that it has reported.
type fleet struct {
	*tracker
	t    *testing.T
	last *jobPod
	runs []usage.Row
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t}
	f.tracker = &tracker{
		byNode: map[string]map[cache.ObjectName]*tracked{},
		onNode: func(string) {},
		onEnd: func(pod *tracked, _ time.Time) {
			f.runs = append(f.runs, pod.runs(after(40))...)
		},
	}
	return f
}

// see shows the tracker pod ci/job on node n, with this status for its one container.
func (f *fleet) see(phase corev1.PodPhase, status string, isDeleted bool) {
	pod := testkit.Object[corev1.Pod](
		f.t,
		`{metadata: {name: job, namespace: ci, uid: u, labels: {gocdnext.io/profile: small}},
		spec: {nodeName: "n", containers: [{name: main, resources: {requests: {cpu: 500m, memory: 1Ki}, limits: {memory: 2Ki}}}]},
		status: {containerStatuses: [{name: main, containerID: "containerd://abc", `+status+`}]}}`,
	)
	pod.Status.Phase = phase
	now := jobPodOf(pod)
	f.change(f.last, now, isDeleted)
	f.last = now
}

// scrape has a node report a container's RSS, half a minute into its run.
func (f *fleet) scrape(node, id string, rss int) {
	answer := "# TYPE container_memory_rss gauge\nmachine_cpu_cores 2\n"
	for _, other := range []string{`container="",id="/abc",namespace="ci",pod="job"`, `container="main",id="/abc",namespace="other",pod="job"`, `container="main",id="/abc",namespace="ci",pod="other"`} {
		answer += fmt.Sprintf("container_memory_rss{%s} 9e+09 %d\n", other, after(30).UnixMilli())
	}
	answer += fmt.Sprintf(
		`container_memory_rss{container="main",id="/kubepods/%s",image="a,b\"c",namespace="ci",pod="job"} %d %d`+"\n",
		id,
		rss,
		after(30).UnixMilli(),
	)
	lines, err := wantedLines(strings.NewReader(answer), map[string]bool{"job": true})
	require.NoError(f.t, err)
	readings, err := parseReadings(lines)
	require.NoError(f.t, err)
	f.read(node, readings)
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
		assert.Equal(
			t,
			usage.Row{Job: usage.Job{Namespace: "ci", Profile: "small", Container: "job"}, Role: "job", Run: usage.Run{
				Serial:     f.runs[0].Serial,
				Start:      metav1.NewTime(start).Local(),
				Seconds:    35,
				MemRequest: 1024,
				MemLimit:   2048,
				CPURequest: 0.5,
				MemPeak:    900,
			}},
			f.runs[0],
		)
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

func TestAStopRecordsWhatPrometheusWasStillToBeAskedAbout(t *testing.T) {
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	recorded := 0
	source, err := newPrometheusSource(
		down.URL,
		&problems{bySubject: map[string]error{}},
		func(*tracked, time.Time) { recorded++ },
	)
	require.NoError(t, err)
	source.ask(&tracked{}, time.Now())
	ctx, stop := context.WithCancel(t.Context())
	stop()
	source.run(ctx)
	assert.Equal(t, 1, recorded)
}

func TestAKilledJobsPageIsWrittenSoon(t *testing.T) {
	var w writer
	for page := range 4 {
		w.add(page, ended{})
	}
	w.add(3, ended{Row: usage.Row{Run: usage.Run{OOMKilled: true}}})
	w.add(1, make([]ended, 2*maxWaiting)...)
	assert.Equal(t, []int{0, 3, 1, 2}, w.due)
	assert.Equal(t, maxWaiting+4, w.backlog())
}

func TestNoNameThatAnAuthorChoseIsALabel(t *testing.T) {
	registry := prometheus.NewRegistry()
	count := newCounters(promauto.With(registry))
	run := usage.Run{Seconds: 10, MemPeak: 3}
	count(
		ended{
			Row:      usage.Row{Job: usage.Job{Profile: "small", Project: "acme/app", Name: "test"}, Run: run},
			isShaped: true,
		},
	)
	count(ended{Row: usage.Row{Job: usage.Job{Profile: "invented"}, Run: run}})
	const name = "podtailor_usage_memory_used_byte_seconds_total"
	assert.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(
		"# HELP "+name+" The memory peaks of measured runs, times their length.\n# TYPE "+name+" counter\n"+name+`{profile="small"} 30`+"\n"+name+`{profile="(unknown)"} 30`+"\n",
	), name))
}
