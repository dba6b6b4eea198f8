package podlife

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Obstacle is what keeps a pod from starting.
type Obstacle struct {
	Kind ObstacleKind
	// Resource is set for NoRoom, unless the nodes only have too many pods. IsTainted is set if some nodes were passed
	// over for a taint.
	Resource  corev1.ResourceName
	IsTainted bool
	// These are set if a container waits. Image is empty if the kubelet does not name it.
	Container, Reason, Image string
}

// ObstacleKind says what kind of Obstacle it is.
type ObstacleKind int

// The kinds. Up to Preparing, the pod has no node.
const (
	NoNode ObstacleKind = iota
	Queued
	NoMatchingNode
	OnlyTaintedNodes
	NoRoom
	NoVolume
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
	aboutVolumes   = regexp.MustCompile(`(?i)volume|free storage`)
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

// schedulersObstacle reads the scheduler's message. That gives, for each node, the first test that it failed. The
// tests run in a fixed order, so the latest test that is named tells of the nodes that came nearest to taking the pod.
func schedulersObstacle(message string) Obstacle {
	message, _, _ = strings.Cut(message, "preemption:")
	obstacle := Obstacle{IsTainted: strings.Contains(message, "taint")}
	switch {
	case strings.Contains(message, "scheduling gates"):
		obstacle.Kind = Queued
	case aboutVolumes.MatchString(message):
		obstacle.Kind = NoVolume
	case insufficient.MatchString(message) || strings.Contains(message, "Too many pods"):
		obstacle.Kind = NoRoom
		obstacle.Resource = corev1.ResourceName(firstGroup(insufficient, message))
	case strings.Contains(message, "node affinity/selector"):
		obstacle.Kind = NoMatchingNode
	case obstacle.IsTainted:
		obstacle.Kind = OnlyTaintedNodes
	}
	return obstacle
}

func firstGroup(pattern *regexp.Regexp, text string) string {
	if found := pattern.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}
