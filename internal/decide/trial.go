package decide

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

// Standing says which profile a pod that exists now has, and what that profile's trial would refuse it for.
func Standing(pod *corev1.Pod, facts *Facts) Verdict {
	v := choose(pod, profiles.Job{Namespace: facts.Namespace.Name}, facts, facts.Profiles.Lookup)
	// A node that the scheduler chose was not in the pod when it was admitted.
	if !runners.OwnersOf(pod).WroteNodeName() {
		pod = new(*pod)
		pod.Spec.NodeName = ""
	}
	v.tryTrial(nil, pod, facts)
	return v
}

// tryTrial finds the faults that a shaped pod would have if the profile's trial were enforced.
// before is set on an update.
func (v *Verdict) tryTrial(before, pod *corev1.Pod, facts *Facts) {
	if v.Profile == nil {
		return
	}
	trial := v.Profile.OnTrial()
	if trial == nil {
		return
	}
	judge := func(pod *corev1.Pod) []validate.Fault {
		input := facts.input(before, pod)
		input.Profile = trial
		input.ShapedBy = v.Profile
		input.Catalogue = nil         // A trial reserves nothing.
		input.Job.AnyRequester = true // Nor does it say whose caches are whose.
		return slices.DeleteFunc(validate.Check(input).Faults, isAboutRunner)
	}
	v.Trial = judge(pod)
	if before == nil && slices.ContainsFunc(v.Trial, func(f validate.Fault) bool { return f.IsCap }) {
		v.Trial = judge(refilled(pod, v.Profile, trial))
	}
	for _, fault := range v.Trial[:min(len(v.Trial), mostFaults)] {
		warning := "trial: " + fault.Message + "; admitted for now, but this will be refused once the trial is enforced"
		v.Warnings = append(v.Warnings, warning)
	}
}

// refilled returns the pod as it would be if the trial's caps had held when we filled in its resources.
func refilled(pod *corev1.Pod, profile, trial *profiles.Profile) *corev1.Pod {
	owners := runners.OwnersOf(pod)
	pod = withOwnResources(pod)
	for _, res := range profiles.Resources() {
		most, _ := res.Caps(trial)
		for _, c := range runners.Containers(pod) {
			if most.IsSet() {
				refill(c, res, most.Value(), func(slot runners.Slot) bool { return isFilled(c, slot, owners, profile) })
			}
		}
	}
	workspace := resizedWorkspace(pod, owners, profile)
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		isSizedByUs := volume.Ephemeral != nil && (!owners.WroteClaim(volume.Name) || volume.Name == workspace)
		if isSizedByUs {
			volume.VolumeSource = corev1.VolumeSource{}
		}
	}
	return pod
}

// refill brings down to the cap those of a container's values that admission chose, and adds a missing limit.
func refill(c runners.Container, res profiles.Resource, most resource.Quantity, isOurs func(runners.Slot) bool) {
	request := c.Resources.Requests[res.Name]
	if request.Cmp(most) > 0 && isOurs(runners.Slot{Resource: res.Name}) {
		request = most
		c.Resources.Requests[res.Name] = most
	}
	limit, hasLimit := c.Resources.Limits[res.Name]
	comesDown := limit.Cmp(most) > 0 && isOurs(runners.Slot{Resource: res.Name, IsLimit: true})
	if hasLimit && !comesDown {
		return
	}
	// A limit is never below its request.
	if request.Cmp(most) >= 0 {
		c.Resources.Limits[res.Name] = request
	} else {
		c.Resources.Limits[res.Name] = most
	}
}

// TrialReason says on one line what the trial would refuse the pod for, or returns "".
func (v *Verdict) TrialReason() string {
	var causes []string
	for _, fault := range v.Trial[:min(len(v.Trial), mostFaults)] {
		causes = append(causes, fault.Message)
	}
	return strings.Join(causes, "; ")
}
