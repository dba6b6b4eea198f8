package runners

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var tekton = runner{
	name:       "tekton",
	recognises: hasLabel("tekton.dev/taskRun"),
	role: func(_ *corev1.Pod, _ []*corev1.Container, container *corev1.Container) Role {
		if isStepName(container.Name) {
			return Job
		}
		return Service
	},
	workDir:    fixedDir("/workspace"),
	workVolume: "tekton-internal-workspace",
}

var tektonAssistant = runner{
	name:       "tekton",
	recognises: func(pod *corev1.Pod) bool { return pod.Labels["app.kubernetes.io/component"] == "affinity-assistant" },
	role:       func(*corev1.Pod, []*corev1.Container, *corev1.Container) Role { return Helper },
	workDir:    tekton.workDir,
}

// IsAffinityAssistant recognises the idle pod to whose node Tekton binds a
// pipeline's tasks. A runner's job pod does not become one by adding its label.
func IsAffinityAssistant(pod *corev1.Pod) bool { return runnerOf(pod) == &tektonAssistant }

// IsTektonStep reports whether the container is a step of a TaskRun, and how many steps that has.
func (l *Layout) IsTektonStep(c Container) (isStep bool, steps int) {
	if l.runner != &tekton || c.IsInit || !isStepName(c.Name) {
		return false, 0
	}
	for i := range l.pod.Spec.Containers {
		if isStepName(l.pod.Spec.Containers[i].Name) {
			steps++
		}
	}
	return true, steps
}

func isStepName(name string) bool { return strings.HasPrefix(name, "step-") }
