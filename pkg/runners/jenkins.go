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
		isUsers := func(c *corev1.Container) bool { return !isJenkinsAgent(c) && !isDind(c) }
		switch {
		case isUsers(container):
			return Job
		case !isJenkinsAgent(container):
			return Dind
		case slices.ContainsFunc(own, isUsers):
			return Helper
		}
		return Job
	},
	workDir:    func(job *corev1.Container) string { return absoluteOr(job.WorkingDir, "/home/jenkins/agent") },
	workVolume: "workspace-volume",
}

// The agent's container can be renamed, but it alone is given the secret.
func isJenkinsAgent(c *corev1.Container) bool {
	_, hasSecret := env(c, "JENKINS_SECRET")
	return hasSecret || c.Name == "jnlp"
}
