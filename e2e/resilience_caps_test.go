package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestALoweredCapBindsAJobsOwnRequestsAtOnce(t *testing.T) {
	e := onShared(t)
	name := e.putProfile(
		unique("gpu"),
		"extended_resources: {example.com/gpu: 8}\nmax_pod_cpu: 8\nmax_volume_size: 8Gi",
	)
	pods := map[string]*corev1.Pod{
		"extended_resources": e.asking(name, "{limits: {example.com/gpu: 8}}"),
		"max_pod_cpu":        e.asking(name, "{requests: {cpu: 8}}"),
		"max_volume_size": e.pod(
			name,
			"volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}}}}]",
		),
	}
	for _, pod := range pods {
		e.admitted(pod)
	}
	e.putProfile(name, "extended_resources: {example.com/gpu: 1}\nmax_pod_cpu: 1\nmax_volume_size: 1Gi")
	for field, pod := range pods {
		e.refused(pod, "exceeds profile "+field)
	}
}

func (e *env) bind(pod *corev1.Pod, bindingLabels map[string]string) error {
	return e.Client.CoreV1().Pods(e.ns).Bind(e.t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{
			Name:   pod.Name,
			Labels: bindingLabels,
		},
		Target: corev1.ObjectReference{Kind: "Node", Name: "anywhere"},
	}, metav1.CreateOptions{})
}

func TestABindingCannotChangeTheLabel(t *testing.T) {
	onShared(t).needsVersion(33)
	e := installed(t, map[string]string{"feature-gates": "PodTopologyLabelsAdmission=true"})
	require.NoError(t, e.save(configMap("small", "name: small")))
	e.serve(1)
	e.awaitCalled()
	labelled := e.create(e.pod("small", ""))
	bare := e.create(e.unlabelled(""))
	older := e.create(e.pod("small", ""))
	other := e.create(e.pod("small", ""))
	larger := map[string]string{profiles.ProfileLabel: "larger"}
	require.NoError(t, e.bind(labelled, larger))
	require.NoError(t, e.bind(bare, larger))
	require.NoError(t, e.Objects.Create(t.Context(), &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: e.ns,
			Name:      older.Name,
			Labels:    larger,
		},
		Target: corev1.ObjectReference{Kind: "Node", Name: "anywhere"},
	}))
	for pod, want := range map[*corev1.Pod]string{labelled: "small", bare: "", older: "small"} {
		require.NoError(t, e.get(e.ns, pod.Name, pod))
		assert.Equal(t, "anywhere "+want, pod.Spec.NodeName+" "+pod.Labels[profiles.ProfileLabel])
	}

	e.killAll()
	require.NoError(
		t,
		e.bind(other, map[string]string{"copied": "true"}),
		"an ordinary binding does not need podtailor",
	)
	require.NoError(t, e.get(e.ns, other.Name, other))
	assert.Equal(t, "true", other.Labels["copied"], "this API server does copy a Binding's labels")
}

func TestOnlyATrueOwnerExemptsAPodFromResizeCaps(t *testing.T) {
	e := onShared(t)
	e.needsVersion(33)
	e.needsControllers()
	const small = "{requests: {cpu: 1}, limits: {cpu: 2}}"
	job := e.create(e.unlabelled("containers: [{name: job, resources: " + small + "}]"))
	e.apply(
		`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: manager, namespace: NS}, spec: {selector: {matchLabels: {app: m}},
  template: {metadata: {labels: {app: m}}, spec: {containers: [{name: job, image: runner, resources: ` + small + `}]}}}}`,
	)
	var managed corev1.PodList
	e.eventually(func(c *assert.CollectT) {
		assert.NoError(
			c,
			e.Objects.List(t.Context(), &managed, client.InNamespace(e.ns), client.MatchingLabels{"app": "m"}),
		)
		assert.Len(c, managed.Items, 1)
	})
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}}
	require.NoError(
		t,
		e.patch(
			namespace,
			`{"metadata": {"labels": {"gocdnext.io/ci": "true"}, "annotations": {"gocdnext.io/default-profile": "gradle-heavy"}}}`,
		),
	)
	e.awaitCached(namespace)

	// The garbage collector would delete a pod whose only owner is invented.
	anchor := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: "anchor"}}
	require.NoError(t, e.Objects.Create(t.Context(), anchor))
	for _, owner := range []string{`"name": "job", "uid": "invented"`, `"name": "manager", "uid": "` + string(managed.Items[0].OwnerReferences[0].UID) + `"`} {
		require.NoError(
			t,
			e.patch(
				job,
				`{"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": true, `+owner+
					`}, {"apiVersion": "v1", "kind": "ConfigMap", "name": "anchor", "uid": "`+string(
					anchor.UID,
				)+`"}]}}`,
			),
		)
		e.isRefusal(e.resize(job, `{"limits": {"cpu": "64"}}`), "exceeds profile max_cpu 8")
	}
	assert.NoError(t, e.resize(&managed.Items[0], `{"limits": {"cpu": "64"}}`))
}
