package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// trouble is why a stored pod has not started, or was killed.
type trouble struct {
	summary string
	// bears reports whether a field of the profile may be a cause.
	bears func(field string) bool
}

// anyOf returns a test for the fields that begin with one of the prefixes.
func anyOf(prefixes ...string) func(string) bool {
	return func(field string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(field, prefix) })
	}
}

func troublesOf(pod *corev1.Pod) (troubles []trouble) {
	owners := runners.OwnersOf(pod)
	containers := runners.Containers(pod)
	layout, err := runners.Detect(pod, owners)
	if err == nil {
		containers = layout.Containers
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		i := slices.IndexFunc(containers, func(c runners.Container) bool { return c.Name == status.Name })
		if i >= 0 && (podlife.WasOOMKilled(status.State) || podlife.WasOOMKilled(status.LastTerminationState)) {
			troubles = append(troubles, killed(containers[i], owners))
		}
	}
	if pod.Status.Phase == corev1.PodPending {
		found := pending(pod)
		bears := found.bears
		found.bears = func(field string) bool { return bears(field) && (err != nil || reaches(field, layout)) }
		troubles = append(troubles, found)
	}
	return troubles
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

func killed(c runners.Container, owners runners.Owners) trouble {
	slot := runners.Slot{Resource: corev1.ResourceMemory, IsLimit: true}
	summary := fmt.Sprintf("OOM-killed: container %q", c.Name)
	switch limit, isSet := slot.Of(&c.Resources); {
	case !isSet:
		summary += " has no memory limit, so the pod or its node ran out"
	case !owners.AreKnown():
		summary += " has a memory limit of " + limit.String()
	case owners.Wrote(c, slot):
		summary += " has a memory limit of " + limit.String() + ", which the job or its runner set"
	default:
		summary += " has a memory limit of " + limit.String() + ", which admission filled in"
	}
	fields := []string{"max_mem", "max_pod_mem", "containers." + string(c.Role) + ".default_mem_"}
	if c.Role == runners.Job {
		fields = append(fields, "default_mem_")
	}
	return trouble{summary, anyOf(fields...)}
}

func pending(pod *corev1.Pod) trouble {
	if pod.Spec.NodeName == "" {
		summary := "Pending: it has no node yet"
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Message != "" {
				summary += ": " + condition.Message
			}
		}
		placement := anyOf(
			"node_selector",
			"required_node_affinity",
			"tolerations",
			"extended_resources",
			"workspace_",
			"dind_storage_",
			"runtime_class",
			"priority_class",
			"mounts",
		)
		return trouble{summary, func(field string) bool {
			// Default limits count too, because a container with no request asks for its limit.
			isResourceDefault := strings.Contains(field, "default_") && field != "default_image" &&
				!strings.Contains(field, "[")
			return placement(field) || isResourceDefault
		}}
	}
	found := trouble{
		"Pending: it is on node " + pod.Spec.NodeName + ", and has not started",
		anyOf("mounts", "workspace_", "dind_storage_", "runtime_class"),
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		isStuck := waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
		if isStuck {
			text := fmt.Sprintf("Pending: container %q waits with %s: %s", status.Name, waiting.Reason, waiting.Message)
			found.summary = strings.TrimSuffix(text, ": ")
			found.bears = anyOf("secrets", "mounts")
			if strings.Contains(waiting.Reason, "Image") {
				found.bears = anyOf("default_image", "image_pull_secrets")
			}
			break
		}
	}
	return found
}

// troubles prints what has gone wrong with a stored pod, and the fields of its profile that bear on that.
func (p *printer) troubles(pod *preview.Pod, entry *profiles.Entry) {
	if pod.Stored == nil {
		return
	}
	var values map[string]string
	if entry != nil {
		values = entry.Profile.Values()
	}
	for _, found := range troublesOf(pod.Stored) {
		p.printf("%s\n", p.paint(red, plain(found.summary)))
		var rows [][]string
		for _, field := range slices.Sorted(maps.Keys(values)) {
			if found.bears(field) {
				rows = append(rows, []string{withOrigin(entry, field), shortened(values[field])})
			}
		}
		switch {
		case len(values) == 0:
		case len(rows) == 0:
			p.printf("  Profile %s has no field that bears on it.\n", entry.Name)
		default:
			p.printf("  These fields of profile %s, as it now stands, bear on it:\n", entry.Name)
			p.table("    ", rows)
		}
		p.printf("\n")
	}
}
