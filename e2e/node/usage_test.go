package node_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

const (
	mebibyte  = 1 << 20
	collector = "podtailor-usage"
)

// hold is a command that keeps this much memory for so many seconds: dd waits to write a block that nothing reads.
func hold(mebibytes, seconds int) string {
	return fmt.Sprintf("dd if=/dev/zero bs=%dM count=1 | sleep %d", mebibytes, seconds)
}

// tooLarge passes the default limit of the test's profile.
const tooLarge = "dd if=/dev/zero of=/dev/null bs=300M count=1"

// job returns a pod with GitLab's marks for a job of this name.
func (e *env) job(name, script string) *corev1.Pod {
	pod := e.pod(
		`{containers: [{name: build, image: $IMAGE, volumeMounts: [{name: repo, mountPath: /builds}]}], volumes: [{name: repo, emptyDir: {}}]}`,
	)
	pod.Annotations = testkit.Fixture(e.t, "gitlab-plain").Annotations
	pod.Annotations["job.runner.gitlab.com/name"], pod.Spec.Containers[0].Command = name, []string{"sh", "-c", script}
	return pod
}

func (e *env) start(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	require.NoError(e.t, e.Objects.Create(e.t.Context(), pod))
	return pod
}

// recorded waits until `podtailor usage` lists that many runs of the job, and returns the last.
func (e *env) recorded(job string, count int) usage.Run {
	e.t.Helper()
	return e.recordedIf(job, count, func(usage.Run) bool { return true })
}

// measured is recorded for a single run. A pod is on record as it ends, and Prometheus' figures follow.
func (e *env) measured(job string) usage.Run {
	e.t.Helper()
	return e.recordedIf(job, 1, usage.Run.IsMeasured)
}

func (e *env) recordedIf(job string, count int, isWhole func(usage.Run) bool) (last usage.Run) {
	e.t.Helper()
	e.eventually(func(c *assert.CollectT) {
		found := 0
		for _, pod := range e.record(c) {
			row := pod.Rows[0]
			if row.Job == (usage.Job{Namespace: e.ns, Profile: e.ns, Project: "acme/demo", Name: job, Container: "build"}) &&
				isWhole(row.Run) {
				found, last = found+1, row.Run
			}
		}
		assert.Equal(c, count, found, "runs of %s", job)
	})
	e.t.Logf(
		"%s: %.0f s, a peak of %.1f MiB, %.2f CPU seconds, killed: %t",
		job,
		last.Seconds,
		float64(last.MemPeak)/mebibyte,
		last.CPUSeconds,
		last.OOMKilled,
	)
	return last
}

// gets waits until a new pod of the job would get this memory request and limit. No try may be refused.
func (e *env) gets(job string, want func(c *assert.CollectT, request, limit int64)) {
	e.t.Helper()
	e.eventually(func(c *assert.CollectT) {
		pod := e.job(job, "true")
		assert.NoError(e.t, e.Objects.Create(e.t.Context(), pod, client.DryRunAll))
		given := pod.Spec.Containers[0].Resources
		want(c, given.Requests.Memory().Value()/mebibyte, given.Limits.Memory().Value()/mebibyte)
	})
}

func theDefaults(c *assert.CollectT, request, limit int64) {
	assert.Equal(c, [2]int64{250, 256}, [2]int64{request, limit})
}

// collectWith installs or upgrades the chart, and waits until only its new pods run.
func (e *env) collectWith(more string) {
	e.t.Helper()
	const onAClaim = "enabled: true, persistence: {enabled: true, storageClass: " + node.ProvisionedClass + "}, " +
		"costs: {currency: EUR, prices: [{core_hour: 1, gib_hour: 1}], teams: [{name: demo, projects: [acme/demo]}]}"
	require.NoError(e.t, e.HelmRelease(e.t.Context(), values+"usage: {"+onAClaim+", "+more+"}"))
	e.eventually(func(c *assert.CollectT) { assert.Len(c, e.podsOf(collector), 1) })
}

// measuresJobs starts its jobs together, since each takes most of a minute.
func (e *env) measuresJobs(prefix string) {
	e.start(e.job(prefix+"spike", "sleep 4; "+hold(200, 1)+"; sleep 35"))
	streaming := e.job(
		prefix+"stream",
		"dd if=/dev/zero of=/builds/file bs=30M count=17; cat /builds/file >/dev/null; "+hold(30, 38),
	)
	streaming.Spec.Containers[0].Resources = *testkit.Object[corev1.ResourceRequirements](e.t, "{limits: {memory: 1Gi}}")
	e.start(streaming)
	e.start(e.job(prefix+"short", hold(50, 2)))
	killed := e.start(e.job(prefix+"killed", "exec "+tooLarge))
	survivor := e.start(e.job(prefix+"survivor", tooLarge+"; sleep 2"))
	// GitLab's containers never end: the runner deletes the pod the moment that the script has.
	deleted := e.start(e.job(prefix+"deleted", hold(80, 35)+"; echo finished; sleep 600"))

	for pod, code := range map[*corev1.Pod]int32{killed: 137, survivor: 0} {
		ended, err := e.AwaitEnd(e.t.Context(), e.ns, pod.Name)
		require.NoError(e.t, err)
		require.NoError(e.t, e.Objects.Delete(e.t.Context(), pod, client.GracePeriodSeconds(0)))
		assert.Equal(e.t, code, ended.Status.ContainerStatuses[0].State.Terminated.ExitCode)
	}
	e.eventually(func(c *assert.CollectT) {
		output, _ := e.Output(e.t.Context(), deleted, "build") // It may not have started.
		assert.Contains(c, output, "finished")
	})
	require.NoError(e.t, e.Objects.Delete(e.t.Context(), deleted, client.GracePeriodSeconds(0)))

	assert.InEpsilon(e.t, 200*mebibyte, e.measured(prefix+"spike").MemPeak, 0.15)
	stream := e.measured(prefix + "stream")
	assert.Greater(e.t, stream.MemPeak, int64(30*mebibyte))
	assert.Less(e.t, stream.MemPeak, int64(100*mebibyte))
	assert.Positive(e.t, stream.CPUSeconds)
	short := e.recorded(prefix+"short", 1)
	assert.False(e.t, short.IsMeasured() || short.OOMKilled)
	assert.True(e.t, e.recorded(prefix+"killed", 1).OOMKilled)
	assert.True(e.t, e.recorded(prefix+"survivor", 1).OOMKilled)
	assert.InEpsilon(e.t, 80*mebibyte, e.measured(prefix+"deleted").MemPeak, 0.15)
}

func TestOnItsOwnNodeUsageIsCollectedAndSizesJobs(t *testing.T) {
	e := onOwnNode(t)
	require.NoError(t, e.InstallProvisioner(t.Context()))
	require.NoError(t, e.BuildImage(t.Context()))
	prometheus, err := e.StartPrometheus()
	require.NoError(t, err)
	e.collectWith("")
	e.profile("sizing: auto\ndefault_mem_request: 250Mi\ndefault_mem_limit: 256Mi\nmax_mem: 1Gi")
	step := func(name string, test func(e *env)) {
		require.True(t, t.Run(name, func(t *testing.T) { test(&env{e.Node, t, e.ns}) }))
	}

	endings := e.startEachEnding()
	step("from the kubelet", func(e *env) {
		e.gets("recurring", theDefaults)
		for range sizing.MinRuns {
			e.start(e.job("recurring", hold(40, 38)))
		}
		e.measuresJobs("")
	})
	learnt := func(c *assert.CollectT, request, limit int64) { hasLearntSize(c, request, limit) }
	step("a recurring job's request comes down", func(e *env) {
		e.recorded("recurring", sizing.MinRuns)
		e.gets("recurring", learnt)
	})
	step("a job that was killed gets a higher limit, and passes", func(e *env) {
		e.gets("killed", func(c *assert.CollectT, _, limit int64) { assert.EqualValues(c, 384, limit) })
		e.succeed(e.job("killed", "exec "+tooLarge))
	})
	step("each ending is on record, with its times", func(e *env) { e.checkEndings(endings) })
	step("a job cannot reach the record", (*env).aJobCannotReachTheRecord)
	step("a restart keeps the records", func(e *env) {
		e.collectWith("prometheusURL: '" + prometheus + "'")
		e.gets("recurring", learnt)
	})
	step("from Prometheus", func(e *env) {
		e.measuresJobs("prometheus-")
	})
	step("the restart counted no run twice", func(e *env) {
		e.recorded("recurring", sizing.MinRuns)
		e.checkEndings(endings)
	})
	step("the record opens under OpenShift's user IDs, and takes a backup", (*env).theRecordOutlastsAChangeOfUser)
	step("damaged records give the defaults", func(e *env) {
		pages := e.Client.CoreV1().ConfigMaps(ledger.NamespaceFor(cluster.Namespace))
		job := usage.Job{Namespace: e.ns, Profile: e.ns, Project: "acme/demo", Name: "recurring", Container: "build"}
		whole, err := pages.Get(e.t.Context(), ledger.PageName(ledger.PageOf(job.ID())), metav1.GetOptions{})
		require.NoError(e.t, err)
		damaged := whole.DeepCopy()
		for key, data := range damaged.BinaryData {
			damaged.BinaryData[key] = data[:len(data)/2]
		}
		damaged.ResourceVersion, whole.ResourceVersion = "", ""
		require.NoError(e.t, e.Objects.Update(e.t.Context(), damaged))
		e.gets("recurring", theDefaults)
		require.NoError(e.t, e.Objects.Update(e.t.Context(), whole))
		e.gets("recurring", learnt)
	})
	step("a dead collector gives the defaults", func(e *env) {
		_, err := e.Client.AppsV1().
			Deployments(cluster.Namespace).
			Patch(e.t.Context(), collector, types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{})
		require.NoError(e.t, err)
		e.gets("recurring", theDefaults)
		stdout, _, _ := e.cli("doctor") // What it prints is judged, not its exit code.
		assert.Contains(e.t, stdout, ledger.ErrStale.Error())
	})
}
