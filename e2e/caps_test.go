package e2e_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const capped = "default_mem_request: 2Gi\ndefault_mem_limit: 4Gi\nmax_cpu: 4\nmax_mem: 8Gi\n"

func (e *env) patchPod(pod *corev1.Pod, patch string, subresource ...string) error {
	_, err := e.Client.CoreV1().
		Pods(pod.Namespace).
		Patch(e.t.Context(), pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	return err
}

func (e *env) resize(pod *corev1.Pod, resources string) error {
	return e.patchPod(pod, `{"spec": {"containers": [{"name": "job", "resources": `+resources+`}]}}`, "resize")
}

func TestCapsOnCreate(t *testing.T) {
	e := onShared(t)
	profile := e.profile(capped)
	e.refused(
		e.asking(profile, "{requests: {memory: 16Gi}}"),
		"memory request 16Gi exceeds profile max_mem 8Gi",
		"choose a larger profile",
	)
	e.refused(
		e.asking(profile, "{requests: {memory: 1Gi}, limits: {memory: 16Gi}}"),
		"memory limit 16Gi exceeds profile max_mem 8Gi",
	)
	e.refused(
		e.asking(profile, "{limits: {cpu: 1e19, memory: 16Ei}}"),
		"exceeds profile max_cpu",
		"exceeds profile max_mem",
	)
	for written, unwritten := range map[string]string{"limits": "memory request", "requests": "memory limit"} {
		_, err := e.try(e.asking(profile, "{"+written+": {memory: 16Gi}}"))
		e.isRefusal(err, "16Gi exceeds profile max_mem")
		assert.NotContains(t, err.Error(), unwritten, "the job never wrote it")
	}
	e.refused(
		e.asking(profile, "{requests: {memory: 12Gi}, limits: {memory: 16Gi}}"),
		"memory request 12Gi exceeds",
		"memory limit 16Gi exceeds",
	)
	e.refused(e.asking(profile, "{limits: {cpu: 0}}"), "cpu limit 0 (unlimited) exceeds profile max_cpu 4")
	e.refused(
		e.pod(
			profile,
			"initContainers: [{name: first, resources: {limits: {cpu: 5}}}, {name: native, restartPolicy: Always, resources: {limits: {cpu: 6}}}]",
		),
		`container "first": cpu limit 5`,
		`container "native": cpu limit 6`,
	)

	for resources, want := range map[string]string{
		"{requests: {memory: 6Gi}}":         "0/4 6Gi/6Gi",
		"{limits: {cpu: 4, memory: 8Gi}}":   "4/4 8Gi/8Gi",
		"{limits: {memory: 1Gi}}":           "0/4 1Gi/1Gi",
		"{requests: {cpu: 1, memory: 1Gi}}": "1/4 1Gi/4Gi",
	} {
		assert.Equal(t, want, testkit.AllSlots(e.admitted(e.asking(profile, resources)))["job"], resources)
	}
}

func TestCapsBindPodLevelResources(t *testing.T) {
	e := onShared(t)
	e.needsVersion(34)
	profile := e.profile(capped)
	e.refused(
		e.pod(profile, "resources: {limits: {cpu: 64}}"),
		"pod-level resources: cpu limit 64 exceeds profile max_cpu 4",
	)
	e.refused(e.pod(profile, "resources: {requests: {cpu: 64}}"), "pod-level resources: cpu request 64")
	pod := e.admitted(e.pod(profile, "resources: {requests: {memory: 1Gi}, limits: {cpu: 2, memory: 3Gi}}"))
	assert.Equal(t, "0/2 1Gi/3Gi", testkit.AllSlots(pod)["job"])
}

func TestCapsHoldAgainstResize(t *testing.T) {
	e := onShared(t)
	e.needsVersion(33)
	profile := e.profile(capped + "max_pod_cpu: 5")
	pod := e.create(e.pod(profile, `
initContainers: [{name: native, restartPolicy: Always, resources: {requests: {cpu: 2}}}]
containers: [{name: job, resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]`))
	e.isRefusal(e.resize(pod, `{"limits": {"cpu": "64"}}`), "cpu limit 64 exceeds profile max_cpu 4")
	e.isRefusal(e.resize(pod, `{"requests": {"cpu": "0"}, "limits": {"cpu": "0"}}`), "cpu limit 0 (unlimited)")
	e.isRefusal(
		e.resize(pod, `{"requests": {"cpu": "4"}, "limits": {"cpu": "4"}}`),
		"total cpu request 6 exceeds profile max_pod_cpu 5",
	)
	e.isRefusal(
		e.patchPod(
			pod,
			`{"spec": {"initContainers": [{"name": "native", "resources": {"limits": {"cpu": "64"}}}]}}`,
			"resize",
		),
		`container "native"`,
	)
	require.NoError(t, e.resize(pod, `{"limits": {"cpu": "4"}}`))

	e.putProfile(profile, "max_cpu: 1")
	require.NoError(t, e.resize(pod, `{"limits": {"cpu": "3"}}`), "a pod may shrink under a tightened cap")
	e.isRefusal(e.resize(pod, `{"limits": {"cpu": "3500m"}}`), "exceeds profile max_cpu 1")

	e.remove(configMap(profile, ""))
	e.awaitCached(configMap(profile, ""))
	require.NoError(t, e.resize(pod, `{"limits": {"cpu": "2"}}`), "a pod may shrink with its profile gone")
	e.isRefusal(e.resize(pod, `{"limits": {"cpu": "3"}}`), "may shrink but not grow")
}

func TestTheLabelCannotChange(t *testing.T) {
	e := onShared(t)
	labelled, bare := e.create(e.pod("default", "")), e.create(e.unlabelled(""))
	for _, subresource := range [][]string{nil, {"status"}} {
		for _, value := range []string{`"gradle-heavy"`, `""`, "null"} {
			e.isRefusal(
				e.patchPod(labelled, `{"metadata": {"labels": {"gocdnext.io/profile": `+value+`}}}`, subresource...),
				"cannot be added, changed or removed",
			)
		}
		e.isRefusal(
			e.patchPod(bare, `{"metadata": {"labels": {"gocdnext.io/profile": "default"}}}`, subresource...),
			"cannot be added",
		)
	}
	if e.hasVersion(33) {
		require.NoError(t, e.patchPod(labelled, `{"metadata": {"labels": {"gocdnext.io/profile": null}}}`, "resize"))
	}
	require.NoError(t, e.get(e.ns, labelled.Name, labelled))
	assert.Equal(t, "default", labelled.Labels[profiles.ProfileLabel])
}

func TestCapsHoldAgainstLaterWebhooks(t *testing.T) {
	raises := onShared(t)
	raises.otherMutator("z", `[{"op": "add", "path": "/spec/containers/0/resources/limits", "value": {"cpu": "64"}}]`)
	raises.refused(raises.pod("default", ""), "cpu limit 64 exceeds profile max_cpu 4")

	labels := raises.inNew(nil, nil)
	labels.otherMutator("z", `[{"op": "add", "path": "/metadata/labels", "value": {"gocdnext.io/profile": "default"}}]`)
	labels.refused(labels.unlabelled(""), "a missing memory limit (unlimited) exceeds profile max_mem 8Gi")
}

// These are the ways round a profile that the design leaves open. None of them passes a cap.
func TestWhatIsAllowed(t *testing.T) {
	e := onShared(t)
	profile := e.profile(
		capped + "node_selector: {pool: ci}\ntolerations: [{key: ci, operator: Exists}]\nworkspace_size: 1Gi",
	)

	pinned := e.pod(profile, "nodeName: elsewhere")
	assert.Contains(t, e.warned(pinned), "node_selector was not applied: the pod is already pinned")
	pod := e.create(pinned)
	assert.Empty(t, pod.Spec.NodeSelector)
	assert.Len(t, pod.Spec.Volumes, 1, "only the token's")
	assert.Contains(t, pod.Spec.Tolerations, corev1.Toleration{Key: "ci", Operator: "Exists"})
	assert.Equal(t, "0/4 2Gi/4Gi", testkit.AllSlots(pod)["job"])

	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: "Exists"})
	require.NoError(t, e.Objects.Update(t.Context(), pod))

	const debugger = `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "alpine"`
	assert.ErrorContains(
		t,
		e.patchPod(pod, debugger+`, "resources": {"limits": {"cpu": "64"}}}]}}`, "ephemeralcontainers"),
		"Forbidden",
	)
	require.NoError(t, e.patchPod(pod, debugger+`}]}}`, "ephemeralcontainers"))

	assert.Equal(
		t,
		"64/64 -/-",
		testkit.AllSlots(e.admitted(e.unlabelled("containers: [{name: job, resources: {limits: {cpu: 64}}}]")))["job"],
	)
	for _, exempt := range []string{cluster.Namespace, metav1.NamespaceSystem} {
		require.NoError(t, e.AddServiceAccount(t.Context(), exempt, "default"))
		pod := e.asking(profile, "{limits: {cpu: 64}}")
		pod.Namespace = exempt
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: "RuntimeDefault"},
		}
		pod.Spec.Containers[0].SecurityContext = testkit.Object[corev1.SecurityContext](
			t,
			"{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}",
		)
		assert.Empty(t, e.admitted(pod).Annotations)
	}
}

func toJSON[T any](t *testing.T, value T) string {
	encoded, err := json.Marshal(value)
	assert.NoError(t, err)
	return string(encoded)
}
