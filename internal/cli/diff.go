package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type diffFlags struct {
	previewFlags
	clusterPods bool
	// usage asks for the cluster's record, and from names another.
	usage, strict bool
	from          recordFlags
	output        string
}

type diffReport struct {
	Profiles []profileDiff `json:"profiles"`
	// Shared lists the changes that several profiles have in common. They also appear under each of Profiles.
	Shared []sharedDiff `json:"shared,omitempty"`
	Pods   []podDiff    `json:"pods"`
	// Effects are what the change will break or free, whether or not a pod is running.
	Effects profiles.Faults `json:"effects,omitempty"`
}

type profileDiff struct {
	Name string `json:"name"`
	// Change is added, removed or changed.
	Change string                `json:"change"`
	Fields []profiles.Difference `json:"fields"`
	// WasInvalid is set if the profile has errors in OLD, so that there are no fields to compare.
	WasInvalid bool `json:"wasInvalid,omitempty"`
	// RenamedTo is set on a removed profile, and RenamedFrom on the added one that takes its place.
	RenamedTo   string `json:"renamedTo,omitempty"`
	RenamedFrom string `json:"renamedFrom,omitempty"`

	// besideName holds what else has changed, if RenamedTo is set.
	besideName []profiles.Difference
}

// What a change does to a profile, unless it has just changed.
const (
	added   = "added"
	removed = "removed"
)

func (a *app) diff() *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what a change to profiles does, field by field and pod by pod",
		Long: `Show what a change to profiles does. OLD and NEW are each a file, a folder or -.

Given pods, it also says which would change, be refused or be warned by a trial, if they were
created again. It exits 1 if NEW is invalid, a pod would now be refused, a saved pod cannot be judged,
a namespace would lose its default profile, or the cluster would refuse the change in its order.`,
		Example: `  git show main:profiles.yaml | podtailor diff - profiles.yaml
  podtailor diff old/ new/ -f sample-pods/
  podtailor diff old/ new/ --cluster-pods --usage`,
		Args: cobra.ExactArgs(2),
		RunE: a.running(func(ctx context.Context, args []string) error { return a.runDiff(ctx, &f, args) }),
	}
	f.add(command)
	const clusterPodsHelp = "also check the cluster's labelled pods, its namespaces, and when each profile was last used"
	f.flags.BoolVar(&f.clusterPods, "cluster-pods", false, clusterPodsHelp)
	f.from.add(command)
	// It is also one of the server's flags, which diff takes.
	usageFlag := command.Flags().Lookup("usage")
	usageFlag.Usage, usageFlag.Hidden = "warn of the jobs whose recorded peaks a new limit would kill", false
	command.Flags().BoolVar(&f.strict, "strict", false, "fail if there are such jobs")
	outputFlag(command, &f.output, jsonHelp, asJSON)
	return command
}

func (a *app) runDiff(ctx context.Context, f *diffFlags, paths []string) error {
	if err := oneStdin(append(paths, f.from.runs), f.podPaths); err != nil {
		return err
	}
	f.usage, _ = f.flags.GetBool("usage") // The flag exists.
	f.usage = f.usage || f.from != (recordFlags{})
	if f.strict && !f.usage {
		return misusef("--strict needs --usage or --runs")
	}
	c, err := a.readChange(f, paths)
	if err != nil {
		return err
	}
	var pods []*preview.Pod
	pods, c.beside, err = a.readPods(&f.previewFlags)
	if err != nil {
		return err
	}
	if f.clusterPods {
		connected, err := f.connect()
		if err != nil {
			return err
		}
		c.install = &connected
	}
	podDiffs, err := a.diffPods(ctx, f, c, pods)
	if err != nil {
		return err
	}
	report := diffReport{
		Profiles: orEmpty(diffProfiles(c.before.Profiles, c.after.Profiles)),
		Pods:     orEmpty(podDiffs),
		Effects:  c.effects(ctx),
	}
	kills, err := a.killsBy(ctx, f, c, report.Profiles)
	if err != nil {
		return err
	}
	report.Effects = append(report.Effects, kills...)
	shared, rest := splitShared(report.Profiles, c.before.Profiles, c.after.Profiles)
	report.Shared = shared
	if f.output == asJSON {
		err = printJSON(a.stdout, report)
	} else {
		a.stdout.profileDiffs(shared, rest)
		a.stdout.podDiffs(podDiffs, shared)
	}
	a.stderr.faults(report.Effects)
	err = errors.Join(err, a.podFailures(podDiffs))
	if err == nil && len(report.Effects.Errors()) > 0 {
		return errReported
	}
	return err
}

// readChange reads OLD and NEW, and fails if NEW is invalid.
func (a *app) readChange(f *diffFlags, paths []string) (c change, err error) {
	c.before, err = a.read(f.secret, paths[0])
	if err != nil {
		return c, err
	}
	c.after, err = files.Reader{Stdin: a.stdin, Secret: f.secret, YoungerThan: c.before}.Read(paths[1])
	if err != nil {
		return c, misuseError{err}
	}
	c.paths = [2]string(paths)
	// Errors in OLD are only warnings: the change may be the one that mends them, or that adds the first profile.
	for _, fault := range faultsOf(c.before, paths[:1]).Errors() {
		a.stderr.problem(isWarning, "in OLD: "+fault.String())
	}
	if faults := faultsOf(c.after, paths[1:]).ForPullRequest().Errors(); len(faults) > 0 {
		a.stderr.faults(faults)
		return c, errReported
	}
	builds := files.BuildChanges(c.before, c.after, c.paths)
	a.stderr.faults(builds)
	if len(builds.Errors()) > 0 {
		return c, errReported
	}
	return c, nil
}

// podFailures returns an error if a pod would now be refused, or a saved one could not be judged.
func (a *app) podFailures(pods []podDiff) (err error) {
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
			diff.Change = added
		case after.Lookup(name) == nil:
			diff.Change = removed
		case pairs[name][0] == nil:
			diff.Fields = []profiles.Difference{}
			diff.WasInvalid = true
		case len(diff.Fields) == 0:
			continue
		}
		diffs = append(diffs, diff)
	}
	markRenames(diffs, before, after)
	return diffs
}
