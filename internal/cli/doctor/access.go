package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkAccess finds the ways in which a job could get round allowed_jobs.
func (e *exam) checkAccess(context.Context) (string, error) {
	valid := e.validProfiles()
	restricted := slices.DeleteFunc(slices.Clone(valid), func(p *profiles.Profile) bool { return p.AllowedJobs == nil })
	if len(restricted) == 0 {
		return "no profile has allowed_jobs, so any job may use any profile of its namespace", nil
	}
	for _, profile := range restricted {
		if open := e.namespacesWhere(
			func(n *corev1.Namespace) bool { return profile.Allows(n.Name) && !e.isLocked(n) },
		); open != "" {
			e.report(
				Warning,
				fmt.Sprintf(
					"profile %q has allowed_jobs, but is allowed in %s, where a job that leaves the label out meets no guard",
					profile.Name,
					open,
				),
				fmt.Sprintf(
					`narrow its allowed_namespaces, or label the namespace %s: "true" and have its %s name a profile with pod_security, drop_privileged or allow`,
					profiles.CILabel,
					profiles.DefaultProfileAnnotation,
				),
			)
		}
		e.checkReserved(profile)
	}
	hasRestricted := map[string]bool{}
	for i := range e.namespaces {
		n := &e.namespaces[i]
		hasRestricted[n.Name] = e.isLocked(n) &&
			slices.ContainsFunc(restricted, func(p *profiles.Profile) bool { return p.Allows(n.Name) })
	}
	for _, profile := range slices.DeleteFunc(valid, func(p *profiles.Profile) bool { return p.AllowedJobs != nil || p.PodSecurity != "" }) {
		if locked := e.namespacesWhere(
			func(n *corev1.Namespace) bool { return hasRestricted[n.Name] && profile.Allows(n.Name) },
		); locked != "" {
			e.report(
				Warning,
				fmt.Sprintf(
					"profile %q has no pod_security, and any job in %s may choose it; a job with access to its node can read the secrets of others there",
					profile.Name,
					locked,
				),
				"give it pod_security or allowed_jobs, or narrow its allowed_namespaces",
			)
		}
	}
	return "each profile with allowed_jobs is allowed only where every job is guarded", nil
}

// isLocked reports whether a pod that names no profile gets one with guards.
func (e *exam) isLocked(namespace *corev1.Namespace) bool {
	kind, name := decide.Wanted(&corev1.Pod{}, namespace)
	entry := e.snapshot.Profiles.Lookup(name)
	return kind == decide.NamespaceDefault && entry != nil && entry.Profile != nil && entry.Profile.HasGuards()
}

// checkReserved passes over pull secrets, which profiles share on purpose.
func (e *exam) checkReserved(profile *profiles.Profile) {
	for _, credential := range slices.Compact(profile.Credentials()) {
		if credential.Kind == profiles.KindSecret && slices.Contains(profile.ImagePullSecrets, credential.Name) {
			continue
		}
		if free := e.namespacesWhere(func(n *corev1.Namespace) bool {
			return profile.Allows(n.Name) && !e.snapshot.Profiles.IsReserved(credential, n.Name)
		}); free != "" {
			e.report(
				Warning,
				fmt.Sprintf(
					"%s %q of profile %q is not reserved in %s, since a profile with no allowed_jobs gives it too",
					credential.Kind,
					credential.Name,
					profile.Name,
					free,
				),
				"if it is meant for this profile's jobs alone, take it out of the other",
			)
		}
	}
}

// namespacesWhere names the first few that run jobs and pass the test, or returns "".
func (e *exam) namespacesWhere(test func(*corev1.Namespace) bool) string {
	const most = 10
	var names []string
	for i := range e.namespaces {
		if namespace := &e.namespaces[i]; !e.runsNoJobs(namespace) && test(namespace) {
			names = append(names, namespace.Name)
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return "namespace " + names[0]
	case len(names) > most:
		return fmt.Sprintf("namespaces %s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return "namespaces " + strings.Join(names, ", ")
}
