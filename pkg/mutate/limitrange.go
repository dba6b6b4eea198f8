package mutate

import (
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

// filledByLimitRange reports whether the slot's value is only a LimitRange's default. LimitRangerAnnotation shows that
// a LimitRange has acted, but not on which slots, since each of several LimitRanges overwrites it.
func (s *shaping) filledByLimitRange(c runners.Container, slot runners.Slot, value resource.Quantity) bool {
	if len(s.LimitRanges) == 0 {
		return false
	}
	_, acted := s.pod.Annotations[LimitRangerAnnotation]
	isDefault := acted && s.isLimitRangeDefault(slot, value) && !s.Owners.Wrote(c, slot)
	return isDefault || s.isTektonsShare(c, slot, value)
}

// isTektonsShare recognises the request that Tekton itself gives a step which has none:
// a LimitRange's default request divided by the number of steps, but at least the minimum.
func (s *shaping) isTektonsShare(c runners.Container, slot runners.Slot, value resource.Quantity) bool {
	isStep, steps := s.Layout.IsTektonStep(c)
	if !isStep || slot.IsLimit || value.IsZero() {
		return false
	}
	least := s.bounds(corev1.LimitTypeContainer, slot.Resource).least
	// Of several LimitRanges, which one's default Tekton takes depends on the order in which it lists them.
	for _, limitRange := range s.LimitRanges {
		for _, item := range limitRange.Spec.Limits {
			share := amountOf(item.DefaultRequest[slot.Resource]) / amount(steps)
			if slot.Resource != corev1.ResourceCPU {
				share = share.roundDown(oneByte)
			}
			if item.Type == corev1.LimitTypeContainer && amountOf(value) == max(share, least) {
				return true
			}
		}
	}
	return false
}

func (s *shaping) isLimitRangeDefault(slot runners.Slot, value resource.Quantity) bool {
	for _, limitRange := range s.LimitRanges {
		for _, item := range limitRange.Spec.Limits {
			defaults := corev1.ResourceRequirements{Requests: item.DefaultRequest, Limits: item.Default}
			if given, found := slot.Of(&defaults); found && given.Cmp(value) == 0 {
				return true
			}
		}
	}
	return false
}
