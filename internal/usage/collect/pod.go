package collect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	helpers "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// noProfile stands in the record for the profile of a pod whose label is empty, and that no profile shaped.
const noProfile = "(none)"

// jobPod is the little that the collector keeps of a pod, to save memory.
type jobPod struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// facts holds what the pod itself says of its record. Its Rows are in containers.
	facts      usage.Pod
	containers []container

	hasFinished bool
	// finishedAt is when its last container stopped, by its node's clock. It is zero if the status does not say.
	finishedAt time.Time
	// changedAt is when its conditions last changed, which stands in for that.
	changedAt time.Time
	// isCutShort is set if it was deleted with no grace period, and so before its node could report on it.
	isCutShort bool
	// isVouched is set if the job's author cannot choose the project's name. isShaped is set if admission applied the
	// profile, which shows that it exists.
	isVouched, isShaped bool
	arc                 arcLink
	// lacksRaise is set while no node has enough of a resource whose requests sizing has raised.
	lacksRaise bool
}

// DeepCopyObject lets an informer list pods. A jobPod never changes, so it is its own copy.
func (p *jobPod) DeepCopyObject() runtime.Object { return p }

// container is what a pod's spec and status say of one container. Its Job is the one by which admission sizes it.
// Start and end are by the node's clock, and are zero until it has started and ended.
type container struct {
	usage.Row
	// id is the runtime's, which changes when the container restarts.
	id  string
	end time.Time
	// wasKilled is set if it ended by SIGKILL, for which there are other causes than memory.
	wasKilled bool
}

// jobPodOf reduces a pod to a jobPod.
func jobPodOf(pod *corev1.Pod) *jobPod {
	shaper, revision, _ := strings.Cut(pod.Annotations[profiles.AppliedAnnotation], "@")
	profile := cmp.Or(pod.Labels[profiles.ProfileLabel], shaper)
	if profiles.CheckName(profile) != nil {
		profile = noProfile
	}
	owners := runners.OwnersOf(pod)
	requests := helpers.PodRequests(pod, helpers.PodResourcesOptions{})
	slim := &jobPod{
		ObjectMeta: metav1.ObjectMeta{
			Name:            pod.Name,
			Namespace:       pod.Namespace,
			UID:             pod.UID,
			ResourceVersion: pod.ResourceVersion,
		},
		facts: usage.Pod{
			UID:        string(pod.UID),
			Name:       pod.Name,
			Revision:   runners.Legible(revision),
			Runner:     runners.Name(pod),
			URL:        runners.OriginOf(pod).URL,
			Node:       pod.Spec.NodeName,
			Created:    pod.CreationTimestamp.Time,
			Scheduled:  podlife.ScheduledAt(pod),
			Stopped:    podlife.StoppedAt(pod),
			Outcome:    podlife.OutcomeOf(pod),
			KnowsHeld:  true,
			MemRequest: min(requests.Memory().Value(), mostBytes),
			CPURequest: min(requests.Cpu().AsApproximateFloat64(), mostCores),
		},
		hasFinished: podlife.HasFinished(pod),
		isCutShort:  ptr.Equal(pod.DeletionGracePeriodSeconds, new(int64(0))),
		isShaped:    profile == shaper && !owners.WroteAnnotation(profiles.AppliedAnnotation),
		arc:         arcLinkOf(pod),
		lacksRaise: slices.ContainsFunc(
			strings.Fields(pod.Annotations[profiles.RaisedAnnotation]),
			func(name string) bool {
				return podlife.Lacks(pod, corev1.ResourceName(name))
			},
		),
	}
	const longestCause = 400
	slim.facts.Cause = strings.ToValidUTF8(slim.facts.Cause[:min(len(slim.facts.Cause), longestCause)], "")

	layout := layoutOf(pod, owners)
	slim.isVouched = layout.Recurring().IsVouched
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for i, job := range usage.JobsOf(pod.Namespace, profile, layout) {
		c := containerOf(job, layout.Containers[i], owners)
		c.RunsDaemon = layout.IsPrivilegedDaemon(layout.Containers[i])
		c.Serial = usage.SerialOf(string(pod.UID), c.PodContainer)
		if at := slices.IndexFunc(
			statuses,
			func(s corev1.ContainerStatus) bool { return s.Name == c.PodContainer },
		); at >= 0 {
			c.setState(&statuses[at], layout)
		}
		slim.finishedAt = latest(slim.finishedAt, c.end)
		slim.containers = append(slim.containers, c)
	}
	slim.containers = slices.Clip(slim.containers)
	for _, condition := range pod.Status.Conditions {
		slim.changedAt = latest(slim.changedAt, condition.LastTransitionTime.Time)
	}
	return slim
}

// layoutOf finds the pod's roles. It passes over an annotation that gives them wrongly, since every pod is recorded.
func layoutOf(pod *corev1.Pod, owners runners.Owners) *runners.Layout {
	layout, err := runners.Detect(pod, owners)
	if err != nil {
		plain := *pod
		plain.Annotations = nil
		layout, _ = runners.Detect(&plain, owners) // Only an annotation can make it fail.
	}
	return layout
}

// These bound what a pod may claim to request, so that its record can be read back from a runs file.
const mostBytes, mostCores = 1 << 50, 1e9

func containerOf(job usage.Job, spec runners.Container, owners runners.Owners) container {
	requests, limits := spec.Resources.Requests, spec.Resources.Limits
	owns := func(name corev1.ResourceName) bool {
		_, isSet := requests[name]
		return isSet && owners.AreKnown() && owners.Wrote(spec, runners.Slot{Resource: name})
	}
	extended := map[string]string{}
	for name, amount := range requests {
		if strings.Contains(string(name), "/") && !amount.IsZero() {
			extended[string(name)] = strconv.FormatInt(min(amount.Value(), mostBytes), 10)
		}
	}
	return container{Row: usage.Row{
		Job:  job,
		Role: string(spec.Role),
		Run: usage.Run{
			MemRequest: min(requests.Memory().Value(), mostBytes),
			MemLimit:   min(limits.Memory().Value(), mostBytes),
			CPURequest: min(requests.Cpu().AsApproximateFloat64(), mostCores),
			CPULimit:   min(limits.Cpu().AsApproximateFloat64(), mostCores),
		},
		PodContainer: spec.Name,
		Extended:     usage.PairsOf(extended),
		OwnsMemory:   owns(corev1.ResourceMemory),
		OwnsCPU:      owns(corev1.ResourceCPU),
	}}
}

// setState fills in what the container's status says: its ID, its start and end, and whether it was killed.
func (c *container) setState(status *corev1.ContainerStatus, layout *runners.Layout) {
	const killed = 128 + 9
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
		c.wasKilled = ended.ExitCode == killed
	}
}

// latest and earliest pass over a time that is zero.
func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
