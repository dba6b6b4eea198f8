package validate

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// containerCaps judges each request and limit, of every container and of the pod itself.
func (j *judging) containerCaps() {
	for _, holder := range holders(j.Before, j.Pod) {
		for _, res := range profiles.Resources() {
			if most, _ := res.Caps(j.Profile); most.IsSet() {
				for _, slot := range j.slotsToJudge(holder, res.Name) {
					j.slot(holder, slot, most)
				}
			}
		}
	}
}

// slotsToJudge returns which of a request and its limit to hold to the cap. It leaves out one that may
// only be a copy of the other, so that a job hears of no value that it never wrote.
// The API server copies a lone limit into the request, and mutation raises a missing limit to the request.
func (j *judging) slotsToJudge(h holder, name corev1.ResourceName) []runners.Slot {
	request, limit := runners.Slot{Resource: name}, runners.Slot{Resource: name, IsLimit: true}
	slots := []runners.Slot{request, limit}
	if h.container == nil {
		slots = slices.DeleteFunc(slots, func(slot runners.Slot) bool { return isWithinContainers(j.Pod, slot) })
	}
	switch {
	case len(slots) < 2 || h.before != nil || !requestEqualsLimit(h.now, name):
		return slots
	case h.container != nil && wroteOnly(j.owners(), *h.container, request, limit):
		return []runners.Slot{request}
	}
	return []runners.Slot{limit}
}

// isWithinContainers reports whether a pod-level value is no larger than the sum over the containers, which are
// each held to the cap. It then gives the pod nothing more, and the API server itself may have written it as that sum.
func isWithinContainers(pod *corev1.Pod, slot runners.Slot) bool {
	value, _ := slot.Of(podLevel(pod))
	if value.IsZero() {
		return false
	}
	sums := corev1.ResourceRequirements{
		Requests: helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{}),
		Limits:   helpers.AggregateContainerLimits(pod, helpers.PodResourcesOptions{}),
	}
	sum, _ := slot.Of(&sums)
	return value.Cmp(sum) <= 0
}

func wroteOnly(owners runners.Owners, c runners.Container, this, other runners.Slot) bool {
	return owners.Wrote(c, this) && !owners.Wrote(c, other)
}

func requestEqualsLimit(resources *corev1.ResourceRequirements, name corev1.ResourceName) bool {
	limit := resources.Limits[name]
	return !limit.IsZero() && limit.Cmp(resources.Requests[name]) == 0
}

// over records a fault against a cap.
func (j *judging) over(fault Fault, subject string, most profiles.Setting) {
	fault.Message = fmt.Sprintf("%s exceeds profile %s %s (profile %q)",
		subject, most.Field, most.Quantity, j.Profile.Name)
	fault.Field = most.Field
	fault.Remedy = "ask for no more than the cap, or choose a larger profile"
	j.Faults = append(j.Faults, fault)
}

func (j *judging) slot(h holder, slot runners.Slot, most profiles.Setting) {
	if h.before != nil && !grew(h.before, h.now, slot) {
		return
	}
	fault := Fault{Container: h.container, Slot: slot}
	switch value, present := slot.Of(h.now); {
	case !present && slot.IsLimit && (h.container != nil || h.before != nil):
		fault.Missing = true
		j.over(fault, fmt.Sprintf("%s: a missing %s (unlimited)", h, slot), most)
	case present && slot.IsLimit && value.IsZero():
		j.over(fault, fmt.Sprintf("%s: %s 0 (unlimited)", h, slot), most)
	case value.Cmp(most.Value()) > 0:
		j.over(fault, fmt.Sprintf("%s: %s %s", h, slot, value.String()), most)
	}
}

// podCaps judges what the scheduler will reserve for the pod as a whole.
func (j *judging) podCaps() {
	before, pod := j.Before, j.Pod
	caps := map[corev1.ResourceName]profiles.Setting{}
	for _, res := range profiles.Resources() {
		if _, most := res.Caps(j.Profile); most.IsSet() {
			caps[res.Name] = most
		}
	}
	for name, most := range j.Profile.ExtendedResources {
		caps[corev1.ResourceName(name)] = profiles.Setting{Field: "extended_resources[" + name + "]", Quantity: most}
	}
	if len(caps) == 0 {
		return
	}
	var earlier corev1.ResourceList
	if before != nil {
		earlier = helpers.PodRequests(before, helpers.PodResourcesOptions{})
	}
	totals := helpers.PodRequests(pod, helpers.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(caps)) {
		if total := totals[name]; total.Cmp(caps[name].Value()) > 0 && total.Cmp(earlier[name]) > 0 {
			subject := "pod, with its defaults"
			mayBeCopied := func(c runners.Container) bool { return requestEqualsLimit(&c.Resources, name) }
			if slices.ContainsFunc(runners.Containers(pod), mayBeCopied) {
				subject += " (where a container sets only a limit, that is its request too)"
			}
			j.over(Fault{}, fmt.Sprintf("%s: total %s request %s", subject, name, total.String()), caps[name])
		}
	}
}

func (j *judging) volumeCap() {
	most := profiles.Setting{Field: "max_volume_size", Quantity: j.Profile.MaxVolumeSize}
	if !most.IsSet() {
		return
	}
	for i := range j.Pod.Spec.Volumes {
		volume := &j.Pod.Spec.Volumes[i]
		if size := ClaimSize(volume); size.Cmp(most.Value()) > 0 {
			j.over(Fault{Volume: volume.Name}, fmt.Sprintf("volume %q: claim of %s", volume.Name, size.String()), most)
		}
	}
}

// ClaimSize returns what an ephemeral volume claims, and zero for any other volume.
func ClaimSize(volume *corev1.Volume) resource.Quantity {
	if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
		return resource.Quantity{}
	}
	return volume.Ephemeral.VolumeClaimTemplate.Spec.Resources.Requests[corev1.ResourceStorage]
}
