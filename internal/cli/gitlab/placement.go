package gitlab

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// placement carries over the settings that decide which node a pod runs on.
func (c *converter) placement(section table) {
	selector := func(p *profiles.Profile) *map[string]string { return &p.NodeSelector }
	c.carryMap(section, "node_selector", "nodeSelector", selector, whySelectorStays)
	c.tolerations(section)
	c.affinity(section)
}

// whySelectorStays keeps in config.toml the labels that select another operating system than Linux. The runner picks
// its helper image by them, and podtailor can follow only a change of architecture.
func whySelectorStays(name, value string) string {
	if name == corev1.LabelWindowsBuild || name == corev1.LabelOSStable && value != "linux" {
		return runnerReads
	}
	return ""
}

func (c *converter) tolerations(section table) {
	taints, _ := take[map[string]string](c, section, "node_tolerations")
	for _, taint := range slices.Sorted(maps.Keys(taints)) {
		key := "node_tolerations." + taint
		toleration := profiles.Toleration{Operator: "Exists", Effect: taints[taint]}
		var hasValue bool
		toleration.Key, toleration.Value, hasValue = strings.Cut(taint, "=")
		if hasValue {
			toleration.Operator = "Equal"
		}
		if mayOverwrite(peek[string](c, section, "node_tolerations_overwrite_allowed"), taint+":") {
			c.leave(key, overwritable)
		} else {
			c.move(key, "tolerations", func(p *profiles.Profile) { p.Tolerations = append(p.Tolerations, toleration) })
		}
	}
}

// selectorTerm is a term of node affinity, as config.toml spells it.
type selectorTerm struct {
	MatchExpressions []profiles.Expression `toml:"match_expressions"`
	MatchFields      []profiles.Expression `toml:"match_fields"`
}

const hasMatchFields = "a term has match_fields, which profiles lack"

func (c *converter) affinity(section table) {
	affinity, _ := take[table](c, section, "affinity")
	nodes, _ := take[table](c, affinity, "node_affinity")
	c.preferences(nodes)
	c.requirements(nodes)
	c.leaveRest("kubernetes.affinity.node_affinity.", nodes)
	c.leaveRest("kubernetes.affinity.", affinity)
}

// preference is a term of preferred node affinity.
type preference struct {
	Weight     int32        `toml:"weight"`
	Preference selectorTerm `toml:"preference"`
}

func (c *converter) preferences(nodeAffinity table) {
	const key = "preferred_during_scheduling_ignored_during_execution"
	terms, _ := take[[]preference](c, nodeAffinity, key)
	var converted []profiles.AffinityTerm
	for _, term := range terms {
		converted = append(converted, profiles.AffinityTerm{
			Weight:           term.Weight,
			MatchExpressions: term.Preference.MatchExpressions,
		})
	}
	// The terms have no names, so they go or stay together.
	switch {
	case slices.ContainsFunc(terms, func(term preference) bool { return len(term.Preference.MatchFields) > 0 }):
		c.leave(key, hasMatchFields)
	case len(terms) > 0:
		c.move(key, "affinity", func(p *profiles.Profile) { p.PreferredNodeAffinity = converted })
	}
}

func (c *converter) requirements(nodeAffinity table) {
	const key = "required_during_scheduling_ignored_during_execution"
	required, _ := take[table](c, nodeAffinity, key)
	terms, _ := take[[]selectorTerm](c, required, "node_selector_terms")
	switch {
	case len(terms) == 0:
	case len(terms) > 1:
		c.leave(key, "a node may meet any one of its terms, and required_node_affinity has only one")
	case len(terms[0].MatchFields) > 0:
		c.leave(key, hasMatchFields)
	case len(terms[0].MatchExpressions) == 0:
		c.leave(key, "its term has no match_expressions")
	default:
		c.move(key, "affinity", func(p *profiles.Profile) { p.RequiredNodeAffinity = terms[0].MatchExpressions })
	}
	c.leaveRest("kubernetes.affinity.node_affinity."+key+".", required)
}
