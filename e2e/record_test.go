package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
)

func (r *recording) patchStatus(object client.Object, status string) {
	r.t.Helper()
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))
	require.NoError(r.t, r.Objects.Status().Patch(r.t.Context(), object, patch))
}

// awaitStop waits until something has asked for the pod's deletion, and then does the kubelet's part.
func (r *recording) awaitStop(pod *corev1.Pod) {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) {
		require.NoError(c, r.get(r.ns, pod.Name, pod))
		assert.NotNil(c, pod.DeletionTimestamp)
	})
	r.end(pod)
}

// The real node shows the endings that a kubelet gives a job. These are the others.
func TestEndingsThatTheControlPlaneGives(t *testing.T) {
	r := startRecording(t, cluster.Options{})
	r.needsControllers()
	r.collect(serverBinary())
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	r.patchStatus(node, `{"allocatable": {"cpu": "1", "memory": "8Gi", "pods": "10"}}`)
	const labels = `{"karpenter.sh/capacity-type": "spot", "kubernetes.io/arch": "arm64", "unasked": "for"}`
	require.NoError(t, r.patch(node, `{"metadata": {"labels": `+labels+`}, "spec": {"taints": null}}`))

	drained := r.running(1)[0]
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: r.ns, Name: drained.Name}}
	require.NoError(t, r.Client.PolicyV1().Evictions(r.ns).Evict(t.Context(), eviction))
	r.awaitStop(drained)

	preempted := r.running(1)[0]
	r.apply(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}`)
	urgent := r.unlabelled(
		"{priorityClassName: urgent, nodeSelector: {unasked: for}, containers: [{name: job, resources: {requests: {cpu: 1}}}]}",
	)
	r.await(func() error { _, _, err := r.submit(urgent); return err })
	r.awaitStop(preempted)

	// This is what the controller that collects the pods of a deleted node writes.
	lost := r.running(1)[0]
	r.patchStatus(lost, `{"phase": "Failed", "conditions": [{"type": "DisruptionTarget", "status": "True",
		"reason": "DeletionByPodGC", "message": "PodGC: node no longer exists"}]}`)

	rejected := r.create(r.pod("p", "nodeName: node"))
	r.expected = append(r.expected, string(rejected.UID))
	r.patchStatus(rejected, `{"phase": "Failed", "reason": "OutOfcpu",
		"message": "Pod was rejected: Node didn't have enough resource: cpu, requested: 1000, used: 1000, capacity: 1000"}`)

	record := r.awaitAll()
	for pod, want := range map[*corev1.Pod]podlife.Outcome{
		drained:   {Ending: podlife.EndedEvicted, Cause: "Eviction API"},
		preempted: {Ending: podlife.EndedPreempted, Cause: "preempting to accommodate a higher priority pod"},
		lost:      {Ending: podlife.EndedNodeLost, Cause: "node no longer exists"},
		rejected:  {Ending: podlife.EndedRejected, Cause: "OutOfcpu"},
	} {
		assert.Equal(t, want.Ending, record[pod.Name].Ending)
		assert.Contains(t, record[pod.Name].Cause, want.Cause)
	}
	assert.EqualValues(t, "karpenter.sh/capacity-type=spot kubernetes.io/arch=arm64", record[lost.Name].NodeLabels)
	assert.True(t, record[rejected.Name].Rows[0].NeverRan)
}

const ephemeralRunners = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ephemeralrunners.actions.github.com}
spec:
  group: actions.github.com
  scope: Namespaced
  names: {kind: EphemeralRunner, plural: ephemeralrunners}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`

func TestARCsJobsHaveTheirRepositories(t *testing.T) {
	r := startRecording(t, apiServerOnly)
	r.apply(ephemeralRunners)
	newRunner := func(name string) (*unstructured.Unstructured, *corev1.Pod) {
		runner := testkit.Object[unstructured.Unstructured](
			t,
			`{apiVersion: actions.github.com/v1alpha1, kind: EphemeralRunner,
			metadata: {name: `+name+`, namespace: ci}, spec: {githubConfigUrl: "https://github.example.com/acme"}}`,
		)
		r.await(func() error { return r.Objects.Create(t.Context(), runner) })
		pod := withProfile(r.fixture("arc-kubernetes-runner"), "p")
		pod.Name = name
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(runner, runner.GroupVersionKind())}
		return runner, r.runPod(pod)
	}
	busy, busyPod := newRunner("linux-runner-x7k2p")
	_, idlePod := newRunner("linux-runner-9zq4m")
	r.collect(serverBinary())

	// The workflow's pod may come before the listener's patch.
	workflow := r.runPod(withProfile(r.fixture("arc-kubernetes-workflow"), "p"))
	r.patchStatus(busy, `{"jobRepositoryName": "acme/pay-api", "jobDisplayName": "test (unit)", "workflowRunId": 42,
		"jobWorkflowRef": "acme/pay-api/.github/workflows/ci.yml@refs/heads/main"}`)
	r.awaitReading()
	step := r.runPod(withProfile(r.fixture("arc-kubernetes-step"), "p"))
	require.NoError(t, r.Objects.Delete(t.Context(), busy))
	r.patchStatus(step, `{"phase": "Succeeded"}`)
	r.end(workflow, busyPod, idlePod)

	record := r.awaitAll()
	for _, pod := range []*corev1.Pod{busyPod, workflow, step} {
		got := record[pod.Name]
		assert.Equal(t, "acme/pay-api: ci.yml / test (unit)", got.Rows[0].Project+": "+got.Rows[0].Name, pod.Name)
		assert.Equal(t, "https://github.example.com/acme/pay-api/actions/runs/42", got.URL)
	}
	busyRecord, idleRecord := record[busyPod.Name], record[idlePod.Name]
	assert.GreaterOrEqual(t, busyRecord.HeldSeconds-busyRecord.Rows[0].Seconds, 60.0, "it waited a minute for its job")
	assert.True(t, idleRecord.Rows[0].NeverRan)
	assert.Greater(t, idleRecord.HeldSeconds, 60.0)
	assert.NotContains(t, r.mustCLI("usage", "--by", "job"), "pay-api", "admission is not told")
}

func TestTheSecondReleasesRunsComeIntoTheRecord(t *testing.T) {
	r := startRecording(t, apiServerOnly)
	released, err := tools.ReleasedAt(tools.SecondRelease)
	require.NoError(t, err)
	earlier, err := r.Run(
		filepath.Join(released, "bin", "webhook"),
		"collect",
		"--kubeconfig="+r.Kubeconfig,
		"--namespace="+cluster.Namespace,
		"--kubelet-insecure-tls",
		"--metrics-bind-address=0",
		"--health-probe-bind-address=0",
	)
	require.NoError(t, err)
	// Two containers make one pod. A pod that has finished, and is still there, is in the ledger and in the cluster.
	gone, finished := r.runPod(r.pod("p", "containers: [{name: step-a}, {name: step-b}]")), r.running(1)[0]
	stillRunning := r.running(1)[0]
	r.awaitReading()
	r.end(gone)
	r.patchStatus(finished, `{"phase": "Succeeded"}`)
	r.awaitLedger(3)
	earlier.End(syscall.SIGTERM)

	file := filepath.Join(t.TempDir(), "record.db")
	r.collect(serverBinary(), "--database", file)
	r.end(stillRunning)
	check := func(c *assert.CollectT) {
		var rows []string
		for _, pod := range r.exported(c) {
			for _, row := range pod.Rows {
				rows = append(
					rows,
					fmt.Sprint(
						pod.Name,
						" partial: ",
						pod.IsPartial,
						", measured: ",
						row.IsMeasured() || pod.Name == stillRunning.Name,
					),
				)
			}
		}
		const whole, partial = " partial: false, measured: true", " partial: true, measured: true"
		assert.ElementsMatch(c, []string{partial, partial, finished.Name + whole, stillRunning.Name + whole}, rows)
	}
	r.eventually(check)
	r.collector.End(syscall.SIGTERM)
	r.collect(serverBinary(), "--database", file)
	r.awaitNote("of the pods are partial")
	r.eventually(check)

	t.Log("the release reads what this one has added to the ConfigMaps")
	reader, err := r.Run(
		filepath.Join(released, "bin", "podtailor"),
		"usage",
		"-o",
		"csv",
		"--kubeconfig="+r.Kubeconfig,
	)
	require.NoError(t, err)
	<-reader.Done()
	assert.Equal(t, 1+4, strings.Count(reader.Log(), "\n"), reader.Log())
}
