package decide

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// IsExempt reports whether the webhook configurations keep the namespace's pods from us:
// ours must start while we are down, and so must the cluster's own.
func IsExempt(namespace, ownNamespace string) bool {
	return namespace == ownNamespace || namespace == metav1.NamespaceSystem
}

// pruneNotice warns a pod's creator that pruning will delete the pod, if it will.
func pruneNotice(pod *corev1.Pod, facts *Facts) []string {
	if _, labelled := pod.Labels[profiles.ProfileLabel]; !facts.Prune || !labelled {
		return nil
	}
	age, err := podlife.PruneAge(facts.Namespace)
	switch {
	case err != nil:
		return []string{err.Error()}
	case age == 0:
		return nil
	}
	return []string{
		fmt.Sprintf(
			"pruning is on (%s): this pod and its ephemeral claims will be deleted once it has been finished, or unscheduled, for %s",
			profiles.PruneAfterAnnotation,
			profiles.Duration(age),
		),
	}
}

// NamespaceFault is a mistake in a namespace's labels or annotations.
type NamespaceFault struct {
	profiles.Problem
	// Warning is set if it only leaves a setting without effect.
	Warning bool
}

// CheckNamespace finds the mistakes in a namespace's own settings, for lint and doctor.
func CheckNamespace(namespace *corev1.Namespace, catalogue *profiles.Catalogue) []NamespaceFault {
	var faults []NamespaceFault
	report := func(key string, problem error, isWarning bool) {
		place := fmt.Sprintf("%s of namespace %q: ", key, namespace.Name)
		faults = append(faults, NamespaceFault{profiles.Within(place, problem), isWarning})
	}
	if value, labelled := namespace.Labels[profiles.CILabel]; labelled && value != "true" && value != "false" {
		problem := profiles.Problem{Cause: fmt.Sprintf("%q has no effect", value), Remedy: `write "true"`}
		report("label "+profiles.CILabel, problem, true)
	}
	if problem := checkDefaultProfile(namespace, catalogue); problem != nil {
		// Outside a CI namespace the annotation refuses no pod.
		report("annotation "+profiles.DefaultProfileAnnotation, problem, !IsCI(namespace))
	}
	if _, problem := validate.ParseTags(namespace.Annotations[profiles.TagsAnnotation]); problem != nil {
		report("annotation "+profiles.TagsAnnotation, problem, false)
	}
	if _, problem := podlife.PruneAge(namespace); problem != nil {
		faults = append(faults, NamespaceFault{Problem: profiles.Within("", problem)})
	}
	return faults
}

// NamespaceChange is a namespace before and after a change. The two are the same unless the change edits it.
type NamespaceChange struct{ Before, After *corev1.Namespace }

// LostDefaults finds the namespaces whose default profile a change takes away, so that their unlabelled pods would be
// refused. It is only a warning if the change keeps that profile for some jobs. Namespaces that fare alike share a
// fault.
func LostDefaults(namespaces []NamespaceChange, before, after *profiles.Catalogue) (lost []NamespaceFault) {
	namesOf := map[NamespaceFault][]string{}
	for _, namespace := range namespaces {
		if fault, isLost := lostDefault(namespace, before, after); isLost {
			namesOf[fault] = append(namesOf[fault], strconv.Quote(namespace.After.Name))
		}
	}
	for fault, names := range namesOf {
		slices.Sort(names)
		place := fmt.Sprintf("annotation %s of namespace %s: ", profiles.DefaultProfileAnnotation, ListOf(names))
		lost = append(lost, NamespaceFault{profiles.Within(place, fault.Problem), fault.Warning})
	}
	slices.SortFunc(lost, func(a, b NamespaceFault) int { return strings.Compare(a.Cause, b.Cause) })
	return lost
}

func lostDefault(namespace NamespaceChange, before, after *profiles.Catalogue) (fault NamespaceFault, isLost bool) {
	if !IsCI(namespace.After) || checkDefaultProfile(namespace.Before, before) != nil {
		return fault, false
	}
	if problem, isProblem := errors.AsType[profiles.Problem](checkDefaultProfile(namespace.After, after)); isProblem {
		return NamespaceFault{Problem: problem}, true
	}
	if hasGuardedDefault(namespace.After, after) && !hasGuardedDefault(namespace.Before, before) {
		const cause = "its profile now has allowed_jobs, so other jobs' pods that name no profile are refused"
		return NamespaceFault{profiles.Problem{Cause: cause, Remedy: "if that is not meant, name another"}, true}, true
	}
	return fault, false
}

func hasGuardedDefault(namespace *corev1.Namespace, catalogue *profiles.Catalogue) bool {
	kind, name := Wanted(&corev1.Pod{}, namespace)
	entry := catalogue.Lookup(name)
	return kind == NamespaceDefault && entry != nil && entry.Profile != nil && entry.Profile.AllowedJobs != nil
}

// checkDefaultProfile returns a profiles.Problem if the namespace names a default profile that its pods cannot have.
func checkDefaultProfile(namespace *corev1.Namespace, catalogue *profiles.Catalogue) error {
	name, annotated := namespace.Annotations[profiles.DefaultProfileAnnotation]
	if !annotated {
		return nil
	}
	name = strings.TrimSpace(name)
	switch entry := catalogue.Lookup(name); {
	case !IsCI(namespace):
		return profiles.Problem{
			Cause:  "has no effect outside a CI namespace",
			Remedy: fmt.Sprintf(`add the label %s: "true"`, profiles.CILabel),
		}
	case entry == nil:
		return profiles.Problem{
			Cause:  fmt.Sprintf("there is no profile %.80q, so pods that name none are refused", name),
			Remedy: "create it, or name another",
		}
	case entry.Profile != nil && entry.Profile.Abstract:
		return profiles.Problem{
			Cause:  fmt.Sprintf("profile %q is abstract, so pods that name none are refused", name),
			Remedy: "name one that extends it",
		}
	case entry.Profile != nil && !entry.Profile.Allows(namespace.Name):
		return profiles.Problem{
			Cause:  fmt.Sprintf("profile %q does not allow this namespace, so pods that name none are refused", name),
			Remedy: "add it to allowed_namespaces",
		}
	}
	return nil
}
