package mutate

import (
	"slices"
	"strconv"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// A new disk holds lost+found, so `git clone URL .` would fail at its root, though it
// worked on the emptyDir that the claim replaces. Containers therefore mount a folder of the claim.

// claimFolder is the folder of a claim that containers mount. The kubelet makes it, with the mode and group of the
// claim's root.
const claimFolder = "podtailor-root"

// mountByFolder moves every mount of the volume into claimFolder, so that all containers still see the same files.
func (s *shaping) mountByFolder(field, volume string) {
	var operations []jsonpatch.Operation
	for _, c := range s.Layout.Containers {
		for i := range c.VolumeMounts {
			if mount := &c.VolumeMounts[i]; mount.Name == volume && !isInClaimFolder(*mount) {
				operations = append(operations, moveIntoClaimFolder(c.Pointer+"/volumeMounts/"+strconv.Itoa(i), mount))
			}
		}
	}
	if len(operations) > 0 {
		change := Change{
			Field: field,
			What:  "subPath of volume " + volume,
			Value: claimFolder,
			Why:   "so that the folder starts empty, with no lost+found",
		}
		s.record(change, operations...)
	}
}

// keepMountedByFolder moves the volume's remaining mounts into claimFolder, if some are there already. That happens on
// a second pass, when another webhook has added a container since the first.
func (s *shaping) keepMountedByFolder(field, volume string) {
	isByFolder := func(c runners.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return m.Name == volume && isInClaimFolder(m)
		})
	}
	if slices.ContainsFunc(s.Layout.Containers, isByFolder) {
		s.mountByFolder(field, volume)
	}
}

func isInClaimFolder(mount corev1.VolumeMount) bool {
	return runners.Holds(claimFolder, mount.SubPath) || runners.Holds(claimFolder, mount.SubPathExpr)
}

// moveIntoClaimFolder puts claimFolder in front of the mount's subpath. It does not clean the result, so that the API
// server still refuses a path with "..".
func moveIntoClaimFolder(pointer string, mount *corev1.VolumeMount) jsonpatch.Operation {
	switch {
	case mount.SubPathExpr != "":
		return set(pointer+"/subPathExpr", &mount.SubPathExpr, claimFolder+"/"+mount.SubPathExpr)
	case mount.SubPath != "":
		return set(pointer+"/subPath", &mount.SubPath, claimFolder+"/"+mount.SubPath)
	}
	return set(pointer+"/subPath", &mount.SubPath, claimFolder)
}
