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
	c.preferences(section)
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

// preference is a term of preferred node affinity, as config.toml spells it.
type preference struct {
	Weight     int32 `toml:"weight"`
	Preference struct {
		MatchExpressions []profiles.Expression `toml:"match_expressions"`
		MatchFields      []profiles.Expression `toml:"match_fields"`
	} `toml:"preference"`
}

func (c *converter) preferences(section table) {
	const preferred = "preferred_during_scheduling_ignored_during_execution"
	affinity, _ := take[table](c, section, "affinity")
	nodes, _ := take[table](c, affinity, "node_affinity")
	terms, _ := take[[]preference](c, nodes, preferred)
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
		c.leave(preferred, "a term has match_fields, which profiles lack")
	case len(terms) > 0:
		c.move(preferred, "affinity", func(p *profiles.Profile) { p.PreferredNodeAffinity = converted })
	}
	c.leaveRest("kubernetes.affinity.node_affinity.", nodes)
	c.leaveRest("kubernetes.affinity.", affinity)
}
