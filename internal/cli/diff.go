package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type diffFlags struct {
	previewFlags
	clusterPods bool
	output      string
}

type diffReport struct {
	Profiles []profileDiff `json:"profiles"`
	// Shared lists the changes that several profiles have in common. They also appear under each of Profiles.
	Shared []sharedDiff `json:"shared,omitempty"`
	Pods   []podDiff    `json:"pods"`
}

type profileDiff struct {
	Name string `json:"name"`
	// Change is added, removed or changed.
	Change string                `json:"change"`
	Fields []profiles.Difference `json:"fields"`
	// WasInvalid is set if the profile has errors in OLD, so that there are no fields to compare.
	WasInvalid bool `json:"wasInvalid,omitempty"`
}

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
	f.flags.BoolVar(&f.clusterPods, "cluster-pods", false, "also try the cluster's pods that carry the profile label")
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
	// Errors in OLD are only warnings: the change may be the one that mends them, or that adds the first profile.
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
	refused := 0
	for _, pod := range pods {
		switch {
		case pod.Change == nowRefused:
			refused++
		case pod.Change == notJudged && pod.isLive:
			// This is only a warning, since the user cannot mend a live pod that has no managedFields.
			a.stderr.problem(isWarning, pod.Pod+" has no managedFields, so it was not judged")
		case pod.Change == notJudged:
			err = errors.Join(err, errors.New(pod.Pod+" "+hidesWhatWasSent))
		}
	}
	if refused > 0 {
		return errors.Join(err, errors.New(count(refused, "pod")+" would now be refused"))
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
			diff.Fields = []profiles.Difference{}
			diff.WasInvalid = true
		case len(diff.Fields) == 0:
			continue
		}
		diffs = append(diffs, diff)
	}
	return diffs
}
