package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

var ciLabel = labels.Set{profiles.CILabel: "true"}

func TestTheFallbackGivesOnlyResourceDefaults(t *testing.T) {
	e := onShared(t).inNew(ciLabel, nil)
	pod := e.admitted(e.unlabelled("containers: [{name: job}, {name: db}]"))
	assert.Equal(t, map[string]string{"job": "100m/1 256Mi/1Gi", "db": "-/- -/-"}, testkit.AllSlots(pod))
	assert.Empty(t, pod.Labels)
	e.admitted(e.unlabelled("containers: [{name: job, resources: {limits: {memory: 64Gi}}}]"))

	notCI := e.inNew(nil, labels.Set{profiles.DefaultProfileAnnotation: "gradle-heavy"})
	assert.Empty(t, notCI.admitted(notCI.unlabelled("")).Annotations)
	assert.Equal(t, "100m/1 256Mi/1Gi", testkit.AllSlots(notCI.admitted(notCI.pod("", "")))["job"])
}

func TestADefaultProfileAppliesInFull(t *testing.T) {
	e := onShared(t).inNew(ciLabel, nil)
	older := e.create(e.unlabelled(""))
	require.NoError(
		t,
		e.patch(
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}},
			`{"metadata": {"annotations": {"gocdnext.io/default-profile": "gradle-heavy"}}}`,
		),
	)
	e.awaitCached(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}})

	bare, empty := e.create(e.unlabelled("")), e.create(e.pod("", ""))
	assert.Equal(t, map[string]string{profiles.ProfileLabel: "gradle-heavy"}, bare.Labels)
	assert.Equal(t, map[string]string{profiles.ProfileLabel: ""}, empty.Labels, "no existing label changes")
	assert.Equal(t, "gradle", empty.Spec.NodeSelector["pool"])
	e.refused(
		e.unlabelled("containers: [{name: job, resources: {limits: {memory: 64Gi}}}]"),
		"exceeds profile max_mem 16Gi",
	)

	forged := e.unlabelled("containers: [{name: job, resources: {limits: {cpu: 64}}}]")
	forged.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "x", UID: "x", Controller: new(true)},
	}
	e.refused(forged, "exceeds profile max_cpu")

	e.needsVersion(33)
	for _, pod := range []*corev1.Pod{bare, empty, older} {
		e.isRefusal(e.resize(pod, `{"limits": {"cpu": "64"}}`), "exceeds profile max_cpu 8")
	}
}

func TestNamespacesMadeForOneJobWork(t *testing.T) {
	shared := onShared(t)
	for range 15 {
		e := shared.inNew(ciLabel, labels.Set{profiles.DefaultProfileAnnotation: "gradle-heavy"})
		assert.Equal(t, "1/4 4Gi/8Gi", testkit.AllSlots(e.admitted(e.unlabelled("")))["job"])
	}
}

// manager applies a workload whose pods have no profile label.
func (e *env) manager(kind, name, component string) {
	e.t.Helper()
	e.apply(fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %s, namespace: NS}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s, app.kubernetes.io/component: %s}}
    spec: {containers: [{name: main, image: runner}]}
`, kind, name, component))
}

func (e *env) podOfApp(name string) *corev1.Pod {
	e.t.Helper()
	var pods corev1.PodList
	e.eventually(func(c *assert.CollectT) {
		require.NoError(
			c,
			e.Objects.List(e.t.Context(), &pods, client.InNamespace(e.ns), client.MatchingLabels{"app": name}),
		)
		assert.NotEmpty(c, pods.Items)
	})
	return &pods.Items[0]
}

func TestManagersAreLeftAloneButTheAssistantIsNot(t *testing.T) {
	e := onShared(t).inNew(ciLabel, labels.Set{profiles.DefaultProfileAnnotation: "gradle-heavy"})
	e.needsControllers()
	require.NoError(t, e.AddNode(t.Context(), "for-daemons", 1, nil))
	for name, kind := range map[string]string{"a": "Deployment", "b": "StatefulSet", "c": "DaemonSet"} {
		e.manager(kind, name, "manager")
		assert.Equal(t, "-/- -/-", testkit.AllSlots(e.podOfApp(name))["main"], kind)
	}
	e.manager("StatefulSet", "assistant", "affinity-assistant")
	assistant := e.podOfApp("assistant")
	assert.Equal(t, "gradle", assistant.Spec.NodeSelector["pool"])
	assert.Equal(t, "0/8 0/16Gi", testkit.AllSlots(assistant)["main"], "caps, but no defaults")
}
