package profiles

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Kubernetes returns the expression as a pod holds it.
func (e Expression) Kubernetes() corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{
		Key:      e.Key,
		Operator: corev1.NodeSelectorOperator(e.Operator),
		Values:   slices.Clone(e.Values),
	}
}

// Is reports whether a pod's requirement is this very expression.
func (e Expression) Is(r corev1.NodeSelectorRequirement) bool {
	return e.Key == r.Key && e.Operator == string(r.Operator) && slices.Equal(e.Values, r.Values)
}

// Contradiction returns the first key of required_node_affinity for which no node could also satisfy
// the selector and the other requirements, or "". It does not compare one number's bound with another.
func (p *Profile) Contradiction(selector map[string]string, others []corev1.NodeSelectorRequirement) string {
	for _, required := range p.RequiredNodeAffinity {
		var all []corev1.NodeSelectorRequirement
		if value, fixed := selector[required.Key]; fixed {
			all = append(
				all,
				corev1.NodeSelectorRequirement{
					Key:      required.Key,
					Operator: corev1.NodeSelectorOpIn,
					Values:   []string{value},
				},
			)
		}
		for _, e := range p.RequiredNodeAffinity {
			all = append(all, e.Kubernetes())
		}
		if !canHold(
			slices.DeleteFunc(
				append(all, others...),
				func(r corev1.NodeSelectorRequirement) bool { return r.Key != required.Key },
			),
		) {
			return required.Key
		}
	}
	return ""
}

var operators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn:           selection.In,
	corev1.NodeSelectorOpNotIn:        selection.NotIn,
	corev1.NodeSelectorOpExists:       selection.Exists,
	corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt:           selection.GreaterThan,
	corev1.NodeSelectorOpLt:           selection.LessThan,
}

// canHold takes requirements on one label. Where one of them settles the candidates, it tries each.
func canHold(requirements []corev1.NodeSelectorRequirement) bool {
	selector, candidates := labels.NewSelector(), []labels.Set(nil)
	for _, r := range requirements {
		// The API server refuses a malformed one.
		if parsed, err := labels.NewRequirement(r.Key, operators[r.Operator], slices.Clone(r.Values)); err == nil {
			selector = selector.Add(*parsed)
		}
		switch {
		case candidates != nil:
		case r.Operator == corev1.NodeSelectorOpDoesNotExist:
			candidates = []labels.Set{{}}
		case r.Operator == corev1.NodeSelectorOpIn:
			for _, value := range r.Values {
				candidates = append(candidates, labels.Set{r.Key: value})
			}
		}
	}
	return candidates == nil ||
		slices.ContainsFunc(candidates, func(node labels.Set) bool { return selector.Matches(node) })
}
