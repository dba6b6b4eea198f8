package validate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// requiredAffinity refuses a pod that lacks the profile's requirements, or that could never be scheduled with them.
func (j *judging) requiredAffinity() {
	const field = "required_node_affinity"
	if len(j.Profile.RequiredNodeAffinity) == 0 {
		return
	}
	terms := []corev1.NodeSelectorTerm{{}}
	affinity := ptr.Deref(ptr.Deref(j.Pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required != nil && len(required.NodeSelectorTerms) > 0 {
		terms = required.NodeSelectorTerms
	}
	shaper := j.shaper()
	// A node needs to match only one term, so one without a conflict is enough.
	conflict, canRun := "", false
	for _, term := range terms {
		isMissing := func(e profiles.Expression) bool { return !slices.ContainsFunc(term.MatchExpressions, e.Is) }
		if slices.ContainsFunc(shaper.RequiredNodeAffinity, isMissing) {
			j.notApplied(field, "the node affinity")
			return
		}
		if !canRun {
			conflict = shaper.Contradiction(j.Pod.Spec.NodeSelector, term.MatchExpressions)
			canRun = conflict == ""
		}
	}
	if !canRun {
		j.Faults = append(j.Faults, Fault{
			Field:  field,
			Remedy: "leave that label to the profile, or choose another profile",
			Message: fmt.Sprintf(
				"the pod's selector or affinity on node label %s contradicts profile %s (profile %q)",
				conflict,
				field,
				j.Profile.Name,
			),
		})
	}
}
