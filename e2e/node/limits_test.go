package node_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
)

func TestCostlyInputsStayUnderTheChartsMemoryLimit(t *testing.T) {
	e := alone(t)
	// The hook that checks profiles is called only for labelled objects. This one has no label, so it is stored,
	// and the server still reads it, because of its key's name.
	ones := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "ones"},
		Data:       map[string]string{"runner-profiles.yaml": heavy.Ones(500_000)},
	}
	require.NoError(t, e.Objects.Create(t.Context(), ones))
	defer func() { assert.NoError(t, e.Objects.Delete(t.Context(), ones)) }()
	e.profile(heavy.LargeVariable())
	e.release("\npodAnnotations: {restarted: now}")

	many := e.pod("{}")
	many.Spec.Containers = heavy.Containers(1000)
	require.ErrorContains(t, e.Objects.Create(t.Context(), many, client.DryRunAll), "past the limit of 4 MiB")
	job := e.succeed(e.pod("{containers: [{name: job, image: $IMAGE, command: [sh, -c, 'echo ${#LARGE}']}]}"))
	assert.Equal(t, "100000\n", e.output(job, "job"))

	e.eventually(func(c *assert.CollectT) { assert.Len(c, e.replicas(), 2) })
	for _, replica := range e.replicas() {
		assert.Equal(
			t,
			"now 256Mi",
			replica.Annotations["restarted"]+" "+replica.Spec.Containers[0].Resources.Limits.Memory().String(),
		)
		assert.Zero(t, replica.Status.ContainerStatuses[0].RestartCount)
	}
}
