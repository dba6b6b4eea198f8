package why

import (
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// terms are the words in which one runner's users size a job.
type terms struct {
	// setting says where the author sets a request or a limit. It returns "" if the author cannot.
	setting func(size) string
	// larger says how to get a larger profile, if not by asking for one.
	larger string
	// retry says how to have a job retried when its node goes, if the runner can.
	retry string
}

// inPodSpec is for a runner whose authors write Kubernetes' own resources. format places the path beneath those.
func inPodSpec(format string) func(size) string {
	return func(s size) string {
		// The runner itself adds its helpers and most init containers.
		if s.row.Role == string(runners.Helper) || s.row.IsInit() {
			return ""
		}
		if s.isLimit {
			return fmt.Sprintf(format, "limits."+s.name)
		}
		return fmt.Sprintf(format, "requests."+s.name)
	}
}

func nowhere(size) string { return "" }

// gitlabVariable returns, for example, KUBERNETES_SERVICE_MEMORY_LIMIT.
func gitlabVariable(s size) string {
	name := "KUBERNETES_"
	switch runners.Role(s.row.Role) {
	case runners.Helper, runners.Init:
		name += "HELPER_"
	case runners.Service, runners.Dind:
		name += "SERVICE_"
	case runners.Job:
	}
	name += strings.ToUpper(strings.ReplaceAll(string(s.name), "-", "_"))
	if s.isLimit {
		return name + "_LIMIT"
	}
	return name + "_REQUEST"
}

// droneSetting knows that Drone has limits for a step, requests for a pipeline, and neither for a disk.
func droneSetting(s size) string {
	switch {
	case s.name == corev1.ResourceEphemeralStorage:
		return ""
	case s.isLimit:
		return inPodSpec("resources.%s of the step")(s)
	}
	return inPodSpec("resources.%s of the pipeline")(s)
}

// termsOf has an entry for each runner.
var termsOf = map[string]terms{
	"gitlab":     {setting: gitlabVariable, retry: "retry:when: runner_system_failure"},
	"arc":        {setting: nowhere, larger: "name a larger scale set in runs-on"},
	"gitea":      {setting: nowhere, larger: "name a larger runner in runs-on"},
	"tekton":     {setting: inPodSpec("computeResources.%s of the step"), retry: "retries in the pipeline's task"},
	"jenkins":    {setting: inPodSpec("resources.%s of the container in the pod template")},
	"woodpecker": {setting: inPodSpec("backend_options.kubernetes.resources.%s of the step")},
	"buildkite":  {setting: inPodSpec("resources.%s in the podSpecPatch of the step's kubernetes plugin")},
	"argo":       {setting: inPodSpec("resources.%s of the template's container"), retry: "a retryStrategy"},
	"drone":      {setting: droneSetting},
	"prow":       {setting: inPodSpec("resources.%s of the container in the job's spec")},
	"gocdnext":   {setting: inPodSpec("resources.%s of the job")},

	runners.Unknown: {setting: inPodSpec("resources.%s of the container")},
}

func (q *inquiry) terms() terms {
	if known, isKnown := termsOf[q.Pod.Runner]; isKnown {
		return known
	}
	return termsOf[runners.Unknown]
}

// useLessOrMove is the remedy where the author cannot ask for more. It names no other profile, since the collector does
// not know which of them the job may use.
func (q *inquiry) useLessOrMove(k kind) string {
	if larger := q.terms().larger; larger != "" {
		return "Have the job use less " + k.noun + ", or " + larger + "."
	}
	return "Have the job use less " + k.noun + ", or ask your platform team for a larger profile."
}

// askForMore says how to raise a request or a limit.
func (q *inquiry) askForMore(s size) string {
	setting := q.terms().setting(s)
	switch most, by := q.ceiling(s); {
	case setting == "":
		return q.useLessOrMove(s.kind)
	case by == "":
		return "Ask for more with " + setting + "." + q.keepRequestLow(s, math.Inf(1))
	case most <= s.amount || s.field == s.capField:
		return "It may not ask for more, because of " + by + ". " + q.useLessOrMove(s.kind)
	default:
		return "Ask for up to " + s.text(most) + " with " + setting + "." + q.keepRequestLow(s, most)
	}
}

// keepRequestLow warns that a limit of up to most could get the pod refused. Kubernetes copies a limit that comes alone
// into the request, which then counts against the cap on the pod.
func (q *inquiry) keepRequestLow(limit size, most float64) string {
	room, isCapped := q.roomUnderPodCap(limit)
	if !limit.isLimit || !isCapped || room >= most {
		return ""
	}
	setting := q.terms().setting(size{kind: limit.kind, row: limit.row})
	return fmt.Sprintf(" Also set %s, to at most %s%s.", setting, limit.text(room), aside(limit.podCapField))
}

// askForLess says how to lower a request for which no node has room.
func (q *inquiry) askForLess(s size) string {
	if setting := q.terms().setting(s); setting != "" {
		return "Try again when the cluster is less busy, or ask for less with " + setting + "."
	}
	return "Try again when the cluster is less busy, or ask your platform team for more or larger nodes."
}

// retry is the remedy for a stop that the job did not cause.
func (q *inquiry) retry() string {
	if how := q.terms().retry; how != "" {
		return "Run the job again. With " + how + ", that happens by itself."
	}
	return "Run the job again."
}
