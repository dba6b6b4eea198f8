package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
)

func TestTheGuideToSharingFairly(t *testing.T) {
	testkit.InTurn(t)
	files := testkit.ReadGuide(t, "docs/sharing.md").Files
	e := onOwn(t, cluster.Options{})
	e.needsControllers()
	e.helm("install", files["kueue-values.yaml"])
	e.serve(1)
	e.awaitCalled()
	e = e.inNamed("ci-payments", nil, nil)

	const gate = "kueue.x-k8s.io/admission"
	e.standIn(
		"kueue-mutating-webhook-configuration",
		"reinvocationPolicy: Never",
		e.unlabelled(""),
		func(pod *corev1.Pod) {
			if pod.Labels["kueue.x-k8s.io/queue-name"] == "payments" {
				pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: gate}}
			}
		},
	)

	e.run("Kueue's webhook sees the profile's label", func(t *testing.T, e *env) {
		pod := e.admitted(withProfile(e.fixture("gitlab-19"), "payments"))
		assert.Equal(t, []corev1.PodSchedulingGate{{Name: gate}}, pod.Spec.SchedulingGates)
	})

	e.run("a quota counts the pods as they are shaped", func(t *testing.T, e *env) {
		e.apply(files["quota.yaml"])
		e.eventually(func(c *assert.CollectT) {
			_, err := e.try(e.unlabelled(""))
			assert.ErrorContains(c, err, "must specify requests.cpu")
		})
		job := func() *corev1.Pod { return e.gitlabJob("payments", 1, "main") }
		// Each requests 2 of the quota's 80 cores.
		for range 40 {
			e.create(job())
		}
		_, _, err := e.submit(job())
		assert.ErrorContains(t, err, "exceeded quota")
	})
}
