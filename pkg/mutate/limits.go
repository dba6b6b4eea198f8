package mutate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

const (
	// MaxPatchSize bounds what a profile adds to a pod's containers. No pod that large could be stored.
	MaxPatchSize = 4 << 20
	// operationSize is about what one operation takes besides its value.
	operationSize = 100
	// maxListed bounds the lists in which each of the profile's entries is compared with each of the pod's.
	maxListed = profiles.MaxListed
)

// checkLimits fails if the pod and the profile would take too long to compare, or give too large a patch. It estimates
// the patch's size before any of it is built, and passes that to Input.Reserve.
func (s *shaping) checkLimits() error {
	p, spec := s.profile, &s.pod.Spec
	affinity := ptr.Deref(ptr.Deref(spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	ownPreferred := len(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	ownRequired := sizeOfRequired(affinity.RequiredDuringSchedulingIgnoredDuringExecution, p.RequiredNodeAffinity)
	for _, list := range [...]struct {
		field     string
		own, ours int
	}{
		{"tolerations", len(spec.Tolerations), len(p.Tolerations)},
		{"preferred_node_affinity", ownPreferred, len(p.PreferredNodeAffinity)},
		{"required_node_affinity", ownRequired, len(p.RequiredNodeAffinity)},
		{"image_pull_secrets", len(spec.ImagePullSecrets), len(p.ImagePullSecrets)},
		{"mounts", 0, len(p.Mounts)},
		{"extended_resources", 0, len(p.ExtendedResources)},
	} {
		if list.ours > 0 && max(list.own, list.ours) > maxListed {
			return fmt.Errorf("%s: the pod or profile %q has more entries than the limit of %d",
				list.field, p.Name, maxListed)
		}
	}

	size, common := 0, sizeOfEnv(p.Env)
	for _, role := range profiles.Roles() {
		if containers := len(s.Layout.With(runners.Role(role))); containers > 0 {
			size += containers * (common + s.sizeForRole(role))
		}
	}
	if size > MaxPatchSize {
		mebibytes := (size + 1<<20 - 1) >> 20
		cause := fmt.Sprintf("profile %q would add %d MiB to the pod's %d containers, "+
			"past the limit of %d MiB for a patch", p.Name, mebibytes, len(s.Layout.Containers), MaxPatchSize>>20)
		return profiles.Problem{
			Cause:  cause,
			Remedy: "use fewer containers, or have an admin move large variables into a mounted file",
		}
	}
	if s.Reserve == nil {
		return nil
	}
	return s.Reserve(size)
}

// sizeOfRequired counts terms, expressions and values, less those that a first pass may have added.
func sizeOfRequired(required *corev1.NodeSelector, ours []profiles.Expression) (size int) {
	for _, term := range ptr.Deref(required, corev1.NodeSelector{}).NodeSelectorTerms {
		size++
		for _, own := range term.MatchExpressions {
			if !slices.ContainsFunc(ours, func(e profiles.Expression) bool { return e.Is(own) }) {
				size += 1 + len(own.Values)
			}
		}
	}
	return size
}

// sizeForRole estimates how many bytes of patch one container of the role can get, besides the common env.
func (s *shaping) sizeForRole(role string) int {
	const slots, reference = 6, 400
	size := slots*operationSize + sizeOfEnv(s.profile.Containers.For(role).Env)
	for _, mount := range s.profile.Mounts {
		if mount.Reaches(role) {
			size += operationSize + encodedSize(mount.Path) + encodedSize(mount.SubPath)
		}
	}
	if runners.Role(role) == runners.Job {
		size += len(s.profile.DefaultImage) + (len(s.profile.Secrets)+len(s.profile.Caches))*reference
	}
	return size
}

func sizeOfEnv(env map[string]string) (size int) {
	for name, value := range env {
		size += operationSize + len(name) + encodedSize(value)
	}
	return size
}

// encodedSize returns an upper bound on the text's length in a patch, where escaping can turn one character into six.
func encodedSize(text string) int {
	size := len(text)
	for _, r := range text {
		switch {
		case strings.ContainsRune("\"\\\n\t$", r):
			size++
		case r < ' ' || strings.ContainsRune("<>&\u2028\u2029", r):
			size += 5
		}
	}
	return size
}
