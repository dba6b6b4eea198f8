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

// mounts adds each of the profile's mounts to the containers of its roles that have nothing at that path.
func (s *shaping) mounts() {
	for i, wanted := range s.profile.Mounts {
		field, dir, reached := indexed("mounts", i), path.Clean(wanted.Path), false
		for _, c := range s.Layout.Containers {
			if !wanted.Reaches(string(c.Role)) {
				continue
			}
			reached = true
			if _, taken := volumeAt(c, dir); taken {
				s.skip(field, c.Name, "the container has its own mount at "+dir)
				continue
			}
			volume := s.volumeFor(field, wanted)
			if slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume }) {
				s.skip(field, c.Name, "the container uses this claim as a block device")
				continue
			}
			s.mount(field, c, corev1.VolumeMount{Name: volume, MountPath: dir, SubPath: wanted.SubPath, ReadOnly: wanted.ReadOnly})
		}
		if !reached {
			s.skip(field, "", "the pod has no container of these roles")
		}
	}
}

// volumeFor returns the volume of a mount's source, adding it on first use.
func (s *shaping) volumeFor(field string, wanted profiles.Mount) string {
	var volume corev1.Volume
	var source string
	switch {
	case wanted.ConfigMap != "":
		source = "ConfigMap " + wanted.ConfigMap
		volume.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: wanted.ConfigMap}}
	case wanted.Secret != "":
		source = "Secret " + wanted.Secret
		volume.Secret = &corev1.SecretVolumeSource{SecretName: wanted.Secret}
	default:
		// The kubelet cannot mount one claim as two volumes of a pod.
		if existing := s.volumeOfClaim(wanted.Claim); existing != "" {
			return existing
		}
		source = "claim " + wanted.Claim
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: wanted.Claim}
	}
	// Naming the volume after its source lets a second pass, or a second mount, find it.
	sum := sha256.Sum256([]byte(source))
	volume.Name = "podtailor-" + hex.EncodeToString(sum[:5])
	if s.volumeIndex(volume.Name) < 0 {
		s.record(Change{Field: field, What: "volume " + volume.Name, Value: source}, push("/spec/volumes", &s.pod.Spec.Volumes, volume))
	}
	return volume.Name
}

func (s *shaping) mount(field string, c runners.Container, mount corev1.VolumeMount) {
	s.record(Change{Field: field, Container: c.Name, What: "mount at " + mount.MountPath, Value: "volume " + mount.Name},
		push(c.Pointer+"/volumeMounts", &c.VolumeMounts, mount))
}

// mountVolume mounts a whole volume, unless the container has something at that folder.
func (s *shaping) mountVolume(field string, c runners.Container, volume, dir string) {
	if _, taken := volumeAt(c, dir); !taken {
		s.mount(field, c, corev1.VolumeMount{Name: volume, MountPath: dir})
	}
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

func (s *shaping) volumeIndex(name string) int {
	if name == "" {
		return -1
	}
	return slices.IndexFunc(s.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

func (s *shaping) volumeOfClaim(claimName string) string {
	for i := range s.pod.Spec.Volumes {
		if volume := &s.pod.Spec.Volumes[i]; volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claimName {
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
