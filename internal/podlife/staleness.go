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

// A pod can be pruned once it has finished, or while it has no node.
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

// StalenessOf works out whether a job pod can be pruned, and since when. The caller checks that it is a job pod, which
// is one that carries the profile label.
func StalenessOf(pod *corev1.Pod) Staleness {
	s := Staleness{Since: pod.CreationTimestamp.Time}
	switch {
	case pod.DeletionTimestamp != nil:
		return Staleness{}
	case HasFinished(pod):
		s.Reason = Finished
	case isAbandoned(pod):
		s.Reason = Unscheduled
	default:
		return Staleness{}
	}

	keepLatest := func(t metav1.Time) {
		if t.After(s.Since) {
			s.Since = t.Time
		}
	}
	for _, condition := range pod.Status.Conditions {
		keepLatest(condition.LastTransitionTime)
	}
	allStatuses := [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses}
	for _, statuses := range allStatuses {
		for i := range statuses {
			if ended := statuses[i].State.Terminated; ended != nil {
				keepLatest(ended.FinishedAt)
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

// IsDue reports whether the pod has been stale for at least age. With an age of 0, no pod is due.
func (s Staleness) IsDue(age time.Duration, now time.Time) bool {
	return s.Reason != "" && age > 0 && now.Sub(s.Since) >= age
}

// PruneAge returns how long the namespace's annotation lets a pod stay stale, or 0 if it has not opted in to pruning.
func PruneAge(namespace *corev1.Namespace) (time.Duration, error) {
	text, annotated := namespace.Annotations[profiles.PruneAfterAnnotation]
	if !annotated {
		return 0, nil
	}
	age, err := profiles.ParseDuration(text)
	if err != nil {
		where := fmt.Sprintf("nothing is pruned in namespace %q: annotation %s: %.40q ",
			namespace.Name, profiles.PruneAfterAnnotation, text)
		return 0, profiles.Within(where, err)
	}
	return time.Duration(age), nil
}
