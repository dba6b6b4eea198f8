package decide

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// These tell what admission filled in from what the job asked for, and take it back.

// withOwnResources returns a copy whose containers' resources, and list of volumes, can be changed.
// It leaves out a pod-level value that the API server has worked out from ours, as the sum over the containers.
func withOwnResources(pod *corev1.Pod) *corev1.Pod {
	own := new(*pod)
	spec := &own.Spec
	spec.InitContainers, spec.Containers, spec.Volumes = slices.Clone(
		spec.InitContainers,
	), slices.Clone(
		spec.Containers,
	), slices.Clone(
		spec.Volumes,
	)
	for _, c := range runners.Containers(own) {
		c.Resources.Requests, c.Resources.Limits = without(c.Resources.Requests, nil), without(c.Resources.Limits, nil)
	}
	if spec.Resources != nil {
		owners := runners.OwnersOf(pod)
		unwritten := func(sums corev1.ResourceList, isLimit bool) corev1.ResourceList {
			maps.DeleteFunc(sums, func(name corev1.ResourceName, _ resource.Quantity) bool {
				return owners.WrotePodLevel(runners.Slot{Resource: name, IsLimit: isLimit})
			})
			return sums
		}
		spec.Resources = &corev1.ResourceRequirements{
			Requests: without(
				spec.Resources.Requests,
				unwritten(helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{}), false),
			),
			Limits: without(
				spec.Resources.Limits,
				unwritten(helpers.AggregateContainerLimits(pod, helpers.PodResourcesOptions{}), true),
			),
		}
	}
	return own
}

// without returns a new list of the values that the other lacks.
func without(list, other corev1.ResourceList) corev1.ResourceList {
	kept := corev1.ResourceList{}
	for name, value := range list {
		if same, found := other[name]; !found || same.Cmp(value) != 0 {
			kept[name] = value
		}
	}
	return kept
}

// isFilled reports whether admission chose the slot's value. Nobody owns an injected container, so there it goes by the value.
func isFilled(c runners.Container, slot runners.Slot, owners runners.Owners, profile *profiles.Profile) bool {
	if !owners.Injected(c) {
		return !owners.Wrote(c, slot)
	}
	value, _ := slot.Of(&c.Resources)
	for _, res := range profiles.Resources() {
		most, _ := res.Caps(profile)
		for _, role := range profiles.Roles() {
			request, limit := res.Defaults(profile, role)
			if res.Name == slot.Resource && isAnyOf(value, most.Quantity, request.Quantity, limit.Quantity) {
				return true
			}
		}
	}
	return false
}

// resizedWorkspace returns the name of the volume whose size workspace_size decides even if the job wrote one, or "".
func resizedWorkspace(pod *corev1.Pod, owners runners.Owners, profile *profiles.Profile) string {
	layout, err := runners.Detect(pod, owners)
	if err != nil || !profile.WorkspaceSize.IsSet() {
		return ""
	}
	workspace, _ := layout.Workspace()
	return workspace.Volume
}

func isAnyOf(value resource.Quantity, settings ...profiles.Quantity) bool {
	return slices.ContainsFunc(
		settings,
		func(q profiles.Quantity) bool { return q.IsSet() && value.Cmp(q.Value()) == 0 },
	)
}

func dropSlots(c runners.Container, drop func(runners.Slot) bool) {
	maps.DeleteFunc(
		c.Resources.Requests,
		func(name corev1.ResourceName, _ resource.Quantity) bool { return drop(runners.Slot{Resource: name}) },
	)
	maps.DeleteFunc(c.Resources.Limits, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return drop(runners.Slot{Resource: name, IsLimit: true})
	})
}
