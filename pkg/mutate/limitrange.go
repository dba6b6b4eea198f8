package mutate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/runners"
)

// LimitRangerAnnotation is where the API server lists the slots that LimitRanges filled.
const LimitRangerAnnotation = "kubernetes.io/limit-ranger"

// bounds is the tightest that the namespace's LimitRanges say about one resource.
type bounds struct {
	least, most amount
	ratio       ratio
}

func (s *shaping) bounds(kind corev1.LimitType, name corev1.ResourceName) bounds {
	b := bounds{most: unbounded}
	for _, limitRange := range s.LimitRanges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != kind {
				continue
			}
			if least, found := item.Min[name]; found {
				b.least = max(b.least, amountOf(least))
			}
			if most, found := item.Max[name]; found {
				b.most = min(b.most, amountOf(most))
			}
			if most, found := item.MaxLimitRequestRatio[name]; found {
				b.ratio = b.ratio.tighter(ratio(amountOf(most)))
			}
		}
	}
	return b
}

func (r ratio) tighter(other ratio) ratio {
	if r == 0 || other == 0 {
		return max(r, other)
	}
	return min(r, other)
}

// filledByLimitRange reports whether the slot's value is only a LimitRange's
// default. The annotation alone proves nothing: a client can write it, and it
// outlives our own replacement of the value.
func (s *shaping) filledByLimitRange(c runners.Container, slot runners.Slot, value resource.Quantity) bool {
	return s.isLimitRangeDefault(slot, value) && !s.Owners.Wrote(c, slot) && limitRangerNames(s.pod.Annotations[LimitRangerAnnotation], c, slot)
}

func (s *shaping) isLimitRangeDefault(slot runners.Slot, value resource.Quantity) bool {
	for _, limitRange := range s.LimitRanges {
		for _, item := range limitRange.Spec.Limits {
			if given, found := slot.Of(&corev1.ResourceRequirements{Requests: item.DefaultRequest, Limits: item.Default}); found && given.Cmp(value) == 0 {
				return true
			}
		}
	}
	return false
}

// limitRangerNames reads "LimitRanger plugin set: cpu, memory request for container c; cpu limit for init container i".
func limitRangerNames(annotation string, c runners.Container, slot runners.Slot) bool {
	entries, recognised := strings.CutPrefix(annotation, "LimitRanger plugin set: ")
	if !recognised {
		return false
	}
	side, kind := " request", " for container "
	if slot.IsLimit {
		side = " limit"
	}
	if c.IsInit {
		kind = " for init container "
	}
	for entry := range strings.SplitSeq(entries, "; ") {
		if names, found := strings.CutSuffix(entry, side+kind+c.Name); found && slices.Contains(strings.Split(names, ", "), string(slot.Resource)) {
			return true
		}
	}
	return false
}
