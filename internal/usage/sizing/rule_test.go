package sizing_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

const mi = 1 << 20

var now = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// recentOf returns one run an hour for each peak, in MiB, of which the last began an hour ago. Each used half a core.
func recentOf(peaks ...int64) *sizing.Recent {
	recent := &sizing.Recent{}
	for i, peak := range peaks {
		recent.Add(usage.Run{
			Start:      now.Add(time.Duration(i-len(peaks)) * time.Hour),
			Seconds:    100,
			CPUSeconds: 50,
			MemPeak:    peak * mi,
			MemLimit:   1000 * mi,
		})
	}
	return recent
}

func times(count int, peak int64) (peaks []int64) {
	for range count {
		peaks = append(peaks, peak)
	}
	return peaks
}

func TestTheRequest(t *testing.T) {
	for name, c := range map[string]struct {
		peaks []int64
		want  int64
	}{
		"four runs are too few":               {times(4, 100), 0},
		"five give a tenth above their peak":  {times(5, 100), 110},
		"an unmeasured run is no run":         {append(times(4, 100), 0, 0), 0},
		"and it is no zero either":            {append(times(5, 100), times(95, 0)...), 110},
		"under twenty runs, the highest":      {append(times(18, 100), 900), 990},
		"one run in twenty may be above it":   {append(times(19, 100), 900), 110},
		"only the last hundred runs count":    {append(times(50, 900), times(100, 100)...), 110},
		"a container gets enough to start in": {times(5, 1), 16},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want*mi, recentOf(c.peaks...).Size(now).MemRequest) })
	}
	t.Run("CPU is a tenth above the average", func(t *testing.T) {
		assert.EqualValues(t, 550, recentOf(times(5, 100)...).Size(now).MilliCPU)
	})
	t.Run("runs of over a month ago do not count", func(t *testing.T) {
		assert.Zero(t, recentOf(times(5, 100)...).Size(now.Add(sizing.KeepFor)))
	})
}

func TestAKillRaisesTheLimitForAsLongAsTheJobRuns(t *testing.T) {
	recent := recentOf()
	recent.Add(usage.Run{Start: now.Add(-200 * time.Hour), MemLimit: 200 * mi, OOMKilled: true})
	assert.EqualValues(t, 300*mi, recent.Size(now).MemLimit)
	for _, run := range recentOf(times(150, 100)...).Runs {
		recent.Add(run)
	}
	assert.EqualValues(t, 300*mi, recent.Size(now).MemLimit, "once the run itself has been dropped")
	assert.Zero(t, recent.Size(now.Add(sizing.KeepFor)).MemLimit)
}

func TestARunThatIsRecordedTwiceCountsOnce(t *testing.T) {
	recent, run := recentOf(), usage.Run{Start: now, Serial: 7, MemPeak: 5}
	assert.True(t, recent.Add(run))
	assert.False(t, recent.Add(usage.Run{Start: now, Serial: 7, OOMKilled: true}))
	run.OOMKilled = true
	assert.Equal(t, []usage.Run{run}, recent.Runs)
	assert.True(t, recent.Add(usage.Run{Start: now, Serial: 8}), "another pod of the same second")
}

func TestTheOrderOfRecordingDoesNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var runs []usage.Run
		for i := range random.IntN(250) {
			runs = append(runs, usage.Run{
				Start:   now.Add(-time.Duration(random.IntN(200)) * time.Hour),
				Serial:  uint32(i),
				MemPeak: random.Int64N(1 << 32),
			})
		}
		var recents [2]sizing.Recent
		for i := range recents {
			for _, j := range random.Perm(len(runs)) {
				recents[i].Add(runs[j])
			}
		}
		require.Equal(t, recents[0].Size(now), recents[1].Size(now))
	}
}

func TestJobsOfTheSamplePods(t *testing.T) {
	text := ""
	for _, name := range testkit.Fixtures(t) {
		pod := testkit.Fixture(t, name)
		layout, err := runners.Detect(pod, runners.OwnersOf(pod))
		require.NoError(t, err)
		jobs := usage.JobsOf("ci", "p", layout)
		text += name + ": " + jobs[0].Project + " | " + jobs[0].Name + " |"
		for _, job := range jobs {
			text += " " + job.Container
		}
		text += "\n"
	}
	testkit.Golden(t, "internal/usage/sizing/testdata/jobs.txt", text)
}

func TestNamesThatRecur(t *testing.T) {
	nameOf := func(pod *corev1.Pod) string {
		layout, err := runners.Detect(pod, runners.OwnersOf(pod))
		require.NoError(t, err)
		return layout.Recurring().Project + " | " + layout.Recurring().Job
	}
	t.Run("the runs of a Tekton pipeline that each embeds", func(t *testing.T) {
		for _, run := range []string{"x7k2p", "9zq4m"} {
			text := testkit.Read(t, "testdata/cases/tekton-embedded-pipeline/run-"+run+".json")
			assert.Equal(t, "build-run | build", nameOf(testkit.Object[corev1.Pod](t, string(text))))
		}
	})
	t.Run("a Jenkins template that the cloud defines goes by its label", func(t *testing.T) {
		text := testkit.Read(t, "testdata/cases/jenkins-without-controller-label/pod.yaml")
		assert.Equal(t, " | agent", nameOf(testkit.Object[corev1.Pod](t, string(text))))
	})
	t.Run("Prow names its job", func(t *testing.T) {
		text := testkit.Read(t, "testdata/cases/own-daemon-claim-refused/pod.yaml")
		assert.Equal(t, " | pull-shop-e2e", nameOf(testkit.Object[corev1.Pod](t, string(text))))
	})
	t.Run("Buildkite names a step only if it has a key", func(t *testing.T) {
		pod := testkit.Fixture(t, "buildkite-plain")
		assert.Equal(t, "acme/demo | ", nameOf(pod))
		pod.Annotations["buildkite.com/step-key"] = "unit"
		assert.Equal(t, "acme/demo | unit", nameOf(pod))
	})
	t.Run("an Argo workflow loses only a generated suffix", func(t *testing.T) {
		for workflow, want := range map[string]string{"api-build": "api-build", "api-x7k2p": "api", "api-1772355600": "api"} {
			pod := testkit.Fixture(t, "argo-container")
			pod.Labels["workflows.argoproj.io/workflow"] = workflow
			pod.Annotations["workflows.argoproj.io/node-name"] = workflow + "[0].build"
			assert.Equal(t, want+" | build", nameOf(pod))
		}
	})
}

// sized shapes the pod as if each named container had those recent runs. It returns the pod's slots, and what explain
// would say.
func sized(
	t *testing.T,
	pod *corev1.Pod,
	profile string,
	recents map[string]*sizing.Recent,
) (map[string]string, *mutate.Result) {
	t.Helper()
	sizes := sizing.Sizes(func(job usage.Job) (sizing.Size, error) {
		if recents == nil {
			return sizing.Size{}, errors.New("the records are gone")
		} else if recent := recents[job.Container]; recent != nil {
			return recent.Size(now), nil
		}
		return sizing.Size{}, nil
	})
	parsed := testkit.Profile(t, profile)
	result, err := mutate.Apply(pod, mutate.Input{Profile: parsed, Learn: sizes.Learn("ci", parsed)})
	require.NoError(t, err)
	return testkit.AllSlots(pod), result
}

// named makes a container name its job.
const named = "env: [{name: CI_JOB_NAME, value: test}]"

func killedAt(limit int64) *sizing.Recent {
	recent := recentOf()
	recent.Add(usage.Run{Start: now, MemLimit: limit * mi, OOMKilled: true})
	return recent
}

func TestAuto(t *testing.T) {
	const defaults = "default_cpu_request: 2\ndefault_mem_request: 500Mi\ndefault_mem_limit: 600Mi\n"
	const auto = defaults + "sizing: auto\n"
	small, large, tooShort := recentOf(times(5, 100)...), recentOf(times(5, 900)...), recentOf(times(5, 0)...)
	for name, c := range map[string]struct {
		profile, own string
		recent       *sizing.Recent
		want         string
	}{
		"it lowers requests, and no limit":           {auto, "{}", small, "550m/- 110Mi/600Mi"},
		"tight has less to spare":                    {defaults + "sizing: tight", "{}", small, "530m/- 105Mi/600Mi"},
		"it is off unless the profile asks":          {defaults, "{}", small, "2/- 500Mi/600Mi"},
		"too few runs give the defaults":             {auto, "{}", recentOf(100), "2/- 500Mi/600Mi"},
		"the job's own request stays":                {auto, "{requests: {memory: 300Mi}}", small, "550m/- 300Mi/600Mi"},
		"a slot with no default stays empty":         {"sizing: auto\ndefault_mem_request: 500Mi", "{}", small, "-/- 110Mi/-"},
		"a lone default limit's request is sized":    {"sizing: auto\ndefault_mem_limit: 600Mi", "{}", small, "-/- 110Mi/600Mi"},
		"a request stays within the default limit":   {auto + "max_mem: 2Gi", "{}", large, "550m/- 600Mi/600Mi"},
		"a job's own limit is its request too":       {auto, "{limits: {memory: 700Mi}}", small, "550m/- -/700Mi"},
		"and within the cap":                         {"sizing: auto\ndefault_mem_request: 500Mi\nmax_mem: 800Mi", "{}", large, "-/- 800Mi/800Mi"},
		"under a pod's cap, no request grows":        {auto + "max_pod_mem: 2Gi", "{}", large, "550m/- 500Mi/600Mi"},
		"a kill raises the limit by half":            {auto + "max_mem: 2Gi", "{}", killedAt(600), "2/- 500Mi/900Mi"},
		"but only up to the cap":                     {auto + "max_mem: 700Mi", "{}", killedAt(600), "2/- 500Mi/700Mi"},
		"and with no cap, not at all":                {auto, "{}", killedAt(600), "2/- 500Mi/600Mi"},
		"nor a limit that the job chose":             {auto + "max_mem: 2Gi", "{limits: {memory: 600Mi}}", killedAt(600), "2/- -/600Mi"},
		"a kill at a low limit does not lower it":    {auto + "max_mem: 2Gi", "{}", killedAt(100), "2/- 500Mi/600Mi"},
		"a raised limit is not reserved for no gain": {"sizing: auto\ndefault_mem_limit: 600Mi\nmax_mem: 2Gi", "{}", killedAt(600), "-/- 600Mi/900Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := testkit.Object[corev1.Pod](t, "spec: {containers: [{name: main, "+named+", resources: "+c.own+"}]}")
			slots, _ := sized(t, pod, c.profile, map[string]*sizing.Recent{"main": c.recent})
			assert.Equal(t, c.want, slots["main"])
		})
	}
	t.Run("records that cannot be used give the defaults, and the reason", func(t *testing.T) {
		slots, result := sized(t, testkit.Fixture(t, "gitlab-plain"), auto, nil)
		assert.Equal(t, "2/- 500Mi/600Mi", slots["build"])
		const why = "the records are gone, so the profile's defaults apply"
		assert.Contains(t, result.Skipped, mutate.Skip{Field: "sizing", Container: "build", Why: why})
	})
	t.Run("a new step may be the largest", func(t *testing.T) {
		recents := map[string]*sizing.Recent{"step-clone": small, "step-test": small}
		slots, result := sized(t, testkit.Fixture(t, "tekton-steps"), auto, recents)
		assert.Equal(t, "666m/- 166Mi/600Mi", slots["step-clone"])
		const why = "step-build has too few runs, so the profile's defaults apply to all the steps"
		assert.Contains(t, result.Skipped, mutate.Skip{Field: "sizing", Container: "step-clone", Why: why})
	})
	t.Run("steps in turn share what the largest needs", func(t *testing.T) {
		largest := recentOf(times(5, 300)...)
		recents := map[string]*sizing.Recent{"step-clone": small, "step-test": largest, "step-build": tooShort}
		slots, _ := sized(t, testkit.Fixture(t, "tekton-steps"), auto, recents)
		want := map[string]string{"step-clone": "183m/- 110Mi/600Mi", "step-test": "183m/- 110Mi/600Mi"}
		assert.Subset(t, slots, want)
	})
}

func TestALongColdBuildCountsForItsLength(t *testing.T) {
	recent := recentOf(times(96, 400)...)
	for i := range 4 {
		recent.Add(usage.Run{Start: now.Add(-time.Hour), Serial: uint32(1 + i), Seconds: 2700, MemPeak: 5000 * mi})
	}
	assert.EqualValues(t, 5500*mi, recent.Size(now).MemRequest)
}

func TestAMatrixDoesNotOutvoteThePoolsLargestJob(t *testing.T) {
	pod := func() *corev1.Pod { return testkit.Fixture(t, "arc-kubernetes-workflow") }
	const profile = "sizing: auto\ndefault_mem_request: 16Gi"
	for name, c := range map[string]struct {
		member func(job string, number int) uint32
		want   string
	}{
		"one name for the matrix": {func(job string, _ int) uint32 { return usage.MemberOf("app", job) }, "-/- 13200Mi/-"},
		"a name for each cell":    {func(job string, i int) uint32 { return usage.MemberOf("app", job+strings.Repeat("'", i)) }, "-/- 13200Mi/-"},
		"no names":                {func(string, int) uint32 { return 0 }, "-/- 16Gi/-"},
	} {
		recent := &sizing.Recent{}
		for i := range 310 {
			run := usage.Run{
				Start:   now.Add(time.Duration(i-400) * time.Minute),
				Seconds: 60,
				MemPeak: 150 * mi,
				Member:  c.member("matrix", i),
			}
			if i < 10 {
				run.MemPeak, run.Member = int64(12000-i*1000)*mi, c.member("build", 0)
			}
			recent.Add(run)
		}
		assert.Len(t, recent.Runs, sizing.KeepRuns)
		slots, _ := sized(t, pod(), profile, map[string]*sizing.Recent{"job": recent})
		assert.Equal(t, c.want, slots["job"], name)
	}
}

func TestWhatIsLearntGivesWay(t *testing.T) {
	// busy has used 7.4 cores and 13Gi, on nodes that have this much room.
	busy := func(rooms ...usage.Room) *sizing.Recent {
		recent := recentOf(times(5, 13<<10)...)
		for i := range recent.Runs {
			recent.Runs[i].CPUSeconds, recent.Runs[i].Room = 740, rooms[i%len(rooms)]
		}
		return recent
	}
	small, large := usage.Room{Memory: 14 << 30, CPU: 7.5}, usage.Room{Memory: 64 << 30, CPU: 32}
	stranded := busy(large)
	stranded.StrandedAt = now
	const profile = "sizing: auto\ndefault_cpu_request: 2\ndefault_mem_request: 4Gi\n" +
		"containers: {service: {default_cpu_request: 500m, default_mem_request: 1Gi}}"
	for name, c := range map[string]struct {
		recent             *sizing.Recent
		spec, want, raised string
	}{
		"large nodes take the raise":           {busy(large), "", "8140m/- 14644Mi/-", "cpu memory"},
		"the smallest bounds the whole pod":    {busy(large, small), "", "7/- 13Gi/-", "cpu memory"},
		"with its overhead":                    {busy(small), "overhead: {cpu: 1}", "6/- 13Gi/-", "cpu memory"},
		"with no node known, only memory":      {busy(usage.Room{}), "", "2/- 14644Mi/-", "memory"},
		"a pod that names its node, neither":   {busy(large), "nodeName: a", "2/- 4Gi/-", ""},
		"nor a job that a raise left unplaced": {stranded, "", "2/- 4Gi/-", ""},
	} {
		pod := testkit.Object[corev1.Pod](t, "spec: {containers: [{name: main, "+named+"}, {name: db}], "+c.spec+"}")
		slots, _ := sized(t, pod, profile, map[string]*sizing.Recent{"main": c.recent})
		assert.Equal(t, c.want, slots["main"], name)
		assert.Equal(t, c.raised, pod.Annotations[profiles.RaisedAnnotation], name)
	}
}

func TestAPrivilegedDaemonKeepsItsRequest(t *testing.T) {
	const profile = "sizing: auto\ncontainers: {dind: {default_mem_request: 4Gi}}"
	for privileged, want := range map[string]string{"true": "-/- 4Gi/-", "false": "-/- 110Mi/-"} {
		daemon := "{name: docker, image: 'docker:dind', securityContext: {privileged: " + privileged + "}}"
		pod := testkit.Object[corev1.Pod](t, "spec: {containers: [{name: main, "+named+"}, "+daemon+"]}")
		slots, result := sized(t, pod, profile, map[string]*sizing.Recent{"docker": recentOf(times(5, 100)...)})
		assert.Equal(t, want, slots["docker"])
		assert.Equal(
			t,
			privileged == "true",
			strings.Contains(fmt.Sprint(result.Changes), "Docker daemon's containers"),
		)
	}
}
