package collect

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// jobPod is all that is kept of a pod.
type jobPod struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	node     string
	hasEnded bool
	// isVouched is set if the project is not the author's to choose, and isShaped if the profile is known to exist.
	isVouched, isShaped bool
	containers          []container
}

// DeepCopyObject lets an informer list pods. One never changes, so it is its own copy.
func (p *jobPod) DeepCopyObject() runtime.Object { return p }

// container has what its pod's spec and status say of a run. Start is zero until it has started.
type container struct {
	usage.Row
	name string
	// id is the runtime's, which changes when the container restarts.
	id string
	// end is zero while it runs.
	end time.Time
}

func jobPodOf(pod *corev1.Pod) *jobPod {
	slim := &jobPod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            pod.Name,
			Namespace:       pod.Namespace,
			UID:             pod.UID,
			ResourceVersion: pod.ResourceVersion,
		},
		node:     pod.Spec.NodeName,
		hasEnded: pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
	}
	shaper, _, _ := strings.Cut(pod.Annotations[profiles.AppliedAnnotation], "@")
	profile, owners := cmp.Or(pod.Labels[profiles.ProfileLabel], shaper), runners.OwnersOf(pod)
	layout, err := runners.Detect(pod, owners)
	if err != nil || profiles.CheckName(profile) != nil || slim.node == "" {
		return slim
	}
	slim.isVouched, slim.isShaped = layout.Recurring().IsVouched, profile == shaper &&
		!owners.WroteAnnotation(profiles.AppliedAnnotation)
	statuses := map[string]*corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		statuses[status.Name] = &status
	}
	slim.containers = make([]container, len(layout.Containers))
	for i, job := range usage.JobsOf(pod.Namespace, profile, layout) {
		spec := layout.Containers[i]
		requests, limits := spec.Resources.Requests, spec.Resources.Limits
		slim.containers[i] = container{
			name: spec.Name,
			Row: usage.Row{Job: job, Role: string(spec.Role), Run: usage.Run{
				Serial:     crc32.ChecksumIEEE([]byte(string(pod.UID) + spec.Name)),
				MemRequest: requests.Memory().Value(), MemLimit: limits.Memory().Value(),
				CPURequest: requests.Cpu().AsApproximateFloat64(), CPULimit: limits.Cpu().AsApproximateFloat64(),
			}},
		}
		if status := statuses[spec.Name]; status != nil {
			slim.containers[i].setState(status, layout)
		}
	}
	return slim
}

func (c *container) setState(status *corev1.ContainerStatus, layout *runners.Layout) {
	_, c.id, _ = strings.Cut(status.ContainerID, "://")
	c.OOMKilled = podlife.WasOOMKilled(status.State) || podlife.WasOOMKilled(status.LastTerminationState)
	switch ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); {
	case status.State.Running != nil:
		c.Start = status.State.Running.StartedAt.Time
	// A container that could not start has the epoch for a start.
	case ended != nil && ended.StartedAt.Unix() > 0:
		c.Start, c.end = layout.WorkStart(ended).Truncate(time.Second), ended.FinishedAt.Time
	}
}

// seriesKey is the labels by which a series names its container.
type seriesKey struct{ namespace, pod, container, id, name string }

// isOf tells the container from an earlier one of the same names.
func (k seriesKey) isOf(c *container) bool {
	return k.container == c.name && c.id != "" &&
		(k.id+k.name == "" || strings.Contains(k.id, c.id) || strings.Contains(k.name, c.id))
}
