package mutate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// These rules are about spec.resources, the size of the pod as a whole.

// dropEmptyPodLevel removes the empty spec.resources that GitLab Runner has sent since 18.10. Kubernetes
// 1.34 to 1.36 take the QoS class from that field alone, so the pod would run as BestEffort.
func (s *shaping) dropEmptyPodLevel() {
	whole := s.pod.Spec.Resources
	if whole == nil || len(whole.Requests)+len(whole.Limits)+len(whole.Claims) > 0 {
		return
	}
	s.pod.Spec.Resources = nil
	change := Change{
		Field: "Kubernetes",
		What:  "spec.resources",
		Was:   "{}",
		Value: "removed",
		Why:   "left empty, it makes the pod BestEffort on 1.34 to 1.36",
	}
	s.record(change, remove("/spec/resources"))
}

// podLevel returns the pod's own request or limit, or unbounded if it has none.
func (s *shaping) podLevel(which runners.Slot) amount {
	if resources := s.pod.Spec.Resources; resources != nil {
		if value, present := which.Of(resources); present {
			return amountOf(value)
		}
	}
	return unbounded
}

// askedForPod returns how much of a resource the job asked for its pod as a whole, or 0 if it did not say.
func (s *shaping) askedForPod(name corev1.ResourceName) amount {
	if limit := s.podLevel(runners.Slot{Resource: name, IsLimit: true}); limit != unbounded {
		return limit
	}
	request := s.podLevel(runners.Slot{Resource: name})
	if request == unbounded {
		return 0
	}
	var ofContainers amount
	for _, c := range s.Layout.Containers {
		ofContainers = ofContainers.plus(amountOf(c.Resources.Requests[name]))
	}
	// The API server itself writes the containers' sum there, and that asks for nothing more.
	if request <= ofContainers {
		return 0
	}
	return request
}
