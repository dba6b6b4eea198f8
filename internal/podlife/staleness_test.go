package podlife_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
)

func TestWhichPodsArePruned(t *testing.T) {
	for name, c := range map[string]struct {
		pod  string
		want podlife.PruneReason
	}{
		"failed":            {"{status: {phase: Failed}, spec: {nodeName: a}}", podlife.Finished},
		"with no node":      {"{}", podlife.Unscheduled},
		"starting":          {"spec: {nodeName: a}", ""},
		"queued":            {"spec: {schedulingGates: [{name: queue}]}", ""},
		"with a controller": {"metadata: {ownerReferences: [{controller: true}]}", ""},
		"being deleted":     {"{metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, status: {phase: Succeeded}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, podlife.StalenessOf(testkit.Object[corev1.Pod](t, c.pod)).Reason)
		})
	}
	t.Run("the age counts from the last container's end", func(t *testing.T) {
		stale := podlife.StalenessOf(
			testkit.Object[corev1.Pod](
				t,
				"status: {phase: Succeeded, containerStatuses: [{state: {terminated: {finishedAt: '2026-01-01T00:00:00Z'}}}]}",
			),
		)
		hourLater := time.Date(2026, 1, 1, 1, 0, 0, 0, time.UTC)
		assert.True(t, stale.IsDue(time.Hour, hourLater))
		assert.False(t, stale.IsDue(time.Hour+time.Second, hourLater))
		assert.False(t, stale.IsDue(0, hourLater))
	})
}
