package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkNodes only warns, since an autoscaled pool may have no node just now.
func (e *exam) checkNodes(ctx context.Context) (string, error) {
	nodes, err := e.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	var baseline mutate.Baseline
	if e.settings != nil {
		baseline = e.settings.Baseline
	}
	classes, _ := cluster.ReadClasses(ctx, e.Client) // Without them, a taint that only a class tolerates is reported.
	for _, profile := range e.validProfiles() {
		baseline := baseline
		baseline.Tolerations = slices.Concat(baseline.Tolerations, classes.RuntimeTolerations[profile.RuntimeClass])
		if problem := unschedulable(profile, baseline, nodes.Items); problem.Cause != "" {
			e.report(
				Warning,
				fmt.Sprintf(
					"profile %q: %s, so its pods stay Pending unless an autoscaler adds one",
					profile.Name,
					problem.Cause,
				),
				problem.Remedy,
			)
		}
	}
	return "each profile's pods would fit some node", nil
}

// unschedulable narrows the nodes step by step, as the scheduler does, and names the step that leaves none.
func unschedulable(p *profiles.Profile, baseline mutate.Baseline, nodes []corev1.Node) profiles.Problem {
	var left []*corev1.Node
	for i := range nodes {
		left = append(left, &nodes[i])
	}
	leavesNone := func(suits func(*corev1.Node) bool) bool {
		if !slices.ContainsFunc(left, suits) {
			return true
		}
		left = slices.DeleteFunc(left, func(node *corev1.Node) bool { return !suits(node) })
		return false
	}
	selector, tolerations := labels.Merge(baseline.NodeSelector, p.NodeSelector), tolerationsOf(p, baseline)
	switch {
	case len(selector) > 0 && leavesNone(func(node *corev1.Node) bool { return labels.SelectorFromSet(selector).Matches(labels.Set(node.Labels)) }):
		return profiles.Problem{
			Cause:  "node_selector: no node has " + selector.String(),
			Remedy: "label a node pool so, or mend the selector or the fleet baseline",
		}
	case len(p.RequiredNodeAffinity) > 0 && leavesNone(func(node *corev1.Node) bool { return meetsAffinity(node, p) }):
		return profiles.Problem{
			Cause:  "required_node_affinity: no node meets it",
			Remedy: "label a node pool so, or mend the expressions",
		}
	case len(left) == 0:
		return profiles.Problem{}
	case leavesNone(func(node *corev1.Node) bool { return untolerated(node, tolerations) == "" }):
		return profiles.Problem{
			Cause: "tolerations: each node that it selects has a taint that it does not tolerate, such as " + untolerated(
				left[0],
				tolerations,
			),
			Remedy: "add the toleration, unless the runner gives it, or select other nodes",
		}
	}
	needs := needsOf(p)
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		need := needs[name]
		has := func(node *corev1.Node) *resource.Quantity {
			return node.Status.Allocatable.Name(name, resource.BinarySI)
		}
		// A node that reports nothing has not come up yet.
		if leavesNone(func(node *corev1.Node) bool {
			return len(node.Status.Allocatable) == 0 || has(node).Cmp(need.amount) >= 0
		}) {
			largest := slices.MaxFunc(left, func(a, b *corev1.Node) int { return has(a).Cmp(*has(b)) })
			return profiles.Problem{
				Cause: fmt.Sprintf(
					"%s: a pod requests %s of %s, and no node that it may use has more than %s",
					strings.Join(need.fields, " and "),
					&need.amount,
					name,
					has(largest),
				),
				Remedy: "lower it, or add larger nodes",
			}
		}
	}
	return profiles.Problem{}
}

// tolerationsOf includes those that the API server may add for an extended resource.
func tolerationsOf(p *profiles.Profile, baseline mutate.Baseline) []corev1.Toleration {
	tolerations := slices.Clone(baseline.Tolerations)
	for _, toleration := range p.Tolerations {
		tolerations = append(tolerations, toleration.Kubernetes())
	}
	for name := range p.ExtendedResources {
		tolerations = append(
			tolerations,
			corev1.Toleration{Key: name, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		)
	}
	return tolerations
}

// untolerated passes over the taints that come and go with a node's health.
func untolerated(node *corev1.Node, tolerations []corev1.Toleration) string {
	taint, found := scheduling.FindMatchingUntoleratedTaint(
		logr.Discard(),
		node.Spec.Taints,
		tolerations,
		func(t *corev1.Taint) bool {
			return t.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
		},
		false,
	)
	if !found {
		return ""
	}
	return taint.ToString()
}

// need is what a pod of a job and its helper requests of one resource, if it asks for nothing itself.
type need struct {
	amount resource.Quantity
	fields []string
}

func needsOf(p *profiles.Profile) map[corev1.ResourceName]need {
	needs := map[corev1.ResourceName]need{}
	for name, amount := range p.ExtendedResources {
		// A DeviceClass's resource is in no node's status.
		if !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) {
			needs[corev1.ResourceName(name)] = need{amount.Value(), []string{"extended_resources[" + name + "]"}}
		}
	}
	for _, res := range profiles.Resources() {
		for _, role := range profiles.Roles() {
			request, limit := res.Defaults(p, role)
			if !request.IsSet() {
				request = limit
			}
			// The other roles are not in every pod, but one that is too large for any node is a mistake too.
			switch sum, amount := needs[res.Name], request.Value(); {
			case !request.IsSet():
			case role == "job" || role == "helper":
				amount.Add(sum.amount)
				needs[res.Name] = need{amount, append(sum.fields, request.Field)}
			case amount.Cmp(sum.amount) > 0:
				needs[res.Name] = need{amount, []string{request.Field}}
			}
		}
	}
	return needs
}

func meetsAffinity(node *corev1.Node, profile *profiles.Profile) bool {
	var term corev1.NodeSelectorTerm
	for _, expression := range profile.RequiredNodeAffinity {
		term.MatchExpressions = append(term.MatchExpressions, expression.Kubernetes())
	}
	// A valid profile's expressions parse.
	meets, _ := scheduling.MatchNodeSelectorTerms(
		node,
		&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
	)
	return meets
}
