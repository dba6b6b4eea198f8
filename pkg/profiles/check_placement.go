package profiles

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

func (c *checker) checkPlacement(p *Profile) {
	c.checkLabels("node_selector", p.NodeSelector)
	for i, toleration := range p.Tolerations {
		c.checkToleration(indexed("tolerations", i), toleration)
	}
	for i, term := range p.PreferredNodeAffinity {
		c.checkTerm(indexed("preferred_node_affinity", i), term)
	}
	for i, expression := range p.RequiredNodeAffinity {
		c.checkExpression(indexed("required_node_affinity", i), expression)
	}
	c.checkOptionalName("priority_class", p.PriorityClass)
	c.checkOptionalName("runtime_class", p.RuntimeClass)
}

func (c *checker) checkToleration(at string, t Toleration) {
	if c.failed[at] {
		return
	}
	if t.Operator != "" {
		c.checkOneOf(at+".operator", t.Operator, "Equal", "Exists")
	}
	equal := t.Operator == "" || t.Operator == string(corev1.TolerationOpEqual)
	exists := t.Operator == string(corev1.TolerationOpExists)
	switch {
	case t.Key == "" && equal:
		c.fail(at+".key", "is required, unless the operator is Exists")
	case t.Key != "" && !isLabelKey(t.Key):
		c.failValue(at+".key", notALabelKey)
	}
	if exists && t.Value != "" {
		c.fail(at+".value", "must be left out with the operator Exists")
	}
	c.checkLabelValue(at+".value", t.Value)
	if t.Effect != "" {
		c.checkOneOf(at+".effect", t.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
	}
	switch {
	case t.TolerationSeconds == nil:
	case *t.TolerationSeconds < 0:
		c.failValue(at+".toleration_seconds", "must not be negative")
	case t.Effect != string(corev1.TaintEffectNoExecute):
		c.fail(at+".toleration_seconds", "needs effect: NoExecute")
	}
}

func (c *checker) checkTerm(at string, term AffinityTerm) {
	if term.Weight < 1 || term.Weight > 100 {
		c.fail(at+".weight", "must be from 1 to 100")
	}
	if len(term.MatchExpressions) == 0 {
		c.fail(at+".match_expressions", "needs at least one expression")
	}
	for i, expression := range term.MatchExpressions {
		c.checkExpression(indexed(at+".match_expressions", i), expression)
	}
}

func (c *checker) checkExpression(at string, e Expression) {
	if !isLabelKey(e.Key) {
		c.failValue(at+".key", notALabelKey)
	}
	c.checkOneOf(at+".operator", e.Operator, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
	switch corev1.NodeSelectorOperator(e.Operator) {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if len(e.Values) == 0 {
			c.fail(at+".values", "needs at least one value with "+e.Operator)
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if len(e.Values) > 0 {
			c.fail(at+".values", "must be left out with "+e.Operator)
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		// The API server accepts a fraction, and the scheduler then never places the pod.
		if len(e.Values) != 1 || !isInteger(e.Values[0]) {
			c.fail(at+".values", "needs exactly one whole number with "+e.Operator)
		}
	}
	for i, value := range e.Values {
		c.checkLabelValue(indexed(at+".values", i), value)
	}
}

func isInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}
