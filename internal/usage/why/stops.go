package why

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// These findings are about a pod that failed, or that the cluster stopped.

func (q *inquiry) failed() finding {
	found := finding{trouble: Exit, summary: "its pod failed", remedy: "The job's log says why."}
	if container, code := podlife.ExitOf(q.Pod.Cause); container != "" {
		found.row = q.rowNamed(container)
		found.summary = q.Pod.Cause
		if sigkill := 137; code == sigkill {
			found.details = []string{"That code means that it was killed, but Kubernetes does not say by what."}
		}
		if found.row != nil && found.row.NeverRan {
			found.summary = "container " + container + " could not be started"
			found.remedy = "Check that its image has the program that it is to run, such as a shell."
		}
	}
	for _, strain := range q.strains() {
		found.details = append(found.details, strain.asDetail()...)
		found.remedy += " " + strain.remedy
	}
	return found.led(q.after("Failed", found.row))
}

func (q *inquiry) evicted() finding {
	var found finding
	switch eviction := podlife.EvictionOf(q.Pod.Cause); {
	case eviction.Volume != "":
		found.trouble = Disk
		found.summary = fmt.Sprintf("its volume %s passed its size limit of %s", eviction.Volume, eviction.DiskLimit)
		found.remedy = "Have the job write less there, or have the volume's sizeLimit raised where its pod is defined."
	case eviction.DiskLimit != "":
		found = q.overDiskLimit(eviction)
	case eviction.Short != "":
		found = q.nodeRanShort(eviction.Short)
	case q.isOnSpot():
		found = finding{trouble: Node, summary: "its node was drained, " + spotGuess, remedy: q.retry()}
	default:
		found = finding{
			trouble: Node,
			summary: "it was told to leave its node, probably for a drain",
			remedy:  q.retry(),
		}
	}
	return found.led(q.after("Evicted", nil))
}

const spotGuess = "probably because it was a spot node and the cloud took it back"

func (q *inquiry) overDiskLimit(eviction podlife.Eviction) finding {
	row := cmp.Or(q.rowNamed(eviction.Container), q.jobRow())
	passed, _ := amountOf(eviction.DiskLimit)
	limit, isOfOne := q.limitOf(row, disk), eviction.Container != "" || len(q.Pod.Rows) == 1
	if isOfOne {
		limit.amount = passed
		limit = q.withOrigin(limit)
	}
	found := finding{trouble: Disk, row: row, field: limit.field}
	found.summary = fmt.Sprintf("container %s passed its disk limit of %s", nameOf(row), limit)
	if !isOfOne {
		found.summary = "its files passed " + disk.text(passed) + ", the sum of its containers' disk limits"
	}
	if !isOfOne && limit.amount > 0 {
		found.summary += fmt.Sprintf(", of which container %s has %s", nameOf(row), limit)
	}
	found.details = []string{"That limit on ephemeral storage counts what it writes outside a claim, and its log."}
	found.remedy = q.askForMore(limit)
	return found
}

func (q *inquiry) nodeRanShort(resource corev1.ResourceName) finding {
	k, isKnown := kinds[resource]
	if !isKnown {
		return finding{trouble: Node, summary: "its node ran short of " + string(resource), remedy: q.retry()}
	}
	request := q.requestOf(q.jobRow(), k)
	found := finding{trouble: Node, summary: "its node ran short of " + k.noun, field: request.field}
	found.details = []string{"A node first evicts the pods that use the most beyond what they request."}
	found.remedy = "Run the job again. If this recurs, its request is too low. " + q.askForMore(request)
	return found
}

func (q *inquiry) preempted() finding {
	found := finding{trouble: Node, summary: "a pod of higher priority took its place", remedy: q.retry()}
	return found.led(q.after("Stopped", nil))
}

func (q *inquiry) lostItsNode() finding {
	found := finding{trouble: Node, summary: "its node went away", remedy: q.retry()}
	if q.isOnSpot() {
		found.summary += ", " + spotGuess
	}
	return found.led(q.after("Stopped", nil))
}

func (q *inquiry) outOfTime() finding {
	found := finding{
		trouble: Time,
		summary: "it reached the deadline of its pod",
		remedy:  "Make the job shorter, or give it a longer timeout.",
	}
	if longest, err := time.ParseDuration(q.note["max_duration"]); err == nil {
		found.field = "max_duration"
		found.summary = "it reached its time limit of " + report.Duration(
			longest.Seconds(),
		) + aside(
			q.ofProfile(found.field),
		)
		found.remedy = "Make the job shorter, or ask your platform team for a profile that allows more time."
	}
	for _, strain := range q.strains() {
		if strain.trouble == CPU {
			found.details = append(found.details, strain.asDetail()...)
			found.remedy += " " + strain.remedy
		}
	}
	return found.led(q.after("Stopped", nil))
}

func (q *inquiry) rejected() finding {
	reason, _, _ := strings.Cut(q.Pod.Cause, ":")
	found := finding{trouble: Node, summary: "its node refused it, for the reason " + reason, remedy: q.retry()}
	if k, isKnown := kinds[corev1.ResourceName(strings.TrimPrefix(reason, "OutOf"))]; isKnown {
		request := q.largestRequest(k)
		found.row, found.field = request.row, request.field
		found.summary = "its node had no room for " + describe(request)
		found.remedy = "Run the job again. If this recurs, tell your platform team that the pod skips the scheduler."
	}
	return found.led("Never started")
}

// largestRequest returns the request that most of the pod's rests on.
func (q *inquiry) largestRequest(k kind) size {
	largest := q.jobRow()
	for i := range q.Pod.Rows {
		if row := &q.Pod.Rows[i]; k.request(row) > k.request(largest) {
			largest = row
		}
	}
	return q.requestOf(largest, k)
}

// describe returns, for example, "the memory request of container build, 2Gi", with its origin.
func describe(request size) string {
	if request.amount == 0 {
		return "its " + request.noun + " request" + aside(request.origin)
	}
	return fmt.Sprintf("the %s request of container %s, %s", request.noun, nameOf(request.row), request)
}

// wasKilledForItsSize reports whether a pod ended for lack of memory or disk, as the job's next run may too.
func wasKilledForItsSize(pod *usage.Pod) bool {
	isForDisk := pod.Ending == podlife.EndedEvicted && podlife.EvictionOf(pod.Cause).DiskLimit != ""
	return isForDisk || pod.Ending == podlife.EndedOOMKilled
}
