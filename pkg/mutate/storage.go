package mutate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// workspace puts the job's work folder on an ephemeral claim. The volume keeps
// its name, from which ARC computes the claim's. An existing claim stays, since
// it carries data between pods.
func (s *shaping) workspace() {
	wanted := claim{profiles.Setting{Field: "workspace_size", Quantity: s.profile.WorkspaceSize}, "workspace_storage_class", s.profile.WorkspaceStorageClass}
	if !wanted.size.IsSet() && wanted.class == "" {
		return
	}
	workspace, hasJob := s.Layout.Workspace()
	index := s.volumeIndex(workspace.Volume)
	jobs := s.Layout.With(runners.Job)
	switch {
	case !hasJob:
		s.skipClaim(wanted, noJobReason)
	case index >= 0 && s.pod.Spec.Volumes[index].Ephemeral != nil:
		s.resize(index, wanted)
	case !wanted.size.IsSet():
		s.skipClaim(wanted, "a class without workspace_size changes only a workspace that is already an ephemeral claim")
	case index >= 0 && s.pod.Spec.Volumes[index].EmptyDir == nil:
		s.skipClaim(wanted, fmt.Sprintf("the workspace, volume %q, is not an emptyDir and may carry data between pods", workspace.Volume))
	default:
		name := workspace.Volume
		if name == "" {
			name = s.freeVolumeName(workspace.UsualName)
		}
		if !s.provide(name, wanted) {
			return
		}
		if workspace.Volume == "" {
			// The daemon resolves `docker run -v` paths in its own container.
			for _, c := range slices.Concat(jobs, s.Layout.With(runners.Dind)) {
				s.mountVolume(wanted.size.Field, c, name, workspace.Dir)
			}
		}
		s.makeWritable(wanted.size.Field, jobs)
		s.noteVolumesBelow(wanted, workspace.Dir, jobs[0])
	}
}

// noteVolumesBelow is for Tekton, whose declared workspaces are volumes of their own under /workspace.
func (s *shaping) noteVolumesBelow(wanted claim, dir string, job runners.Container) {
	for _, mount := range job.VolumeMounts {
		if strings.HasPrefix(mount.MountPath, dir+"/") {
			s.skip(wanted.size.Field, "", fmt.Sprintf("%s is volume %q, and is not on the workspace's claim", mount.MountPath, mount.Name))
		}
	}
}

// dindStorage gives each Docker daemon a claim of its own at its data folder.
func (s *shaping) dindStorage() {
	wanted := claim{profiles.Setting{Field: "dind_storage_size", Quantity: s.profile.DindStorageSize}, "dind_storage_class", s.profile.DindStorageClass}
	daemons := s.Layout.With(runners.Dind)
	switch {
	case !wanted.size.IsSet():
		s.skipClaim(wanted, "a class needs dind_storage_size")
		return
	case len(daemons) == 0:
		s.skipClaim(wanted, noContainer(string(runners.Dind)))
	}
	for _, c := range daemons {
		dir, rootless := runners.DockerData(c.Container)
		name, mounted := volumeAt(c, dir)
		if !mounted {
			name = s.freeVolumeName("dind-storage")
		}
		if index := s.volumeIndex(name); index >= 0 && s.pod.Spec.Volumes[index].EmptyDir == nil {
			s.skipClaim(wanted, fmt.Sprintf("volume %q is already at %s, and is not an emptyDir", name, dir))
			continue
		}
		if !s.provide(name, wanted) {
			continue
		}
		s.mountVolume(wanted.size.Field, c, name, dir)
		if rootless || s.runAsUser(c) > 0 {
			s.makeWritable(wanted.size.Field, []runners.Container{c})
		}
	}
}
