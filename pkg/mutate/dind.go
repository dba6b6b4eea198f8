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
		size:       profiles.Setting{Field: "dind_storage_size", Quantity: s.profile.DindStorageSize},
		classField: "dind_storage_class",
		class:      s.profile.DindStorageClass,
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

// claimForDaemon puts one daemon's data folder on a claim, or records why it cannot. workspace names the workspace's
// volume if that ends with the pod, and is "" otherwise.
func (s *shaping) claimForDaemon(wanted claim, c runners.Container, workspace string) {
	const showIt = "give the daemon --data-root, or mount an emptyDir at its data folder"
	daemon := s.daemonOf(c)
	name := volumeOfData(c, daemon, workspace)
	if s.dataMayBeElsewhere(c, daemon, name) {
		s.skipClaimAndWarn(wanted, whyNoDataFolder(c, daemon))
		return
	}
	isNew := name == ""
	switch index := s.volumeIndex(name); {
	case isNew:
		name = s.freeVolumeName("dind-storage")
	case index >= 0 && s.pod.Spec.Volumes[index].EmptyDir != nil:
		// The emptyDir becomes the claim.
	case s.profile.WorkspaceSize.IsSet() && name == workspace:
		why := fmt.Sprintf("volume %q holds both the workspace and %s, and has workspace_size; "+
			"give the daemon an emptyDir of its own", name, daemon.Dir)
		s.skipClaimAndWarn(wanted, why)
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
		s.warnf("the claim of %s is at %s, Docker's default, but for container %q %s; to be sure, %s",
			wanted.size.Field, daemon.Dir, c.Name, daemon.Doubt, showIt)
	}
	if name != workspace || !s.Layout.SharesWorkspace() {
		s.mountByFolder(wanted.size.Field, name)
	}
	s.makeWritable(wanted.size.Field, name)
}

// dataMayBeElsewhere reports whether the pod does not show where a daemon keeps its data. holder is the result of
// volumeOfData.
func (s *shaping) dataMayBeElsewhere(c runners.Container, daemon runners.Daemon, holder string) bool {
	return daemon.Dir == "" || daemon.Doubt != "" && holder == "" && s.hasVolumeOfItsOwn(c)
}

func whyNoDataFolder(c runners.Container, daemon runners.Daemon) string {
	remedy := "give the daemon --data-root with a plain path"
	if c.Role != runners.Dind {
		remedy = "mount an emptyDir at /var/lib/docker, or " + remedy
	}
	return fmt.Sprintf("the data folder of container %q cannot be told, since %s; %s", c.Name, daemon.Doubt, remedy)
}

// daemonOf works out where the container's daemon will keep its data. It includes the profile's mounts, which a later
// rule adds, since one of them may hold a daemon.json.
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

// volumeOfData returns the volume that holds the daemon's data, or "" if the data needs a new one.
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
	index := s.volumeIndex(name)
	if index < 0 {
		return ""
	}
	if volume := &s.pod.Spec.Volumes[index]; volume.EmptyDir == nil && volume.Ephemeral == nil {
		return ""
	}
	return name
}

// systemFolders hold mounts that are never meant for a daemon's data.
var systemFolders = []string{
	"/etc", "/certs", "/run", "/var/run", "/dev", "/sys", "/lib/modules", "/tekton", "/home/runner/externals",
}

// hasVolumeOfItsOwn reports whether the daemon can write to a volume that no job uses. That suggests that its data
// folder has been moved there.
func (s *shaping) hasVolumeOfItsOwn(daemon runners.Container) bool {
	return slices.ContainsFunc(daemon.VolumeMounts, func(own corev1.VolumeMount) bool {
		usesIt := func(job runners.Container) bool {
			return slices.ContainsFunc(job.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == own.Name })
		}
		isSystems := slices.ContainsFunc(systemFolders, func(folder string) bool {
			return runners.Holds(folder, path.Clean(own.MountPath))
		})
		return !isSystems && !s.spotOf(own).readOnly && !slices.ContainsFunc(s.Layout.With(runners.Job), usesIt)
	})
}
