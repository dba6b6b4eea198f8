package podlife_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
)

func TestHowAPodEnded(t *testing.T) {
	const running = `containerStatuses: [{name: job, state: {running: {}}}]`
	const deleted = `deletionTimestamp: "2026-03-01T09:01:30Z", deletionGracePeriodSeconds: 30`
	exited := func(fields, at string) string {
		const times = `startedAt: "2026-03-01T09:00:00Z", finishedAt: "2026-03-01T`
		return `containerStatuses: [{name: job, state: {terminated: {` + fields + `, ` + times + at + `Z"}}}]`
	}
	disrupted := func(reason, status string) string {
		return running + `, conditions: [{type: DisruptionTarget, status: "` + status + `", reason: ` + reason + `, message: why}]`
	}
	for name, c := range map[string]struct{ metadata, status, ending, cause string }{
		"it succeeded":              {"", "phase: Succeeded, " + exited("exitCode: 0", "09:00:50"), "finished", ""},
		"its runner deleted it":     {deleted, running, "finished", ""},
		"and that killed it":        {deleted, "phase: Failed, " + exited("exitCode: 137", "09:01:30"), "finished", ""},
		"it failed before that":     {deleted, "phase: Failed, " + exited("exitCode: 2", "09:00:50"), "failed", "container job exited with code 2"},
		"a kill with exit code 0":   {"", "phase: Succeeded, " + exited("exitCode: 0, reason: OOMKilled", "09:00:50"), "oom-killed", "container job ran out of memory"},
		"the kubelet evicted it":    {"", "phase: Failed, reason: Evicted, message: why, " + exited("exitCode: 137", "09:00:50"), "evicted", "why"},
		"a drain evicted it":        {deleted, disrupted("EvictionByEvictionAPI", "True"), "evicted", "why"},
		"an eviction that lapsed":   {deleted, disrupted("EvictionByEvictionAPI", "False"), "finished", ""},
		"the scheduler made room":   {deleted, disrupted("PreemptionByScheduler", "True"), "preempted", "why"},
		"its node stopped replying": {deleted, disrupted("DeletionByTaintManager", "True"), "node-lost", "why"},
		"its node was deleted":      {deleted, disrupted("DeletionByPodGC", "True"), "node-lost", "why"},
		"its node shut down":        {"", "phase: Failed, reason: Terminated, message: why", "node-lost", "why"},
		"its time ran out":          {"", "phase: Failed, reason: DeadlineExceeded, message: why", "deadline", "why"},
		"the kubelet refused it":    {"", "phase: Failed, reason: Evicted, message: 'Pod was rejected: why'", "rejected", "Evicted: Pod was rejected: why"},
		"it had no image": {
			deleted, "containerStatuses: [{name: job, state: {waiting: {reason: ErrImagePull, message: why}}}]",
			"never-started", "container job waited with ErrImagePull: why",
		},
	} {
		pod := testkit.Object[corev1.Pod](
			t,
			"{metadata: {"+c.metadata+"}, spec: {nodeName: node}, status: {"+c.status+"}}",
		)
		assert.Equal(t, podlife.Outcome{Ending: podlife.Ending(c.ending), Cause: c.cause}, podlife.OutcomeOf(pod), name)
	}
}
