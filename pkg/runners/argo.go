package runners

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

var argo = runner{
	name:       "argo",
	recognises: hasLabel("workflows.argoproj.io/workflow"),
	roles:      argoRoles,
	workDir:    fixedDir("/workspace"),
	origin:     func(pod *corev1.Pod) Origin { return Origin{Job: pod.Annotations["workflows.argoproj.io/node-name"]} },
	recurring: func(pod *corev1.Pod, origin Origin) Origin {
		workflow := pod.Labels["workflows.argoproj.io/workflow"]
		step := argoAttempt.ReplaceAllString(strings.TrimPrefix(origin.Job, workflow), "")
		project := argoRun.ReplaceAllString(workflow, "")
		return Origin{Project: project, Job: cmp.Or(strings.TrimPrefix(step, "."), project)}
	},
}

func argoRoles(pod *corev1.Pod, own []*corev1.Container) roleOf {
	set := sync.OnceValue(func() map[string]bool { return argoContainerSet(pod) })
	hasMain := indexOf(own, "main") >= 0
	return func(container *corev1.Container) Role {
		name := container.Name
		switch {
		case slices.Contains([]string{"agent", "artifact-gc"}, pod.Labels["workflows.argoproj.io/component"]),
			name == "wait", name == "supervisor", strings.HasPrefix(name, "artifact-plugin-"):
			return Helper
		case name == "main" && slices.ContainsFunc(commandsOf(container), command.isArgosOwnWork):
			return Helper
		case name == "main":
			return Job
		}
		// What is left is a sidecar or a member of a container set.
		if set()[name] || len(set()) == 0 && !hasMain && !isDind(container) {
			return Job
		}
		return Service
	}
}

// isArgosOwnWork reports whether Argo itself carries out the step, as it does for a resource or data template.
func (c command) isArgosOwnWork() bool {
	return c.program() == "argoexec" && len(c) > 1 && c[1] != "emissary"
}

// argoContainerSet reads the set's names from the template that Argo hands to its executor.
// It is empty if there is no set, or if the template was too large to be in the pod.
func argoContainerSet(pod *corev1.Pod) map[string]bool {
	for _, c := range Containers(pod) {
		var template struct {
			ContainerSet struct {
				Containers []struct {
					Name string `json:"name"`
				} `json:"containers"`
			} `json:"containerSet"`
		}
		if err := json.Unmarshal([]byte(envValue(c.Container, "ARGO_TEMPLATE")), &template); err != nil {
			continue
		}
		names := map[string]bool{}
		for _, member := range template.ContainerSet.Containers {
			names[member.Name] = true
		}
		return names
	}
	return nil
}

var (
	// argoRun is what generateName, or a CronWorkflow, adds to a workflow's name.
	argoRun = regexp.MustCompile(`-(` + generatedSuffix + `|\d{10})$`)
	// argoAttempt is a step's place in its group, the number of a retry, or the item of a loop.
	argoAttempt = regexp.MustCompile(`\[\d+\]|\(\d+(:[^)]*)?\)`)
)
