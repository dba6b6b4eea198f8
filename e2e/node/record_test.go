package node_test

import (
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// These are steps of TestOnItsOwnNodeUsageIsCollectedAndSizesJobs, since a cluster has one collector.

// record reads the collector's record by a port-forward.
func (e *env) record(c *assert.CollectT) []*usage.Pod {
	stdout, stderr, err := e.cli("usage", "-o", "csv")
	require.NoError(c, err, stderr)
	require.Contains(c, stderr, "the record is complete since")
	file, err := runsfile.Open("usage", strings.NewReader(stdout), 0)
	require.NoError(c, err)
	return testkit.PodsOf(e.t, file.Pods())
}

// ending is a job, and what its record must say.
type ending struct {
	spec   string
	want   podlife.Ending
	cause  string
	worked [2]float64
	pod    *corev1.Pod
}

// startEachEnding starts a job for each way in which one ends on a node, in a namespace of their own.
func (e *env) startEachEnding() (endings []*ending) {
	e = &env{e.Node, e.t, "endings"}
	require.NoError(e.t, e.AddNamespace(e.t.Context(), metav1.ObjectMeta{Name: e.ns}))
	e.profile("default_mem_request: 32Mi\ndefault_mem_limit: 128Mi")
	e.apply(`{apiVersion: v1, kind: ConfigMap, data: {p.yaml: "{name: endings-brief, max_duration: 40s}"},
		metadata: {name: endings-brief, namespace: ` + cluster.Namespace + `, labels: {` + profiles.SourceLabel + `: "true"}}}`)
	running := func(script, more string) string {
		return "{terminationGracePeriodSeconds: 1, containers: [{name: job, image: $IMAGE, command: [sh, -c, '" + script + "'], " + more + "}]}"
	}
	const littleDisk = "resources: {limits: {ephemeral-storage: 5Mi}}"
	endings = []*ending{
		{spec: running("sleep 5", ""), want: podlife.EndedFinished, worked: [2]float64{4, 15}},
		{
			spec:   running("sleep 5; exit 3", ""),
			want:   podlife.EndedFailed,
			cause:  "exited with code 3",
			worked: [2]float64{4, 15},
		},
		{
			spec:   running("sleep 5; exec "+tooLarge, ""),
			want:   podlife.EndedOOMKilled,
			cause:  "container job",
			worked: [2]float64{4, 20},
		},
		{
			spec: running("dd if=/dev/zero of=/file bs=1M count=20; sleep 600", littleDisk),
			want: podlife.EndedEvicted, cause: "ephemeral local storage", worked: [2]float64{1, 180},
		},
		{spec: running("sleep 600", ""), want: podlife.EndedDeadline, cause: "deadline", worked: [2]float64{5, 70}},
		{
			spec:  "containers: [{name: job, image: example.com/absent:1}]",
			want:  podlife.EndedNeverStarted,
			cause: "example.com/absent:1",
		},
		{
			spec:  "{nodeSelector: {pool: absent}, containers: [{name: job, image: $IMAGE}]}",
			want:  podlife.EndedNeverStarted,
			cause: "node affinity/selector",
		},
	}
	for _, job := range endings {
		job.pod = e.pod(job.spec)
		if job.want == podlife.EndedDeadline {
			job.pod.Labels[profiles.ProfileLabel] = "endings-brief"
		}
		e.start(job.pod)
	}
	return endings
}

func (e *env) checkEndings(endings []*ending) {
	for _, job := range endings {
		if job.want == podlife.EndedNeverStarted {
			// Its runner gives up on it.
			require.NoError(e.t, client.IgnoreNotFound(e.Objects.Delete(e.t.Context(), job.pod)))
		}
	}
	for _, job := range endings {
		var got *usage.Pod
		e.eventually(func(c *assert.CollectT) {
			isOther := func(pod *usage.Pod) bool { return pod.UID != string(job.pod.UID) || pod.Gone.IsZero() }
			found := slices.DeleteFunc(e.record(c), isOther)
			require.Len(c, found, 1, job.spec)
			got = found[0]
		})
		e.t.Logf("%s after %.0f s, of which it waited %.0f and worked %.0f: %s",
			got.Ending, got.Gone.Sub(got.Created).Seconds(), got.WaitSeconds, got.Rows[0].Seconds, got.Cause)
		assert.Equal(e.t, job.want, got.Ending, job.spec)
		assert.Contains(e.t, got.Cause, job.cause)
		assert.Equal(e.t, job.pod.CreationTimestamp.UTC(), got.Created)
		assert.GreaterOrEqual(e.t, got.Rows[0].Seconds, job.worked[0], job.spec)
		assert.LessOrEqual(e.t, got.Rows[0].Seconds, job.worked[1], job.spec)
		assert.Equal(e.t, job.want == podlife.EndedNeverStarted, got.Started.IsZero(), job.spec)
		assert.Equal(e.t, job.pod.Spec.NodeSelector == nil, got.HeldSeconds > 0, job.spec)
		times := []time.Time{got.Created, got.Scheduled, got.Started, got.Gone}
		assert.True(e.t, slices.IsSortedFunc(slices.DeleteFunc(times, time.Time.IsZero), time.Time.Compare), times)
	}
}

func (e *env) aJobCannotReachTheRecord() {
	address := "http://" + e.podsOf(collector)[0].Status.PodIP
	script := "wget -qO- " + address + ":8081/healthz; wget -qO- --post-data {} " + address + ":8082/v1/coverage 2>&1; true"
	assert.Regexp(e.t, `^ok.*Connection refused`, e.output(e.succeed(e.job("prying", script)), "build"))
}

func (e *env) theRecordOutlastsAChangeOfUser() {
	backup, stderr, err := e.cli("usage", "-o", "csv")
	require.NoError(e.t, err, stderr)
	patch := func(spec string) {
		deployments := e.Client.AppsV1().Deployments(cluster.Namespace)
		_, err := deployments.Patch(
			e.t.Context(),
			collector,
			types.MergePatchType,
			[]byte(`{"spec": `+spec+`}`),
			metav1.PatchOptions{},
		)
		require.NoError(e.t, err)
	}
	// A kubelet gives a volume to a new group only when no other pod has it mounted.
	patch(`{"replicas": 0}`)
	e.eventually(func(c *assert.CollectT) { assert.Empty(c, e.podsOf(collector)) })
	const asOpenShift = `{"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 1000680000}`
	patch(`{"replicas": 1, "template": {"spec": {"securityContext": ` + asOpenShift + `}}}`)
	e.start(e.job("afterwards", "true"))
	e.recorded("afterwards", 1)

	// The backup's pods are there already, so restoring it adds none.
	const restoring = "exec -i -n " + cluster.Namespace + " deploy/podtailor-usage -- /webhook restore --database /var/lib/podtailor/record.db"
	restore := exec.CommandContext(e.t.Context(), e.Binary("kubectl"), strings.Fields(restoring)...)
	restore.Env, restore.Stdin = e.Environment(), strings.NewReader(backup)
	output, err := restore.CombinedOutput()
	require.NoError(e.t, err, string(output))
	assert.Regexp(e.t, `^Restored \d\d+ pods`, string(output))
	e.recorded("recurring", sizing.MinRuns)

	bill, stderr, err := e.cli("usage", "--by", "team", "--since", "1d")
	require.NoError(e.t, err, stderr)
	assert.Regexp(e.t, `(?s)TEAM .* COST EUR\n.*demo `, bill, "the collector's own costs apply")
}
