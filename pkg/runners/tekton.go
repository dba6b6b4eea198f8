package runners

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var tekton = runner{
	name:       "tekton",
	recognises: hasLabel("tekton.dev/taskRun"),
	roles: byContainer(func(container *corev1.Container) Role {
		if isStepName(container.Name) {
			return Job
		}
		return Service
	}),
	workDir:    fixedDir("/workspace"),
	workVolume: "tekton-internal-workspace",
	origin: func(pod *corev1.Pod) Origin {
		const asCode = "pipelinesascode.tekton.dev/"
		return Origin{
			Project: cmp.Or(joined(pod.Labels[asCode+"url-org"], pod.Labels[asCode+"url-repository"]), pod.Labels["tekton.dev/pipeline"]),
			Job:     cmp.Or(pod.Labels["tekton.dev/pipelineTask"], pod.Labels["tekton.dev/task"]), URL: pod.Annotations[asCode+"log-url"],
		}
	},
}

var tektonAssistant = runner{
	name:       "tekton",
	recognises: func(pod *corev1.Pod) bool { return pod.Labels["app.kubernetes.io/component"] == "affinity-assistant" },
	roles:      byContainer(func(*corev1.Container) Role { return Helper }),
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
	return true, l.tektonSteps
}

func isStepName(name string) bool { return strings.HasPrefix(name, "step-") }
