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

// checkNodes checks that each profile's pods would fit some node.
func (e *exam) checkNodes(ctx context.Context) (string, error) {
	nodes, err := e.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	classes, _ := cluster.ReadClasses(ctx, e.Client) // Without them, a taint that only a class tolerates is reported.
	e.judgeNodes(nodes.Items, classes.RuntimeTolerations)
	return "each profile's pods would fit some node", nil
}

// judgeNodes reports each profile whose pods fit no node. It only warns, since an autoscaled pool may be empty for now.
func (e *exam) judgeNodes(nodes []corev1.Node, runtimeTolerations map[string][]corev1.Toleration) {
	for _, profile := range e.validProfiles() {
		var baseline mutate.Baseline
		if e.settings != nil {
			baseline = e.settings.Baseline
		}
		baseline.Tolerations = slices.Concat(baseline.Tolerations, runtimeTolerations[profile.RuntimeClass])
		if problem := unschedulable(profile, baseline, nodes); problem.Cause != "" {
			message := fmt.Sprintf("profile %q: %s, so its pods stay Pending unless an autoscaler adds one",
				profile.Name, problem.Cause)
			e.reportOn(profile.Name, Warning, message, problem.Remedy)
		}
	}
}

// unschedulable narrows the nodes step by step, as the scheduler does, and names the step that leaves none.
// It returns the zero value if some node is left.
func unschedulable(p *profiles.Profile, baseline mutate.Baseline, nodes []corev1.Node) profiles.Problem {
	var left []*corev1.Node
	for i := range nodes {
		left = append(left, &nodes[i])
	}

	selector := labels.Merge(baseline.NodeSelector, p.NodeSelector)
	if len(selector) > 0 {
		wanted := labels.SelectorFromSet(selector)
		left = nodesWhere(left, func(node *corev1.Node) bool { return wanted.Matches(labels.Set(node.Labels)) })
		if len(left) == 0 {
			return profiles.Problem{
				Cause:  "node_selector: no node has " + selector.String(),
				Remedy: "label a node pool so, or mend the selector or the fleet baseline",
			}
		}
	}
	if len(p.RequiredNodeAffinity) > 0 {
		left = nodesWhere(left, func(node *corev1.Node) bool { return meetsAffinity(node, p) })
		if len(left) == 0 {
			return profiles.Problem{
				Cause:  "required_node_affinity: no node meets it",
				Remedy: "label a node pool so, or mend the expressions",
			}
		}
	}
	if len(left) == 0 {
		return profiles.Problem{} // The cluster has no nodes at all, which is no fault of this profile.
	}

	tolerations := tolerationsOf(p, baseline)
	tolerated := nodesWhere(left, func(node *corev1.Node) bool { return untolerated(node, tolerations) == "" })
	if len(tolerated) == 0 {
		taint := untolerated(left[0], tolerations)
		return profiles.Problem{
			Cause:  "tolerations: each node that it selects has a taint that it does not tolerate, such as " + taint,
			Remedy: "add the toleration, unless the runner gives it, or select other nodes",
		}
	}
	return tooLarge(needsOf(p), tolerated)
}

// tooLarge narrows the nodes, of which there must be one, by each need in turn, and names the need that leaves none.
func tooLarge(needs map[corev1.ResourceName]need, nodes []*corev1.Node) profiles.Problem {
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		need := needs[name]
		has := func(node *corev1.Node) *resource.Quantity {
			return node.Status.Allocatable.Name(name, resource.BinarySI)
		}
		fitting := nodesWhere(nodes, func(node *corev1.Node) bool {
			// A node that reports nothing has not come up yet, and may be large enough.
			return len(node.Status.Allocatable) == 0 || has(node).Cmp(need.amount) >= 0
		})
		if len(fitting) == 0 {
			largest := slices.MaxFunc(nodes, func(a, b *corev1.Node) int { return has(a).Cmp(*has(b)) })
			cause := fmt.Sprintf("%s: a pod requests %s of %s, and no node that it may use has more than %s",
				strings.Join(need.fields, " and "), &need.amount, name, has(largest))
			return profiles.Problem{Cause: cause, Remedy: "lower it, or add larger nodes"}
		}
		nodes = fitting
	}
	return profiles.Problem{}
}

func nodesWhere(nodes []*corev1.Node, suits func(*corev1.Node) bool) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return !suits(node) })
}

// tolerationsOf returns the tolerations of the profile's pods: the baseline's, the profile's own, and those that the
// API server may add for an extended resource.
func tolerationsOf(p *profiles.Profile, baseline mutate.Baseline) []corev1.Toleration {
	tolerations := slices.Clone(baseline.Tolerations)
	for _, toleration := range p.Tolerations {
		tolerations = append(tolerations, toleration.Kubernetes())
	}
	for name := range p.ExtendedResources {
		tolerations = append(tolerations, corev1.Toleration{
			Key:      name,
			Operator: corev1.TolerationOpExists,
			Effect:   corev1.TaintEffectNoSchedule,
		})
	}
	return tolerations
}

// untolerated returns a taint that keeps the pod off the node, or "". It passes over the taints that come and go with a
// node's health.
func untolerated(node *corev1.Node, tolerations []corev1.Toleration) string {
	counts := func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	}
	taints := node.Spec.Taints
	taint, found := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), taints, tolerations, counts, false)
	if !found {
		return ""
	}
	return taint.ToString()
}

// need is how much of one resource a pod requests if it sets nothing itself, and the profile's fields that say so.
type need struct {
	amount resource.Quantity
	fields []string
}

// needsOf adds up what the profile gives to a job and its helper, which are in every pod.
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
			if !request.IsSet() {
				continue
			}
			sum := needs[res.Name]
			amount := request.Value()
			switch {
			case role == "job" || role == "helper":
				amount.Add(sum.amount)
				needs[res.Name] = need{amount, append(sum.fields, request.Field)}
			case amount.Cmp(sum.amount) > 0:
				// The other roles are not in every pod, but one that is too large for any node is a mistake too.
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
	selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
	meets, _ := scheduling.MatchNodeSelectorTerms(node, selector) // A valid profile's expressions parse.
	return meets
}
