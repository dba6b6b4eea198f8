package decide

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

// NeedsProfile reports whether Update needs the pod's profile to judge this change. It does not for
// a pod that only shrinks, so that is allowed even while the profiles cannot be read.
func NeedsProfile(before, after *corev1.Pod) bool {
	if markChange(before, after) != nil {
		return false
	}
	return validate.Grows(before, after) ||
		validate.AddsToleration(before, after) ||
		len(validate.AddedContainers(before, after)) > 0
}

// Update judges a change that could undo what held when the pod was created.
func Update(before, after *corev1.Pod, facts *Facts) Verdict {
	if !NeedsProfile(before, after) {
		return Verdict{Runner: runners.Name(after), Refusal: markChange(before, after)}
	}
	v := choose(after, profiles.Job{Namespace: facts.Namespace.Name}, facts, facts.Profiles.Lookup)
	switch {
	case v.Refusal != nil && validate.Grows(before, after):
		v.Refusal = fmt.Errorf("the pod may shrink but not grow: %w", v.Refusal)
	case v.Refusal != nil:
		v.Refusal = fmt.Errorf(
			"the pod may gain no toleration or container, since its profile cannot judge that: %w",
			v.Refusal,
		)
	case v.isSeen():
		v.judge(before, after, facts)
	}
	// A runner's own manager was exempt at creation, and stays so. Finding that out
	// takes a call to the API server, so it is done only where it changes the answer.
	_, isLabelled := after.Labels[profiles.ProfileLabel]
	hasComplaint := v.Refusal != nil || len(v.Warnings) > 0
	if isLabelled || !hasComplaint || facts.IsManaged == nil || runners.IsAffinityAssistant(after) {
		return v
	}
	if managed, err := facts.IsManaged(before); managed || err != nil {
		return Verdict{Runner: v.Runner, Refusal: err}
	}
	return v
}

// markChange refuses a change to the label or the annotation that our verdicts rest on.
func markChange(before, after *corev1.Pod) error {
	return cmp.Or(labelChange(before, after), reopening(before, after))
}

// labelChange refuses adding, changing or removing the profile label, each of which would escape a cap.
func labelChange(before, after *corev1.Pod) error {
	was, had := before.Labels[profiles.ProfileLabel]
	is, has := after.Labels[profiles.ProfileLabel]
	if had == has && was == is {
		return nil
	}
	return fmt.Errorf(
		"the label %s cannot be added, changed or removed once a pod exists, since its caps rest on it; create a new pod",
		profiles.ProfileLabel,
	)
}

// reopening refuses removing the annotation that has added tolerations reviewed.
// Only its presence counts, since a Binding can overwrite its value.
func reopening(before, after *corev1.Pod) error {
	_, was := before.Annotations[profiles.ClosedTolerationsAnnotation]
	if _, is := after.Annotations[profiles.ClosedTolerationsAnnotation]; is || !was {
		return nil
	}
	return fmt.Errorf(
		"the annotation %s cannot be removed, since the profile's allow.tolerations rests on it; leave it on the pod",
		profiles.ClosedTolerationsAnnotation,
	)
}
