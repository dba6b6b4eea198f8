package decide

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// PruneAge returns the age that the namespace opts in with, or 0 if it does not.
func PruneAge(namespace *corev1.Namespace) (time.Duration, error) {
	text, annotated := namespace.Annotations[profiles.PruneAfterAnnotation]
	if !annotated {
		return 0, nil
	}
	age, err := profiles.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("nothing is pruned in namespace %q: annotation %s: %.40q %w", namespace.Name, profiles.PruneAfterAnnotation, text, err)
	}
	return time.Duration(age), nil
}

func pruneNotice(pod *corev1.Pod, facts *Facts) []string {
	if _, labelled := pod.Labels[profiles.ProfileLabel]; !facts.Prune || !labelled {
		return nil
	}
	age, err := PruneAge(facts.Namespace)
	switch {
	case err != nil:
		return []string{err.Error()}
	case age == 0:
		return nil
	}
	return []string{fmt.Sprintf("pruning is on (%s): this pod and its ephemeral claims will be deleted once it has been finished, or unscheduled, for %s",
		profiles.PruneAfterAnnotation, profiles.Duration(age))}
}

// CheckNamespace finds the mistakes in a namespace's own settings, for lint and doctor.
func CheckNamespace(namespace *corev1.Namespace, catalogue *profiles.Catalogue) profiles.Faults {
	var faults profiles.Faults
	report := func(key string, warning bool, message string) {
		faults = append(faults, profiles.Fault{Message: fmt.Sprintf("%s of namespace %q: %s", key, namespace.Name, message), Warning: warning})
	}
	if value, labelled := namespace.Labels[profiles.CILabel]; labelled && value != "true" && value != "false" {
		report("label "+profiles.CILabel, true, fmt.Sprintf(`%q has no effect; write "true"`, value))
	}
	if name, annotated := namespace.Annotations[profiles.DefaultProfileAnnotation]; annotated {
		key := "annotation " + profiles.DefaultProfileAnnotation
		name = strings.TrimSpace(name)
		switch entry := catalogue.Lookup(name); {
		case !IsCI(namespace):
			report(key, true, fmt.Sprintf(`has no effect outside a CI namespace; add the label %s: "true"`, profiles.CILabel))
		case entry == nil:
			report(key, false, fmt.Sprintf("there is no profile %.80q, so pods that name none are refused; create it, or name another", name))
		case entry.Profile != nil && !entry.Profile.Allows(namespace.Name):
			report(key, false, fmt.Sprintf("profile %q does not allow this namespace; add it to allowed_namespaces", name))
		}
	}
	if _, err := validate.ParseTags(namespace.Annotations[profiles.TagsAnnotation]); err != nil {
		report("annotation "+profiles.TagsAnnotation, false, err.Error())
	}
	if _, err := PruneAge(namespace); err != nil {
		faults = append(faults, profiles.Fault{Message: err.Error()})
	}
	return faults
}
