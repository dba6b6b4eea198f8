package runners

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var buildkite = runner{
	name:       "buildkite",
	recognises: hasLabel("buildkite.com/job-uuid"),
	roles: byContainer(func(container *corev1.Container) Role {
		// A command container may have any name, so it is recognised by its phases.
		phases := envValue(container, "BUILDKITE_BOOTSTRAP_PHASES")
		switch {
		case strings.Contains(phases, "command"):
			return Job
		case phases != "" || container.Name == "agent" || container.Name == "checkout":
			return Helper
		case strings.HasPrefix(container.Name, "container-"):
			return Job
		}
		return Service
	}),
	workDir: fixedDir("/workspace"),
	// The project comes from the build's URL, since nothing else names the organisation.
	trusted: trustedMarks{facts: map[Fact]func(*corev1.Pod) string{
		Project: func(pod *corev1.Pod) string {
			return pathBefore(pod.Annotations["buildkite.com/build-url"], "/builds/")
		},
		Ref: annotation("buildkite.com/build-branch"),
	}},
	origin: func(pod *corev1.Pod) Origin {
		return Origin{
			Job: pod.Annotations["buildkite.com/step-key"],
			URL: cmp.Or(pod.Annotations["buildkite.com/job-url"], pod.Annotations["buildkite.com/build-url"]),
		}
	},
}
