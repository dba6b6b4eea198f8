package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/observe"
	"github.com/podtailor/podtailor/internal/usage/why"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// troubleOf returns the answer of why for a stored pod that is waiting or has failed, and nil for any other. install is
// set if the cluster's collector may have the pod on record.
func troubleOf(
	ctx context.Context,
	stored *corev1.Pod,
	outcome *preview.Outcome,
	install *cluster.Install,
) *why.Answer {
	if stored == nil {
		return nil
	}
	answer := why.Explain(why.Facts{Pod: recordOf(stored, outcome)})
	if install != nil {
		// Only the collector sees a kill that leaves its container running. Without it, the pod alone tells enough.
		recorded, _ := askCollector(ctx, "", *install, why.Reference{UID: string(stored.UID)})
		answer = cmp.Or(recorded, answer)
	}
	hasFailed := answer.Ending != "" && answer.Ending != podlife.EndedFinished
	isWaiting := stored.Status.Phase == corev1.PodPending
	if !hasFailed && !isWaiting {
		return nil
	}
	return answer
}

// recordOf returns the record of a stored pod. If admission left no note on it, the preview's stands in.
func recordOf(stored *corev1.Pod, outcome *preview.Outcome) *usage.Pod {
	record := observe.Record(stored, time.Now())
	record.Note = cmp.Or(record.Note, outcome.NoteOn(stored))
	return record
}

// anyOf returns a test for the fields that begin with one of the prefixes.
func anyOf(prefixes ...string) func(string) bool {
	return func(field string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(field, prefix) })
	}
}

// bearsOn returns a test of whether a field of the profile may be a cause of the trouble.
func bearsOn(answer *why.Answer, stored *corev1.Pod) func(field string) bool {
	isIt := func(c why.Container) bool { return c.Name == answer.Container }
	role := answer.Containers[slices.IndexFunc(answer.Containers, isIt)].Role
	sizes := func(word string, others ...string) func(string) bool {
		others = append(others, "max_"+word, "max_pod_"+word, "containers."+role+".default_"+word)
		if role == string(runners.Job) {
			others = append(others, "default_"+word)
		}
		return anyOf(others...)
	}
	disks := []string{"mounts", "workspace_", "dind_storage_", "caches"}
	switch {
	case answer.Trouble == why.Memory:
		return sizes("mem", "sizing")
	case answer.Trouble == why.Disk:
		return sizes("ephemeral", "workspace_", "dind_storage_")
	case answer.Trouble == why.Time:
		return anyOf("max_duration")
	case answer.Trouble == why.Image:
		return anyOf("default_image", "image_pull_secrets")
	case answer.Trouble == why.Exit:
		return nil
	case stored.Spec.NodeName != "" && answer.Trouble != why.Node:
		return anyOf(append(disks, "secrets", "runtime_class")...)
	}
	placement := anyOf(append(disks, "node_selector", "required_node_affinity", "tolerations", "extended_resources",
		"runtime_class", "priority_class")...)
	return func(field string) bool {
		// Default limits count too, because a container with no request asks for its limit.
		isSize := strings.Contains(field, "default_") && field != "default_image" && !strings.Contains(field, "[")
		return placement(field) || isSize
	}
}

// reaches reports whether the pod has a container of the kind that the field is for.
func reaches(field string, layout *runners.Layout) bool {
	has := func(role string) bool { return len(layout.With(runners.Role(role))) > 0 }
	switch parts := strings.Split(field, "."); {
	case parts[0] == "containers":
		return has(parts[1])
	case strings.HasPrefix(field, "dind_storage_"):
		return len(layout.Daemons()) > 0
	case anyOf("default_", "extended_resources", "secrets")(field):
		return has(string(runners.Job))
	}
	return true
}

// trouble prints what has gone wrong with a stored pod, and the fields of its profile that bear on that. entry may be
// nil.
func (p *printer) trouble(answer *why.Answer, stored *corev1.Pod, entry *profiles.Entry) {
	defer p.printf("\n")
	p.answer(answer)
	if answer.Cause != "" {
		p.printf("  Cause: %s\n", plain(answer.Cause))
	}
	bears := bearsOn(answer, stored)
	if entry == nil || entry.Profile == nil || bears == nil {
		return
	}
	layout, err := runners.Detect(stored, runners.OwnersOf(stored))
	values := entry.Profile.Values()
	var rows [][]string
	for _, field := range slices.Sorted(maps.Keys(values)) {
		if bears(field) && (err != nil || reaches(field, layout)) {
			rows = append(rows, []string{withOrigin(entry, field), shortened(values[field])})
		}
	}
	if len(rows) == 0 {
		p.printf("  Profile %s has no field that bears on it.\n", entry.Name)
		return
	}
	p.printf("  These fields of profile %s, as it now stands, bear on it:\n", entry.Name)
	p.table("    ", rows)
}
