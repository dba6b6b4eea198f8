package decide

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

// These tell what admission filled in from what the job asked for, and take it back.

// withOwnResources returns a copy whose containers' resources, and list of volumes, can be changed.
// It leaves out a pod-level value that is the sum over the containers, since the API server may have worked it out from ours.
func withOwnResources(pod *corev1.Pod) *corev1.Pod {
	own := new(*pod)
	spec := &own.Spec
	spec.InitContainers, spec.Containers, spec.Volumes = slices.Clone(spec.InitContainers), slices.Clone(spec.Containers), slices.Clone(spec.Volumes)
	for _, c := range runners.Containers(own) {
		c.Resources.Requests, c.Resources.Limits = without(c.Resources.Requests, nil), without(c.Resources.Limits, nil)
	}
	if spec.Resources != nil {
		spec.Resources = &corev1.ResourceRequirements{
			Requests: without(spec.Resources.Requests, helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})),
			Limits:   without(spec.Resources.Limits, helpers.AggregateContainerLimits(pod, helpers.PodResourcesOptions{})),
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

func isFilledClaim(volume *corev1.Volume, owners runners.Owners, profile *profiles.Profile) bool {
	return volume.Ephemeral != nil && (!owners.WroteClaim(volume.Name) || isAnyOf(validate.ClaimSize(volume), profile.WorkspaceSize))
}

func isAnyOf(value resource.Quantity, settings ...profiles.Quantity) bool {
	return slices.ContainsFunc(settings, func(q profiles.Quantity) bool { return q.IsSet() && value.Cmp(q.Value()) == 0 })
}

func dropSlots(c runners.Container, drop func(runners.Slot) bool) {
	maps.DeleteFunc(c.Resources.Requests, func(name corev1.ResourceName, _ resource.Quantity) bool { return drop(runners.Slot{Resource: name}) })
	maps.DeleteFunc(c.Resources.Limits, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return drop(runners.Slot{Resource: name, IsLimit: true})
	})
}
