package mutate

import (
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// A mount inside another needs a mount point in the outer one. Where the runtime cannot make that, the container never
// starts.

// spot describes a mount, as far as is needed to tell whether it can lie inside another, or hold one.
type spot struct {
	path     string
	readOnly bool
	// mayBeFile is set for anything that is not known to be a folder.
	mayBeFile bool
	// takesFolders is set for a whole ConfigMap, Secret or the like, in which the kubelet makes a folder for each inner
	// mount.
	takesFolders bool
}

func spotAt(mount corev1.VolumeMount, volume *corev1.VolumeSource) spot {
	isPart := mount.SubPath != "" && mount.SubPath != claimFolder || mount.SubPathExpr != ""
	isConfiguration := runners.IsConfiguration(volume)
	// Part of a claim is nearly always a folder, and the kubelet makes one if it is missing.
	hasExtension := strings.LastIndex(path.Base(mount.MountPath), ".") > 0
	partMayBeFile := isPart && (volume.PersistentVolumeClaim == nil || hasExtension)
	return spot{
		path:         path.Clean(mount.MountPath),
		readOnly:     mount.ReadOnly || isConfiguration || isReadOnlySource(volume),
		mayBeFile:    partMayBeFile || mayBeHostFile(volume.HostPath),
		takesFolders: isConfiguration && !isPart,
	}
}

func isReadOnlySource(volume *corev1.VolumeSource) bool {
	return volume.Image != nil ||
		volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ReadOnly ||
		volume.NFS != nil && volume.NFS.ReadOnly ||
		volume.CSI != nil && volume.CSI.ReadOnly != nil && *volume.CSI.ReadOnly
}

func mayBeHostFile(host *corev1.HostPathVolumeSource) bool {
	return host != nil && (host.Type == nil || !strings.HasPrefix(string(*host.Type), "Directory"))
}

func (s *shaping) spotOf(mount corev1.VolumeMount) spot {
	if index := s.volumeIndex(mount.Name); index >= 0 {
		return spotAt(mount, &s.pod.Spec.Volumes[index].VolumeSource)
	}
	return spotAt(mount, &corev1.VolumeSource{})
}

// realPath returns the path with /var/run resolved to /run, a link that nearly every image has.
func (p spot) realPath() string {
	if runners.Holds("/var/run", p.path) {
		return strings.TrimPrefix(p.path, "/var")
	}
	return p.path
}

func (p spot) holds(inner spot) bool { return runners.Holds(p.realPath(), inner.realPath()) }

// canHold reports whether a mount that lies directly inside p can get its mount point. The last test uses the paths as
// written, since the kubelet does not follow links when it makes folders.
func (p spot) canHold(inner spot) bool {
	return !p.readOnly || p.takesFolders && !inner.mayBeFile && runners.Holds(p.path, inner.path)
}

// everyContainersSpots are mounted by the kubelet or the runtime, and are not in the pod.
var everyContainersSpots = []spot{
	{path: "/etc/hosts", mayBeFile: true},
	{path: "/etc/hostname", mayBeFile: true},
	{path: "/etc/resolv.conf", mayBeFile: true},
	{path: "/dev/termination-log", mayBeFile: true},
	{path: "/proc", readOnly: true},
	{path: "/sys", readOnly: true},
}

// whyNoMount says how a new mount would keep the container from starting, or returns "".
func (s *shaping) whyNoMount(c runners.Container, wanted spot) string {
	spots := append([]spot{}, everyContainersSpots...)
	for _, mount := range c.VolumeMounts {
		spots = append(spots, s.spotOf(mount))
	}
	for _, device := range c.VolumeDevices {
		spots = append(spots, spot{path: path.Clean(device.DevicePath), mayBeFile: true})
	}
	if outer := innermost(spots, wanted); outer != nil && !outer.canHold(wanted) {
		return fmt.Sprintf("%s lies inside the read-only %s, where the container could not start with it",
			wanted.path, outer.path)
	}
	for _, inner := range spots {
		if isDirectlyIn(wanted, inner, spots) && !wanted.canHold(inner) {
			return fmt.Sprintf("%s is read-only and would hold the container's %s, with which it could not start",
				wanted.path, inner.path)
		}
	}
	// The runtime has to make a working folder that is missing, and cannot inside a read-only mount.
	dir := spot{path: path.Clean(c.WorkingDir)}
	blocksWorkingDir := wanted.readOnly && runners.MountHolding(c.Container, dir.path) == nil &&
		wanted.holds(dir) && !dir.holds(wanted)
	if blocksWorkingDir {
		return fmt.Sprintf("%s is read-only and would hold the container's workingDir, with which it could not start",
			wanted.path)
	}
	return ""
}

// innermost returns the deepest of the spots that lie above inner, or nil.
func innermost(spots []spot, inner spot) *spot {
	var found *spot
	for i, outer := range spots {
		if outer.holds(inner) && !inner.holds(outer) && (found == nil || found.holds(outer)) {
			found = &spots[i]
		}
	}
	return found
}

// isDirectlyIn reports whether inner would lie inside outer, with none of the spots between them.
func isDirectlyIn(outer, inner spot, spots []spot) bool {
	if !outer.holds(inner) || inner.holds(outer) {
		return false
	}
	between := innermost(spots, inner)
	return between == nil || between.holds(outer)
}
