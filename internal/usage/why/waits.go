package why

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
)

// These findings are about a pod that has not started. They never quote the kubelet, whose words can hold the name of a
// Secret, or a registry's signed address.

const tellThePlatformTeam = "Tell your platform team, since this is not in the job's hands."

func (q *inquiry) notStarted() finding {
	found := q.obstacle(q.Pod.Cause)
	if q.Pod.Stage != usage.Live {
		return found.led("Never started, after waiting " + q.waited())
	}
	// Every pod takes a few moments to start.
	if !podlife.ObstacleOf(q.Pod.Cause).IsNamed() && q.Pod.WaitSeconds < usage.LongWait.Seconds() {
		found.trouble, found.remedy = "", ""
	}
	return found.led("Waiting for " + q.waited())
}

// obstacle returns a clause that says what keeps, or kept, the pod from starting.
func (q *inquiry) obstacle(cause string) finding {
	found := finding{trouble: Scheduling, remedy: tellThePlatformTeam}
	switch obstacle := podlife.ObstacleOf(cause); obstacle.Kind {
	case podlife.NoNode:
		found.summary = "no node has been found for it"
	case podlife.Queued:
		found.summary = "a queue holds it back"
		found.remedy = "Wait for its turn, or ask your platform team about your share of the cluster."
	case podlife.NoMatchingNode:
		return q.noMatchingNode(obstacle)
	case podlife.OnlyClosedNodes:
		found.summary = "every node is cordoned, or has a taint that it does not tolerate"
	case podlife.AnotherRule:
		found.summary = "some rule of the scheduler's, such as one that keeps pods apart, bars the nodes that would suit it"
	case podlife.NoRoom:
		return q.noRoom(obstacle)
	case podlife.NoVolume:
		found.field = q.firstNoted("workspace_size", "dind_storage_size")
		found.summary = "no node can be given one of its volumes"
		if found.field != "" {
			found.details = []string{"It has a disk by " + q.ofProfile(found.field) + "."}
		}
	case podlife.VolumeElsewhere:
		found.summary = "one of its volumes is on a node, or in a zone, that cannot take it"
		if len(q.note.Under(usage.CachesKey)) > 0 {
			found.field = "caches"
			found.remedy = "If that is a cache, the job gets an empty one after a minute. If it waits on, tell your platform team."
		}
	case podlife.Preparing:
		found.trouble = Setup
		found.summary = "it has a node, where its images, volumes and init containers are not ready"
		found.remedy = "A smaller image starts sooner. If it never starts, tell your platform team."
	case podlife.NoImage:
		return q.noImage(obstacle, cause)
	case podlife.NoContainer:
		found.trouble, found.row = Setup, q.rowNamed(obstacle.Container)
		found.summary = fmt.Sprintf("container %s cannot be created%s", obstacle.Container, aside(obstacle.Reason))
		found.remedy = "Check that all it refers to exists in its namespace, and that it may run as its user."
	}
	return found
}

// firstNoted returns the first of the fields that admission has noted, or "".
func (q *inquiry) firstNoted(fields ...string) string {
	for _, field := range fields {
		if q.note[field] != "" {
			return field
		}
	}
	return ""
}

func (q *inquiry) noMatchingNode(obstacle podlife.Obstacle) finding {
	found := finding{trouble: Scheduling, remedy: "Tell your platform team that no such node is available."}
	var demands []string
	demand := func(what, origin string) {
		if what != "" {
			demands = append(demands, what+aside(origin))
		}
	}
	labelsUnder := func(prefix string) string {
		return strings.ReplaceAll(string(usage.PairsOf(q.note.Under(prefix))), " ", ", ")
	}
	demand(labelsUnder(usage.ProfileSelects), q.ofProfile("node_selector"))
	if keys := q.note["required_node_affinity"]; keys != "" {
		demand("the right "+keys, q.ofProfile("required_node_affinity"))
		found.field = "required_node_affinity"
	}
	demand(labelsUnder(usage.BaselineSelects), "the fleet's baseline")
	demand(labelsUnder(usage.PodSelects), "set by the job or its runner")
	if labelsUnder(usage.ProfileSelects) != "" {
		found.field = "node_selector"
	}
	if labelsUnder(usage.PodSelects) != "" || len(demands) == 0 {
		found.remedy = "Check which nodes the job selects. If that is right, tell your platform team that none is available."
	}
	found.summary = "no node matches its node selector and affinity"
	if len(demands) > 0 {
		found.summary = "no node matches its node selector and affinity, which ask for " + strings.Join(
			demands,
			" and ",
		)
	}
	if obstacle.HasClosedNodes {
		found.summary = strings.Replace(found.summary, "no node", "no open node", 1)
		found.details = []string{"Some nodes that might match are cordoned, or have a taint that it does not tolerate."}
	}
	return found
}

func (q *inquiry) noRoom(obstacle podlife.Obstacle) finding {
	const whenLessBusy = "Try again when the cluster is less busy, or ask your platform team for more nodes."
	if k, isKnown := kinds[obstacle.Resource]; isKnown {
		request := q.largestRequest(k)
		return finding{
			trouble: Scheduling,
			summary: "no node has room for " + describe(request),
			remedy:  q.askForLess(request),
			row:     request.row,
			field:   request.field,
		}
	}
	found := finding{trouble: Scheduling, summary: "no node has room for another pod", remedy: whenLessBusy}
	if name := string(obstacle.Resource); name != "" {
		found.summary = "no node has enough " + name + " free"
		if q.note["extended_resources/"+name] != "" {
			found.field = "extended_resources"
			found.summary += aside(q.ofProfile(found.field))
		}
	}
	return found
}

// pullFailures tells what went wrong from the words of a registry or a container runtime. The first that matches holds.
var pullFailures = []struct {
	signs        *regexp.Regexp
	what, remedy string
}{
	{
		regexp.MustCompile(`InvalidImageName`),
		"That is not a valid name for an image.", "Correct the image's name.",
	},
	{
		regexp.MustCompile(`ErrImageNeverPull`),
		"Its node does not have it, and its pull policy is Never.", "Check the image's name, or its pull policy.",
	},
	{
		regexp.MustCompile(`no space left`),
		"Its node has no room for it on disk.", "Run the job again, and tell your platform team.",
	},
	{
		regexp.MustCompile(`no match for platform|no matching manifest`),
		"It is not built for its node's architecture.", "Use an image for that architecture.",
	},
	{
		regexp.MustCompile(`(?i)toomanyrequests|too many requests`),
		"The registry is limiting how often it may be pulled.", "Run the job again later, or pull from a mirror.",
	},
	{
		regexp.MustCompile(`(?i)denied|unauthorized|forbidden|no basic auth`),
		"The registry refused it, so it is private or does not exist.",
		"Check the image's name. For a private one, ask your platform team for image_pull_secrets.",
	},
	{
		regexp.MustCompile(`(?i)not found|manifest unknown`),
		"The registry does not have it.", "Check the image's name and tag.",
	},
	{
		regexp.MustCompile(`dial tcp|no such host|timeout|x509`),
		"Its node cannot reach the registry.", "Check the registry's name. If that is right, tell your platform team.",
	},
}

func (q *inquiry) noImage(obstacle podlife.Obstacle, cause string) finding {
	found := finding{
		trouble: Image,
		remedy:  "Check the image's name and tag, and that the cluster may pull it.",
		row:     q.rowNamed(obstacle.Container),
		field:   q.note[usage.ImageKey(obstacle.Container)],
	}
	found.summary = "container " + obstacle.Container + " cannot pull its image"
	if obstacle.Image != "" {
		found.summary += " " + obstacle.Image
		cause = strings.ReplaceAll(cause, obstacle.Image, "") // Its name could hold any of the signs.
	}
	for _, failure := range pullFailures {
		if failure.signs.MatchString(cause) {
			found.details, found.remedy = []string{failure.what}, failure.remedy
			break
		}
	}
	if found.field != "" {
		found.summary += aside(q.ofProfile(found.field))
		found.remedy = "Name an image in the job, or tell your platform team."
	}
	return found
}
