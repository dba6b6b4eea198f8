package runners

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Jenkins does not tell services from job containers: a pipeline may run steps in any of them.
var jenkins = runner{
	name:       "jenkins",
	recognises: hasLabel("kubernetes.jenkins.io/controller"),
	role: func(_ *corev1.Pod, own []*corev1.Container, container *corev1.Container) Role {
		agent := jenkinsAgent(own)
		isUsers := func(c *corev1.Container) bool { return c != agent && !isDind(c) }
		switch {
		case isUsers(container):
			return Job
		case container != agent:
			return Dind
		case slices.ContainsFunc(own, isUsers):
			return Helper
		}
		return Job
	},
	workDir:    func(job *corev1.Container) string { return absoluteOr(job.WorkingDir, "/home/jenkins/agent") },
	workVolume: "workspace-volume",
}

// jenkinsAgent returns jnlp or, if that was renamed, the container that is given the agent's secret.
func jenkinsAgent(own []*corev1.Container) *corev1.Container {
	if i := indexOf(own, "jnlp"); i >= 0 {
		return own[i]
	}
	for _, c := range own {
		if _, hasSecret := env(c, "JENKINS_SECRET"); hasSecret {
			return c
		}
	}
	return nil
}
