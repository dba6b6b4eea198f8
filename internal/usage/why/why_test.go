package why

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/pkg/runners"
)

var start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

type edit = func(*usage.Pod)

// job returns the record of a GitLab job that worked for 4m12s, and that nothing stopped.
func job(edits ...edit) *usage.Pod {
	row := usage.Row{
		Job: usage.Job{
			Namespace: "ci",
			Profile:   "small",
			Project:   "shop/web",
			Name:      "test",
			Container: "build",
		},
		Role:         "job",
		PodContainer: "build",
		Run: usage.Run{
			Start:      start,
			Seconds:    252,
			MemRequest: 1 << 30,
			MemLimit:   2 << 30,
			MemPeak:    1500 << 20,
			CPURequest: 1,
		},
	}
	pod := &usage.Pod{
		UID: "u", Name: "pod", Runner: "gitlab", Stage: usage.Final, Rows: []usage.Row{row},
		Created: start.Add(-90 * time.Second), Scheduled: start.Add(-10 * time.Second), Started: start,
		WaitSeconds: 90, HeldSeconds: 3600, KnowsHeld: true,
		Outcome: podlife.Outcome{Ending: podlife.EndedFinished},
		Note:    "build/limits.memory=default_mem_limit build/requests.memory=default_mem_request max_mem=4Gi",
	}
	for _, change := range edits {
		change(pod)
	}
	return pod
}

func ended(ending podlife.Ending, cause string) edit {
	return func(pod *usage.Pod) { pod.Outcome = podlife.Outcome{Ending: ending, Cause: cause} }
}

func noted(more usage.Pairs) edit { return func(pod *usage.Pod) { pod.Note += " " + more } }
func on(runner string) edit       { return func(pod *usage.Pod) { pod.Runner = runner } }
func live(pod *usage.Pod)         { pod.Stage = usage.Live }
func spot(pod *usage.Pod)         { pod.NodeLabels = "karpenter.sh/capacity-type=spot" }

func killed(pod *usage.Pod) {
	pod.Rows[0].OOMKilled, pod.Outcome = true, podlife.OutOfMemory("build")
}

func waiting(cause string) edit {
	return func(pod *usage.Pod) {
		pod.Outcome = podlife.Outcome{Ending: podlife.EndedNeverStarted, Cause: cause}
		pod.Stage, pod.Started, pod.Rows[0].NeverRan, pod.Rows[0].MemPeak = usage.Live, time.Time{}, true, 0
	}
}

func throttled(pod *usage.Pod) {
	pod.Rows[0].CPULimit, pod.Rows[0].CPUSeconds, pod.Rows[0].Throttled = 0.5, 125, 0.93
	pod.Note += " build/limits.cpu=max_cpu max_cpu=500m"
}

func TestTheAnswerToAKill(t *testing.T) {
	var earlier []*usage.Pod
	for i := range 20 {
		earlier = append(earlier, job(func(pod *usage.Pod) { pod.Rows[0].MemPeak = (1741 + 16*int64(i)) << 20 }))
	}
	pod := job(killed, noted("help=https://wiki.example.com/ci page=https://jobs.example.com"))
	costs := &report.Costs{Currency: "USD", Prices: []report.Price{{CoreHour: 1, GiBHour: 0.5}}}
	pod.Rows[0].MemPeak = 2 << 30
	answer := Explain(Facts{Pod: pod, Earlier: earlier, Costs: costs})
	assert.Equal(
		t,
		"Killed after 4m12s: container build reached its memory limit of 2Gi (default_mem_limit of profile small). "+
			"Its last 20 runs peaked at 1.7Gi to 2Gi. Ask for up to 4Gi with KUBERNETES_MEMORY_LIMIT. "+
			"For help, see https://wiki.example.com/ci",
		answer.Text(),
	)
	assert.Equal(t, "https://jobs.example.com/jobs/u", answer.Page)
	assert.Len(t, answer.Runs, 21)
	assert.Subset(t, answer.Overview(), [][2]string{
		{"Waited", "1m20s for a node, then 10s for images, volumes and init containers"},
		{"Ending", "oom-killed"},
		{"Cost", "2.00 USD"},
	})
}

func TestAnswers(t *testing.T) {
	const scheduler = "it had no node: 0/5 nodes are available: "
	const unmatched = scheduler + "5 node(s) didn't match Pod's node affinity/selector. preemption: 0/5 nodes are available: 5 Preemption is not helpful."
	const pull = `container build waited with ErrImagePull: failed to pull and unpack image "example.com/denied:1": `
	asService := func(pod *usage.Pod) { pod.Rows[0].Role = "service" }
	for name, c := range map[string]struct {
		pod  *usage.Pod
		want string
	}{
		"a limit at the cap": {
			job(killed, noted("max_mem=2Gi")),
			`It may not ask for more, because of max_mem of profile small\. Have the job use less memory, or ask your platform team`,
		},
		"a lower LimitRange": {job(killed, noted("LimitRange/memory=3Gi")), `Ask for up to 3Gi with`},
		"a cap on pods": {
			job(killed, noted("max_pod_mem=2Gi")), `up to 4Gi with KUBERNETES_MEMORY_LIMIT\. Also set KUBERNETES_MEMORY_REQUEST, to at most 2Gi`,
		},
		"the pod's limit": {
			job(killed, noted("limits.memory=3Gi"), func(p *usage.Pod) { p.Rows[0].MemLimit = 0 }), `its pod reached the memory limit of 3Gi`,
		},
		"a kill, and then the deadline": {job(killed, ended(podlife.EndedDeadline, "")), `Also, container build ran out of memory`},
		"no shell": {
			job(ended(podlife.EndedFailed, "container build exited with code 128"), func(p *usage.Pod) { p.Rows[0].NeverRan = true }),
			`could not be started\. Check that its image has`,
		},
		"a sum of disk limits, at the cap": {
			job(noted("build/limits.ephemeral-storage=default_ephemeral_limit build/disk=10Gi max_ephemeral=10Gi"),
				func(p *usage.Pod) { p.Rows = append(p.Rows, usage.Row{Role: "helper"}) },
				ended(podlife.EndedEvicted, "Pod ephemeral local storage usage exceeds the total limit of containers 20Gi.")),
			`passed 20Gi, the sum .* container build has 10Gi .* may not ask for more`,
		},
		"anti-affinity": {
			job(waiting(scheduler + "1 node(s) had untolerated taint {a: b}, 3 node(s) didn't match pod anti-affinity rules.")), `some rule of the scheduler's`,
		},
		"cordoned": {
			job(waiting(scheduler + "1 node(s) didn't match Pod's node affinity/selector, 3 node(s) were unschedulable.")), `no open node matches .* are cordoned`,
		},
		"a fitted default":  {job(killed, noted("build/limits.memory=default_mem_limit*")), `small, adjusted to fit this pod\)`},
		"its own limit":     {job(killed, noted("build/limits.memory=")), `2Gi \(set by the job or its runner\)`},
		"no note":           {job(killed, func(p *usage.Pod) { p.Note = "" }), `limit of 2Gi\. Ask for more with KUB`},
		"a service":         {job(killed, asService), `with KUBERNETES_SERVICE_MEMORY_LIMIT\.$`},
		"ARC":               {job(killed, on("arc")), `use less memory, or name a larger scale set in runs-on\.$`},
		"Tekton":            {job(killed, on("tekton")), `4Gi with computeResources.limits.memory of the step\.$`},
		"sizing":            {job(killed, noted("sizing=auto")), `Run the job again: after a kill, sizing raises its limit, up to 4Gi`},
		"sizing at the cap": {job(killed, noted("sizing=auto max_mem=2Gi")), `small\)\. It may not ask for more`},
		"no limit": {
			job(killed, func(p *usage.Pod) { p.Rows[0].MemLimit = 0 }),
			`has no memory limit of its own, so its pod or its node ran out\. .* KUBERNETES_MEMORY_REQUEST`,
		},
		"a kill far under the limit": {
			job(killed, func(p *usage.Pod) { p.Rows[0].MemPeak = 300 << 20 }), `last seen using 300Mi, so either`,
		},

		"healthy":   {job(), `^Finished after 4m12s, and nothing in the cluster stopped it\. A pod does not always show`},
		"at work":   {job(live), `^Running for 4m12s, with no sign of trouble\.$`},
		"throttled": {job(throttled), `^Finished after 4m12s: container build was throttled 93% of the time by its CPU limit of 500m \(max_cpu of profile small\)\. It may not`},
		"near":      {job(live, func(p *usage.Pod) { p.Rows[0].MemPeak = 1950 << 20 }), `^Running for 4m12s: container build has used 95% of its memory limit`},
		"unseen":    {job(ended(podlife.EndedFinished, podlife.Unseen)), `^How it ended is not known`},
		"exit 137":  {job(ended(podlife.EndedFailed, "container build exited with code 137")), `^Failed after 4m12s: container build exited with code 137\. That code means .* does not say by what`},

		"over its disk limit": {
			job(noted("build/limits.ephemeral-storage=default_ephemeral_limit max_ephemeral=20Gi"),
				ended(podlife.EndedEvicted, "Pod ephemeral local storage usage exceeds the total limit of containers 5Gi.")),
			`^Evicted after 4m12s: container build passed its disk limit of 5Gi \(default_ephemeral_limit of profile small\)\. .*up to 20Gi with KUBERNETES_EPHEMERAL_STORAGE_LIMIT\.$`,
		},
		"over a volume's limit": {
			job(ended(podlife.EndedEvicted, `Usage of EmptyDir volume "repo" exceeds the limit "1Gi".`)), `its volume repo passed its size limit of 1Gi`,
		},
		"a node short of memory": {
			job(ended(podlife.EndedEvicted, "The node was low on resource: memory. Threshold quantity: 100Mi")), `its node ran short of memory\..*KUBERNETES_MEMORY_REQUEST`,
		},
		"a drain":         {job(ended(podlife.EndedEvicted, "Eviction API: evicting")), `told to leave its node, probably for a drain`},
		"a lost node":     {job(ended(podlife.EndedNodeLost, "")), `^Stopped after 4m12s: its node went away\. Run the job again\. With retry`},
		"a spot node":     {job(spot, ended(podlife.EndedNodeLost, "")), `went away, probably because it was a spot node`},
		"max_duration":    {job(noted("max_duration=1h30m0s"), ended(podlife.EndedDeadline, "")), `time limit of 1h30m \(max_duration of profile small\)`},
		"its own timeout": {job(ended(podlife.EndedDeadline, "")), `reached the deadline of its pod`},
		"rejected": {
			job(ended(podlife.EndedRejected, "OutOfmemory: Pod was rejected")), `^Never started: its node had no room for the memory request of container build, 1Gi \(default_mem_request`,
		},

		"no such node": {
			job(waiting(unmatched), noted("node_selector/pool=gpu")),
			`^Waiting for 1m30s: no node matches .* pool=gpu \(node_selector of profile small\)\. Tell your platform team`,
		},
		"its own selector": {job(waiting(unmatched), noted("own/pool=gpu")), `pool=gpu \(set by the job or its runner\)\. Check which`},
		"the matching nodes are full": {
			job(waiting(scheduler + "1 node(s) had untolerated taint(s), 2 Insufficient memory, 2 node(s) didn't match Pod's node affinity/selector.")),
			`no node has room for the memory request .* ask for less with KUBERNETES_MEMORY_REQUEST`,
		},
		"no GPU":   {job(waiting(scheduler+"5 Insufficient nvidia.com/gpu."), noted("extended_resources/nvidia.com/gpu=1")), `enough nvidia.com/gpu free \(extended_resources of`},
		"a queue":  {job(waiting("it had no node: Scheduling is blocked due to non-empty scheduling gates")), `a queue holds it back`},
		"no claim": {job(waiting(scheduler+"pod has unbound immediate PersistentVolumeClaims."), noted("workspace_size=9Gi")), `one of its volumes\. .*workspace_size`},
		"no such image": {
			job(waiting(pull + "example.com/denied:1: not found")), `cannot pull its image example.com/denied:1\. The registry does not have it`,
		},
		"a private image": {job(waiting(pull + "401 Unauthorized")), `private or does not exist`},
		"the default image": {
			job(waiting(pull), noted("build/image=default_image")), `\(default_image of profile small\)\. Name an image`,
		},
		"given up":     {job(waiting(unmatched), func(p *usage.Pod) { p.Stage = usage.Final }), `^Never started, after waiting 1m30s: no node`},
		"started late": {job(func(p *usage.Pod) { p.Waited = scheduler + "5 Insufficient cpu." }), `It waited 1m30s to start: no node has room for the CPU request`},
	} {
		assert.Regexp(t, c.want, Explain(Facts{Pod: c.pod}).Text(), name)
	}
}

func TestAnAnswerDoesNotQuoteTheKubelet(t *testing.T) {
	for _, cause := range []string{
		`container build waited with CreateContainerConfigError: couldn't find key hunter2 in Secret ci/hunter2`,
		`container build waited with ErrImagePull: failed to pull image "a": Get "https://example.com/?token=hunter2": EOF`,
		`container build waited with RunContainerError: exec: "hunter2": executable file not found`,
	} {
		assert.NotContains(t, Explain(Facts{Pod: job(waiting(cause))}).Text(), "hunter2")
	}
	assert.NotContains(t, Explain(Facts{Pod: job(ended(podlife.EndedFailed, "hunter2"))}).Text(), "hunter2")
}

func TestAWarningOfTheLastRunNamesNoOtherProfile(t *testing.T) {
	elsewhere := job(killed, func(pod *usage.Pod) { pod.Rows[0].Profile, pod.Rows[0].MemLimit = "release", 1<<30 })
	answer := KilledBefore(Facts{Pod: job(live), Earlier: []*usage.Pod{job(), elsewhere}})
	assert.Regexp(
		t,
		`^Its last run was killed: container build reached a memory limit of 1Gi, and now has one of 2Gi`,
		answer.Text(),
	)
	assert.NotContains(t, answer.Text(), "release")
	assert.Nil(t, KilledBefore(Facts{Pod: job(live), Earlier: []*usage.Pod{elsewhere, job()}}))
}

func TestEveryRunnerHasItsTerms(t *testing.T) {
	for _, name := range runners.Names() {
		assert.Contains(t, termsOf, name)
	}
}

func TestAnyRecordGetsASentenceAndATroubleItsRemedy(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		pod := testkit.RecordedPod(random, start)
		pod.Runner, pod.Stage = runners.Names()[random.IntN(len(runners.Names()))], usage.Stage(random.IntN(4))
		answer := Explain(Facts{Pod: pod, Earlier: []*usage.Pod{testkit.RecordedPod(random, start)}})
		require.Regexp(t, `^[A-Z].*\.$`, strings.ReplaceAll(answer.Summary, "\n", " "))
		require.NotRegexp(
			t,
			`%!|NaN|Inf`,
			fmt.Sprint(answer.Text(), answer.Containers[0].Memory(), answer.Containers[0].CPU()),
		)
		if answer.Trouble != "" {
			require.True(
				t,
				strings.HasSuffix(answer.Remedy, ". For help, see https://example.com/?a=b,c"),
				answer.Text(),
			)
		}
	}
}

func TestReferences(t *testing.T) {
	const uid = "0b7c9a52-1d1e-4f0a-9c3b-5e6f7a8b9c0d"
	for text, want := range map[string]Reference{
		"pod":                               {Name: "pod"},
		"ci/pod":                            {Namespace: "ci", Name: "pod"},
		uid:                                 {UID: uid},
		"https://example.com/a/jobs/" + uid: {UID: uid},
		"https://example.com/a/-/jobs/12":   {URL: "https://example.com/a/-/jobs/12"},
	} {
		assert.Equal(t, want, ParseReference(text))
	}
}
