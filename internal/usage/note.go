package usage

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// Note is what admission has noted on a pod for reports, since the collector may not read profiles. It is written as
// Pairs, such as "build/limits.memory=default_mem_limit max_mem=4Gi". A key is one of those below, or a field of the
// profile that bears on the pod, with that field's value. No verdict rests on a note.
type Note map[string]string

// NoteOf reads a note.
func NoteOf(pairs Pairs) Note { return maps.Collect(pairs.All()) }

// These keys hold the server's --help-url and --job-page-url.
const (
	HelpKey = "help"
	PageKey = "page"
)

// CachesKey begins the key of each cache, whose value is hit, miss or without.
const CachesKey = "cache/"

// Each of these begins the keys of a node selector. They say who chose it: the profile, the fleet baseline or the pod.
const (
	ProfileSelects  = "node_selector/"
	BaselineSelects = "baseline/"
	PodSelects      = "own/"
)

// These are the sources of a size, besides a field of the profile. A size that the pod came with has no key.
const (
	// FromOutside is a LimitRange, or another webhook.
	FromOutside = "outside"
	// AdjustedMark follows a field whose value had to be changed to suit the pod or its namespace.
	AdjustedMark = "*"
)

// SizeKey is the key of the source of a container's request or limit.
func SizeKey(container string, slot runners.Slot) string {
	if slot.IsLimit {
		return container + "/limits." + string(slot.Resource)
	}
	return container + "/requests." + string(slot.Resource)
}

// DiskLimitKey is the key of a container's limit on ephemeral storage, which its row does not keep.
func DiskLimitKey(container string) string { return container + "/disk" }

// PodMemLimitKey is the key of the memory limit of the pod as a whole.
const PodMemLimitKey = "limits.memory"

// ImageKey is the key of the field that gave a container its image.
func ImageKey(container string) string { return container + "/image" }

// LimitRangeKey is the key of the most of a resource that the namespace's LimitRanges allow a container.
func LimitRangeKey(resource corev1.ResourceName) string { return "LimitRange/" + string(resource) }

// Under returns the entries whose keys begin with the prefix, without it.
func (n Note) Under(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range n {
		if rest, hasPrefix := strings.CutPrefix(key, prefix); hasPrefix {
			found[rest] = value
		}
	}
	return found
}

// WithColdCaches turns each hit of the note into a miss, and returns it.
func (n Note) WithColdCaches() Note {
	for name, result := range n.Under(CachesKey) {
		if result == "hit" {
			n[CachesKey+name] = "miss"
		}
	}
	return n
}
