package mutate

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	baselineSelector = "--job-node-selector"
	pinnedReason     = "the pod is already pinned to a node"
)

// placement sets the selector, tolerations and preferences. A pinned pod gets
// only tolerations: a selector that its node fails would keep it from running.
func (s *shaping) placement() {
	s.tolerations()
	if !s.isPinned() {
		s.selector()
		s.preferences()
		return
	}
	if len(s.Baseline.NodeSelector) > 0 {
		s.skipAndWarn(baselineSelector, pinnedReason)
	}
	if len(s.profile.NodeSelector) > 0 {
		s.skipAndWarn("node_selector", pinnedReason)
	}
	if len(s.profile.PreferredNodeAffinity) > 0 {
		s.skipAndWarn("preferred_node_affinity", pinnedReason)
	}
}

// isPinned reports whether the pod can run on only one node: it names one, or its required affinity does.
func (s *shaping) isPinned() bool {
	spec := &s.pod.Spec
	if spec.NodeName != "" {
		return true
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil ||
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	terms := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return onlyHost(term) == "" || onlyHost(term) != onlyHost(terms[0])
	})
}

// onlyHost returns the one node that the term names, or "".
func onlyHost(term corev1.NodeSelectorTerm) string {
	return onlyValue(term, corev1.LabelHostname, metav1.ObjectNameField)
}

// onlyValue returns the one value that the term allows for a label or field with one of the keys, or "".
func onlyValue(term corev1.NodeSelectorTerm, keys ...string) string {
	for _, required := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		if slices.Contains(keys, required.Key) && required.Operator == corev1.NodeSelectorOpIn &&
			len(required.Values) == 1 {
			return required.Values[0]
		}
	}
	return ""
}

// selector merges the node selectors. The profile's keys win over the pod's own, and those over the baseline's. On a
// service pod, the pod's own keys win over both.
func (s *shaping) selector() {
	choose := func(field, key, value string) {
		change := Change{Field: field, What: "node selector " + key, Was: s.pod.Spec.NodeSelector[key], Value: value}
		s.record(change, setKey("/spec/nodeSelector", &s.pod.Spec.NodeSelector, key, value))
		if key == corev1.LabelArchStable || key == "beta.kubernetes.io/arch" {
			s.followArchitecture(field, value)
		}
	}
	for _, key := range sortedKeys(s.profile.NodeSelector) {
		field, value := keyed("node_selector", key), s.profile.NodeSelector[key]
		switch own, present := s.pod.Spec.NodeSelector[key]; {
		case present && own == value:
			s.alreadySo(field, "")
		case present && s.Layout.IsServicePod():
			s.skip(field, "", "a service pod's own selector wins")
		default:
			choose(field, key, value)
		}
	}
	for _, key := range sortedKeys(s.Baseline.NodeSelector) {
		if _, present := s.pod.Spec.NodeSelector[key]; present {
			s.skip(keyed(baselineSelector, key), "", "the pod or the profile sets this key")
		} else {
			choose(keyed(baselineSelector, key), key, s.Baseline.NodeSelector[key])
		}
	}
}

// preferences appends the profile's terms. The pod's required affinity stays.
func (s *shaping) preferences() {
	const pointer = "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution"
	spec := &s.pod.Spec
	for i, wanted := range s.profile.PreferredNodeAffinity {
		field, term := indexed("preferred_node_affinity", i), preferredTerm(wanted)
		operations := s.ensureNodeAffinity()
		terms := &spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		isSame := func(own corev1.PreferredSchedulingTerm) bool { return equality.Semantic.DeepEqual(own, term) }
		if slices.ContainsFunc(*terms, isSame) {
			s.alreadySo(field, "")
			continue
		}
		change := Change{
			Field: field,
			What:  "preferred nodes, weight " + strconv.Itoa(int(term.Weight)),
			Value: describeTerm(wanted),
		}
		operations = append(operations, push(pointer, terms, term))
		s.record(change, operations...)
	}
}

func preferredTerm(wanted profiles.AffinityTerm) corev1.PreferredSchedulingTerm {
	term := corev1.PreferredSchedulingTerm{Weight: wanted.Weight}
	for _, e := range wanted.MatchExpressions {
		term.Preference.MatchExpressions = append(term.Preference.MatchExpressions, e.Kubernetes())
	}
	return term
}

func describeTerm(term profiles.AffinityTerm) string {
	parts := make([]string, len(term.MatchExpressions))
	for i, e := range term.MatchExpressions {
		parts[i] = describeExpression(e)
	}
	return strings.Join(parts, " and ")
}
