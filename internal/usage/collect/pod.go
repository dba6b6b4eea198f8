package collect

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage/observe"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// jobPod is the little that the collector keeps of a pod, to save memory.
type jobPod struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	observe.Pod

	hasFinished bool
	// finishedAt is when its last container stopped, by its node's clock. It is zero if the status does not say.
	finishedAt time.Time
	// changedAt is when its conditions last changed, which stands in for that.
	changedAt time.Time
	// isCutShort is set if it was deleted with no grace period, and so before its node could report on it.
	isCutShort bool
	arc        arcLink
	// lacksRaise is set while no node has enough of a resource whose requests sizing has raised.
	lacksRaise bool
}

// DeepCopyObject lets an informer list pods. A jobPod never changes, so it is its own copy.
func (p *jobPod) DeepCopyObject() runtime.Object { return p }

// jobPodOf reduces a pod to a jobPod.
func jobPodOf(pod *corev1.Pod) *jobPod {
	lacks := func(name string) bool { return podlife.Lacks(pod, corev1.ResourceName(name)) }
	slim := &jobPod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            pod.Name,
			Namespace:       pod.Namespace,
			UID:             pod.UID,
			ResourceVersion: pod.ResourceVersion,
		},
		Pod:         observe.Read(pod),
		hasFinished: podlife.HasFinished(pod),
		isCutShort:  ptr.Equal(pod.DeletionGracePeriodSeconds, new(int64(0))),
		arc:         arcLinkOf(pod),
		lacksRaise:  slices.ContainsFunc(strings.Fields(pod.Annotations[profiles.RaisedAnnotation]), lacks),
	}
	for i := range slim.Containers {
		slim.finishedAt = latest(slim.finishedAt, slim.Containers[i].Ended)
	}
	for _, condition := range pod.Status.Conditions {
		slim.changedAt = latest(slim.changedAt, condition.LastTransitionTime.Time)
	}
	return slim
}

var latest, earliest = observe.Latest, observe.Earliest
