package mutate

import (
	"fmt"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// These find where a cache goes in a pod, and mount it there.

// spotsInJobs returns the job containers that can have the cache at its path.
func (s *shaping) spotsInJobs(field string, cache *profiles.Cache) (spots []cacheSpot) {
	jobs, dir := s.Layout.With(runners.Job), path.Clean(cache.Path)
	if len(jobs) == 0 {
		s.skip(field, "", noJobReason)
	}
	for _, job := range jobs {
		volume, isTaken := volumeAt(job, dir)
		if isTaken && volume != cache.VolumeName() {
			s.skipMountAndWarn(field, job, "the container has its own mount at "+dir)
		} else if why := s.whyNoMount(job, spot{path: dir}); why != "" && !isTaken {
			s.skipMountAndWarn(field, job, why)
		} else {
			spots = append(spots, cacheSpot{job, dir})
		}
	}
	return spots
}

// spotInDaemon returns the data folder of the pod's first Docker daemon, unless that is on a volume which lasts.
func (s *shaping) spotInDaemon(field string, cache *profiles.Cache) []cacheSpot {
	daemons := s.Layout.Daemons()
	if len(daemons) == 0 {
		s.skip(field, "", noContainer(string(runners.Dind)))
		return nil
	}
	for _, other := range daemons[1:] {
		s.skip(field, other.Name, "one data folder serves one daemon")
	}
	c := daemons[0]
	daemon := s.daemonOf(c)
	workspace, _ := s.Layout.Workspace()
	holder := volumeOfData(c, daemon, s.ifScratch(workspace.Volume))
	index := s.volumeIndex(holder)
	switch {
	case holder == cache.VolumeName():
	case s.dataMayBeElsewhere(c, daemon, holder):
		s.skipAndWarn(field, whyNoDataFolder(c, daemon))
		return nil
	case holder != "" && (index < 0 || s.ifScratch(holder) == ""):
		s.skipAndWarn(field, fmt.Sprintf("volume %q already holds %s, and outlasts the pod", holder, daemon.Dir))
		return nil
	case s.whyNoMount(c, spot{path: daemon.Dir}) != "":
		s.skipAndWarn(field, s.whyNoMount(c, spot{path: daemon.Dir}))
		return nil
	}
	s.warnOfUncleanStop(cache, c)
	return []cacheSpot{{c, daemon.Dir}}
}

// warnOfUncleanStop warns where the exit code of the daemon's container, which decides whether its cache is kept, will
// not show a clean stop.
func (s *shaping) warnOfUncleanStop(cache *profiles.Cache, daemon runners.Container) {
	grace := s.pod.Spec.TerminationGracePeriodSeconds
	hasNoGrace := grace != nil && *grace == 0 && ptr.Deref(s.profile.TerminationGraceSeconds, 0) == 0
	switch {
	case daemon.Role != runners.Dind:
		s.warnf("container %q starts its own Docker daemon, so cache %q is kept whenever that container exits with 0; "+
			"stop the daemon before that, or run it in a container of its own", daemon.Name, cache.Name)
	case hasNoGrace:
		s.warnf("the pod's grace period is 0, so its Docker daemon is killed, and cache %q is never kept; "+
			"set termination_grace_seconds", cache.Name)
	}
}

// mountCache mounts the volume's folder. A daemon's own mount there, of a volume that ends with the pod, gives way.
func (s *shaping) mountCache(field, volume string, at cacheSpot) {
	mount := corev1.VolumeMount{Name: volume, MountPath: at.dir, SubPath: claimFolder}
	index := slices.IndexFunc(
		at.VolumeMounts,
		func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == at.dir },
	)
	switch {
	case index < 0:
		s.mount(field, at.Container, mount)
	case at.VolumeMounts[index].Name != volume:
		change := Change{
			Field: field, Container: at.Name, What: "mount at " + at.dir,
			Was: "volume " + at.VolumeMounts[index].Name, Value: "volume " + volume,
		}
		mount.MountPath = at.VolumeMounts[index].MountPath
		at.VolumeMounts[index] = mount
		pointer := at.Pointer + "/volumeMounts/" + strconv.Itoa(index)
		s.record(change, remove(pointer), add(pointer, mount))
	}
}
