package runners

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Prow runs every container of a job as a test, and adds a sidecar that uploads their logs.
var prow = runner{
	name:       "prow",
	recognises: hasLabel("created-by-prow", "prow.k8s.io/id"),
	roles: func(_ *corev1.Pod, own []*corev1.Container) roleOf {
		isTest := func(c *corev1.Container) bool { return c.Name == "test" || c.Name != "sidecar" && !isDind(c) }
		return func(container *corev1.Container) Role {
			switch {
			case container.Name == "sidecar":
				return Helper
			case isTest(container), container == own[0] && !slices.ContainsFunc(own, isTest):
				return Job
			}
			return Service
		}
	},
	workDir:    fixedDir("/home/prow/go"),
	workVolume: "code",
	origin: func(pod *corev1.Pod) Origin {
		return Origin{
			Project: joined(pod.Labels["prow.k8s.io/refs.org"], pod.Labels["prow.k8s.io/refs.repo"]),
			Job:     pod.Annotations["prow.k8s.io/job"],
		}
	},
}
