package runners

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// Layout says which runner made a pod, and what each of its containers is for.
type Layout struct {
	// Runner names the CI system, or is Unknown.
	Runner string
	// Containers lists the init containers, then the regular ones.
	Containers []Container
	// Warnings are about entries of the roles annotation that had no effect.
	Warnings []string

	pod    *corev1.Pod
	runner *runner
	byRole map[Role][]Container
	// own are the regular containers that the runner itself put in the pod.
	own []*corev1.Container
	// named are the roles that the annotation gives.
	named       map[string]Role
	tektonSteps int
}

// Container is one of the pod's containers and its role.
type Container struct {
	*corev1.Container
	Role Role
	// Pointer is the container's JSON pointer in the pod.
	Pointer string
	// RunsFirst is set for an init container that ends before the next one starts.
	RunsFirst bool
	// IsInit is set for every entry of initContainers, native sidecars too.
	IsInit bool
}

// Detect finds the runner and each container's role. It fails on a malformed roles annotation, and on a pod past the
// limits of size.
func Detect(pod *corev1.Pod, owners Owners) (*Layout, error) {
	if err := checkSize(pod); err != nil {
		return nil, err
	}
	overrides, err := parseRoles(pod.Annotations[RolesAnnotation])
	if err != nil {
		return nil, err
	}
	r := runnerOf(pod)
	layout := &Layout{Runner: r.name, pod: pod, runner: r, named: overrides, Containers: Containers(pod)}

	var own []*corev1.Container
	for _, c := range layout.Containers {
		role, overridden := overrides[c.Name]
		if c.IsInit || owners.Injected(c) {
			continue
		}
		if role == Job || !overridden && !isMeshProxy(c.Container) {
			own = append(own, c.Container)
		}
	}
	// An unknown runner's job is a guess, which gives way to one that is named.
	jobIsNamed := r == &unknown &&
		slices.ContainsFunc(own, func(c *corev1.Container) bool { return overrides[c.Name] == Job })

	layout.own = own
	roleOf := r.roles(pod, own)
	for i := range layout.Containers {
		c := &layout.Containers[i]
		switch {
		case c.RunsFirst:
			c.Role = Init
		case jobIsNamed || !slices.Contains(own, c.Container):
			c.Role = Service
		default:
			c.Role = roleOf(c.Container)
		}
		if c.Role == Service && isDind(c.Container) {
			c.Role = Dind
		}
	}
	layout.override(overrides, owners)
	layout.byRole = map[Role][]Container{}
	for _, c := range layout.Containers {
		layout.byRole[c.Role] = append(layout.byRole[c.Role], c)
		if !c.IsInit && isStepName(c.Name) {
			layout.tektonSteps++
		}
	}
	return layout, nil
}

// isMeshProxy recognises a mesh's sidecar that the runner itself sent. People tune Istio's with an entry
// whose image is auto, which Istio's webhook fills in, perhaps before we see the pod.
func isMeshProxy(c *corev1.Container) bool {
	return c.Image == "auto" ||
		slices.Contains([]string{"istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane"}, c.Name)
}

// Containers lists the pod's init containers and then its regular ones, without roles.
func Containers(pod *corev1.Pod) []Container {
	all := make([]Container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		sidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		pointer := "/spec/initContainers/" + strconv.Itoa(i)
		all = append(all, Container{Container: c, Pointer: pointer, IsInit: true, RunsFirst: !sidecar})
	}
	for i := range pod.Spec.Containers {
		all = append(all, Container{Container: &pod.Spec.Containers[i], Pointer: "/spec/containers/" + strconv.Itoa(i)})
	}
	return all
}

// override applies the roles annotation, and warns of entries that it cannot apply.
func (l *Layout) override(roles map[string]Role, owners Owners) {
	for name, role := range roles {
		i := slices.IndexFunc(l.Containers, func(c Container) bool { return c.Name == name })
		switch {
		case i < 0:
			const warning = "annotation %s names container %q, which the pod does not have"
			l.Warnings = append(l.Warnings, fmt.Sprintf(warning, RolesAnnotation, name))
		case role == Job && owners.Injected(l.Containers[i]):
			const warning = "annotation %s cannot make container %q the job, since another webhook injected it"
			l.Warnings = append(l.Warnings, fmt.Sprintf(warning, RolesAnnotation, name))
		default:
			l.Containers[i].Role = role
		}
	}
	slices.Sort(l.Warnings)
}

// With returns the containers of one role. The list must not be changed.
func (l *Layout) With(role Role) []Container { return l.byRole[role] }

// Daemons returns the dind containers or, if there are none, the others that start a Docker daemon of their own.
func (l *Layout) Daemons() []Container {
	if daemons := l.With(Dind); len(daemons) > 0 {
		return daemons
	}
	return slices.DeleteFunc(slices.Concat(l.With(Job), l.With(Service)), func(c Container) bool {
		return l.named[c.Name] != "" || !l.startsOwnDaemon(c)
	})
}

// HasGuessedService reports whether a container is taken for a service only by what it runs.
func (l *Layout) HasGuessedService() bool {
	return l.runner.mayBeService != nil && slices.ContainsFunc(l.With(Service), func(c Container) bool {
		return l.named[c.Name] == "" && slices.Contains(l.own, c.Container)
	})
}

// MayBeService reports whether a container has the role job only because the pod does not tell it from a service.
func (l *Layout) MayBeService(job Container) bool {
	return l.runner.mayBeService != nil && l.named[job.Name] == "" && l.runner.mayBeService(l.own, job.Container)
}

// AutomaticRequests returns the requests that the runner gives one of its containers when nobody
// has sized it, and that container. The requests are nil if there is none, and must not be changed.
func (l *Layout) AutomaticRequests() (Container, corev1.ResourceList) {
	if l.runner.automaticRequests == nil {
		return Container{}, nil
	}
	sized, requests := l.runner.automaticRequests(l.own)
	for _, c := range l.Containers {
		if c.Container == sized {
			return c, requests
		}
	}
	return Container{}, nil
}

// IsServicePod reports whether the pod's only work is a service.
func (l *Layout) IsServicePod() bool {
	return len(l.With(Job))+len(l.With(Helper)) == 0 && len(l.With(Service))+len(l.With(Dind)) > 0
}

// Group returns a group that suits the runner's non-root user.
func (l *Layout) Group() int64 { return cmp.Or(l.runner.group, 1000) }

// HelperImageFor returns the image that the runner's helper has, and the one that it needs on another
// architecture. has is empty if the pod has no such helper, and needs is empty if it cannot be told.
func (l *Layout) HelperImageFor(arch string) (has, needs string) {
	helpers := l.With(Helper)
	if l.runner.helperImage == nil || len(helpers) == 0 {
		return "", ""
	}
	return helpers[0].Image, l.runner.helperImage(helpers[0].Image, arch)
}
