package podlife

import (
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Obstacle is what keeps a pod from starting.
type Obstacle struct {
	Kind ObstacleKind
	// Resource is set for NoRoom, unless the nodes only have too many pods. HasClosedNodes is set if some nodes were
	// passed over for being cordoned or tainted.
	Resource       corev1.ResourceName
	HasClosedNodes bool
	// These are set if a container waits. Image is empty if the kubelet does not name it.
	Container, Reason, Image string
}

// ObstacleKind says what kind of Obstacle it is.
type ObstacleKind int

// The kinds. Up to Preparing, the pod has no node.
const (
	NoNode ObstacleKind = iota
	Queued
	OnlyClosedNodes
	NoMatchingNode
	NoRoom
	NoVolume
	VolumeElsewhere
	AnotherRule
	Preparing
	NoImage
	NoContainer
)

// HasNode reports whether the pod has been scheduled.
func (o Obstacle) HasNode() bool { return o.Kind >= Preparing }

// IsNamed reports whether the scheduler or the kubelet has said what is in the way.
func (o Obstacle) IsNamed() bool { return o.Kind != NoNode && o.Kind != Preparing }

var (
	stuckContainer = regexp.MustCompile(`^container (\S+) waited with (\w+)`)
	quotedImage    = regexp.MustCompile(`(?:image|tag|name) "([^"\\]+)"`)
	insufficient   = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)
	countOfNodes   = regexp.MustCompile(`(?:^|, )\d+ `)
	// Kubernetes' versions word this in several ways.
	volumeElsewhere = regexp.MustCompile(
		`PersistentVolume's node affinity|volume node affinity conflict|no available volume zone|\[VolumeBinding\]`)
	aboutVolumes = regexp.MustCompile(`(?i)volume|free storage`)
)

// ObstacleOf reads the cause of a pod that has not started.
func ObstacleOf(cause string) Obstacle {
	if found := stuckContainer.FindStringSubmatch(cause); found != nil {
		obstacle := Obstacle{Kind: NoContainer, Container: found[1], Reason: found[2]}
		if strings.Contains(obstacle.Reason, "Image") {
			obstacle.Kind = NoImage
			obstacle.Image = firstGroup(quotedImage, cause)
		}
		return obstacle
	}
	if strings.HasPrefix(cause, hadNoNode) {
		return schedulersObstacle(cause)
	}
	return Obstacle{Kind: Preparing}
}

// MisplacedFor is how long a cache's volume may keep its pod from a node, before it is replaced by an empty one.
const MisplacedFor = time.Minute

// IsKeptByAVolume reports whether some node would take the pod, if only one of its volumes were there.
func IsKeptByAVolume(pod *corev1.Pod) bool {
	message, _, _ := strings.Cut(conditionOf(pod, corev1.PodScheduled).Message, "preemption:")
	return pod.Spec.NodeName == "" && volumeElsewhere.MatchString(message)
}

// schedulersObstacle reads the scheduler's message. That gives, for each node, the first test that it failed. The
// tests run in the order of the kinds, so the last kind that is named tells of the nodes that came nearest.
func schedulersObstacle(message string) (obstacle Obstacle) {
	if strings.Contains(message, "scheduling gates") {
		return Obstacle{Kind: Queued}
	}
	message, _, _ = strings.Cut(message, "preemption:")
	_, reasons, _ := strings.Cut(message, "nodes are available: ")
	for _, reason := range countOfNodes.Split(reasons, -1) {
		kind := kindOfReason(reason)
		obstacle.HasClosedNodes = obstacle.HasClosedNodes || kind == OnlyClosedNodes
		obstacle.Kind = max(obstacle.Kind, kind)
	}
	if obstacle.Kind == NoRoom {
		obstacle.Resource = corev1.ResourceName(firstGroup(insufficient, message))
	}
	return obstacle
}

func kindOfReason(reason string) ObstacleKind {
	switch {
	case strings.TrimSpace(reason) == "":
		return NoNode
	case volumeElsewhere.MatchString(reason):
		return VolumeElsewhere
	case aboutVolumes.MatchString(reason):
		return NoVolume
	case strings.Contains(reason, "Insufficient ") || strings.Contains(reason, "Too many pods"):
		return NoRoom
	case strings.Contains(reason, "node affinity/selector"):
		return NoMatchingNode
	case strings.Contains(reason, "taint") || strings.Contains(reason, "were unschedulable"):
		return OnlyClosedNodes
	}
	return AnotherRule
}

func firstGroup(pattern *regexp.Regexp, text string) string {
	if found := pattern.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}
