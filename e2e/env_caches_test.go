package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/pkg/mutate"
)

// cacheOf returns the fields of a profile with one cache, for the GitLab jobs that the test creates.
func cacheOf(more string) string {
	const jobs = `jobs: [{requesters: ["*"], runner: gitlab}]`
	return "caches: [{name: go, path: /cache, size: 1Gi, trusted_refs: [main], " + jobs + ", " + more + "}]\n"
}

// withCaches gives the test a control plane with no node, on which two replicas lend caches in the namespace ci.
func withCaches(t *testing.T, options cluster.Options) *env {
	t.Helper()
	e := onOwn(t, options)
	e.apply(
		`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/none, volumeBindingMode: WaitForFirstConsumer,
  metadata: {name: disks, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`,
	)
	e.helm("install", "caches: {namespaces: [ci]}")
	e.serve(2)
	e.awaitCalled()
	return e
}

// gitlabJob returns the pod that GitLab Runner sends for a job of this project and ref.
func (e *env) gitlabJob(profile string, project int, ref string) *corev1.Pod {
	pod := withProfile(e.fixture("gitlab-19"), profile)
	pod.Name = unique("runner")
	setProject(pod, project, ref)
	return pod
}

func setProject(pod *corev1.Pod, project int, ref string) {
	const id = "project.runner.gitlab.com/id"
	pod.Labels[id], pod.Annotations[id] = fmt.Sprint(project), fmt.Sprint(project)
	pod.Annotations["job.runner.gitlab.com/url"] = fmt.Sprintf("https://gitlab.example.com/team/%d/-/jobs/1", project)
	pod.Annotations["job.runner.gitlab.com/ref"] = ref
}

// claimOf returns the claim of the cache that a pod has, or "".
func claimOf(pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == "podtailor-cache-go" && volume.PersistentVolumeClaim != nil {
			return volume.PersistentVolumeClaim.ClaimName
		}
	}
	return ""
}

func resultOf(pod *corev1.Pod) mutate.CacheResult { return mutate.LoansOf(pod)[0].Result }

// report writes the status that a kubelet would, with every container in this state.
func (e *env) report(pod *corev1.Pod, phase corev1.PodPhase, state string) error {
	const container = `{"name": %q, "image": "a", "imageID": "a", "ready": false, "restartCount": 0, "state": %s}`
	status := fmt.Sprintf(`{"status": {"phase": %q, "containerStatuses": [`+container+`, `+container+`]}}`,
		phase, "build", state, "helper", state)
	pods := e.Client.CoreV1().Pods(e.ns)
	_, err := pods.Patch(e.t.Context(), pod.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	return err
}

const (
	stateRunning   = `{"running": {}}`
	stateCompleted = `{"terminated": {"exitCode": 0, "reason": "Completed"}}`
	stateOOMKilled = `{"terminated": {"exitCode": 137, "reason": "OOMKilled"}}`
)

// started creates the pod, and has it run.
func (e *env) started(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	pod = e.create(pod)
	require.NoError(e.t, e.bind(pod, nil))
	require.NoError(e.t, e.report(pod, corev1.PodRunning, stateRunning))
	return pod
}

// finish ends a pod, and waits until the leader has taken its claim back.
func (e *env) finish(pod *corev1.Pod) {
	e.t.Helper()
	require.NoError(e.t, e.report(pod, corev1.PodSucceeded, stateCompleted))
	e.eventually(func(c *assert.CollectT) {
		claim := e.claims()[claimOf(pod)]
		require.NotNil(c, claim)
		assert.False(c, claim.IsLent)
	})
}

// claims returns those with the label of a pool, by name.
func (e *env) claims() map[string]*pools.Claim {
	listed, err := pools.API{Client: e.Client}.List(e.t.Context(), e.ns)
	assert.NoError(e.t, err)
	byName := map[string]*pools.Claim{}
	for _, claim := range listed {
		byName[claim.Name] = claim
	}
	return byName
}
