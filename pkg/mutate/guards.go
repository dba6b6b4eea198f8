package mutate

import (
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Guards are never left out, whatever a container's role or the pod's pinning. Validation refuses a pod that cannot
// take them.

// requiredAffinity adds the profile's required expressions to each of the pod's terms, since a node needs to match only
// one term. The kubelet checks them too, so they also bind a pod that skips the scheduler.
func (s *shaping) requiredAffinity() {
	const pointer = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"
	for i, wanted := range s.profile.RequiredNodeAffinity {
		field := indexed("required_node_affinity", i)
		operations := s.ensureNodeAffinity()
		affinity := s.pod.Spec.Affinity.NodeAffinity
		operations = ensure(operations, pointer, &affinity.RequiredDuringSchedulingIgnoredDuringExecution)
		terms := &affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		if len(*terms) == 0 {
			operations = append(operations, push(pointer+"/nodeSelectorTerms", terms, corev1.NodeSelectorTerm{}))
		}
		for j := range *terms {
			own := &(*terms)[j].MatchExpressions
			if !slices.ContainsFunc(*own, wanted.Is) {
				expressions := fmt.Sprintf("%s/nodeSelectorTerms/%d/matchExpressions", pointer, j)
				operations = append(operations, push(expressions, own, wanted.Kubernetes()))
			}
		}
		if len(operations) == 0 {
			s.alreadySo(field, "")
			continue
		}
		s.record(Change{Field: field, What: "required nodes", Value: describeExpression(wanted)}, operations...)
	}
}

func (s *shaping) ensureNodeAffinity() []jsonpatch.Operation {
	operations := ensure(nil, "/spec/affinity", &s.pod.Spec.Affinity)
	return ensure(operations, "/spec/affinity/nodeAffinity", &s.pod.Spec.Affinity.NodeAffinity)
}

func describeExpression(e profiles.Expression) string {
	return strings.TrimSpace(fmt.Sprint(e.Key, " ", e.Operator, " ", strings.Join(e.Values, ",")))
}

// markClosed annotates a pod whose profile restricts tolerations. The webhook configuration looks for the annotation,
// and then sends us any update that adds a toleration.
func (s *shaping) markClosed() {
	const key = profiles.ClosedTolerationsAnnotation
	if _, marked := s.pod.Annotations[key]; s.profile.Allow.Tolerations != nil && !marked {
		change := Change{
			Field: "allow.tolerations",
			What:  "annotation " + key,
			Value: "true",
			Why:   "a toleration that is added later is reviewed too",
		}
		s.record(change, setKey(annotationsPointer, &s.pod.Annotations, key, "true"))
	}
}
