package mutate

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// dindStorage puts each Docker daemon's data folder on a claim of its own.
func (s *shaping) dindStorage() {
	wanted := claim{
		profiles.Setting{Field: "dind_storage_size", Quantity: s.profile.DindStorageSize},
		"dind_storage_class",
		s.profile.DindStorageClass,
	}
	daemons := s.Layout.Daemons()
	switch {
	case !wanted.size.IsSet():
		s.skipClaim(wanted, "a class needs dind_storage_size")
		return
	case len(daemons) == 0:
		s.skipClaim(wanted, noContainer(string(runners.Dind)))
	}
	workspace, _ := s.Layout.Workspace()
	for _, c := range daemons {
		s.claimForDaemon(wanted, c, s.ifScratch(workspace.Volume))
	}
}

// claimForDaemon takes the name of the workspace's volume, if that ends with the pod.
func (s *shaping) claimForDaemon(wanted claim, c runners.Container, workspace string) {
	const showIt = "give the daemon --data-root, or mount an emptyDir at its data folder"
	daemon := s.daemonOf(c)
	name := volumeOfData(c, daemon, workspace)
	if daemon.Dir == "" || daemon.Doubt != "" && name == "" && s.hasVolumeOfItsOwn(c) {
		remedy := "give the daemon --data-root with a plain path"
		if c.Role != runners.Dind {
			remedy = "mount an emptyDir at /var/lib/docker, or " + remedy
		}
		s.skipClaimAndWarn(wanted,
			fmt.Sprintf("the data folder of container %q cannot be told, since %s; %s", c.Name, daemon.Doubt, remedy))
		return
	}
	isNew := name == ""
	switch index := s.volumeIndex(name); {
	case isNew:
		name = s.freeVolumeName("dind-storage")
	case index >= 0 && s.pod.Spec.Volumes[index].EmptyDir != nil:
	case s.profile.WorkspaceSize.IsSet() && name == workspace:
		s.skipClaimAndWarn(
			wanted,
			fmt.Sprintf(
				"volume %q holds both the workspace and %s, and has workspace_size; give the daemon an emptyDir of its own",
				name,
				daemon.Dir,
			),
		)
		return
	default:
		s.skipClaim(wanted, fmt.Sprintf("volume %q already holds %s, and is not an emptyDir", name, daemon.Dir))
		s.keepMountedByFolder(wanted.size.Field, name)
		return
	}
	if !s.provide(name, wanted) {
		return
	}
	if isNew {
		s.mountVolume(wanted.size.Field, c, name, daemon.Dir)
	}
	if isNew && daemon.Doubt != "" {
		s.Warnings = append(
			s.Warnings,
			fmt.Sprintf(
				"the claim of %s is at %s, Docker's default, but for container %q %s; to be sure, %s",
				wanted.size.Field,
				daemon.Dir,
				c.Name,
				daemon.Doubt,
				showIt,
			),
		)
	}
	if name != workspace || !s.Layout.SharesWorkspace() {
		s.mountByFolder(wanted.size.Field, name)
	}
	s.makeWritable(wanted.size.Field, name)
}

// daemonOf counts the profile's own mounts, which come later and may hold a daemon.json.
func (s *shaping) daemonOf(c runners.Container) runners.Daemon {
	final := *c.Container
	final.VolumeMounts = slices.Clone(c.VolumeMounts)
	for _, mount := range s.profile.Mounts {
		if mount.Reaches(string(c.Role)) {
			final.VolumeMounts = append(final.VolumeMounts, corev1.VolumeMount{MountPath: mount.Path})
		}
	}
	if c.Role == runners.Dind {
		return runners.DaemonOf(s.pod, &final)
	}
	return runners.OwnDaemonOf(s.pod, &final)
}

// volumeOfData returns the volume that stands for the daemon's data, or "" if that needs a new one.
func volumeOfData(c runners.Container, daemon runners.Daemon, workspace string) string {
	if name, exact := volumeAt(c, daemon.Dir); exact {
		return name
	}
	above := runners.MountHolding(c.Container, daemon.Dir)
	if above == nil || daemon.InImageVolume || above.Name == workspace {
		return ""
	}
	return above.Name
}

// ifScratch returns the name of a volume that ends with the pod, and "" for any other.
func (s *shaping) ifScratch(name string) string {
	if index := s.volumeIndex(
		name,
	); index < 0 ||
		s.pod.Spec.Volumes[index].EmptyDir == nil && s.pod.Spec.Volumes[index].Ephemeral == nil {
		return ""
	}
	return name
}

// hasVolumeOfItsOwn reports whether the daemon can write to a volume that no job uses. People who move its data mount one for that.
func (s *shaping) hasVolumeOfItsOwn(daemon runners.Container) bool {
	return slices.ContainsFunc(daemon.VolumeMounts, func(own corev1.VolumeMount) bool {
		usesIt := func(job runners.Container) bool {
			return slices.ContainsFunc(job.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == own.Name })
		}
		isSystems := slices.ContainsFunc(
			[]string{
				"/etc",
				"/certs",
				"/run",
				"/var/run",
				"/dev",
				"/sys",
				"/lib/modules",
				"/tekton",
				"/home/runner/externals",
			},
			func(folder string) bool { return runners.Holds(folder, path.Clean(own.MountPath)) },
		)
		return !isSystems && !s.spotOf(own).readOnly && !slices.ContainsFunc(s.Layout.With(runners.Job), usesIt)
	})
}
