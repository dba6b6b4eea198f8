package runners

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Layout is what a pod's parts are for.
type Layout struct {
	// Runner names the CI system, or is Unknown.
	Runner string
	// Containers lists the init containers, then the regular ones.
	Containers []Container
	// Warnings are about entries of the roles annotation that had no effect.
	Warnings []string

	runner *runner
	byRole map[Role][]Container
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

// Detect finds the runner and each container's role. Its only error is a malformed roles annotation.
func Detect(pod *corev1.Pod, owners Owners) (*Layout, error) {
	overrides, err := parseRoles(pod.Annotations[RolesAnnotation])
	if err != nil {
		return nil, err
	}
	r := runnerOf(pod)
	layout := &Layout{Runner: r.name, runner: r, Containers: Containers(pod)}

	var own []*corev1.Container
	for _, c := range layout.Containers {
		role, overridden := overrides[c.Name]
		if !c.IsInit && !owners.Injected(c) && (!overridden || role == Job) {
			own = append(own, c.Container)
		}
	}
	// An unknown runner's job is a guess, which gives way to one that is named.
	jobIsNamed := r == &unknown && slices.ContainsFunc(own, func(c *corev1.Container) bool { return overrides[c.Name] == Job })

	for i := range layout.Containers {
		c := &layout.Containers[i]
		switch {
		case c.RunsFirst:
			c.Role = Init
		case jobIsNamed || !slices.Contains(own, c.Container):
			c.Role = Service
		default:
			c.Role = r.role(pod, own, c.Container)
		}
		if c.Role == Service && isDind(c.Container) {
			c.Role = Dind
		}
	}
	layout.override(overrides, owners)
	layout.byRole = map[Role][]Container{}
	for _, c := range layout.Containers {
		layout.byRole[c.Role] = append(layout.byRole[c.Role], c)
	}
	return layout, nil
}

// Containers lists the pod's init containers and then its regular ones, without roles.
func Containers(pod *corev1.Pod) []Container {
	all := make([]Container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		sidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		all = append(all, Container{Container: c, Pointer: "/spec/initContainers/" + strconv.Itoa(i), IsInit: true, RunsFirst: !sidecar})
	}
	for i := range pod.Spec.Containers {
		all = append(all, Container{Container: &pod.Spec.Containers[i], Pointer: "/spec/containers/" + strconv.Itoa(i)})
	}
	return all
}

func (l *Layout) override(roles map[string]Role, owners Owners) {
	for name, role := range roles {
		i := slices.IndexFunc(l.Containers, func(c Container) bool { return c.Name == name })
		switch {
		case i < 0:
			l.Warnings = append(l.Warnings, fmt.Sprintf("annotation %s names container %q, which the pod does not have", RolesAnnotation, name))
		case role == Job && owners.Injected(l.Containers[i]):
			l.Warnings = append(l.Warnings, fmt.Sprintf("annotation %s cannot make container %q the job, since another webhook injected it", RolesAnnotation, name))
		default:
			l.Containers[i].Role = role
		}
	}
	slices.Sort(l.Warnings)
}

// With returns the containers of one role. The list must not be changed.
func (l *Layout) With(role Role) []Container { return l.byRole[role] }

// IsServicePod reports whether the pod's only work is a service.
func (l *Layout) IsServicePod() bool {
	return len(l.With(Job))+len(l.With(Helper)) == 0 && len(l.With(Service))+len(l.With(Dind)) > 0
}

// Group returns a group that suits the runner's non-root user.
func (l *Layout) Group() int64 { return cmp.Or(l.runner.group, 1000) }

// Workspace is where the job works.
type Workspace struct {
	// Dir is the work folder.
	Dir string
	// Volume holds it. It is empty if the folder is on the container's own file system.
	Volume string
	// UsualName is what the runner would call a workspace volume.
	UsualName string
}

// Workspace returns the job's workspace, or false if the pod has no job container.
func (l *Layout) Workspace() (Workspace, bool) {
	jobs := l.With(Job)
	if len(jobs) == 0 {
		return Workspace{}, false
	}
	workspace := Workspace{Dir: path.Clean(l.runner.workDir(jobs[0].Container)), UsualName: cmp.Or(l.runner.workVolume, "workspace")}
	// The deepest mount that holds the folder is the one that the job writes to.
	deepest := 0
	for _, job := range jobs {
		for _, mount := range job.VolumeMounts {
			at := path.Clean(mount.MountPath)
			if len(at) > deepest && strings.HasPrefix(workspace.Dir+"/", at+"/") {
				deepest, workspace.Volume = len(at), mount.Name
			}
		}
	}
	if workspace.Volume != "" {
		return workspace, true
	}
	for _, job := range jobs {
		for _, mount := range job.VolumeMounts {
			if mount.Name == workspace.UsualName {
				workspace.Dir, workspace.Volume = path.Clean(mount.MountPath), mount.Name
				return workspace, true
			}
		}
	}
	return workspace, true
}
