package runners

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var tekton = runner{
	name: "tekton",
	recognises: func(pod *corev1.Pod) bool {
		return pod.Labels["tekton.dev/taskRun"] != "" || IsAffinityAssistant(pod)
	},
	role: func(pod *corev1.Pod, _ []*corev1.Container, container *corev1.Container) Role {
		switch {
		case IsAffinityAssistant(pod):
			return Helper
		case strings.HasPrefix(container.Name, "step-"):
			return Job
		}
		return Service
	},
	workDir:    fixedDir("/workspace"),
	workVolume: "tekton-internal-workspace",
}

// IsAffinityAssistant recognises the idle pod to whose node Tekton binds a pipeline's tasks.
func IsAffinityAssistant(pod *corev1.Pod) bool {
	return pod.Labels["app.kubernetes.io/component"] == "affinity-assistant"
}
