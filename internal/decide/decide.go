// Package decide reaches the verdict on a pod. The webhook and the CLI both
// call it, so that `podtailor explain` cannot disagree with the cluster.
package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

// Facts is everything besides the pod that a verdict rests on.
type Facts struct {
	Settings
	Profiles    *profiles.Catalogue
	Namespace   *corev1.Namespace
	LimitRanges []*corev1.LimitRange

	// Earlier returns what a name meant in the last few seconds, with nil for nothing. It is optional.
	Earlier func(name string) []*profiles.Entry
	// CheckCopy says why the profile's secrets cannot be copied to the namespace. It is optional.
	// An error that wraps ErrUndecided is a failure to find out.
	CheckCopy func(*profiles.Profile) error
}

// ErrUndecided marks a failure that a retry may cure, as opposed to a refusal.
var ErrUndecided = errors.New("could not decide")

// Verdict is the answer to one review.
type Verdict struct {
	Choice
	Runner string
	// Refusal is nil if the pod is admitted.
	Refusal  error
	Warnings []string
	// OverCap is set if only enforcement: warn let the pod in.
	OverCap bool
	Tags    validate.TagCheck
	// Shaped is set by Mutate, unless the pod is left alone.
	Shaped *mutate.Result
}

// Mutate shapes a new pod in place.
func Mutate(pod *corev1.Pod, facts *Facts) Verdict {
	v := choose(pod, facts, facts.Profiles.Lookup)
	if v.Refusal != nil || v.Kind == LeftAlone {
		return v
	}
	v.Shaped, v.Refusal = mutate.Apply(pod, mutate.Input{
		Profile: v.Profile, AddLabel: v.Kind == NamespaceDefault, Baseline: facts.Baseline, LimitRanges: facts.LimitRanges,
	})
	if v.Refusal != nil {
		return v
	}
	v.Warnings = append(v.Warnings, v.Shaped.Warnings...)
	v.Warnings = append(v.Warnings, pruneNotice(pod, facts)...)

	var copyFault error
	if v.Shaped.UsesCopy && facts.CheckCopy != nil {
		copyFault = facts.CheckCopy(v.Profile)
	}
	v.Refusal = errors.Join(overCaps(jobsOwnFaults(pod, v)), v.checkTags(pod, facts), copyFault)
	return v
}

// jobsOwnFaults refuses early what the job itself asked for, since the API
// server's own checks would come next and hide our message. Other values wait
// for Validate: an earlier round may have filled them from an earlier revision.
func jobsOwnFaults(pod *corev1.Pod, v Verdict) []validate.Fault {
	if v.Profile == nil || v.Profile.Enforcement == profiles.Warn {
		return nil
	}
	isOurs := func(f validate.Fault) bool { return f.Container != nil && !v.Shaped.Owners.Wrote(*f.Container, f.Slot) }
	faults := slices.DeleteFunc(validate.Caps(pod, v.Profile), func(f validate.Fault) bool {
		return isOurs(f) && !v.Shaped.Owners.Injected(*f.Container)
	})
	if !slices.ContainsFunc(faults, func(f validate.Fault) bool { return f.Slot.Resource != "" && !isOurs(f) }) {
		return nil
	}
	return faults
}

// Validate judges a new pod as it will be stored. It admits one that passes
// any recent revision, because the mutation may have seen that one.
func Validate(pod *corev1.Pod, facts *Facts) Verdict {
	v := validateWith(pod, facts, facts.Profiles.Lookup)
	if v.Refusal == nil || facts.Earlier == nil {
		return v
	}
	for _, entry := range facts.Earlier(v.Name) {
		if earlier := validateWith(pod, facts, func(string) *profiles.Entry { return entry }); earlier.Refusal == nil {
			return earlier
		}
	}
	return v
}

func validateWith(pod *corev1.Pod, facts *Facts, lookup func(string) *profiles.Entry) Verdict {
	v := choose(pod, facts, lookup)
	if v.Refusal != nil || v.Kind == LeftAlone {
		return v
	}
	var capFault error
	if v.Profile != nil {
		capFault = v.enforce(validate.Caps(pod, v.Profile))
	}
	v.Refusal = errors.Join(capFault, v.checkTags(pod, facts))
	return v
}

// Admit runs both reviews of a new pod, as the API server does. Between them
// it calls applyDefaults, which stands for the API server's own steps.
func Admit(pod *corev1.Pod, facts *Facts, applyDefaults func(*corev1.Pod)) Verdict {
	v := Mutate(pod, facts)
	if v.Refusal != nil {
		return v
	}
	applyDefaults(pod)
	final := Validate(pod, facts)
	v.Refusal, v.OverCap = final.Refusal, final.OverCap
	for _, warning := range final.Warnings {
		if !slices.Contains(v.Warnings, warning) {
			v.Warnings = append(v.Warnings, warning)
		}
	}
	return v
}

// NeedsProfile reports whether Update will read its facts. A pod may shrink even while they cannot be had.
func NeedsProfile(before, after *corev1.Pod) bool {
	return labelChange(before, after) == nil && validate.Grows(before, after)
}

// Update judges a change to a pod's profile label or to its resources.
func Update(before, after *corev1.Pod, facts *Facts) Verdict {
	if !NeedsProfile(before, after) {
		return Verdict{Runner: runners.Name(after), Refusal: labelChange(before, after)}
	}
	v := choose(after, facts, facts.Profiles.Lookup)
	switch {
	case v.Refusal != nil:
		v.Refusal = fmt.Errorf("the pod may shrink but not grow: %w", v.Refusal)
	case v.Profile != nil:
		v.Refusal = v.enforce(validate.Resize(before, after, v.Profile))
	}
	return v
}

// labelChange refuses adding, changing or removing the profile label, each of which would escape a cap.
func labelChange(before, after *corev1.Pod) error {
	was, had := before.Labels[profiles.ProfileLabel]
	is, has := after.Labels[profiles.ProfileLabel]
	if had == has && was == is {
		return nil
	}
	return fmt.Errorf("the label %s cannot be added, changed or removed once a pod exists, since its caps rest on it; create a new pod", profiles.ProfileLabel)
}

// enforce turns faults into a refusal or, in warn mode, into warnings.
func (v *Verdict) enforce(faults []validate.Fault) error {
	if v.Profile.Enforcement != profiles.Warn {
		return overCaps(faults)
	}
	for _, fault := range faults {
		// Once the cap is enforced it will fill a missing limit, so that needs no mending.
		if !fault.Missing {
			v.OverCap = true
			v.Warnings = append(v.Warnings, fault.Message+"; admitted, as enforcement is warn")
		}
	}
	return nil
}

func overCaps(faults []validate.Fault) error {
	if len(faults) == 0 {
		return nil
	}
	messages := make([]string, len(faults))
	for i, fault := range faults {
		messages[i] = fault.Message
	}
	return errors.New(strings.Join(messages, "; ") + "; ask for no more than the cap, or choose a larger profile")
}

func (v *Verdict) checkTags(pod *corev1.Pod, facts *Facts) (err error) {
	v.Tags, err = validate.Tags(pod, facts.Namespace, v.Profile)
	switch {
	case err != nil && v.Tags.DeclaredBy != "" && len(v.Tags.Needed) == 0:
		// The namespace's list is malformed, but this pod does not depend on it.
		v.Warnings = append(v.Warnings, err.Error())
		return nil
	case len(v.Tags.Missing) > 0:
		return fmt.Errorf("the runner lacks the tags %s: it declares %s, by %s; send the job to a runner that has them",
			strings.Join(v.Tags.Missing, ", "), strings.Join(v.Tags.Declared, ", "), v.Tags.DeclaredBy)
	}
	return err
}
