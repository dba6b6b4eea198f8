// Package decide reaches the verdict on a pod. The webhook and the CLI both
// call it, so that `podtailor explain` cannot disagree with the cluster.
package decide

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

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
	// Reserve is passed on as mutate.Input's. It is optional.
	Reserve func(patchSize int) error
	// IsManaged reports whether a ReplicaSet, StatefulSet or DaemonSet really runs the pod. It is optional.
	IsManaged func(*corev1.Pod) (bool, error)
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
	// Lifted holds the faults that enforcement: warn let pass.
	Lifted []validate.Fault
	Tags   validate.TagCheck
	// Shaped is set by Mutate, unless the pod is left alone.
	Shaped *mutate.Result
}

// IsOverCap reports whether only enforcement: warn let the pod in. A missing
// limit does not count: once the cap is enforced, it will fill that limit.
func (v *Verdict) IsOverCap() bool {
	return slices.ContainsFunc(v.Lifted, func(f validate.Fault) bool { return !f.Missing })
}

// Mutate shapes a new pod in place.
func Mutate(pod *corev1.Pod, facts *Facts) Verdict {
	v := choose(pod, facts, facts.Profiles.Lookup)
	if v.Refusal != nil || v.Kind == LeftAlone {
		return v
	}
	v.Shaped, v.Refusal = mutate.Apply(pod, mutate.Input{
		Profile: v.Profile, AddLabel: v.Kind == NamespaceDefault, Baseline: facts.Baseline, LimitRanges: facts.LimitRanges, Reserve: facts.Reserve,
	})
	if v.Refusal != nil {
		return v
	}
	// The profile's labels or variables may tell more of the runner, and Validate will see them.
	v.Runner = runners.Name(pod)
	v.Warnings = append(v.Warnings, v.Shaped.Warnings...)
	v.Warnings = append(v.Warnings, pruneNotice(pod, facts)...)

	var copyFault error
	if v.Shaped.UsesCopy && facts.CheckCopy != nil {
		copyFault = facts.CheckCopy(v.Profile)
	}
	faults := v.check(validate.Input{Pod: pod, Namespace: facts.Namespace})
	if v.liftsCaps() || !asksOverCap(faults, v.Shaped.Owners) {
		faults = slices.DeleteFunc(faults, func(f validate.Fault) bool { return f.IsCap })
	}
	faults = slices.DeleteFunc(faults, func(f validate.Fault) bool { return f.IsCap && mayBeOurFill(f, v.Shaped.Owners) })
	v.Refusal = errors.Join(refusal(faults), copyFault)
	return v
}

// asksOverCap reports whether the job itself wrote a value that is over a cap. Mutate then refuses at once,
// because the API server's own checks come next, and could refuse the pod with a less helpful message.
// Every other fault against a cap waits for Validate.
func asksOverCap(faults []validate.Fault, owners runners.Owners) bool {
	return slices.ContainsFunc(faults, func(f validate.Fault) bool {
		return f.Volume != "" && owners.WroteClaim(f.Volume) ||
			f.IsCap && f.Slot.Resource != "" && (f.Container == nil || owners.Wrote(*f.Container, f.Slot))
	})
}

// mayBeOurFill reports whether the value came from admission, in a container that the runner sent.
// The API server may call Mutate twice, and the first call may have seen a revision with a higher cap.
func mayBeOurFill(f validate.Fault, owners runners.Owners) bool {
	return f.Container != nil && !owners.Wrote(*f.Container, f.Slot) && !owners.Injected(*f.Container)
}

// Validate judges a new pod as it will be stored. If the profile was edited a moment ago,
// the pod may have been shaped by the revision before, so passing that one is enough.
// That excuses only what admission added: what the job itself asks for must pass the newest.
func Validate(pod *corev1.Pod, facts *Facts) Verdict {
	v := validateWith(pod, facts, facts.Profiles.Lookup)
	if v.Refusal == nil || facts.Earlier == nil || v.ownPartIsOverCap(pod) {
		return v
	}
	for _, entry := range facts.Earlier(v.Name) {
		if earlier := validateWith(pod, facts, func(string) *profiles.Entry { return entry }); earlier.Refusal == nil {
			return earlier
		}
	}
	return v
}

// ownPartIsOverCap judges the pod without the resources that admission gave it. Mutate has judged its claims.
func (v *Verdict) ownPartIsOverCap(pod *corev1.Pod) bool {
	if v.Profile == nil || v.liftsCaps() {
		return false
	}
	owners := runners.OwnersOf(pod)
	own := &corev1.Pod{Spec: corev1.PodSpec{InitContainers: slices.Clone(pod.Spec.InitContainers), Containers: slices.Clone(pod.Spec.Containers)}}
	for _, c := range runners.Containers(own) {
		written := func(all corev1.ResourceList, isLimit bool) corev1.ResourceList {
			kept := maps.Clone(all)
			maps.DeleteFunc(kept, func(name corev1.ResourceName, _ resource.Quantity) bool {
				return !owners.Wrote(c, runners.Slot{Resource: name, IsLimit: isLimit})
			})
			return kept
		}
		c.Resources = corev1.ResourceRequirements{Requests: written(c.Resources.Requests, false), Limits: written(c.Resources.Limits, true)}
	}
	own.Spec.Resources = pod.Spec.Resources
	return slices.ContainsFunc(validate.Caps(own, v.Profile), func(f validate.Fault) bool { return !f.Missing })
}

func validateWith(pod *corev1.Pod, facts *Facts, lookup func(string) *profiles.Entry) Verdict {
	v := choose(pod, facts, lookup)
	if v.Refusal != nil || v.Kind == LeftAlone {
		return v
	}
	v.enforce(v.check(validate.Input{Pod: pod, Namespace: facts.Namespace}))
	return v
}

// Admit runs both reviews of a new pod, as the API server does. Between them
// it calls between, which stands for the API server's own steps and may refuse the pod.
func Admit(pod *corev1.Pod, facts *Facts, between func(*corev1.Pod) error) Verdict {
	v := Mutate(pod, facts)
	if v.Refusal != nil {
		return v
	}
	if v.Refusal = between(pod); v.Refusal != nil {
		return v
	}
	final := Validate(pod, facts)
	v.Refusal, v.Lifted = final.Refusal, final.Lifted
	said := v.Warnings
	for _, warning := range final.Warnings {
		if !slices.Contains(said, warning) {
			v.Warnings = append(v.Warnings, warning)
		}
	}
	return v
}

// NeedsProfile reports whether Update will read its facts. It does not for a pod that only
// shrinks, so that is allowed even while the profiles cannot be read.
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
		v.enforce(v.check(validate.Input{Pod: after, Before: before, Namespace: facts.Namespace}))
	}
	// A runner's own manager was exempt at creation, and stays so.
	if _, labelled := after.Labels[profiles.ProfileLabel]; !labelled && (v.Refusal != nil || v.IsOverCap()) && facts.IsManaged != nil && !runners.IsAffinityAssistant(after) {
		if managed, err := facts.IsManaged(before); managed || err != nil {
			return Verdict{Runner: v.Runner, Refusal: err}
		}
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

// check runs the checks under the chosen profile, and returns the faults.
func (v *Verdict) check(input validate.Input) []validate.Fault {
	input.Profile = v.Profile
	result := validate.Check(input)
	v.Tags, v.Warnings = result.Tags, append(v.Warnings, result.Warnings...)
	return result.Faults
}

func (v *Verdict) liftsCaps() bool { return v.Profile != nil && v.Profile.Enforcement == profiles.Warn }

// enforce turns faults into a refusal, or into warnings where enforcement: warn lifts them.
func (v *Verdict) enforce(faults []validate.Fault) {
	var binding []validate.Fault
	for _, fault := range faults {
		if !fault.IsCap || !v.liftsCaps() {
			binding = append(binding, fault)
			continue
		}
		v.Lifted = append(v.Lifted, fault)
		if !fault.Missing {
			v.Warnings = append(v.Warnings, fault.Message+"; admitted, as enforcement is warn")
		}
	}
	v.Refusal = refusal(binding)
}

// mostFaults is how many a refusal lists.
const mostFaults = 20

// refusal gives each run of faults that share a remedy one line, which ends with that remedy.
func refusal(faults []validate.Fault) error {
	var lines []error
	var causes []string
	more := len(faults) - mostFaults
	faults = faults[:min(len(faults), mostFaults)]
	for i, fault := range faults {
		if causes = append(causes, fault.Message); i+1 == len(faults) || faults[i+1].Remedy != fault.Remedy {
			lines, causes = append(lines, profiles.Problem{Cause: strings.Join(causes, "; "), Remedy: fault.Remedy}), nil
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Errorf("and %d more", more))
	}
	return errors.Join(lines...)
}
