package preview

import (
	"net/url"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/pkg/runners"
)

// builtInKinds have controllers that add no runner's marks to a pod, so their templates show all that there will be.
var builtInKinds = append([]string{"Job", "CronJob", "ReplicationController"}, managerKinds...)

// controllerLabels returns the labels that an object's controller adds to its pods, as far as they tell the runner and
// the project. isAll is false if the controller may add others that do. scopeURL is ARC's githubConfigUrl.
func controllerLabels(kind, name, scopeURL string) (labels map[string]string, isAll bool) {
	switch kind {
	case "Job", "CronJob":
		return map[string]string{"job-name": name}, true
	case "AutoscalingRunnerSet":
		labels = scopeLabels(scopeURL)
		isAll = len(labels) > 0
		labels["actions-ephemeral-runner"] = "True"
		return labels, isAll
	case "RunnerSet":
		return map[string]string{"actions-runner": ""}, false
	}
	return nil, slices.Contains(builtInKinds, kind)
}

// scopeLabels returns the labels in which ARC writes the repository, organisation or enterprise of a URL. There are
// none for text that is no such URL, as when Flux has yet to fill in a variable.
func scopeLabels(scopeURL string) map[string]string {
	const prefix = "actions.github.com/"
	parsed, err := url.Parse(scopeURL)
	if err != nil || parsed.Host == "" || strings.Trim(parsed.Path, "/") == "" || strings.Contains(scopeURL, "$") {
		return map[string]string{}
	}
	switch parts := strings.Split(runners.Spell("arc", strings.Trim(parsed.Path, "/")), "/"); {
	case len(parts) == 1:
		return map[string]string{prefix + "organization": parts[0]}
	case len(parts) > 2:
		return map[string]string{}
	case strings.EqualFold(parts[0], "enterprises"):
		return map[string]string{prefix + "enterprise": parts[1]}
	default:
		return map[string]string{prefix + "organization": parts[0], prefix + "repository": parts[1]}
	}
}
