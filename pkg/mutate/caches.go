package mutate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// caches gives the pod a volume for each of the profile's caches: the claim that it has been lent, or else an empty
// folder. A Docker daemon that goes without is left as it is.
func (s *shaping) caches() {
	var loans []Loan
	// The folders come first. They may give the pod an fsGroup, on which the pool of a Docker cache depends.
	for _, isDocker := range [...]bool{false, true} {
		for i := range s.profile.Caches {
			if cache := &s.profile.Caches[i]; cache.Docker == isDocker {
				loans = append(loans, s.cache(indexed("caches", i), cache)...)
			}
		}
	}
	s.dropOtherClaims(loans)
	s.noteLoans(loans)
}

// cacheSpot is a container that gets a cache, and where.
type cacheSpot struct {
	runners.Container
	dir string
}

// cache applies one cache, and returns the pod's loan of it. There is none if no container can mount it.
func (s *shaping) cache(field string, cache *profiles.Cache) []Loan {
	spots := s.spotsInJobs
	if cache.Docker {
		spots = s.spotInDaemon
	}
	found := spots(field, cache)
	if noted, isNoted := s.notedLoan(cache); len(found) == 0 && isNoted && noted.Claim == "" {
		// A daemon that went without may since have got a mount of the profile's there. The note stays as it is.
		return []Loan{noted}
	}
	if len(found) == 0 {
		return nil
	}
	volume := cache.VolumeName()
	loan := s.loanOf(field, cache)
	mayGetAClaim := loan.Claim != "" || s.wishesFor(cache)
	if loan.Result == Without && s.Loans.ByCache[cache.Name].Result == Without {
		s.warnf("the job goes without cache %q, since %s", cache.Name, loan.WhyNone)
	}
	hasMount := writesTo(found[0].Container, volume)
	if cache.Docker && loan.Claim == "" && !hasMount {
		return []Loan{loan}
	}
	s.setCacheVolume(field, volume, loan.Claim)
	for _, spot := range found {
		s.mountCache(field, volume, spot)
	}
	// Any user can write to an empty folder, so a job that never gets a claim keeps its security context.
	if mayGetAClaim {
		s.makeWritable(field, volume)
		s.keepOwners(field)
	}
	return []Loan{loan}
}

// wishesFor reports whether the pod may ask for a claim of the cache.
func (s *shaping) wishesFor(cache *profiles.Cache) bool {
	isOpen := func(wish CacheWish) bool { return wish.Cache == cache && wish.WhyNone == "" }
	return slices.ContainsFunc(s.CacheWishes, isOpen)
}

// loanOf records the pod's wish for the cache, and returns what the pod gets.
func (s *shaping) loanOf(field string, cache *profiles.Cache) Loan {
	job := s.Job
	job.Pod = s.pod
	wish := CacheWish{Field: field, Cache: cache}
	wish.Pool, wish.WhyNone = cache.PoolFor(s.profile.Name, job)
	isForThisJob := wish.WhyNone == ""
	wish.Pool.Arch = s.architecture()
	if group := s.podContext().FSGroup; cache.Docker && group != nil {
		wish.Pool.Group = strconv.FormatInt(*group, 10)
	}
	loan, _ := s.notedLoan(cache)
	claim := s.claimOfVolume(cache.VolumeName())
	isOwnPools := isForThisJob && wish.Pool.MayMount(claim)
	isWritten := s.Owners.WroteVolume(cache.VolumeName())
	_, hasBeenHere := s.pod.Annotations[profiles.CachesAnnotation]
	switch {
	case claim != "" && isWritten && !isOwnPools:
		return Loan{Cache: cache.Name, Claim: claim} // It stays, so that validation refuses the pod.
	case !isForThisJob:
		loan = Loan{Cache: cache.Name}
	case claim != "" && isWritten && s.Owners.AreKnown():
		wish.WhyNone = "the pod is a copy of one that had a volume"
	case s.isPinned():
		wish.WhyNone = pinnedReason
	case cache.Docker && ptr.Deref(s.podContext().FSGroupChangePolicy, "") == corev1.FSGroupChangeAlways:
		wish.WhyNone = "its fsGroupChangePolicy is Always, which would change the files of Docker's layers"
	case isOwnPools && loan.Claim == claim:
		wish.Held = claim
	case claim == "" && loan.Claim == "" && hasBeenHere:
		// The API server is calling us a second time, which takes nothing.
		return loan
	case hasBeenHere || s.volumeIndex(cache.VolumeName()) >= 0:
		wish.WhyNone = "the pod has been shaped before"
	}
	s.CacheWishes = append(s.CacheWishes, wish)
	switch answer, isAnswered := s.Loans.ByCache[cache.Name]; {
	case !isForThisJob:
		return loan
	case wish.WhyNone != "":
		return Loan{Cache: cache.Name, Result: Without, WhyNone: wish.WhyNone}
	case isAnswered:
		return answer
	}
	return loan
}

func (s *shaping) podContext() corev1.PodSecurityContext {
	return ptr.Deref(s.pod.Spec.SecurityContext, corev1.PodSecurityContext{})
}

// architecture returns the one that the shaped pod selects, or "".
func (s *shaping) architecture() string {
	selector := s.pod.Spec.NodeSelector
	selected := cmp.Or(selector[corev1.LabelArchStable], selector["beta.kubernetes.io/arch"])
	for _, required := range s.profile.RequiredNodeAffinity {
		if required.Key == corev1.LabelArchStable && required.Operator == "In" && len(required.Values) == 1 {
			selected = cmp.Or(selected, required.Values[0])
		}
	}
	affinity := ptr.Deref(ptr.Deref(s.pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	var ofTerms []string
	required := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{})
	for _, term := range required.NodeSelectorTerms {
		ofTerms = append(ofTerms, onlyValue(term, corev1.LabelArchStable))
	}
	ofTerms = slices.Compact(ofTerms)
	if len(ofTerms) == 1 {
		return cmp.Or(selected, ofTerms[0])
	}
	return selected
}

// claimOfVolume returns the name of the claim behind one of the pod's volumes, or "".
func (s *shaping) claimOfVolume(name string) string {
	if index := s.volumeIndex(name); index >= 0 && s.pod.Spec.Volumes[index].PersistentVolumeClaim != nil {
		return s.pod.Spec.Volumes[index].PersistentVolumeClaim.ClaimName
	}
	return ""
}

// setCacheVolume adds a cache's volume, which is an empty folder if there is no claim. Of a volume that is there
// already, it only ever takes the claim away.
func (s *shaping) setCacheVolume(field, name, claim string) {
	volume := corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
	change := Change{Field: field, What: "volume " + name, Value: "an empty folder", Why: "unless it is lent a claim"}
	if claim != "" {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}
		volume.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: source}
		change.Value, change.Why = "claim "+claim, ""
	}
	switch index := s.volumeIndex(name); {
	case index < 0:
		s.record(change, push("/spec/volumes", &s.pod.Spec.Volumes, volume))
	case claim == "" && s.claimOfVolume(name) != "":
		change.Was = "claim " + s.claimOfVolume(name)
		s.pod.Spec.Volumes[index] = volume
		pointer := volumePointer(index)
		s.record(change, remove(pointer+"/persistentVolumeClaim"), add(pointer+"/emptyDir", struct{}{}))
	}
}

// dropOtherClaims takes away the claims that an earlier call gave, under a revision that had caches which this one
// lacks.
func (s *shaping) dropOtherClaims(loans []Loan) {
	for i := range s.pod.Spec.Volumes {
		name := s.pod.Spec.Volumes[i].Name
		cache, isOurs := strings.CutPrefix(name, profiles.CachePrefix)
		isLent := slices.ContainsFunc(loans, func(l Loan) bool { return l.Cache == cache })
		if isOurs && !isLent && !s.Owners.WroteVolume(name) {
			s.setCacheVolume("caches", name, "")
		}
	}
}

// keepOwners keeps the kubelet from changing every file of a cache each time that it mounts it.
func (s *shaping) keepOwners(field string) {
	spec := &s.pod.Spec
	if s.podContext().FSGroupChangePolicy != nil || spec.OS != nil && spec.OS.Name == corev1.Windows {
		return
	}
	const pointer, policy = "/spec/securityContext/fsGroupChangePolicy", corev1.FSGroupChangeOnRootMismatch
	operations := ensure(nil, "/spec/securityContext", &spec.SecurityContext)
	operations = append(operations, setOptional(pointer, &spec.SecurityContext.FSGroupChangePolicy, policy))
	const why = "so that the cache's files keep their owners and modes"
	s.record(Change{Field: field, What: "fsGroupChangePolicy", Value: string(policy), Why: why}, operations...)
}
