// Package decide reaches the verdict on a pod. The webhook and the CLI both call it,
// so given the same pod and the same facts, they agree.
package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/usage/sizing"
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
	// Requester is the user that creates the pod. AnyRequester leaves that unchecked, for a preview that does not know it.
	Requester    string
	AnyRequester bool

	// Classes is passed on as validate.Input's. It is optional.
	Classes func() validate.Classes
	// Sizes is for profiles with sizing: auto. It is optional.
	Sizes sizing.Sizes
	// Revision returns an entry's, if that is kept somewhere. It is optional.
	Revision func(*profiles.Entry) string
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

func (f *Facts) job(pod *corev1.Pod) profiles.Job {
	return profiles.Job{Namespace: f.Namespace.Name, Pod: pod, Requester: f.Requester, AnyRequester: f.AnyRequester}
}

func (f *Facts) input(before, pod *corev1.Pod) validate.Input {
	return validate.Input{
		Pod:       pod,
		Before:    before,
		Namespace: f.Namespace,
		Catalogue: f.Profiles,
		Baseline:  f.Baseline.Tolerations,
		Classes:   f.Classes,
	}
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
	// Trial holds the faults that the pod would have if the profile's trial were enforced.
	Trial []validate.Fault
	Tags  validate.TagCheck
	// Shaped is set by Mutate, unless the pod is left alone.
	Shaped *mutate.Result

	// isBarred is set if the job may not use the profile.
	isBarred bool
	// faults are those behind Refusal.
	faults []validate.Fault
}

// RestsOnOthers reports whether the refusal is for something that another profile has reserved.
func (v *Verdict) RestsOnOthers() bool {
	return slices.ContainsFunc(v.faults, func(f validate.Fault) bool { return f.RestsOnOthers })
}

// IsOverCap reports whether only enforcement: warn let the pod in. A missing
// limit does not count: once the cap is enforced, it will fill that limit.
func (v *Verdict) IsOverCap() bool {
	return slices.ContainsFunc(v.Lifted, func(f validate.Fault) bool { return !f.Missing })
}

// Mutate shapes a new pod in place.
func Mutate(pod *corev1.Pod, facts *Facts) Verdict {
	v := choose(pod, facts.job(pod), facts, facts.Profiles.Lookup)
	if v.Refusal != nil || v.Kind == LeftAlone {
		return v
	}
	_, stamped := pod.Annotations[profiles.AppliedAnnotation]
	input := mutate.Input{
		Profile:     v.Profile,
		AddLabel:    v.Kind == NamespaceDefault,
		Baseline:    facts.Baseline,
		LimitRanges: facts.LimitRanges,
		Reserve:     facts.Reserve,
		Learn:       facts.Sizes.Learn(facts.Namespace.Name, v.Name),
	}
	if v.Profile != nil && facts.Revision != nil {
		input.Revision = facts.Revision(v.Entry)
	}
	v.Shaped, v.Refusal = mutate.Apply(pod, input)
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
	owners := v.Shaped.Owners
	faults := slices.DeleteFunc(
		v.check(facts.input(nil, pod)),
		func(f validate.Fault) bool { return f.IsCap && (v.liftsCaps() || mayBeOurFill(f, owners)) },
	)
	// After a first pass the pod may hold what an older revision gave it, which only Validate can excuse.
	isFirstPass := !stamped || owners.WroteAnnotation(profiles.AppliedAnnotation)
	if asksOverCap(faults, owners) ||
		slices.ContainsFunc(faults, func(f validate.Fault) bool { return cannotWait(f, isFirstPass) }) {
		v.faults = faults
	}
	v.Refusal = errors.Join(refusal(v.faults), copyFault)
	return v
}

// cannotWait is for faults other than caps. Pod security waits for Validate, since a later webhook may yet mend the pod.
func cannotWait(f validate.Fault, isFirstPass bool) bool {
	return f.IsAboutRunner || isFirstPass && !f.IsCap && !f.MayBeMended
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
// That excuses only what admission added: access, and what the job itself wrote, must pass the newest.
func Validate(pod *corev1.Pod, facts *Facts) Verdict {
	v := validateWith(pod, facts, facts.Profiles.Lookup)
	if v.Refusal == nil || facts.Earlier == nil || v.isBarred || v.ownPartIsOverCap(pod) {
		return v
	}
	for _, entry := range facts.Earlier(v.Name) {
		earlier := validateWith(pod, facts, func(string) *profiles.Entry { return entry })
		if earlier.Refusal == nil && v.guardsPass(pod, facts, earlier.Profile) {
			return earlier
		}
	}
	return v
}

// guardsPass judges the pod by the chosen profile's guards, but for what the revision that shaped it gave it.
func (v *Verdict) guardsPass(pod *corev1.Pod, facts *Facts, shapedBy *profiles.Profile) bool {
	input := facts.input(nil, pod)
	input.Profile, input.ShapedBy = v.Profile, cmp.Or(shapedBy, &profiles.Profile{})
	return !slices.ContainsFunc(
		validate.Check(input).Faults,
		func(f validate.Fault) bool { return !f.IsCap && !f.IsAboutRunner },
	)
}

// ownPartIsOverCap judges the pod without the resources that admission gave it. Mutate has judged its claims.
func (v *Verdict) ownPartIsOverCap(pod *corev1.Pod) bool {
	if v.Profile == nil || v.liftsCaps() {
		return false
	}
	owners := runners.OwnersOf(pod)
	own := withOwnResources(
		&corev1.Pod{Spec: corev1.PodSpec{InitContainers: pod.Spec.InitContainers, Containers: pod.Spec.Containers}},
	)
	for _, c := range runners.Containers(own) {
		dropSlots(c, func(slot runners.Slot) bool { return !owners.Wrote(c, slot) })
	}
	own.Spec.Resources = pod.Spec.Resources
	return slices.ContainsFunc(validate.Caps(own, v.Profile), func(f validate.Fault) bool { return !f.Missing })
}

func validateWith(pod *corev1.Pod, facts *Facts, lookup func(string) *profiles.Entry) Verdict {
	v := choose(pod, facts.job(pod), facts, lookup)
	if v.Refusal == nil && v.isSeen() {
		v.judge(nil, pod, facts)
	}
	return v
}

// judge gives the last word on a pod. before is set on an update.
func (v *Verdict) judge(before, pod *corev1.Pod, facts *Facts) {
	faults := v.check(facts.input(before, pod))
	if v.Kind == LeftAlone {
		// gocdnext has matched the tags of its own profiles.
		faults = slices.DeleteFunc(faults, func(f validate.Fault) bool { return f.IsAboutRunner })
	}
	v.enforce(faults)
	if v.Refusal == nil {
		v.tryTrial(before, pod, facts)
	}
}

// Admit runs both reviews of a new pod, as the API server does. Between them
// it calls between, which stands for the API server's own steps and may refuse the pod.
func Admit(pod *corev1.Pod, facts *Facts, between func(*corev1.Pod) error) Verdict {
	sent := pod.DeepCopy()
	v := Mutate(pod, facts)
	v.Suggest(sent, facts)
	if v.Refusal != nil {
		return v
	}
	v.Refusal = between(pod)
	if v.Refusal != nil {
		return v
	}
	final := Validate(pod, facts)
	final.Suggest(pod, facts)
	v.Refusal, v.Lifted, v.Trial = final.Refusal, final.Lifted, final.Trial
	said := v.Warnings
	for _, warning := range final.Warnings {
		if !slices.Contains(said, warning) {
			v.Warnings = append(v.Warnings, warning)
		}
	}
	return v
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
	v.faults, v.Refusal = binding, refusal(binding)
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
		causes = append(causes, fault.Message)
		if i+1 == len(faults) || faults[i+1].Remedy != fault.Remedy {
			lines, causes = append(
				lines,
				profiles.Problem{Cause: strings.Join(causes, "; "), Remedy: fault.Remedy},
			), nil
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Errorf("and %d more", more))
	}
	return errors.Join(lines...)
}
