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

// jobPod is the little that the collector keeps of a pod, to save memory.
type jobPod struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	node     string
	hasEnded bool
	// isVouched is set if the job's author cannot choose the project's name. isShaped is set if admission applied the
	// profile, which shows that it exists.
	isVouched, isShaped bool
	containers          []container
}

// DeepCopyObject lets an informer list pods. A jobPod never changes, so it is its own copy.
func (p *jobPod) DeepCopyObject() runtime.Object { return p }

// container is what a pod's spec and status say of one run. Start is zero until the container has started.
type container struct {
	usage.Row
	name string
	// id is the runtime's, which changes when the container restarts.
	id string
	// end is zero while it runs.
	end time.Time
}

// jobPodOf reduces a pod to a jobPod. The result has no containers, and so yields no runs, if the pod has no node yet,
// no valid profile name, or a layout that cannot be detected.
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
	profile := cmp.Or(pod.Labels[profiles.ProfileLabel], shaper)
	owners := runners.OwnersOf(pod)
	layout, err := runners.Detect(pod, owners)
	if err != nil || profiles.CheckName(profile) != nil || slim.node == "" {
		return slim
	}
	slim.isVouched = layout.Recurring().IsVouched
	slim.isShaped = profile == shaper && !owners.WroteAnnotation(profiles.AppliedAnnotation)
	statuses := map[string]*corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		statuses[status.Name] = &status
	}
	slim.containers = make([]container, len(layout.Containers))
	for i, job := range usage.JobsOf(pod.Namespace, profile, layout) {
		spec := layout.Containers[i]
		requests, limits := spec.Resources.Requests, spec.Resources.Limits
		run := usage.Run{
			Serial:     crc32.ChecksumIEEE([]byte(string(pod.UID) + spec.Name)),
			MemRequest: requests.Memory().Value(),
			MemLimit:   limits.Memory().Value(),
			CPURequest: requests.Cpu().AsApproximateFloat64(),
			CPULimit:   limits.Cpu().AsApproximateFloat64(),
		}
		slim.containers[i] = container{name: spec.Name, Row: usage.Row{Job: job, Role: string(spec.Role), Run: run}}
		if status := statuses[spec.Name]; status != nil {
			slim.containers[i].setState(status, layout)
		}
	}
	return slim
}

// setState fills in what the container's status says: its ID, its start and end, and whether it was OOM-killed.
func (c *container) setState(status *corev1.ContainerStatus, layout *runners.Layout) {
	_, c.id, _ = strings.Cut(status.ContainerID, "://")
	c.OOMKilled = podlife.WasOOMKilled(status.State) || podlife.WasOOMKilled(status.LastTerminationState)
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	switch {
	case status.State.Running != nil:
		c.Start = status.State.Running.StartedAt.Time
	// A container that could not start has the epoch for a start.
	case ended != nil && ended.StartedAt.Unix() > 0:
		c.Start = layout.WorkStart(ended).Truncate(time.Second)
		c.end = ended.FinishedAt.Time
	}
}

// seriesKey is the labels by which a series names its container.
type seriesKey struct{ namespace, pod, container, id, name string }

// isOf reports whether the series is about this container. Where the series has an id or a name, the runtime's ID must
// be in one of them, since an earlier container may have had the same pod and container names.
func (k seriesKey) isOf(c *container) bool {
	if k.container != c.name || c.id == "" {
		return false
	}
	isAnonymous := k.id == "" && k.name == ""
	return isAnonymous || strings.Contains(k.id, c.id) || strings.Contains(k.name, c.id)
}
