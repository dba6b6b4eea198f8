package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

type diffFlags struct {
	previewFlags
	clusterPods bool
	output      string
}

type diffReport struct {
	Profiles []profileDiff `json:"profiles"`
	// Shared repeats what several of Profiles have in common.
	Shared []sharedDiff `json:"shared,omitempty"`
	Pods   []podDiff    `json:"pods"`
}

type profileDiff struct {
	Name string `json:"name"`
	// Change is added, removed or changed.
	Change string                `json:"change"`
	Fields []profiles.Difference `json:"fields"`
	// WasInvalid is set if OLD's has errors, and so no fields to compare.
	WasInvalid bool `json:"wasInvalid,omitempty"`
}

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

	// causes holds, for each of Fields, the difference in the profile that it would merely repeat.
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

func (a *app) diff() *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what a change to profiles does, field by field and pod by pod",
		Long: `Show what a change to profiles does. OLD and NEW are each a file, a folder or -.

Given pods, it also says which would change, be refused or be warned by a trial, if they were
created again. It exits 1 if NEW is invalid, a pod would now be refused, or a saved pod cannot be judged.`,
		Example: `  git show main:profiles.yaml | podtailor diff - profiles.yaml
  podtailor diff old/ new/ -f sample-pods/
  podtailor diff old/ new/ --cluster-pods`,
		Args: cobra.ExactArgs(2),
		RunE: a.running(func(ctx context.Context, args []string) error { return a.runDiff(ctx, &f, args) }),
	}
	f.add(command)
	command.Flags().
		BoolVar(&f.clusterPods, "cluster-pods", false, "also try the cluster's pods that carry the profile label")
	outputFlag(command, &f.output, jsonHelp, asJSON)
	return command
}

func (a *app) runDiff(ctx context.Context, f *diffFlags, paths []string) error {
	if err := oneStdin(paths, f.podPaths); err != nil {
		return err
	}
	var sets [2]*files.Set
	for i, path := range paths {
		var err error
		sets[i], err = a.read(f.secret, path)
		if err != nil {
			return err
		}
	}
	// A change may well be the one that mends OLD, or that adds the first profile.
	for _, fault := range faultsOf(sets[0], paths[:1]).Errors() {
		a.stderr.problem(isWarning, "in OLD: "+fault.String())
	}
	if faults := faultsOf(sets[1], paths[1:]).Errors(); len(faults) > 0 {
		a.stderr.faults(faults)
		return errReported
	}
	builds := files.BuildChanges(sets[0], sets[1], [2]string(paths))
	a.stderr.faults(builds)
	if len(builds.Errors()) > 0 {
		return errReported
	}
	pods, err := a.diffPods(ctx, f, sets)
	if err != nil {
		return err
	}
	report := diffReport{Profiles: orEmpty(diffProfiles(sets[0].Profiles, sets[1].Profiles)), Pods: orEmpty(pods)}
	shared, rest := splitShared(report.Profiles, sets[0].Profiles, sets[1].Profiles)
	report.Shared = shared
	if f.output == asJSON {
		err = printJSON(a.stdout, report)
	} else {
		a.stdout.profileDiffs(shared, rest)
		a.stdout.podDiffs(pods, shared)
	}
	for _, pod := range pods {
		// A live pod with no managedFields is not the user's to mend.
		if pod.Change == notJudged && pod.isLive {
			a.stderr.problem(isWarning, pod.Pod+" has no managedFields, so it was not judged")
		} else if pod.Change == notJudged {
			err = errors.Join(err, errors.New(pod.Pod+" "+hidesWhatWasSent))
		}
	}
	if refused := slices.DeleteFunc(
		slices.Clone(pods),
		func(p podDiff) bool { return p.Change != nowRefused },
	); len(
		refused,
	) > 0 {
		return errors.Join(err, errors.New(count(len(refused), "pod")+" would now be refused"))
	}
	return err
}

func diffProfiles(before, after *profiles.Catalogue) []profileDiff {
	pairs := map[string][2]*profiles.Profile{}
	for side, catalogue := range []*profiles.Catalogue{before, after} {
		for _, entry := range catalogue.Entries() {
			pair := pairs[entry.Name]
			pair[side] = entry.Profile
			pairs[entry.Name] = pair
		}
	}
	var diffs []profileDiff
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		diff := profileDiff{Name: name, Change: changed, Fields: profiles.Diff(pairs[name][0], pairs[name][1])}
		switch {
		case before.Lookup(name) == nil:
			diff.Change = "added"
		case after.Lookup(name) == nil:
			diff.Change = "removed"
		case pairs[name][0] == nil:
			diff.Fields, diff.WasInvalid = []profiles.Difference{}, true
		case len(diff.Fields) == 0:
			continue
		}
		diffs = append(diffs, diff)
	}
	return diffs
}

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
			pods, unreadable = append(pods, pod), errors.Join(unreadable, err)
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
		diffs, restsOnGuess = append(
			diffs,
			diff,
		), restsOnGuess ||
			isGuess && diff.Change == changed && slices.ContainsFunc(diff.causes, isPlacement)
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
		diff.Warnings = slices.DeleteFunc(
			slices.Clone(after.Shaped.Warnings),
			func(warning string) bool { return slices.Contains(before.Warnings, warning) },
		)
	}
	return diff
}
