package validate

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// AddsToleration reports whether an update gives a toleration to a pod whose tolerations are closed.
func AddsToleration(before, after *corev1.Pod) bool {
	_, closed := before.Annotations[profiles.ClosedTolerationsAnnotation]
	// The API server lets none be removed, and only their seconds be changed.
	had := setOf(before.Spec.Tolerations)
	isNew := func(t corev1.Toleration) bool { return !had[valueOf(t)] }
	return closed && slices.ContainsFunc(after.Spec.Tolerations, isNew)
}

// valueOf returns the toleration in a form that is equal for any two that cover the same taints.
func valueOf(t corev1.Toleration) corev1.Toleration {
	t.Operator = cmp.Or(t.Operator, corev1.TolerationOpEqual)
	t.TolerationSeconds = nil
	return t
}

func setOf(lists ...[]corev1.Toleration) map[corev1.Toleration]bool {
	set := map[corev1.Toleration]bool{}
	for _, t := range slices.Concat(lists...) {
		set[valueOf(t)] = true
	}
	return set
}

func (j *judging) tolerations() {
	allowed := j.Profile.Allow.Tolerations
	if allowed == nil {
		return
	}
	var excused map[corev1.Toleration]bool
	for _, t := range j.Pod.Spec.Tolerations {
		if isFromAPIServer(t) || allowed.Permits(t.Key) {
			continue
		}
		if excused == nil {
			excused = j.excusedTolerations()
		}
		switch {
		case excused[valueOf(t)]:
		case t.Key == "":
			j.notAllowed("tolerations", "a toleration of every taint", allowed)
		default:
			j.notAllowed("tolerations", fmt.Sprintf("a toleration of taint %.317q", t.Key), allowed)
		}
		excused[valueOf(t)] = true // A repeated toleration is reported only once.
	}
}

// isFromAPIServer recognises the tolerations that the API server's own plugins give to ordinary pods.
func isFromAPIServer(t corev1.Toleration) bool {
	switch t.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable:
		return t.Effect == corev1.TaintEffectNoExecute
	case corev1.TaintNodeMemoryPressure:
		// PodTolerationRestriction, which AKS and OpenShift enable, gives this to every pod that is not BestEffort.
		return t.Effect == corev1.TaintEffectNoSchedule && t.Operator == corev1.TolerationOpExists
	}
	return false
}

// excusedTolerations are those that the pod had, and those that admission gives it.
func (j *judging) excusedTolerations() map[corev1.Toleration]bool {
	list := slices.Clone(j.Baseline)
	if j.Before != nil {
		list = append(list, j.Before.Spec.Tolerations...)
	}
	for _, giver := range j.givers() {
		for _, t := range giver.Tolerations {
			list = append(list, t.Kubernetes())
		}
		if giver.RuntimeClass != "" {
			list = append(list, j.Classes().RuntimeTolerations[giver.RuntimeClass]...)
		}
	}
	// The ExtendedResourceToleration plugin adds a toleration for each extended resource that a pod names.
	// A job must not open a taint by asking for 0 of a made-up resource of the same name.
	for name, isWanted := range extendedResourcesOf(j.Pod) {
		isNamed := slices.Contains(j.Profile.Allow.ExtendedResources, name) || j.givesResource(name)
		if isNamed || isWanted && j.allowsResource(name) {
			list = append(list, corev1.Toleration{
				Key: name, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
			})
		}
	}
	return setOf(list)
}

// closedPlacement keeps a pod from getting round allow.tolerations, now or later.
func (j *judging) closedPlacement() {
	if j.Profile.Allow.Tolerations == nil {
		return
	}
	if j.Pod.Spec.NodeName != "" && !j.Profile.Allow.NodeName {
		j.Faults = append(j.Faults, Fault{
			Field:  "allow.node_name",
			Remedy: "leave it out, or choose a profile with allow.node_name",
			Message: fmt.Sprintf(
				"nodeName skips the scheduler, which would get round profile allow.tolerations (profile %q)",
				j.Profile.Name,
			),
		})
	}
	_, isMarked := j.Pod.Annotations[profiles.ClosedTolerationsAnnotation]
	if !isMarked && j.shaper().Allow.Tolerations != nil {
		j.notApplied("allow.tolerations", "the annotation "+profiles.ClosedTolerationsAnnotation)
	}
}
