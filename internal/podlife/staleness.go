package podlife

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// PruneReason is why a pod can be pruned.
type PruneReason string

// The reasons.
const (
	Finished    PruneReason = "finished"
	Unscheduled PruneReason = "unscheduled"
)

// Staleness is what pruning needs to know of a pod.
type Staleness struct {
	// Reason is empty for a pod that is never pruned in its present state.
	Reason PruneReason
	// Since is when, by the pod's own timestamps, it entered that state.
	Since time.Time
	// Storage is the sum of its ephemeral claims.
	Storage resource.Quantity
	// Dated is set for a finished pod whose containers say when they ended.
	Dated bool
}

// StalenessOf looks at a pod that carries the profile label.
func StalenessOf(pod *corev1.Pod) Staleness {
	s := Staleness{Since: pod.CreationTimestamp.Time}
	switch {
	case pod.DeletionTimestamp != nil:
		return Staleness{}
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		s.Reason = Finished
	case isAbandoned(pod):
		s.Reason = Unscheduled
	default:
		return Staleness{}
	}

	later := func(t metav1.Time) {
		if t.After(s.Since) {
			s.Since = t.Time
		}
	}
	for _, condition := range pod.Status.Conditions {
		later(condition.LastTransitionTime)
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if ended := statuses[i].State.Terminated; ended != nil {
				later(ended.FinishedAt)
				s.Dated = s.Dated || !ended.FinishedAt.IsZero()
			}
		}
	}
	for i := range pod.Spec.Volumes {
		s.Storage.Add(validate.ClaimSize(&pod.Spec.Volumes[i]))
	}
	return s
}

// isAbandoned reports whether the pod has no node and nothing is holding it back on purpose.
// A pod with a controller does not count, since that would only create it again.
func isAbandoned(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.Status.Phase != corev1.PodRunning &&
		len(pod.Spec.SchedulingGates) == 0 && metav1.GetControllerOfNoCopy(pod) == nil
}

// IsDue reports whether the pod has been stale for the age.
func (s Staleness) IsDue(age time.Duration, now time.Time) bool {
	return s.Reason != "" && age > 0 && now.Sub(s.Since) >= age
}

// PruneAge returns the age that the namespace opts in with, or 0 if it does not.
func PruneAge(namespace *corev1.Namespace) (time.Duration, error) {
	text, annotated := namespace.Annotations[profiles.PruneAfterAnnotation]
	if !annotated {
		return 0, nil
	}
	age, err := profiles.ParseDuration(text)
	if err != nil {
		return 0, profiles.Within(
			fmt.Sprintf(
				"nothing is pruned in namespace %q: annotation %s: %.40q ",
				namespace.Name,
				profiles.PruneAfterAnnotation,
				text,
			),
			err,
		)
	}
	return time.Duration(age), nil
}
