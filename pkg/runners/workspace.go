package runners

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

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
	first := jobs[max(0, slices.IndexFunc(jobs, l.mayUseWorkspace))]
	workspace := Workspace{
		Dir:       path.Clean(l.runner.workDir(first.Container)),
		UsualName: cmp.Or(l.runner.workVolume, "workspace"),
	}
	// The deepest mount that holds the folder is the one that the job writes to.
	deepest := 0
	for _, job := range jobs {
		mount := MountHolding(job.Container, workspace.Dir)
		if mount == nil {
			continue
		}
		if depth := len(path.Clean(mount.MountPath)); depth > deepest {
			deepest = depth
			workspace.Volume = mount.Name
		}
	}
	if mount := l.mountOfWorkingDir(); mount != nil && mount.Name != workspace.Volume {
		workspace.Dir, workspace.Volume = path.Clean(mount.MountPath), mount.Name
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

// SharesWorkspace reports whether the job starts other pods that mount the root of its workspace's claim.
func (l *Layout) SharesWorkspace() bool {
	shares := l.runner.sharesWorkspace
	return shares != nil && slices.ContainsFunc(l.With(Job), func(job Container) bool { return shares(job.Container) })
}

// WorkingDir returns the folder where a job container says that it works, or "" if the runner decides that.
func (l *Layout) WorkingDir(job Container) string {
	if l.runner.choosesDir || absoluteOr(job.WorkingDir, "") == "" {
		return ""
	}
	return path.Clean(job.WorkingDir)
}

// mayUseWorkspace reports whether the job's workingDir is outside /tmp and /tekton, which hold only scratch files.
func (l *Layout) mayUseWorkspace(job Container) bool {
	return !Holds("/tmp", l.WorkingDir(job)) && !Holds("/tekton", l.WorkingDir(job))
}

// mountOfWorkingDir returns the likeliest workspace among the mounts that hold a job's workingDir.
func (l *Layout) mountOfWorkingDir() (best *corev1.VolumeMount) {
	jobs := l.With(Job)
	if slices.ContainsFunc(jobs, l.mayUseWorkspace) {
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(job Container) bool { return !l.mayUseWorkspace(job) })
	}
	bestRank := 0
	for _, job := range jobs {
		mount := MountHolding(job.Container, l.WorkingDir(job))
		if mount == nil {
			continue
		}
		if rank := l.rankAsWorkspace(mount.Name); rank > bestRank {
			best, bestRank = mount, rank
		}
	}
	return best
}

// rankAsWorkspace says how likely a volume is to be the workspace; higher is likelier. A volume that belongs to this
// pod alone ranks above a shared one, since only the former can be sized.
func (l *Layout) rankAsWorkspace(name string) int {
	const (
		never = iota
		shared
		tektonsOwn // Every step has it, whether or not the task declares a workspace.
		podsOwn
		runnersOwn
	)
	switch at := slices.IndexFunc(l.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }); {
	case at < 0 || IsConfiguration(&l.pod.Spec.Volumes[at].VolumeSource):
		return never
	case name == tekton.workVolume:
		return tektonsOwn
	case name == l.runner.workVolume:
		return runnersOwn
	case l.pod.Spec.Volumes[at].EmptyDir != nil || l.pod.Spec.Volumes[at].Ephemeral != nil:
		return podsOwn
	}
	return shared
}

// IsConfiguration reports whether the kubelet itself writes the volume's files, and mounts it read-only.
func IsConfiguration(volume *corev1.VolumeSource) bool {
	return volume.ConfigMap != nil || volume.Secret != nil || volume.Projected != nil || volume.DownwardAPI != nil
}

// Holds reports whether a clean path is the folder, or lies below it.
func Holds(folder, inner string) bool { return inner == folder || strings.HasPrefix(inner, folder+"/") }

// MountHolding returns the container's deepest mount at or above a clean path, or nil.
func MountHolding(c *corev1.Container, dir string) *corev1.VolumeMount {
	var deepest *corev1.VolumeMount
	for i := range c.VolumeMounts {
		mount := &c.VolumeMounts[i]
		at := path.Clean(mount.MountPath)
		if Holds(at, dir) && (deepest == nil || len(at) > len(path.Clean(deepest.MountPath))) {
			deepest = mount
		}
	}
	return deepest
}
