package runners

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Gitea's runner is long-lived, and has no label of its own: charts and hand-written manifests differ.
var gitea = runner{
	name: "gitea",
	recognises: func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return isGiteaRunner(&c) })
	},
	roles: byContainer(func(container *corev1.Container) Role {
		if isGiteaRunner(container) {
			return Job
		}
		return Service
	}),
	workDir: fixedDir("/data"),
}

// From version 4.1 the runner can also make a pod for each job.
var giteaJob = runner{
	name: "gitea",
	recognises: func(pod *corev1.Pod) bool {
		return pod.Labels["app.kubernetes.io/managed-by"] == "gitea-runner" && hasJobContainer(pod)
	},
	roles:   byName(map[string]Role{"job": Job}),
	workDir: fixedDir("/workspace"),
}

func isGiteaRunner(c *corev1.Container) bool {
	repository, _ := splitImage(c.Image)
	if repository == "act_runner" || c.Name == "act-runner" || strings.Contains(c.Image, "gitea/runner") {
		return true
	}
	_, registers := env(c, "GITEA_INSTANCE_URL")
	return registers && c.Name == "runner"
}
