// Package preview admits a pod without a cluster: it stands in for the API
// server's own steps, and leaves the verdict to the code that the webhook runs.
package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	applier "github.com/evanphx/json-patch/v5"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Outcome is what would become of a pod.
type Outcome struct {
	decide.Verdict
	// Exempt says why the webhook configuration would not send us the pod, if so.
	Exempt string
	Origin runners.Origin
	// Unchecked says what the verdict takes on trust.
	Unchecked []string
	// JSON is the pod as admitted, or nil if it is refused.
	JSON []byte

	note func() usage.Pairs
}

// NoteOn returns the note that admission would have left on the stored pod that this is the preview of. It returns ""
// unless the very same revision shaped that pod, since another may have given it other sizes.
func (o *Outcome) NoteOn(stored *corev1.Pod) usage.Pairs {
	knowsWhatWasSent := len(stored.ManagedFields) > 0
	if o.note == nil || !knowsWhatWasSent ||
		stored.Annotations[profiles.AppliedAnnotation] != o.Profile.Name+"@"+o.Profile.Revision() {
		return ""
	}
	return o.note()
}

// RestsOnRequester reports whether another requester could be barred from the profile that the pod got.
func (o *Outcome) RestsOnRequester() bool {
	return o.Profile != nil && o.Entry.Profile.AllowedJobs != nil
}

// restsOnMissingMarks reports whether the pod got its profile only because its project and ref were left unchecked.
func (o *Outcome) restsOnMissingMarks(pod *corev1.Pod, facts *decide.Facts) bool {
	job := facts.Job(pod)
	job.MarksComeLater = false
	return o.Profile != nil && !o.Entry.Profile.Admits(job)
}

// admit takes a pod through admission: the API server's defaults, our mutation, the API server's checks and our
// validation. A refusal is part of the outcome, and an error means that the pod could not be read or patched.
func (a apiServer) admit(pod *Pod, facts *decide.Facts, ownNamespace string) (*Outcome, error) {
	typed, err := review.Unmarshal[corev1.Pod](pod.JSON)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pod, err)
	}
	if why := exemption(pod.IsManager, typed, facts.Namespace, ownNamespace); why != "" {
		return &Outcome{Verdict: decide.Verdict{Runner: runners.Name(typed)}, Exempt: why, JSON: pod.JSON}, nil
	}

	// The changes that each step makes to the typed pod are collected, and made to its JSON at the end.
	before := changesOf(typed, a.beforeMutation)
	if len(typed.ManagedFields) == 0 {
		claimOwnership(typed)
	}
	limitRanged := changesOf(typed, func(p *corev1.Pod) { applyLimitRanges(p, facts.LimitRanges) })
	outcome := &Outcome{Origin: runners.OriginOf(typed)}
	classed, refusal := a.applyClassOf(typed, outcome)
	if refusal != nil {
		outcome.Verdict = decide.Verdict{Runner: runners.Name(typed), Refusal: refusal}
		return outcome, nil // A refusal is an outcome.
	}
	before = slices.Concat(before, limitRanged, classed)

	var after []jsonpatch.Operation
	betweenHooks := func(p *corev1.Pod) error {
		after, refusal = a.applyClassOf(p, outcome)
		after = append(after, changesOf(p, a.afterMutation)...)
		return cmp.Or(refusal, checkResources(p, facts.LimitRanges))
	}
	facts.MarksComeLater = pod.MarksComeLater
	outcome.Verdict = decide.Admit(typed, facts, betweenHooks)
	if outcome.restsOnMissingMarks(typed, facts) {
		outcome.Unchecked = append(outcome.Unchecked, fmt.Sprintf(
			"the project and ref of %s were not checked against allowed_jobs, since its controller adds them to the pod",
			pod,
		))
	}
	if outcome.Refusal != nil {
		return outcome, nil // A refusal is an outcome.
	}
	if outcome.Shaped != nil {
		before = append(before, outcome.Shaped.Patch()...)
	}
	if outcome.Shaped != nil && outcome.Profile != nil {
		outcome.note = func() usage.Pairs { return decide.NoteOn(typed, outcome.Profile, outcome.Shaped, facts) }
	}
	outcome.JSON, err = apply(pod.JSON, review.CompletePatch(pod.JSON, append(before, after...)))
	return outcome, err
}

// applyClassOf applies the pod's RuntimeClass, if it has one. A class that cannot be read is noted in the outcome.
func (a apiServer) applyClassOf(pod *corev1.Pod, outcome *Outcome) ([]jsonpatch.Operation, error) {
	if pod.Spec.RuntimeClassName == nil {
		return nil, nil
	}
	class, unread := a.findClass(*pod.Spec.RuntimeClassName)
	if unread != nil && !slices.Contains(outcome.Unchecked, unread.Error()) {
		outcome.Unchecked = append(outcome.Unchecked, unread.Error())
	}
	return applyRuntimeClass(pod, class)
}

// Exemption says why the webhook configuration would not have sent us a pod that exists, or returns "".
func Exemption(pod *corev1.Pod, namespace *corev1.Namespace, ownNamespace string) string {
	return exemption(hasManager(pod.OwnerReferences), pod, namespace, ownNamespace)
}

// exemption says why the webhook configuration would not send us the pod, or returns "". It repeats that
// configuration's built-in rules.
func exemption(isManager bool, typed *corev1.Pod, namespace *corev1.Namespace, ownNamespace string) string {
	_, labelled := typed.Labels[profiles.ProfileLabel]
	switch {
	case decide.IsExempt(namespace.Name, ownNamespace):
		return "namespace " + namespace.Name + " is exempt"
	case !labelled && isManager && !runners.IsAffinityAssistant(typed):
		return "it has no profile label, and pods that the control plane creates for a ReplicaSet, StatefulSet or DaemonSet are taken for runner managers"
	}
	return ""
}

// changesOf runs a step on the pod, and returns what it changed as a patch. The step may only set keys of maps, since a
// diff of typed pods is a safe patch for nothing else.
func changesOf(pod *corev1.Pod, step func(*corev1.Pod)) []jsonpatch.Operation {
	// A pod that was just decoded encodes, and two encoded pods can be compared.
	before, _ := json.Marshal(pod)
	step(pod)
	after, _ := json.Marshal(pod)
	changes, _ := jsonpatch.CreatePatch(before, after)
	slices.SortFunc(changes, func(a, b jsonpatch.Operation) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// apply patches a pod's JSON. Working on the JSON keeps the fields that our Go types lack.
func apply(document []byte, operations []jsonpatch.Operation) ([]byte, error) {
	var encoded bytes.Buffer
	if err := review.EncodePatch(&encoded, operations); err != nil {
		return nil, err
	}
	patch, err := applier.DecodePatch(encoded.Bytes())
	if err != nil {
		return nil, err
	}
	options := applier.NewApplyOptions()
	options.EnsurePathExistsOnAdd, options.EscapeHTML = true, false
	return patch.ApplyWithOptions(document, options)
}
