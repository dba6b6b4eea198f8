// Package runners knows what each CI system's pod looks like: which runner
// made it, what each container is for, and where the workspace is.
//
// To add a runner, write one file with its definition, list it in known, and
// add a pod with its roles to testdata/pods.
package runners

import (
	"cmp"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Role is what a container is for.
type Role string

// The roles.
const (
	Job     Role = "job"
	Helper  Role = "helper"
	Service Role = "service"
	Dind    Role = "dind"
	Init    Role = "init"
)

// Unknown is the name of the runner of a pod that no definition recognises.
const Unknown = "unknown"

// runner is the definition of one CI system's pods.
type runner struct {
	name       string
	recognises func(*corev1.Pod) bool
	// roles looks at the pod once, and returns a function that gives the role of each container in own: the regular
	// containers that the runner itself put in the pod. A Service that is a Docker daemon later becomes Dind.
	roles func(pod *corev1.Pod, own []*corev1.Container) roleOf
	// mayBeService reports whether roles may have taken a service for this job. It is nil if roles never guesses.
	mayBeService func(own []*corev1.Container, job *corev1.Container) bool
	// privilegesAll is set if one setting of the runner makes every container privileged, whether it needs that or not.
	privilegesAll bool
	// workDir returns the runner's usual work folder. A volume that holds a job's workingDir comes first.
	workDir func(job *corev1.Container) string
	// choosesDir is set if the runner works in workDir whatever a container's workingDir is.
	choosesDir bool
	// workVolume is the workspace volume's usual name.
	workVolume string
	// sharesWorkspace reports whether the job starts other pods that mount its workspace's claim. It is nil if this
	// runner's jobs never do.
	sharesWorkspace func(job *corev1.Container) bool
	// group is the group of the runner's non-root user, if it is not 1000.
	group int64
	// automaticRequests is set if the runner gives requests to a container that has no resources.
	// It returns that container, or nil, and those requests.
	automaticRequests func(own []*corev1.Container) (*corev1.Container, corev1.ResourceList)
	// helperImage is set if the runner picks its helper for one architecture.
	// It returns the same image for another, or "" if that cannot be told.
	helperImage func(image, arch string) string
	// trusted reads the facts that allowed_jobs may match. It is empty if the runner vouches for none.
	trusted trustedMarks
	// origin reads the marks that are only shown to people.
	origin func(*corev1.Pod) Origin
	// recurring removes from an origin what differs from run to run. It is nil if nothing does.
	recurring func(*corev1.Pod, Origin) Origin
	// stepName returns a lasting name for a container, or "". It is nil if containers keep their names from run to run.
	stepName func(*corev1.Container) string
	// runsInTurn is set if job containers work one after another. workStart then says when one began, or returns zero.
	runsInTurn bool
	workStart  func(*corev1.ContainerStateTerminated) time.Time
}

// known is searched in order. Runners with a label of their own come before those told by their shape.
var known = []*runner{
	&gitlab,
	&arcRunner,
	&tekton,
	&jenkins,
	&woodpecker,
	&buildkite,
	&argo,
	&drone,
	&gocdnext,
	&arcLegacy,
	&prow,
	&giteaJob,
	&arcWorkflow,
	&olderJenkins,
	&gitea,
	&tektonAssistant,
}

func runnerOf(pod *corev1.Pod) *runner {
	for _, r := range known {
		if r.recognises(pod) {
			return r
		}
	}
	return &unknown
}

// Name returns the name of the runner that made the pod, or Unknown.
func Name(pod *corev1.Pod) string { return runnerOf(pod).name }

// hasLabel recognises a pod that has any of the keys.
func hasLabel(keys ...string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(keys, func(key string) bool {
			_, found := pod.Labels[key]
			return found
		})
	}
}

type roleOf func(*corev1.Container) Role

// byContainer is for a runner in whose pods each container shows its own role.
func byContainer(role roleOf) func(*corev1.Pod, []*corev1.Container) roleOf {
	return func(*corev1.Pod, []*corev1.Container) roleOf { return role }
}

// byName gives the listed roles, and Service to every other container.
func byName(roles map[string]Role) func(*corev1.Pod, []*corev1.Container) roleOf {
	return byContainer(func(container *corev1.Container) Role { return cmp.Or(roles[container.Name], Service) })
}

func fixedDir(dir string) func(*corev1.Container) string {
	return func(*corev1.Container) string { return dir }
}

// env returns the value that the container ends up with, and whether it has the variable.
func env(container *corev1.Container, name string) (string, bool) {
	for i := len(container.Env) - 1; i >= 0; i-- {
		if container.Env[i].Name == name {
			return container.Env[i].Value, true
		}
	}
	return "", false
}

func envValue(container *corev1.Container, name string) string {
	value, _ := env(container, name)
	return value
}

// dirFromEnv takes the work folder from a variable that the runner sets, where it holds a path.
func dirFromEnv(name, otherwise string) func(*corev1.Container) string {
	return func(job *corev1.Container) string { return absoluteOr(envValue(job, name), otherwise) }
}

func absoluteOr(dir, otherwise string) string {
	if !path.IsAbs(dir) || path.Clean(dir) == "/" {
		return otherwise
	}
	return dir
}
