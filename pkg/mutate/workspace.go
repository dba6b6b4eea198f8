package mutate

import (
	"cmp"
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
	wanted := claim{
		size:       profiles.Setting{Field: "workspace_size", Quantity: s.profile.WorkspaceSize},
		classField: "workspace_storage_class",
		class:      s.profile.WorkspaceStorageClass,
	}
	if !wanted.size.IsSet() && wanted.class == "" {
		return
	}
	workspace, hasJob := s.Layout.Workspace()
	index := s.volumeIndex(workspace.Volume)
	switch {
	case !hasJob:
		s.skipClaim(wanted, noJobReason)
	case index >= 0 && s.pod.Spec.Volumes[index].Ephemeral != nil:
		s.resize(index, wanted)
		s.keepMountedByFolder(wanted.size.Field, workspace.Volume)
	case !wanted.size.IsSet():
		const why = "a class without workspace_size changes only a workspace that is already an ephemeral claim"
		s.skipClaim(wanted, why)
	case index >= 0 && s.pod.Spec.Volumes[index].EmptyDir == nil:
		const why = "the workspace, volume %q, is not an emptyDir and may carry data between pods"
		s.skipClaim(wanted, fmt.Sprintf(why, workspace.Volume))
	default:
		s.newWorkspace(wanted, workspace)
	}
}

func (s *shaping) newWorkspace(wanted claim, workspace runners.Workspace) {
	name := cmp.Or(workspace.Volume, s.freeVolumeName(workspace.UsualName))
	jobs := s.Layout.With(runners.Job)
	if !s.provide(name, wanted) {
		return
	}
	if workspace.Volume == "" {
		// The daemon resolves `docker run -v` paths in its own container.
		for _, c := range slices.Concat(jobs, s.Layout.With(runners.Dind)) {
			s.mountVolume(wanted.size.Field, c, name, workspace.Dir)
		}
	}
	if !s.Layout.SharesWorkspace() {
		s.mountByFolder(wanted.size.Field, name)
	}
	s.makeWritable(wanted.size.Field, name)

	// Tekton's declared workspaces are volumes of their own under /workspace.
	for _, mount := range jobs[0].VolumeMounts {
		if mount.Name != name && strings.HasPrefix(mount.MountPath, workspace.Dir+"/") {
			why := fmt.Sprintf("%s is volume %q, and is not on the workspace's claim", mount.MountPath, mount.Name)
			s.skip(wanted.size.Field, "", why)
		}
	}
	s.noteWorkElsewhere(wanted, name, workspace.Dir)
}

// noteWorkElsewhere names the jobs whose workingDir is not on the claim. A claim
// is never mounted at a workingDir, where it would hide the files of the image.
func (s *shaping) noteWorkElsewhere(wanted claim, volume, claimDir string) {
	jobs := s.Layout.With(runners.Job)
	elsewhere := 0
	for _, job := range jobs {
		dir := s.Layout.WorkingDir(job)
		if mount := runners.MountHolding(job.Container, dir); dir != "" && (mount == nil || mount.Name != volume) {
			s.skip(wanted.size.Field, job.Name, "its workingDir, "+dir+", is not on the workspace's claim")
			elsewhere++
		}
	}
	if elsewhere == len(jobs) {
		s.warnf("the claim of %s is at %s, but the job works in %s; "+
			"work under %[2]s, or mount an emptyDir at the job's own folder, and that becomes the claim",
			wanted.size.Field, claimDir, s.Layout.WorkingDir(jobs[0]))
	}
}
