package validate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// cacheClaims refuses a pod that reaches the claim of a cache in any way that admission did not give it. It compares
// names, since a claim's name holds the hash of the jobs that may mount it.
func (j *judging) cacheClaims() {
	for i := range j.Pod.Spec.Volumes {
		volume := &j.Pod.Spec.Volumes[i]
		if claim := volume.PersistentVolumeClaim; claim != nil && isCacheClaim(claim.ClaimName) {
			j.judgeCacheClaim(volume.Name, claim.ClaimName)
		}
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		// Kubernetes names such a claim after the pod and the volume.
		if isCacheClaim(cmp.Or(j.Pod.Name, j.Pod.GenerateName) + "-" + volume.Name) {
			j.Faults = append(j.Faults, Fault{
				Field:   "caches",
				Message: fmt.Sprintf("the claim of volume %.63q would be named like the claim of a cache", volume.Name),
				Remedy:  "give the pod a name that does not begin with podtailor",
			})
		}
		spec := &volume.Ephemeral.VolumeClaimTemplate.Spec
		if source := spec.DataSource; source != nil && isCacheClaim(source.Name) {
			j.reachesCache(volume.Name, source.Name)
		} else if source := spec.DataSourceRef; source != nil && isCacheClaim(source.Name) {
			j.reachesCache(volume.Name, source.Name)
		}
	}
}

func isCacheClaim(name string) bool { return strings.HasPrefix(name, profiles.CachePrefix) }

func (j *judging) reachesCache(volume, claim string) {
	j.Faults = append(j.Faults, Fault{
		Field: "caches",
		Message: fmt.Sprintf(
			"volume %.63q refers to %.253q, the claim of a cache, as podtailor did not give it",
			volume,
			claim,
		),
		Remedy: "leave it out; a job gets a cache from the caches of its profile",
	})
}

func (j *judging) judgeCacheClaim(volume, claim string) {
	job := j.Job
	job.Pod = j.Pod
	gives := func(p *profiles.Profile) bool {
		i := slices.IndexFunc(p.Caches, func(c profiles.Cache) bool { return c.VolumeName() == volume })
		if i < 0 {
			return false
		}
		pool, whyNone := p.Caches[i].PoolFor(p.Name, job)
		// A preview that does not know the requester cannot work out the name.
		isItsPools := whyNone == "" && (job.AnyRequester || pool.MayMount(claim))
		return isItsPools && j.mountsOnlyAsGiven(&p.Caches[i])
	}
	isWritten := j.owners().AreKnown() && j.owners().WroteVolume(volume)
	if isWritten || !j.isGiven(gives) {
		j.reachesCache(volume, claim)
	}
}

// mountsOnlyAsGiven reports whether the pod's own containers have only the cache's folder, and only where it belongs.
// Another webhook may copy a job's mounts into its sidecar as it likes.
func (j *judging) mountsOnlyAsGiven(cache *profiles.Cache) bool {
	isOther := func(m corev1.VolumeMount) bool {
		isElsewhere := !cache.Docker && path.Clean(m.MountPath) != path.Clean(cache.Path)
		return m.Name == cache.VolumeName() && (m.SubPath == "" || isElsewhere)
	}
	return !slices.ContainsFunc(runners.Containers(j.Pod), func(c runners.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, isOther) && !j.owners().Injected(c)
	})
}
