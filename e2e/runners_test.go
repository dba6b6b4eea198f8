package e2e_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

func withoutToken(mounts []corev1.VolumeMount) []corev1.VolumeMount {
	return slices.DeleteFunc(
		mounts,
		func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, "kube-api-access-") },
	)
}

// comparablePod drops what the API server adds ahead of us: the token, whose name is random, and its own tolerations.
func comparablePod(pod *corev1.Pod) *corev1.Pod {
	pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations},
		Spec:       *pod.Spec.DeepCopy(),
	}
	pod.Spec.Volumes = slices.DeleteFunc(
		pod.Spec.Volumes,
		func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, "kube-api-access-") },
	)
	pod.Spec.Tolerations = slices.DeleteFunc(
		pod.Spec.Tolerations,
		func(t corev1.Toleration) bool { return t.TolerationSeconds != nil && *t.TolerationSeconds == 300 },
	)
	for _, c := range runners.Containers(pod) {
		c.VolumeMounts = withoutToken(c.VolumeMounts)
	}
	return pod
}

func TestEveryRunnersPodUnderAProfileThatSetsEverything(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", `
secretNamespaces: [ci]
agent:
  jobNodeSelector: {fleet: runners, pool: any}
  jobTolerations: [{key: fleet, operator: Exists}]`)
	e.apply(`
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: ci-jobs}, value: 10}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: gvisor}, handler: runsc}`)
	require.NoError(t, e.save(globals(map[string]string{"NPM_TOKEN": "value"})))
	require.NoError(t, e.ApplyFile(t.Context(), "manifests/examples/all-fields.yaml"))
	e.serve(1)

	// A pod created where we are exempt gets only the API server's own defaults.
	withoutUs := func(pod *corev1.Pod) *corev1.Pod {
		pod.Namespace = metav1.NamespaceSystem
		require.NoError(
			t,
			e.AddServiceAccount(t.Context(), pod.Namespace, cmp.Or(pod.Spec.ServiceAccountName, "default")),
		)
		return comparablePod(e.admitted(pod))
	}
	for _, name := range testkit.Fixtures(t) {
		e.run(name, func(t *testing.T, e *env) {
			// The tests of the CLI hold this file to what explain prints.
			explained := string(testkit.Read(t, "testdata/golden/"+name+".yaml"))
			stored := e.create(withProfile(e.fixture(name), "all-fields"))
			assert.Equal(
				t,
				toJSON(t, withoutUs(testkit.Object[corev1.Pod](t, explained))),
				toJSON(t, comparablePod(stored)),
			)

			again := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Namespace:   e.ns,
					Name:        "again",
					Labels:      stored.Labels,
					Annotations: stored.Annotations,
				},
				Spec: stored.Spec,
			}
			assert.Equal(t, stored.Spec, e.admitted(again).Spec, "a second pass")

			// With no files, explain takes the profiles and the baseline from the cluster.
			live := testkit.Object[corev1.Pod](t, e.mustCLI("explain", e.ns+"/"+stored.Name, "-o", "json"))
			assert.Equal(t, testkit.AllSlots(stored), testkit.AllSlots(live))
			assert.Equal(t, stored.Spec.NodeSelector, live.Spec.NodeSelector)
			assert.Equal(
				t,
				stored.Annotations[profiles.AppliedAnnotation],
				live.Annotations[profiles.AppliedAnnotation],
			)

			require.NoError(t, e.patch(stored, `{"metadata": {"finalizers": null}}`))
			e.remove(stored)
		})
	}
}

func TestAJenkinsAgentsAutomaticRequests(t *testing.T) {
	e := onShared(t)
	e.limitRange("[{type: Container, default: {memory: 8Gi}}]")
	profile := e.profile("default_mem_request: 2Gi")
	pod := e.create(withProfile(e.fixture("jenkins-jnlp-only"), profile))
	assert.Equal(t, "100m/- 2Gi/8Gi", testkit.AllSlots(pod)["jnlp"], "a LimitRange's limit is not the job's either")

	e.putProfile(profile, "default_mem_request: 3Gi")
	assert.Regexp(
		t,
		`jnlp +memory request +3Gi`,
		e.mustCLI("explain", e.ns+"/"+pod.Name),
		"the stored request is known to be ours",
	)
}
