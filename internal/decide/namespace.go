package decide

import (
	"fmt"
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
	const warning, failure = true, false
	var faults []NamespaceFault
	place := func(key string) string { return fmt.Sprintf("%s of namespace %q: ", key, namespace.Name) }
	report := func(key string, isWarning bool, cause, remedy string) {
		faults = append(faults, NamespaceFault{profiles.Problem{Cause: place(key) + cause, Remedy: remedy}, isWarning})
	}
	if value, labelled := namespace.Labels[profiles.CILabel]; labelled && value != "true" && value != "false" {
		report("label "+profiles.CILabel, warning, fmt.Sprintf("%q has no effect", value), `write "true"`)
	}
	if name, annotated := namespace.Annotations[profiles.DefaultProfileAnnotation]; annotated {
		key := "annotation " + profiles.DefaultProfileAnnotation
		name = strings.TrimSpace(name)
		switch entry := catalogue.Lookup(name); {
		case !IsCI(namespace):
			report(
				key,
				warning,
				"has no effect outside a CI namespace",
				fmt.Sprintf(`add the label %s: "true"`, profiles.CILabel),
			)
		case entry == nil:
			report(
				key,
				failure,
				fmt.Sprintf("there is no profile %.80q, so pods that name none are refused", name),
				"create it, or name another",
			)
		case entry.Profile != nil && entry.Profile.Abstract:
			report(
				key,
				failure,
				fmt.Sprintf("profile %q is abstract, so pods that name none are refused", name),
				"name one that extends it",
			)
		case entry.Profile != nil && !entry.Profile.Allows(namespace.Name):
			report(
				key,
				failure,
				fmt.Sprintf("profile %q does not allow this namespace", name),
				"add it to allowed_namespaces",
			)
		}
	}
	if _, err := validate.ParseTags(namespace.Annotations[profiles.TagsAnnotation]); err != nil {
		faults = append(
			faults,
			NamespaceFault{Problem: profiles.Within(place("annotation "+profiles.TagsAnnotation), err)},
		)
	}
	if _, err := podlife.PruneAge(namespace); err != nil {
		faults = append(faults, NamespaceFault{Problem: profiles.Within("", err)})
	}
	return faults
}
