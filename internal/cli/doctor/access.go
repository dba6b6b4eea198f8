package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkAccess finds the ways in which a job could get round allowed_jobs, and the jobs that it stops by accident.
func (e *exam) checkAccess(ctx context.Context) (string, error) {
	fine := e.judgeAccess()
	if e.blind.History {
		return "", errors.New("some profile is invalid, and you may not list ControllerRevisions in " + e.Namespace)
	}
	return fine, e.checkReservations(ctx)
}

func (e *exam) judgeAccess() (fine string) {
	var restricted, open []*profiles.Profile
	for _, profile := range e.validProfiles() {
		if profile.AllowedJobs != nil {
			restricted = append(restricted, profile)
		} else {
			open = append(open, profile)
		}
	}
	if len(restricted) == 0 {
		return "no profile has allowed_jobs, so any job may use any profile of its namespace"
	}
	for _, profile := range restricted {
		e.judgeUnlocked(profile)
		e.judgeReserved(profile)
	}
	e.judgeNeighbours(restricted, open)
	return "each profile with allowed_jobs is allowed only where every job is guarded"
}

// judgeUnlocked warns if a profile with allowed_jobs is allowed in a namespace where a job can avoid every guard.
func (e *exam) judgeUnlocked(profile *profiles.Profile) {
	unlocked := e.namespacesWhere(func(n *corev1.Namespace) bool { return profile.Allows(n.Name) && !e.isLocked(n) })
	if unlocked == "" {
		return
	}
	message := fmt.Sprintf(
		"profile %q has allowed_jobs, but is allowed in %s, where a job that leaves the label out meets no guard",
		profile.Name, unlocked)
	remedy := fmt.Sprintf(
		`narrow its allowed_namespaces, or label the namespace %s: "true" and have its %s name a profile with pod_security, drop_privileged or allow`,
		profiles.CILabel,
		profiles.DefaultProfileAnnotation,
	)
	e.reportOn(profile.Name, Warning, message, remedy)
}

// judgeNeighbours warns of each open profile that has no pod_security and shares a locked namespace with a restricted
// profile. A job could choose it to reach the node, and so the restricted jobs' secrets.
func (e *exam) judgeNeighbours(restricted, open []*profiles.Profile) {
	hasRestricted := map[string]bool{}
	for i := range e.namespaces {
		n := &e.namespaces[i]
		hasRestricted[n.Name] = e.isLocked(n) &&
			slices.ContainsFunc(restricted, func(p *profiles.Profile) bool { return p.Allows(n.Name) })
	}
	for _, profile := range open {
		if profile.PodSecurity != "" {
			continue
		}
		isShared := func(n *corev1.Namespace) bool { return hasRestricted[n.Name] && profile.Allows(n.Name) }
		if shared := e.namespacesWhere(isShared); shared != "" {
			message := fmt.Sprintf(
				"profile %q has no pod_security, and any job in %s may choose it; a job with access to its node can read the secrets of others there",
				profile.Name,
				shared,
			)
			e.reportOn(
				profile.Name,
				Warning,
				message,
				"give it pod_security or allowed_jobs, or narrow its allowed_namespaces",
			)
		}
	}
}

// isLocked reports whether a pod that names no profile gets one with guards.
func (e *exam) isLocked(namespace *corev1.Namespace) bool {
	kind, name := decide.Wanted(&corev1.Pod{}, namespace)
	entry := e.snapshot.Profiles.Lookup(name)
	return kind == decide.NamespaceDefault && entry != nil && entry.Profile != nil && entry.Profile.HasGuards()
}

// judgeReserved warns of each credential of a profile with allowed_jobs that an open profile gives too.
// It passes over pull secrets, which profiles share on purpose.
func (e *exam) judgeReserved(profile *profiles.Profile) {
	for _, credential := range slices.Compact(profile.Credentials()) {
		if credential.Kind == profiles.KindSecret && slices.Contains(profile.ImagePullSecrets, credential.Name) {
			continue
		}
		isFree := func(n *corev1.Namespace) bool {
			return profile.Allows(n.Name) && !e.snapshot.Profiles.IsReserved(credential, n.Name)
		}
		if free := e.namespacesWhere(isFree); free != "" {
			message := fmt.Sprintf(
				"%s %q of profile %q is not reserved in %s, since a profile with no allowed_jobs gives it too",
				credential.Kind, credential.Name, profile.Name, free)
			e.reportOn(
				profile.Name,
				Warning,
				message,
				"if it is meant for this profile's jobs alone, take it out of the other",
			)
		}
	}
}

// namespacesWhere names, for a message, the first few namespaces that can run jobs and pass the test. It returns "" if
// there are none.
func (e *exam) namespacesWhere(test func(*corev1.Namespace) bool) string {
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
	}
	return "namespaces " + decide.ListOf(names)
}
