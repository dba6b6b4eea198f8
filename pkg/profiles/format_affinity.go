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

// Contradiction finds a label on which required_node_affinity rules out every node, taken together with the node
// selector and the other requirements. It returns the first such key, or "". It does not compare Gt and Lt bounds with
// each other.
func (p *Profile) Contradiction(selector map[string]string, others []corev1.NodeSelectorRequirement) string {
	for _, required := range p.RequiredNodeAffinity {
		var all []corev1.NodeSelectorRequirement
		if value, fixed := selector[required.Key]; fixed {
			all = append(all, corev1.NodeSelectorRequirement{
				Key:      required.Key,
				Operator: corev1.NodeSelectorOpIn,
				Values:   []string{value},
			})
		}
		for _, e := range p.RequiredNodeAffinity {
			all = append(all, e.Kubernetes())
		}
		all = append(all, others...)
		isOnOtherKey := func(r corev1.NodeSelectorRequirement) bool { return r.Key != required.Key }
		all = slices.DeleteFunc(all, isOnOtherKey)
		if !canHold(all) {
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

// canHold reports whether some node could meet all the requirements, which must be on one label. The first In or
// DoesNotExist among them leaves only a few candidates, and each of those is tried. Without either, the answer is yes.
func canHold(requirements []corev1.NodeSelectorRequirement) bool {
	selector := labels.NewSelector()
	var candidates []labels.Set
	for _, r := range requirements {
		// A malformed requirement is skipped, since the API server refuses it anyway.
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
