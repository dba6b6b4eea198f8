package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

type podDiff struct {
	Pod     string `json:"pod"`
	Change  string `json:"change"`
	Refusal string `json:"refusal,omitempty"`
	// ReservedBy names the profiles that reserve what the pod is refused for.
	ReservedBy []string `json:"reservedBy,omitempty"`
	// Trial is what NEW's trial would warn the pod of.
	Trial  string                `json:"trial,omitempty"`
	Fields []profiles.Difference `json:"fields,omitempty"`
	// Warnings are those that only NEW gives as it shapes the pod.
	Warnings []string `json:"warnings,omitempty"`
	runners.Origin

	// causes holds each of Fields under the name of the profile's field behind it.
	causes []profiles.Difference
	isLive bool
}

// What a change does to a pod.
const (
	unchanged    = "unchanged"
	changed      = "changed"
	nowRefused   = "now refused"
	nowAdmitted  = "now admitted"
	stillRefused = "still refused"
	notJudged    = "not judged"
)

// diffPods previews each pod, and each of the cluster's, under OLD and under NEW, and compares the outcomes.
func (a *app) diffPods(ctx context.Context, f *diffFlags, c change, pods []*preview.Pod) (_ []podDiff, err error) {
	if c.install != nil {
		var unreadable error
		_, err = cluster.EachJobPod(ctx, c.install.Client, metav1.NamespaceAll, func(live *corev1.Pod) {
			pod, err := preview.AsSubmitted(live)
			pods = append(pods, pod)
			unreadable = errors.Join(unreadable, err)
		})
		err = errors.Join(err, unreadable)
		if err != nil {
			return nil, fmt.Errorf("reading the cluster's pods: %w", err)
		}
	}
	var worlds [2]*preview.World
	for i, set := range []*files.Set{c.before, c.after} {
		worlds[i], err = a.world(ctx, &f.previewFlags, set, c.install, c.beside)
		if err != nil {
			return nil, err
		}
	}
	var diffs []podDiff
	var unchecked []string
	restsOnRequester, restsOnGuess := false, false
	for _, pod := range pods {
		if pod.HidesWhatWasSent {
			diffs = append(diffs, podDiff{Pod: pod.String(), Change: notJudged, isLive: pod.Stored == nil})
			continue
		}
		if err := pod.RestorePullSecrets(c.before.Profiles); err != nil {
			return nil, err
		}
		isGuess, err := pod.DropPlacement(c.before.Profiles)
		if err != nil {
			return nil, err
		}
		var outcomes [2]*preview.Outcome
		for i, world := range worlds {
			outcomes[i], err = world.Admit(ctx, pod)
			if err != nil {
				return nil, err
			}
			restsOnRequester = restsOnRequester || outcomes[i].RestsOnRequester()
		}
		for _, gap := range outcomes[1].Unchecked {
			if !slices.Contains(unchecked, gap) {
				unchecked = append(unchecked, gap)
				a.stderr.problem(isWarning, gap)
			}
		}
		diff := diffPod(pod, outcomes[0], outcomes[1])
		diffs = append(diffs, diff)
		if isGuess && diff.Change == changed && slices.ContainsFunc(diff.causes, isPlacement) {
			restsOnGuess = true
		}
	}
	if restsOnGuess {
		a.stderr.problem(
			isWarning,
			"a stored pod does not show who added a selector, toleration or preference, so those that OLD gives were taken as podtailor's; the runner may set them too",
		)
	}
	if restsOnRequester && f.requester == "" {
		a.stderr.problem(isWarning, uncheckedRequester)
	}
	return diffs, nil
}

func isPlacement(d profiles.Difference) bool {
	field, _, _ := strings.Cut(d.Field, "[")
	return field == "node_selector" || field == "tolerations" || field == "preferred_node_affinity"
}

func diffPod(pod *preview.Pod, before, after *preview.Outcome) podDiff {
	diff := podDiff{Pod: pod.String(), Change: unchanged, Trial: after.TrialReason(), Origin: after.Origin}
	switch {
	case after.Refusal != nil && before.Refusal != nil:
		diff.Change, diff.Refusal = stillRefused, after.Refusal.Error()
	case after.Refusal != nil:
		diff.Change, diff.Refusal = nowRefused, after.Refusal.Error()
	case before.Refusal != nil:
		diff.Change = nowAdmitted
	default:
		diff.Fields, diff.causes = diffSettings(before, after)
		if len(diff.Fields) > 0 {
			diff.Change = changed
		}
	}
	if after.Refusal == nil && after.Shaped != nil && diff.Change != unchanged {
		isOld := func(warning string) bool { return slices.Contains(before.Warnings, warning) }
		diff.Warnings = slices.DeleteFunc(slices.Clone(after.Shaped.Warnings), isOld)
	}
	diff.ReservedBy = after.Reservers()
	return diff
}
