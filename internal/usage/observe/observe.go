// Package observe turns a pod, as the API server has it, into its record. The collector then adds what it measures.
package observe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// NoProfile stands in the record for the profile of a pod whose label is empty, and that no profile shaped.
const NoProfile = "(none)"

// These bound what a pod may claim to request, so that its record can be read back from a runs file.
const (
	MostBytes = 1 << 50
	MostCores = 1e9
)

// Pod is what a pod itself says of its record.
type Pod struct {
	// Facts has no Rows, which are in Containers. It also lacks when the pod started and was gone.
	Facts      usage.Pod
	Containers []Container
	// IsVouched is set if the job's author cannot choose the project's name. IsShaped is set if admission applied the
	// profile, which shows that it exists.
	IsVouched, IsShaped bool
}

// Container is what a pod's spec and status say of one container. Its Job is the one by which admission sizes it.
// Start and Ended are by the node's clock, and are zero until it has started and ended.
type Container struct {
	usage.Row
	// RuntimeID changes when the container restarts.
	RuntimeID string
	Ended     time.Time
	// WasKilled is set if it ended by SIGKILL, for which there are other causes than memory.
	WasKilled bool
}

// Read reduces a pod to what its record needs.
func Read(pod *corev1.Pod) Pod {
	shaper, revision, _ := strings.Cut(pod.Annotations[profiles.AppliedAnnotation], "@")
	profile := cmp.Or(pod.Labels[profiles.ProfileLabel], shaper)
	if profiles.CheckName(profile) != nil {
		profile = NoProfile
	}
	owners := runners.OwnersOf(pod)
	layout := layoutOf(pod, owners)
	requests := helpers.PodRequests(pod, helpers.PodResourcesOptions{})
	seen := Pod{
		Facts: usage.Pod{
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
			Note:       noteOf(pod, owners),
			KnowsHeld:  true,
			MemRequest: min(requests.Memory().Value(), MostBytes),
			CPURequest: min(requests.Cpu().AsApproximateFloat64(), MostCores),
		},
		Containers: make([]Container, len(layout.Containers)),
		IsVouched:  layout.Recurring().IsVouched,
		IsShaped:   profile == shaper && !owners.WroteAnnotation(profiles.AppliedAnnotation),
	}
	const longestCause = 400
	seen.Facts.Cause = strings.ToValidUTF8(seen.Facts.Cause[:min(len(seen.Facts.Cause), longestCause)], "")

	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for i, job := range usage.JobsOf(pod.Namespace, profile, layout) {
		c := containerOf(job, layout.Containers[i], owners)
		c.RunsDaemon = layout.IsPrivilegedDaemon(layout.Containers[i])
		c.Serial = usage.SerialOf(string(pod.UID), c.PodContainer)
		isIts := func(status corev1.ContainerStatus) bool { return status.Name == c.PodContainer }
		if at := slices.IndexFunc(statuses, isIts); at >= 0 {
			c.setState(&statuses[at], layout)
		}
		seen.Containers[i] = c
	}
	return seen
}

// noteOf returns admission's note. It passes over one that a client wrote, which could put any link on the job's page.
func noteOf(pod *corev1.Pod, owners runners.Owners) usage.Pairs {
	if owners.AreKnown() && owners.WroteAnnotation(profiles.NoteAnnotation) {
		return ""
	}
	return usage.Pairs(pod.Annotations[profiles.NoteAnnotation])
}

// layoutOf finds the pod's roles. It passes over an annotation that gives them wrongly, since every pod is recorded.
func layoutOf(pod *corev1.Pod, owners runners.Owners) *runners.Layout {
	layout, err := runners.Detect(pod, owners)
	if err != nil {
		plain := *pod
		plain.Annotations = nil
		layout, err = runners.Detect(&plain, owners)
	}
	if err != nil {
		// It is past the limits of size, and so was never admitted by us. Its first container stands for it.
		first := corev1.Container{Name: pod.Spec.Containers[0].Name, Resources: pod.Spec.Containers[0].Resources}
		layout, _ = runners.Detect(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{first}}}, owners)
	}
	return layout
}

func containerOf(job usage.Job, spec runners.Container, owners runners.Owners) Container {
	requests, limits := spec.Resources.Requests, spec.Resources.Limits
	owns := func(name corev1.ResourceName) bool {
		_, isSet := requests[name]
		return isSet && owners.AreKnown() && owners.Wrote(spec, runners.Slot{Resource: name})
	}
	extended := map[string]string{}
	for name, amount := range requests {
		if strings.Contains(string(name), "/") && !amount.IsZero() {
			extended[string(name)] = strconv.FormatInt(min(amount.Value(), MostBytes), 10)
		}
	}
	return Container{Row: usage.Row{
		Job:  job,
		Role: string(spec.Role),
		Run: usage.Run{
			MemRequest: min(requests.Memory().Value(), MostBytes),
			MemLimit:   min(limits.Memory().Value(), MostBytes),
			CPURequest: min(requests.Cpu().AsApproximateFloat64(), MostCores),
			CPULimit:   min(limits.Cpu().AsApproximateFloat64(), MostCores),
		},
		PodContainer: spec.Name,
		Extended:     usage.PairsOf(extended),
		OwnsMemory:   owns(corev1.ResourceMemory),
		OwnsCPU:      owns(corev1.ResourceCPU),
	}}
}

// setState fills in what the container's status says: its ID, its start and end, and whether it was killed.
func (c *Container) setState(status *corev1.ContainerStatus, layout *runners.Layout) {
	const killed = 128 + 9
	_, c.RuntimeID, _ = strings.Cut(status.ContainerID, "://")
	c.OOMKilled = podlife.WasOOMKilled(status.State) || podlife.WasOOMKilled(status.LastTerminationState)
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	switch {
	case status.State.Running != nil:
		c.Start = status.State.Running.StartedAt.Time
	// A container that could not start has the epoch for a start.
	case ended != nil && ended.StartedAt.Unix() > 0:
		c.Start = layout.WorkStart(ended).Truncate(time.Second)
		c.Ended = ended.FinishedAt.Time
		c.WasKilled = ended.ExitCode == killed
	}
}

// StartedAt returns when the pod's wait ended, by its node's clock: when its first job container started or, if it has
// none, any container but an init container. It returns the zero time for a pod that has not started.
func (p *Pod) StartedAt() (start time.Time) {
	isJob := func(c Container) bool { return c.Role == string(runners.Job) }
	hasJob := slices.ContainsFunc(p.Containers, isJob)
	for _, c := range p.Containers {
		if p.Facts.Ending != podlife.EndedNeverStarted && (isJob(c) || !hasJob && !c.IsInit()) {
			start = Earliest(start, c.Start)
		}
	}
	return start
}

// Record returns the record of a pod that no collector has measured, as of the time now.
func Record(pod *corev1.Pod, now time.Time) *usage.Pod {
	seen := Read(pod)
	record := &seen.Facts
	if podlife.HasFinished(pod) {
		record.Stage = usage.Final
		record.Gone = record.Created
		for _, condition := range pod.Status.Conditions {
			record.Gone = Latest(record.Gone, condition.LastTransitionTime.Time)
		}
	} else if !record.Stopped.IsZero() {
		record.Stage = usage.Ended
	}
	for _, c := range seen.Containers {
		row := c.Row
		row.NeverRan = c.Start.IsZero()
		if end := cmp.Or(c.Ended, record.Stopped, record.Gone); !row.NeverRan {
			row.IsRunning = end.IsZero()
			row.Seconds = max(0, cmp.Or(end, now).Sub(c.Start).Round(time.Second).Seconds())
		}
		record.Rows = append(record.Rows, row)
	}
	record.Started = seen.StartedAt()
	record.SetDurations(now)
	return record
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earliest returns the earlier of two times. It passes over one that is zero.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
