package mutate

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// mountPrefix begins the name of each volume that mounts adds.
const mountPrefix = "podtailor-"

// mounts adds each of the profile's mounts to the containers of its roles that have nothing at that path.
func (s *shaping) mounts() {
	for i, wanted := range s.profile.Mounts {
		field := indexed("mounts", i)
		reached := false
		for _, c := range s.Layout.Containers {
			if wanted.Reaches(string(c.Role)) {
				reached = true
				s.mountInto(c, field, wanted)
			}
		}
		if !reached {
			s.skip(field, "", "the pod has no container of these roles")
		}
	}
}

func (s *shaping) mountInto(c runners.Container, field string, wanted profiles.Mount) {
	volume, source := s.volumeFor(wanted)
	mount := corev1.VolumeMount{
		Name:      volume.Name,
		MountPath: path.Clean(wanted.Path),
		SubPath:   wanted.SubPath,
		ReadOnly:  wanted.ReadOnly,
	}
	if _, taken := volumeAt(c, mount.MountPath); taken {
		s.skip(field, c.Name, "the container has its own mount at "+mount.MountPath)
		return
	}
	if slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume.Name }) {
		s.skip(field, c.Name, "the container uses this claim as a block device")
		return
	}
	if why := s.whyNoMount(c, spotAt(mount, &volume.VolumeSource)); why != "" {
		s.skipMountAndWarn(field, c, why)
		return
	}
	if s.volumeIndex(volume.Name) < 0 {
		change := Change{Field: field, What: "volume " + volume.Name, Value: source}
		s.record(change, push("/spec/volumes", &s.pod.Spec.Volumes, volume))
	}
	s.mount(field, c, mount)
}

func (s *shaping) skipMountAndWarn(field string, c runners.Container, why string) {
	s.skip(field, c.Name, why)
	s.warnf("%s was left out of container %q: %s", field, c.Name, why)
}

// volumeFor returns the volume of a mount's source, which the pod may have already, and a description of it.
func (s *shaping) volumeFor(wanted profiles.Mount) (volume corev1.Volume, source string) {
	switch {
	case wanted.ConfigMap != "":
		source = "ConfigMap " + wanted.ConfigMap
		volume.ConfigMap = &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: wanted.ConfigMap},
		}
	case wanted.Secret != "":
		source = "Secret " + wanted.Secret
		volume.Secret = &corev1.SecretVolumeSource{SecretName: wanted.Secret}
	case wanted.EmptyDir != nil:
		// The path is part of the name, so that two folders are two volumes.
		source = "an empty folder for " + path.Clean(wanted.Path)
		volume.EmptyDir = &corev1.EmptyDirVolumeSource{}
		if size := wanted.EmptyDir.Size; size.IsSet() {
			source = source + ", of " + size.String()
			volume.EmptyDir.SizeLimit = new(size.Value())
		}
		if wanted.EmptyDir.Memory {
			source += ", in memory"
			volume.EmptyDir.Medium = corev1.StorageMediumMemory
		}
	default:
		source = "claim " + wanted.Claim
		// The kubelet cannot mount one claim as two volumes of a pod.
		if existing := s.volumeOfClaim(wanted.Claim); existing != "" {
			return s.pod.Spec.Volumes[s.volumeIndex(existing)], source
		}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: wanted.Claim}
	}
	// Naming the volume after its source lets a second pass, or a second mount, find it.
	sum := sha256.Sum256([]byte(source))
	volume.Name = mountPrefix + hex.EncodeToString(sum[:5])
	return volume, source
}

func (s *shaping) mount(field string, c runners.Container, mount corev1.VolumeMount) {
	change := Change{
		Field:     field,
		Container: c.Name,
		What:      "mount at " + mount.MountPath,
		Value:     "volume " + mount.Name,
	}
	s.record(change, push(c.Pointer+"/volumeMounts", &c.VolumeMounts, mount))
}

// mountVolume mounts a whole volume, unless the container has something at that folder or could not start with it.
func (s *shaping) mountVolume(field string, c runners.Container, volume, dir string) {
	if _, taken := volumeAt(c, dir); taken {
		return
	}
	if why := s.whyNoMount(c, spot{path: dir}); why != "" {
		s.skipMountAndWarn(field, c, why)
		return
	}
	s.mount(field, c, corev1.VolumeMount{Name: volume, MountPath: dir})
}

// volumeAt returns the volume that the container has at a clean path.
func volumeAt(c runners.Container, dir string) (string, bool) {
	for _, mount := range c.VolumeMounts {
		if path.Clean(mount.MountPath) == dir {
			return mount.Name, true
		}
	}
	for _, device := range c.VolumeDevices {
		if path.Clean(device.DevicePath) == dir {
			return device.Name, true
		}
	}
	return "", false
}

// volumeIndex returns the index of the pod's volume of that name, or -1. It first adds any new volumes to its cache.
func (s *shaping) volumeIndex(name string) int {
	for volumes := s.pod.Spec.Volumes; s.indexed < len(volumes); s.indexed++ {
		put(&s.volumeIndexes, volumes[s.indexed].Name, s.indexed)
	}
	if index, found := s.volumeIndexes[name]; found && name != "" {
		return index
	}
	return -1
}

func (s *shaping) volumeOfClaim(claimName string) string {
	for i := range s.pod.Spec.Volumes {
		volume := &s.pod.Spec.Volumes[i]
		if volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claimName {
			return volume.Name
		}
	}
	return ""
}

func (s *shaping) freeVolumeName(base string) string {
	name := base
	for n := 2; s.volumeIndex(name) >= 0; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}
