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

// This file tells what admission filled in from what the job asked for, so that a pod can be judged by the latter.

// withOwnResources returns a copy of the pod in which the resources and the list of volumes may be changed.
// It leaves out a pod-level value that the API server has worked out from ours, as the sum over the containers.
func withOwnResources(pod *corev1.Pod) *corev1.Pod {
	own := new(*pod)
	spec := &own.Spec
	spec.InitContainers = slices.Clone(spec.InitContainers)
	spec.Containers = slices.Clone(spec.Containers)
	spec.Volumes = slices.Clone(spec.Volumes)
	for _, c := range runners.Containers(own) {
		c.Resources.Requests = without(c.Resources.Requests, nil)
		c.Resources.Limits = without(c.Resources.Limits, nil)
	}
	if spec.Resources == nil {
		return own
	}
	owners := runners.OwnersOf(pod)
	// A value that the creator wrote stays, even if it equals the sum.
	unwritten := func(sums corev1.ResourceList, isLimit bool) corev1.ResourceList {
		maps.DeleteFunc(sums, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return owners.WrotePodLevel(runners.Slot{Resource: name, IsLimit: isLimit})
		})
		return sums
	}
	requests := helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})
	limits := helpers.AggregateContainerLimits(pod, helpers.PodResourcesOptions{})
	spec.Resources = &corev1.ResourceRequirements{
		Requests: without(spec.Resources.Requests, unwritten(requests, false)),
		Limits:   without(spec.Resources.Limits, unwritten(limits, true)),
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

// isFilled reports whether admission chose the slot's value. managedFields say nothing
// of an injected container, so there any value that the profile could have given counts.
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

// resizedWorkspace names the volume that has the size of workspace_size, whatever the job wrote. It may return "".
func resizedWorkspace(pod *corev1.Pod, owners runners.Owners, profile *profiles.Profile) string {
	layout, err := runners.Detect(pod, owners)
	if err != nil || !profile.WorkspaceSize.IsSet() {
		return ""
	}
	workspace, _ := layout.Workspace()
	return workspace.Volume
}

func isAnyOf(value resource.Quantity, settings ...profiles.Quantity) bool {
	isIt := func(q profiles.Quantity) bool { return q.IsSet() && value.Cmp(q.Value()) == 0 }
	return slices.ContainsFunc(settings, isIt)
}

func dropSlots(c runners.Container, drop func(runners.Slot) bool) {
	maps.DeleteFunc(c.Resources.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return drop(runners.Slot{Resource: name})
	})
	maps.DeleteFunc(c.Resources.Limits, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return drop(runners.Slot{Resource: name, IsLimit: true})
	})
}
