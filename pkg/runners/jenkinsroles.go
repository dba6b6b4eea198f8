package runners

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Jenkins does not mark services: a pipeline may run steps in any container. So they are told by what they run.

// jenkinsPod is what a container's role depends on, besides the container itself.
type jenkinsPod struct {
	agent *corev1.Container
	// hasPlaceForSteps is set if some container is clearly there for the build's steps.
	hasPlaceForSteps bool
}

func jenkinsPodOf(own []*corev1.Container) jenkinsPod {
	pod := jenkinsPod{agent: jenkinsAgent(own)}
	pod.hasPlaceForSteps = slices.ContainsFunc(own, func(c *corev1.Container) bool {
		return hasInjectedAgent(c) || c != pod.agent && !isDind(c) && waitsForSteps(c)
	})
	return pod
}

func jenkinsRoles(_ *corev1.Pod, own []*corev1.Container) roleOf {
	pod := jenkinsPodOf(own)
	isUsersJob := func(c *corev1.Container) bool { return c != pod.agent && !isDind(c) && !pod.isService(c) }
	hasUsersJob := slices.ContainsFunc(own, isUsersJob)
	return func(container *corev1.Container) Role {
		switch {
		case isUsersJob(container):
			return Job
		case container != pod.agent:
			return Service
		case hasUsersJob && !hasInjectedAgent(container):
			return Helper
		}
		return Job
	}
}

func (p jenkinsPod) isService(c *corev1.Container) bool {
	switch {
	case waitsForSteps(c):
		return false
	case hasServerImage(c):
		return true
	case len(c.Command) > 0, mayWaitOnTerminal(c):
		return false
	case c.Image == "":
		return false // It is waiting for the profile's default_image.
	}
	return p.hasPlaceForSteps || listens(c)
}

// mayBeJenkinsService reports whether a job container has some sign of a service, though too little to be taken for
// one.
func mayBeJenkinsService(own []*corev1.Container, job *corev1.Container) bool {
	pod := jenkinsPodOf(own)
	switch {
	case job == pod.agent, waitsForSteps(job):
		return false
	case listens(job):
		return true
	case mayWaitOnTerminal(job):
		return pod.hasPlaceForSteps
	}
	return len(job.Command) == 0
}

// waitsForSteps recognises sleep, cat, a lone shell and the like.
func waitsForSteps(c *corev1.Container) bool {
	sleepsOnWindows := func(word string) bool { return strings.HasPrefix(word, "Start-Sleep") }
	return startsNoDaemon(commandsOf(c), false) ||
		slices.ContainsFunc(slices.Concat(c.Command, c.Args), sleepsOnWindows)
}

// mayWaitOnTerminal reports whether the container runs its image's entrypoint with a terminal or stdin. If that is a
// shell or an interpreter, it then waits for input.
func mayWaitOnTerminal(c *corev1.Container) bool {
	return (c.TTY || c.Stdin) && len(c.Command)+len(c.Args) == 0
}

func listens(c *corev1.Container) bool { return len(c.Ports) > 0 || c.ReadinessProbe != nil }

func hasServerImage(c *corev1.Container) bool {
	repository, _ := splitImage(c.Image)
	return slices.Contains([]string{
		"cassandra", "elasticsearch", "kafka", "mariadb", "memcached", "minio", "mongo", "mongodb", "mysql",
		"opensearch", "postgis", "postgres", "postgresql", "rabbitmq", "redis", "valkey", "zookeeper",
	}, repository)
}

// jenkinsAgent returns the container that connects to the controller.
// The oldest plugins give every container the agent's secret.
func jenkinsAgent(own []*corev1.Container) *corev1.Container {
	for _, i := range []int{
		slices.IndexFunc(own, hasInjectedAgent), indexOf(own, "jnlp"), slices.IndexFunc(own, hasJenkinsSecret),
	} {
		if i >= 0 {
			return own[i]
		}
	}
	return nil
}

func hasJenkinsSecret(c *corev1.Container) bool {
	_, found := env(c, "JENKINS_SECRET")
	return found
}

// hasInjectedAgent recognises the user's own build container, into which the
// plugin has copied the agent. Plain steps run in it.
func hasInjectedAgent(c *corev1.Container) bool {
	return slices.Contains(c.Command, "/jenkins-agent/jenkins-agent") ||
		envValue(c, "JENKINS_AGENT_FILE") == "/jenkins-agent/agent.jar"
}
