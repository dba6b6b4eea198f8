package gitlab

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

func (c *converter) placement(section table) {
	c.carryMap(
		section,
		"node_selector",
		"nodeSelector",
		func(p *profiles.Profile) *map[string]string { return &p.NodeSelector },
		func(name, value string) string {
			// The runner picks its helper by these. podtailor can follow only a change of architecture.
			if name == corev1.LabelWindowsBuild || name == corev1.LabelOSStable && value != "linux" {
				return runnerReads
			}
			return ""
		},
	)
	c.tolerations(section)
	c.preferences(section)
}

func (c *converter) tolerations(section table) {
	taints, _ := take[map[string]string](c, section, "node_tolerations")
	for _, taint := range slices.Sorted(maps.Keys(taints)) {
		key, toleration := "node_tolerations."+taint, profiles.Toleration{Operator: "Exists", Effect: taints[taint]}
		var hasValue bool
		toleration.Key, toleration.Value, hasValue = strings.Cut(taint, "=")
		if hasValue {
			toleration.Operator = "Equal"
		}
		if mayOverwrite(peek[string](c, section, "node_tolerations_overwrite_allowed"), taint+":") {
			c.leave(key, overwritable)
		} else if !c.isPatched(key, "tolerations") {
			c.move(key, func(p *profiles.Profile) { p.Tolerations = append(p.Tolerations, toleration) })
		}
	}
}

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
		converted = append(
			converted,
			profiles.AffinityTerm{Weight: term.Weight, MatchExpressions: term.Preference.MatchExpressions},
		)
	}
	// The terms have no names, so they go or stay together.
	switch {
	case slices.ContainsFunc(terms, func(term preference) bool { return len(term.Preference.MatchFields) > 0 }):
		c.leave(preferred, "a term has match_fields, which profiles lack")
	case len(terms) > 0 && !c.isPatched(preferred, "affinity"):
		c.move(preferred, func(p *profiles.Profile) { p.PreferredNodeAffinity = converted })
	}
	c.leaveRest("kubernetes.affinity.node_affinity.", nodes)
	c.leaveRest("kubernetes.affinity.", affinity)
}
