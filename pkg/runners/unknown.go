package runners

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// In a pod of an unknown runner, the job is kubectl's default container, else the first that is not dind.
var unknown = runner{
	name: Unknown,
	roles: func(pod *corev1.Pod, own []*corev1.Container) roleOf {
		job := indexOf(own, pod.Annotations["kubectl.kubernetes.io/default-container"])
		if job < 0 {
			job = slices.IndexFunc(own, func(c *corev1.Container) bool { return !isDind(c) })
		}
		return func(container *corev1.Container) Role {
			if job >= 0 && own[job] == container {
				return Job
			}
			return Service
		}
	},
	workDir: fixedDir("/workspace"),
	origin:  func(pod *corev1.Pod) Origin { return Origin{Job: firstEnv(pod, "CI_JOB_NAME")} },
}

func indexOf(containers []*corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c *corev1.Container) bool { return c.Name == name })
}
