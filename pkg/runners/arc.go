package runners

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const arcGroup = 1001

var arcStep = regexp.MustCompile(`-step-[0-9a-f]+$`)

// The pod that GitHub's Actions Runner Controller makes for a runner, in every mode.
var arcRunner = runner{
	name:       "arc",
	recognises: hasLabel("actions-ephemeral-runner"),
	roles:      byName(map[string]Role{"runner": Job}),
	workDir:    fixedDir("/home/runner/_work"),
	choosesDir: true,
	workVolume: "work",
	group:      arcGroup,
	trusted:    trustedMarks{facts: map[Fact]func(*corev1.Pod) string{Project: arcScope}, spell: spellForARC},

	sharesWorkspace: startsWorkflowPods,
}

// spellForARC returns a project as ARC writes it in labels. The owner and the repository each have a label, and so each
// is shortened on its own.
func spellForARC(project string) string {
	const cutMark = "-trim"
	parts := strings.Split(project, "/")
	for i, part := range parts {
		if isPastLabelLength(part) {
			parts[i] = part[:validation.LabelValueMaxLength-len(cutMark)] + cutMark
		} else {
			parts[i] = trimForLabel(part)
		}
	}
	return strings.Join(parts, "/")
}

// startsWorkflowPods recognises a runner in kubernetes mode.
func startsWorkflowPods(runner *corev1.Container) bool {
	_, hasHooks := env(runner, "ACTIONS_RUNNER_CONTAINER_HOOKS")
	_, knowsItsPod := env(runner, "ACTIONS_RUNNER_POD_NAME")
	return hasHooks || knowsItsPod
}

// arcScope returns the repository, organisation or enterprise that the scale set serves, as the path of its
// githubConfigUrl. The job's own repository is not known, since the pod exists before it has a job.
func arcScope(pod *corev1.Pod) string {
	const prefix = "actions.github.com/"
	if _, isRunner := pod.Labels["actions-ephemeral-runner"]; !isRunner {
		return ""
	}
	organisation := pod.Labels[prefix+"organization"]
	return cmp.Or(
		joined(organisation, pod.Labels[prefix+"repository"]),
		organisation,
		joined("enterprises", pod.Labels[prefix+"enterprise"]),
	)
}

// The pod of a RunnerDeployment or RunnerSet, which came before scale sets.
var arcLegacy = runner{
	name:       "arc",
	recognises: hasLabel("actions-runner", "runner-deployment-name", "runnerset-name"),
	roles:      arcRunner.roles,
	workDir:    dirFromEnv("RUNNER_WORKDIR", "/runner/_work"),
	choosesDir: true,
	workVolume: "work",
	group:      arcGroup,

	sharesWorkspace: startsWorkflowPods,
}

// The pods that a runner makes in the two kubernetes modes.
var arcWorkflow = runner{
	name: "arc",
	recognises: func(pod *corev1.Pod) bool {
		// A container action comes through a Job named <runner>-step-<id>, without the label.
		return pod.Labels["runner-pod"] != "" || arcStep.MatchString(pod.Labels["job-name"]) && hasJobContainer(pod)
	},
	roles:      byName(map[string]Role{"job": Job}),
	workDir:    fixedDir("/__w"),
	choosesDir: true,
	workVolume: "work",
	group:      arcGroup,
}

func hasJobContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "job" })
}
