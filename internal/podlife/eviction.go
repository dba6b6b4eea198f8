package podlife

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// Eviction is why a pod was evicted. It is zero if that was asked for through the API, as when a node is drained.
type Eviction struct {
	// DiskLimit is set if the pod passed a limit of its own on disk. That is the limit of the Container or of the
	// emptyDir Volume or, if neither is set, the sum of all its containers' limits.
	DiskLimit, Container, Volume string
	// Short is set if its node ran short of this resource.
	Short corev1.ResourceName
}

// These are the kubelet's messages.
var (
	overContainerLimit = regexp.MustCompile(`Container (\S+) exceeded its local ephemeral storage limit "([^"]+)"`)
	overVolumeLimit    = regexp.MustCompile(`Usage of EmptyDir volume "([^"]+)" exceeds the limit "([^"]+)"`)
	overPodLimit       = regexp.MustCompile(`exceeds the total limit of containers (\w+)`)
	nodeWasLow         = regexp.MustCompile(`The node was low on resource: ([\w-]+)`)
)

// EvictionOf reads the cause of a pod that was evicted.
func EvictionOf(cause string) Eviction {
	if found := overContainerLimit.FindStringSubmatch(cause); found != nil {
		return Eviction{Container: found[1], DiskLimit: found[2]}
	}
	if found := overVolumeLimit.FindStringSubmatch(cause); found != nil {
		return Eviction{Volume: found[1], DiskLimit: found[2]}
	}
	return Eviction{
		DiskLimit: firstGroup(overPodLimit, cause),
		Short:     corev1.ResourceName(firstGroup(nodeWasLow, cause)),
	}
}
