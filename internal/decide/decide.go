// Package decide reaches the verdict on a pod. The webhook and the CLI both call it,
// so given the same pod and the same facts, they agree.
package decide

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

// Mutate shapes a new pod in place. It refuses the pod at once only for
// faults that should not wait for Validate, which has the last word.
func Mutate(pod *corev1.Pod, facts *Facts) Verdict {
	v := choose(pod, facts.Job(pod), facts, facts.Profiles.Lookup)
	if v.Refusal != nil || v.Kind == LeftAlone {
		return v
	}
	_, wasStamped := pod.Annotations[profiles.AppliedAnnotation]
	input := mutate.Input{
		Profile:     v.Profile,
		AddLabel:    v.Kind == NamespaceDefault,
		Baseline:    facts.Baseline,
		LimitRanges: facts.LimitRanges,
		Reserve:     facts.Reserve,
		Job:         facts.Job(pod),
		Loans:       facts.Loans,
		Learn:       facts.Sizes.Learn(facts.Namespace.Name, v.Profile),
	}
	if v.Profile != nil && facts.Revision != nil {
		input.Revision = facts.Revision(v.Entry)
	}
	askForReports(&input, pod, facts)
	v.Shaped, v.Refusal = mutate.Apply(pod, input)
	if v.Refusal != nil {
		return v
	}
	// The profile's labels or variables may tell more of the runner, and Validate will see them.
	v.Runner = runners.Name(pod)
	v.Warnings = append(v.Warnings, v.deprecation()...)
	v.Warnings = append(v.Warnings, v.Shaped.Warnings...)
	v.Warnings = append(v.Warnings, pruneNotice(pod, facts)...)

	var copyFault error
	if v.Shaped.UsesCopy && facts.CheckCopy != nil {
		copyFault = facts.CheckCopy(v.Profile)
	}
	owners := v.Shaped.Owners
	isExcused := func(f validate.Fault) bool { return f.IsCap && (v.liftsCaps() || mayBeOurFill(f, owners)) }
	faults := v.check(facts.input(nil, pod))
	faults = slices.DeleteFunc(faults, isExcused)

	isFirstPass := !wasStamped || owners.WroteAnnotation(profiles.AppliedAnnotation)
	isUrgent := func(f validate.Fault) bool { return asksOverCap(f, owners) || cannotWait(f, isFirstPass) }
	if slices.ContainsFunc(faults, isUrgent) {
		v.faults = faults
	}
	v.Refusal = errors.Join(refusal(v.faults), copyFault)
	return v
}

// cannotWait reports whether Mutate should refuse a pod for a fault that is not against a cap. After the first
// pass, the pod may hold what an older revision of its profile gave it, and only Validate can excuse that.
func cannotWait(f validate.Fault, isFirstPass bool) bool {
	return f.IsAboutRunner || isFirstPass && !f.IsCap && !f.MayBeMended
}

// asksOverCap reports whether the job itself wrote the value that is over a cap. Mutate then refuses at once,
// because the API server's own checks come next, and could refuse the pod with a less helpful message.
// Every other fault against a cap waits for Validate.
func asksOverCap(f validate.Fault, owners runners.Owners) bool {
	if f.Volume != "" && owners.WroteClaim(f.Volume) {
		return true
	}
	isAboutOneValue := f.IsCap && f.Slot.Resource != ""
	return isAboutOneValue && (f.Container == nil || owners.Wrote(*f.Container, f.Slot))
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

// guardsPass reports whether the pod passes the guards of the newest revision.
// What the earlier revision, shapedBy, gave the pod is not held against it.
func (v *Verdict) guardsPass(pod *corev1.Pod, facts *Facts, shapedBy *profiles.Profile) bool {
	input := facts.input(nil, pod)
	input.Profile = v.Profile
	input.ShapedBy = cmp.Or(shapedBy, &profiles.Profile{})
	isAgainstGuard := func(f validate.Fault) bool { return !f.IsCap && !f.IsAboutRunner }
	return !slices.ContainsFunc(validate.Check(input).Faults, isAgainstGuard)
}

// ownPartIsOverCap reports whether the pod is over a cap even without the resources that admission gave it.
// It leaves out the pod's claims, which Mutate has judged.
func (v *Verdict) ownPartIsOverCap(pod *corev1.Pod) bool {
	if v.Profile == nil || v.liftsCaps() {
		return false
	}
	owners := runners.OwnersOf(pod)
	containers := corev1.PodSpec{InitContainers: pod.Spec.InitContainers, Containers: pod.Spec.Containers}
	own := withOwnResources(&corev1.Pod{Spec: containers})
	for _, c := range runners.Containers(own) {
		dropSlots(c, func(slot runners.Slot) bool { return !owners.Wrote(c, slot) })
	}
	own.Spec.Resources = pod.Spec.Resources
	return slices.ContainsFunc(validate.Caps(own, v.Profile), func(f validate.Fault) bool { return !f.Missing })
}

func validateWith(pod *corev1.Pod, facts *Facts, lookup func(string) *profiles.Entry) Verdict {
	v := choose(pod, facts.Job(pod), facts, lookup)
	if v.Refusal == nil && v.isSeen() {
		v.judge(nil, pod, facts)
	}
	return v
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
	v.Refusal, v.faults = final.Refusal, final.faults
	v.Lifted = final.Lifted
	v.Trial = final.Trial
	alreadySaid := v.Warnings
	for _, warning := range final.Warnings {
		if !slices.Contains(alreadySaid, warning) {
			v.Warnings = append(v.Warnings, warning)
		}
	}
	return v
}
