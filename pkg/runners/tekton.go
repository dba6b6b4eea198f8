package runners

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"time"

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
	runsInTurn: true,
	workStart:  tektonStepStart,
	origin: func(pod *corev1.Pod) Origin {
		const asCode = "pipelinesascode.tekton.dev/"
		return Origin{
			Project: cmp.Or(
				joined(pod.Labels[asCode+"url-org"], pod.Labels[asCode+"url-repository"]),
				tektonName(pod, "tekton.dev/pipeline", "tekton.dev/pipelineRun"),
			),
			Job: cmp.Or(
				pod.Labels["tekton.dev/pipelineTask"],
				tektonName(pod, "tekton.dev/task", "tekton.dev/taskRun"),
			),
			URL: pod.Annotations[asCode+"log-url"],
		}
	},
}

var tektonRun = regexp.MustCompile(`-?` + generatedSuffix + `$`)

// tektonName returns the name of a pipeline or task. Tekton names one that a run embeds after that run, or in later
// versions by the run's generateName. Either way, this returns the part that all such runs share.
func tektonName(pod *corev1.Pod, key, runKey string) string {
	name := pod.Labels[key]
	if name == pod.Labels[runKey] {
		return tektonRun.ReplaceAllString(name, "")
	}
	return name
}

// tektonStepStart returns when a step began its work, from the results that Tekton's entrypoint leaves in the
// termination message. It returns the zero time if they do not say.
func tektonStepStart(ended *corev1.ContainerStateTerminated) (start time.Time) {
	var results []struct{ Key, Value string }
	_ = json.Unmarshal([]byte(ended.Message), &results) // A step that was killed has left none.
	for _, result := range results {
		if result.Key == "StartedAt" {
			start, _ = time.Parse(time.RFC3339, result.Value)
		}
	}
	return start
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

// IsStep reports whether a container is a step, which works in turn with its pod's
// other steps. It is for callers that have only a record of the container, and not its pod.
func IsStep(role Role, name string) bool { return role == Job && isStepName(name) }
