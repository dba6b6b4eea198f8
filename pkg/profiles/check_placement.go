package profiles

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// gocdnext's bounds on preferred_node_affinity, kept so that a profile loads in both.
const (
	maxTerms       = 10
	maxExpressions = 20
	maxValues      = 100
)

func (c *checker) checkPlacement(p *Profile) {
	c.checkLabels("node_selector", p.NodeSelector)
	for i, toleration := range p.Tolerations {
		c.checkToleration(indexed("tolerations", i), toleration)
	}
	c.checkAffinity("preferred_node_affinity", p)
	c.checkRequiredAffinity("required_node_affinity", p)
	c.checkOptionalName("priority_class", p.PriorityClass)
	c.checkOptionalName("runtime_class", p.RuntimeClass)
}

func (c *checker) checkToleration(at string, t Toleration) {
	if c.failed[at] {
		return
	}
	known := t.Operator == "" || c.checkOneOf(at+".operator", t.Operator, "Equal", "Exists")
	exists := t.Operator == string(corev1.TolerationOpExists)
	switch {
	case t.Key == "" && known && !exists:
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

func (c *checker) checkAffinity(path string, p *Profile) {
	var expressions, values int
	for i, term := range p.PreferredNodeAffinity {
		at := indexed(path, i)
		if term.Weight < 1 || term.Weight > 100 {
			c.fail(at+".weight", "must be from 1 to 100")
		}
		if len(term.MatchExpressions) == 0 {
			c.fail(at+".match_expressions", "needs at least one expression")
		}
		for j, expression := range term.MatchExpressions {
			c.checkExpression(indexed(at+".match_expressions", j), expression, p.NodeSelector)
			expressions++
			values += len(expression.Values)
		}
	}
	if terms := len(p.PreferredNodeAffinity); terms > maxTerms || expressions > maxExpressions || values > maxValues {
		c.fail(path, fmt.Sprintf("has %d terms, %d expressions and %d values; the most are %d, %d and %d",
			terms, expressions, values, maxTerms, maxExpressions, maxValues))
	}
}

func (c *checker) checkRequiredAffinity(path string, p *Profile) {
	values, before := 0, len(c.findings)
	for i, expression := range p.RequiredNodeAffinity {
		c.checkExpression(indexed(path, i), expression, nil)
		values += len(expression.Values)
	}
	if expressions := len(p.RequiredNodeAffinity); expressions > maxExpressions || values > maxValues {
		c.fail(path, fmt.Sprintf("has %d expressions and %d values; the most are %d and %d", expressions, values, maxExpressions, maxValues))
	}
	if len(c.findings) > before {
		return
	}
	if key := p.Contradiction(p.NodeSelector, nil); key != "" {
		c.fail(indexed(path, slices.IndexFunc(p.RequiredNodeAffinity, func(e Expression) bool { return e.Key == key })),
			"holds for no node, together with node_selector and the other expressions on this label")
	}
}

func (c *checker) checkExpression(at string, e Expression, selector map[string]string) {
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
	if required, fixed := selector[e.Key]; fixed && e.Operator == "In" && !slices.Contains(e.Values, required) {
		c.warn(at, "never holds, since node_selector requires another value of this label")
	}
}

func isInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}
