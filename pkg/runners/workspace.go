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
	workspace := Workspace{Dir: path.Clean(l.runner.workDir(jobs[0].Container)), UsualName: cmp.Or(l.runner.workVolume, "workspace")}
	// The deepest mount that holds the folder is the one that the job writes to.
	deepest := 0
	for _, job := range jobs {
		if mount := MountHolding(job.Container, workspace.Dir); mount != nil && len(path.Clean(mount.MountPath)) > deepest {
			deepest, workspace.Volume = len(path.Clean(mount.MountPath)), mount.Name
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

// WorkingDir returns the folder where a job container says that it works, or "" if the runner decides that.
func (l *Layout) WorkingDir(job Container) string {
	if l.runner.choosesDir || absoluteOr(job.WorkingDir, "") == "" {
		return ""
	}
	return path.Clean(job.WorkingDir)
}

// mountOfWorkingDir returns the first mount that holds a job's workingDir. Of several,
// it prefers a volume that belongs to this pod alone, since only such a one can be sized.
func (l *Layout) mountOfWorkingDir() *corev1.VolumeMount {
	var shared *corev1.VolumeMount
	for _, job := range l.With(Job) {
		mount := MountHolding(job.Container, l.WorkingDir(job))
		if mount == nil {
			continue
		}
		switch at := slices.IndexFunc(l.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); {
		case at < 0 || IsConfiguration(&l.pod.Spec.Volumes[at].VolumeSource):
		case l.pod.Spec.Volumes[at].EmptyDir != nil || l.pod.Spec.Volumes[at].Ephemeral != nil:
			return mount
		default:
			shared = cmp.Or(shared, mount)
		}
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
		if at := path.Clean(mount.MountPath); Holds(at, dir) && (deepest == nil || len(at) > len(path.Clean(deepest.MountPath))) {
			deepest = mount
		}
	}
	return deepest
}
