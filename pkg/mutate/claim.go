package mutate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// claim is an ephemeral volume that the profile wants.
type claim struct {
	size              profiles.Setting
	classField, class string
}

func (s *shaping) skipClaim(wanted claim, why string) {
	if wanted.size.IsSet() {
		s.skip(wanted.size.Field, "", why)
	}
	if wanted.class != "" {
		s.skip(wanted.classField, "", why)
	}
}

func (s *shaping) skipClaimAndWarn(wanted claim, why string) {
	s.skipClaim(wanted, why)
	s.warnf("%s was not applied: %s", wanted.size.Field, why)
}

func volumePointer(index int) string { return "/spec/volumes/" + strconv.Itoa(index) }

// provide makes the named volume an ephemeral claim, converting the emptyDir of that name if there is one. If it
// cannot, it records why and returns false.
func (s *shaping) provide(name string, wanted claim) bool {
	// A second pass must not take the profile's own empty_dir for the workspace or a daemon's data.
	if strings.HasPrefix(name, mountPrefix) {
		s.skipClaim(wanted, fmt.Sprintf("volume %q is one of the profile's mounts", name))
		return false
	}
	if strings.HasPrefix(name, profiles.CachePrefix) {
		s.skipClaim(wanted, fmt.Sprintf("volume %q is one of the profile's caches", name))
		return false
	}
	if why := s.whyNoClaim(name); why != "" {
		s.skipClaimAndWarn(wanted, why)
		return false
	}
	size, why := s.claimSize(name, wanted)
	source := func() *corev1.EphemeralVolumeSource {
		return &corev1.EphemeralVolumeSource{
			VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: size},
				},
			}},
		}
	}
	change := Change{
		Field: wanted.size.Field,
		What:  "volume " + name,
		Value: "an ephemeral claim of " + size.String(),
		Why:   why,
	}

	// The pod and the patch each get their own value, since setClass goes on to change the pod's.
	volumes := &s.pod.Spec.Volumes
	index := s.volumeIndex(name)
	if index >= 0 {
		change.Was = "an emptyDir"
		pointer := volumePointer(index)
		s.record(change, remove(pointer+"/emptyDir"), add(pointer+"/ephemeral", source()))
	} else {
		index = len(*volumes)
		volume := corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Ephemeral: source()}}
		s.record(change, push("/spec/volumes", volumes, volume))
	}
	(*volumes)[index].VolumeSource = corev1.VolumeSource{Ephemeral: source()}
	s.setClass(index, wanted)
	return true
}

// whyNoClaim names what would make a new claim invalid, or keep it from ever binding.
func (s *shaping) whyNoClaim(volume string) string {
	claimName := s.pod.Name + "-" + volume
	switch {
	case s.isPinned():
		return pinnedReason
	case len(claimName) > validation.DNS1123SubdomainMaxLength:
		return "the pod's name is too long to be part of a claim's"
	case strings.HasPrefix(cmp.Or(s.pod.Name, s.pod.GenerateName)+"-"+volume, profiles.CachePrefix):
		return "with this pod's name, the claim would be named like a cache's"
	case s.pod.Name != "" && s.volumeOfClaim(claimName) != "":
		return "the pod already uses a claim named " + claimName
	}
	return ""
}

// claimSize fits the profile's size to the namespace's LimitRanges for claims.
func (s *shaping) claimSize(volume string, wanted claim) (size resource.Quantity, why string) {
	size = wanted.size.Value()
	allowed := s.bounds(corev1.LimitTypePersistentVolumeClaim, corev1.ResourceStorage)
	fitted := max(min(amountOf(size), allowed.most), allowed.least)
	if fitted == amountOf(size) {
		return size, ""
	}
	size = fitted.quantity(corev1.ResourceStorage)
	s.warnf("volume %q: the claim is %s, not %s %s, to fit the namespace's LimitRange",
		volume, size.String(), wanted.size.Field, wanted.size.Quantity)
	return size, byLimitRange
}

// resize applies size and class, each on its own, to a volume that is already ephemeral.
func (s *shaping) resize(index int, wanted claim) {
	volume := &s.pod.Spec.Volumes[index]
	if volume.Ephemeral.VolumeClaimTemplate == nil {
		return // The API server refuses such a volume.
	}
	if wanted.size.IsSet() {
		size, why := s.claimSize(volume.Name, wanted)
		requests := &volume.Ephemeral.VolumeClaimTemplate.Spec.Resources.Requests
		if requests.Storage().Cmp(size) == 0 {
			s.alreadySo(wanted.size.Field, "")
		} else if len(*requests) > 0 {
			change := Change{
				Field: wanted.size.Field, What: "size of volume " + volume.Name,
				Was: requests.Storage().String(), Value: size.String(), Why: why,
			}
			pointer := claimPointer(index) + "/resources/requests"
			s.record(change, setQuantity(pointer, requests, corev1.ResourceStorage, size))
		}
	}
	s.setClass(index, wanted)
}

func claimPointer(index int) string {
	return volumePointer(index) + "/ephemeral/volumeClaimTemplate/spec"
}

// setClass gives an ephemeral volume the profile's storage class. If the profile has none it writes nothing, since ""
// would mean no class, not the default one.
func (s *shaping) setClass(index int, wanted claim) {
	volume := &s.pod.Spec.Volumes[index]
	class := &volume.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName
	switch wanted.class {
	case "":
	case ptr.Deref(*class, ""):
		s.alreadySo(wanted.classField, "")
	default:
		change := Change{
			Field: wanted.classField,
			What:  "class of volume " + volume.Name,
			Was:   ptr.Deref(*class, ""),
			Value: wanted.class,
		}
		s.record(change, setOptional(claimPointer(index)+"/storageClassName", class, wanted.class))
	}
}

// makeWritable sets fsGroup, because a fresh claim, unlike an emptyDir, is
// writable by root alone. The image's user is unknown here, but the kubelet
// adds fsGroup to the groups of any user.
func (s *shaping) makeWritable(field, volume string) {
	spec := &s.pod.Spec
	context := s.podContext()
	// Jobs come first, since the first writer's group is the one used.
	writers := slices.Concat(s.Layout.With(runners.Job), s.Layout.Containers)
	writers = slices.DeleteFunc(writers, func(c runners.Container) bool { return !writesTo(c, volume) || s.isRoot(c) })
	isWindows := spec.OS != nil && spec.OS.Name == corev1.Windows
	if context.FSGroup != nil || len(writers) == 0 || isWindows {
		return
	}
	own := ptr.Deref(writers[0].SecurityContext, corev1.SecurityContext{})
	group := cmp.Or(ptr.Deref(own.RunAsGroup, 0), ptr.Deref(context.RunAsGroup, 0), s.Layout.Group())

	operations := ensure(nil, "/spec/securityContext", &spec.SecurityContext)
	operations = append(operations, setOptional("/spec/securityContext/fsGroup", &spec.SecurityContext.FSGroup, group))
	if context.FSGroupChangePolicy == nil {
		// Otherwise the kubelet would walk every file of the pod's other claims at each start.
		const pointer = "/spec/securityContext/fsGroupChangePolicy"
		policy := &spec.SecurityContext.FSGroupChangePolicy
		operations = append(operations, setOptional(pointer, policy, corev1.FSGroupChangeOnRootMismatch))
	}
	change := Change{
		Field: field,
		What:  "fsGroup",
		Value: strconv.FormatInt(group, 10),
		Why:   "so that a non-root user can write to the new volume",
	}
	s.record(change, operations...)
}

func writesTo(c runners.Container, volume string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
		return m.Name == volume && !m.ReadOnly
	})
}

// isRoot reports whether the container is known to run as root. A Docker daemon does, unless it is rootless. Any other
// container whose user the pod does not show counts as non-root.
func (s *shaping) isRoot(c runners.Container) bool {
	return runners.RunsAsRoot(s.pod, c.Container) ||
		c.Role == runners.Dind && !runners.DaemonOf(s.pod, c.Container).Rootless
}
