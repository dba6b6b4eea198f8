package runners

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PrivilegedDaemons names the pod's privileged containers that run a Docker daemon, alone or beside their own work.
func PrivilegedDaemons(pod *corev1.Pod, owners Owners) []string {
	daemons, _ := NeedPrivileges(pod, owners)
	return daemons
}

// IsPrivilegedDaemon reports whether the container runs a Docker daemon with privileges, whatever role it was given.
func (l *Layout) IsPrivilegedDaemon(c Container) bool {
	return isPrivileged(c.Container) && (c.Role == Dind || l.startsOwnDaemon(c))
}

// NeedPrivileges names the privileged containers that seem to need their privileges: those that run a Docker daemon,
// and the others that were made privileged on purpose, not by a runner's setting for all containers.
func NeedPrivileges(pod *corev1.Pod, owners Owners) (daemons, others []string) {
	if !slices.ContainsFunc(Containers(pod), func(c Container) bool { return isPrivileged(c.Container) }) {
		return nil, nil
	}
	layout, err := Detect(pod, owners)
	if err != nil {
		return nil, nil
	}
	for _, c := range layout.Daemons() {
		if isPrivileged(c.Container) {
			daemons = append(daemons, c.Name)
		}
	}
	for _, c := range layout.Containers {
		wasAskedFor := !layout.runner.privilegesAll || owners.Injected(c) || hasBuilderImage(c.Container)
		if isPrivileged(c.Container) && wasAskedFor && !slices.Contains(daemons, c.Name) {
			others = append(others, c.Name)
		}
	}
	return daemons, others
}

// hasBuilderImage recognises the other tools that run containers, and so usually need privileges.
func hasBuilderImage(c *corev1.Container) bool {
	name, _, _ := strings.Cut(c.Image, "@")
	return slices.ContainsFunc([]string{"buildah", "buildkit", "podman"}, func(tool string) bool {
		return strings.Contains(name, tool)
	})
}

// IsSysbox reports whether a runtime class is Sysbox's, under which a Docker daemon needs no privileges.
func IsSysbox(runtimeClass string) bool { return strings.Contains(runtimeClass, "sysbox") }

func isPrivileged(c *corev1.Container) bool {
	return c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
}
