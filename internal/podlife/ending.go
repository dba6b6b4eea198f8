package podlife

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Ending says how a pod ended.
type Ending string

// The endings. EndedFinished does not mean that the job passed, since many runners' pods do not show that.
const (
	EndedFinished     Ending = "finished"
	EndedFailed       Ending = "failed"
	EndedOOMKilled    Ending = "oom-killed"
	EndedEvicted      Ending = "evicted"
	EndedPreempted    Ending = "preempted"
	EndedNodeLost     Ending = "node-lost"
	EndedDeadline     Ending = "deadline"
	EndedRejected     Ending = "rejected"
	EndedNeverStarted Ending = "never-started"
)

// Endings lists them all.
func Endings() []Ending {
	return []Ending{
		EndedFinished, EndedFailed, EndedOOMKilled, EndedEvicted, EndedPreempted,
		EndedNodeLost, EndedDeadline, EndedRejected, EndedNeverStarted,
	}
}

// Outcome is an ending with its cause.
type Outcome struct {
	Ending Ending
	Cause  string
}

// Unseen is the cause of a pod whose end nobody saw.
const Unseen = "it went while no collector was watching, so how it ended is not known"

// hadNoNode begins the cause of a pod that was not scheduled.
const hadNoNode = "it had no node"

// OutcomeOf says how a pod has ended or, for one that has not, how it would if it were deleted now.
func OutcomeOf(pod *corev1.Pod) Outcome {
	return cmp.Or(
		rejection(pod),
		disruption(pod),
		stoppedByKubelet(pod),
		outOfMemory(pod),
		failure(pod),
		notStarted(pod),
		Outcome{Ending: EndedFinished},
	)
}

// Then returns the outcome to keep, given a later one of a pod whose work had already ended. Deleting a pod wipes out
// why it waited, and kills its containers. But the status that shows a kill or an eviction can also come that late.
func (o Outcome) Then(later Outcome) Outcome {
	isDisruption := slices.Contains([]Ending{EndedEvicted, EndedPreempted, EndedNodeLost, EndedRejected}, later.Ending)
	switch {
	case o.Ending == "":
		return later
	case o.Ending == EndedFinished && later.Ending != EndedNeverStarted:
		return later
	case o.Ending == EndedNeverStarted && isDisruption:
		return later
	}
	return o
}

// rejection recognises a pod that the kubelet would not admit. Its reason may be any, even Evicted.
func rejection(pod *corev1.Pod) Outcome {
	if pod.Status.Phase == corev1.PodFailed && strings.HasPrefix(pod.Status.Message, "Pod was rejected") {
		return Outcome{EndedRejected, pod.Status.Reason + ": " + pod.Status.Message}
	}
	return Outcome{}
}

// These are the reasons that the control plane gives in the condition DisruptionTarget, and the kubelet in the status.
var (
	disruptions = map[string]Ending{
		corev1.PodReasonPreemptionByScheduler: EndedPreempted,
		"EvictionByEvictionAPI":               EndedEvicted,
		"DeletionByTaintManager":              EndedNodeLost,
		"DeletionByPodGC":                     EndedNodeLost,
	}
	kubeletsReasons = map[string]Ending{
		"Evicted":          EndedEvicted,
		"Preempting":       EndedPreempted,
		"DeadlineExceeded": EndedDeadline,
		"Terminated":       EndedNodeLost, // The node is shutting down.
		"NodeLost":         EndedNodeLost,
	}
)

func disruption(pod *corev1.Pod) Outcome {
	found := conditionOf(pod, corev1.DisruptionTarget)
	if ending := disruptions[found.Reason]; ending != "" && found.Status == corev1.ConditionTrue {
		return Outcome{ending, cmp.Or(found.Message, found.Reason)}
	}
	return Outcome{}
}

func stoppedByKubelet(pod *corev1.Pod) Outcome {
	if ending := kubeletsReasons[pod.Status.Reason]; ending != "" {
		return Outcome{ending, cmp.Or(strings.TrimSpace(pod.Status.Message), pod.Status.Reason)}
	}
	return Outcome{}
}

func outOfMemory(pod *corev1.Pod) Outcome {
	for _, status := range statusesOf(pod) {
		if WasOOMKilled(status.State) || WasOOMKilled(status.LastTerminationState) {
			return OutOfMemory(status.Name)
		}
	}
	return Outcome{}
}

// OutOfMemory is the outcome of a pod in which this container was OOM-killed.
func OutOfMemory(container string) Outcome {
	return Outcome{EndedOOMKilled, fmt.Sprintf("container %s ran out of memory", container)}
}

// ProbablyOutOfMemory is OutOfMemory for a kill that the container runtime has reported only as an error.
func ProbablyOutOfMemory(container string) Outcome {
	return Outcome{EndedOOMKilled, fmt.Sprintf("container %s was killed at its memory limit, %s", container, guessed)}
}

const guessed = "so it probably ran out"

// IsGuess reports whether the outcome is one of ProbablyOutOfMemory.
func (o Outcome) IsGuess() bool { return strings.HasSuffix(o.Cause, guessed) }

// failure finds the container that failed first. One that ended after the pod was told to stop was only killed.
func failure(pod *corev1.Pod) (found Outcome) {
	if pod.Status.Phase == corev1.PodSucceeded {
		return Outcome{}
	}
	earliest := StoppedAt(pod)
	for _, status := range statusesOf(pod) {
		ended := status.State.Terminated
		if ended == nil || ended.ExitCode == 0 || ended.FinishedAt.IsZero() {
			continue
		}
		if earliest.IsZero() || ended.FinishedAt.Time.Before(earliest) {
			earliest = ended.FinishedAt.Time
			found = Outcome{EndedFailed, fmt.Sprintf("container %s exited with code %d", status.Name, ended.ExitCode)}
		}
	}
	if found.Ending == "" && pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil {
		return Outcome{EndedFailed, cmp.Or(pod.Status.Message, pod.Status.Reason)}
	}
	return found
}

// notStarted says why a pod is waiting for its node, or for a container that has never run.
func notStarted(pod *corev1.Pod) Outcome {
	if pod.Spec.NodeName == "" {
		scheduled := conditionOf(pod, corev1.PodScheduled)
		return Outcome{EndedNeverStarted, strings.TrimSuffix(hadNoNode+": "+scheduled.Message, ": ")}
	}
	for _, status := range statusesOf(pod) {
		waiting := status.State.Waiting
		isStuck := waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
		if isStuck && status.LastTerminationState.Terminated == nil {
			cause := fmt.Sprintf("container %s waited with %s: %s", status.Name, waiting.Reason, waiting.Message)
			return Outcome{EndedNeverStarted, strings.TrimSuffix(cause, ": ")}
		}
	}
	// A pod is Pending until its last container starts, and GitLab runs nothing in it before then.
	isWaiting := func(status corev1.ContainerStatus) bool { return status.State.Waiting != nil && !hasStarted(status) }
	lacksOne := pod.Status.Phase == corev1.PodPending && slices.ContainsFunc(pod.Status.ContainerStatuses, isWaiting)
	lacksAll := !slices.ContainsFunc(pod.Status.ContainerStatuses, hasStarted) &&
		pod.Status.Phase != corev1.PodSucceeded
	if lacksOne || lacksAll {
		return Outcome{EndedNeverStarted, "its containers were still being prepared"}
	}
	return Outcome{}
}

func hasStarted(status corev1.ContainerStatus) bool {
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	return status.State.Running != nil || ended != nil && ended.StartedAt.Unix() > 0
}

func statusesOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// conditionOf returns the pod's condition of that type, or the zero value.
func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Lacks reports whether the pod is waiting because some node that would take it has too little of the resource.
func Lacks(pod *corev1.Pod, resource corev1.ResourceName) bool {
	scheduled := conditionOf(pod, corev1.PodScheduled)
	return pod.Spec.NodeName == "" && strings.Contains(scheduled.Message, "Insufficient "+string(resource))
}

// ScheduledAt returns when the pod got its node, or the zero time if it has none.
func ScheduledAt(pod *corev1.Pod) time.Time {
	scheduled := conditionOf(pod, corev1.PodScheduled)
	switch {
	case pod.Spec.NodeName == "":
		return time.Time{}
	case scheduled.Status == corev1.ConditionTrue && !scheduled.LastTransitionTime.IsZero():
		return scheduled.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time // Its creator chose the node.
}

// StoppedAt returns when the pod's deletion was asked for, or the zero time.
func StoppedAt(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
}

// HasFinished reports whether all the pod's containers have stopped for good, so that it holds nothing on its node.
func HasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

var exited = regexp.MustCompile(`^container (\S+) exited with code (\d+)$`)

// ExitOf reads the cause of a pod that failed. container is empty if none is known to have exited.
func ExitOf(cause string) (container string, code int) {
	if found := exited.FindStringSubmatch(cause); found != nil {
		container = found[1]
		code, _ = strconv.Atoi(found[2]) // It has only digits.
	}
	return container, code
}
