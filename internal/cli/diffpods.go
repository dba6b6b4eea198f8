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

// diffPods previews each pod under OLD and under NEW, which are the two sets, and compares the outcomes.
func (a *app) diffPods(ctx context.Context, f *diffFlags, sets [2]*files.Set) ([]podDiff, error) {
	pods, beside, err := a.readPods(&f.previewFlags)
	if err != nil {
		return nil, err
	}
	var install *cluster.Install
	if f.clusterPods {
		connected, err := f.connect()
		if err != nil {
			return nil, err
		}
		install = &connected
		var unreadable error
		_, err = cluster.EachJobPod(ctx, install.Client, metav1.NamespaceAll, func(live *corev1.Pod) {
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
	for i, set := range sets {
		worlds[i], err = a.world(ctx, &f.previewFlags, set, install, beside)
		if err != nil {
			return nil, err
		}
	}
	var diffs []podDiff
	restsOnRequester, restsOnGuess := false, false
	for _, pod := range pods {
		if pod.HidesWhatWasSent {
			diffs = append(diffs, podDiff{Pod: pod.String(), Change: notJudged, isLive: pod.Stored == nil})
			continue
		}
		isGuess, err := pod.DropPlacement(sets[0].Profiles)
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
	return diff
}
