package runners

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Woodpecker makes one pod for each step and each service.
var woodpecker = runner{
	name:       "woodpecker",
	recognises: hasLabel("woodpecker-ci.org/task-uuid"),
	roles: func(pod *corev1.Pod, own []*corev1.Container) roleOf {
		return func(container *corev1.Container) Role {
			isService := pod.Labels["service"] == container.Name || strings.HasPrefix(container.Name, "wp-svc-")
			if isService || container != own[0] {
				return Service
			}
			return Job
		}
	},
	workDir: dirFromEnv("CI_WORKSPACE", "/woodpecker"),
	// These labels can be trusted only while a step may not set labels. The repository's name is not among them, since
	// two names can give the same label.
	trusted: trustedMarks{
		facts: map[Fact]func(*corev1.Pod) string{ProjectID: label("woodpecker-ci.org/repo-id"), Ref: woodpeckerRef},
		spell: spellForWoodpecker,
	},
	// A pod has one container, which is named after the run.
	stepName: func(*corev1.Container) string { return "" },
	origin: func(pod *corev1.Pod) Origin {
		return Origin{
			Project: cmp.Or(
				firstEnv(pod, "CI_REPO"),
				pod.Labels["woodpecker-ci.org/repo-full-name"],
				pod.Labels["woodpecker-ci.org/repo-name"],
			),
			Job: pod.Labels["woodpecker-ci.org/step"],
			URL: firstEnv(pod, "CI_PIPELINE_URL"),
		}
	},
}

var (
	notInWoodpeckerLabel = regexp.MustCompile(`[^a-z0-9_.*-]+`)
	runOfPunctuation     = regexp.MustCompile(`[-_.]{2,}`)
)

func spellForWoodpecker(ref string) string {
	label := notInWoodpeckerLabel.ReplaceAllString(strings.ToLower(ref), "-")
	label = trimForLabel(runOfPunctuation.ReplaceAllString(label, "-"))
	if !isPastLabelLength(label) {
		return label
	}
	// A long name is cut, and ends in 16 digits of its hash.
	ending := fmt.Sprintf("-%.8x", sha256.Sum256([]byte(ref)))
	return strings.TrimRight(label[:validation.LabelValueMaxLength-len(ending)], labelPunctuation) + ending
}

// woodpeckerRef returns the pod's branch, but only for events that run the branch's own code. For a pull request, and
// for a deployment of one, the label has the target branch. For a tag it has the branch that the tag was made on, or
// nothing.
func woodpeckerRef(pod *corev1.Pod) string {
	if !slices.Contains([]string{"push", "manual", "cron"}, pod.Labels["woodpecker-ci.org/event"]) {
		return ""
	}
	return pod.Labels["woodpecker-ci.org/commit-branch"]
}
