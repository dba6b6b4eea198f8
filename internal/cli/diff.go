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
	Pods     []podDiff     `json:"pods"`
}

type profileDiff struct {
	Name string `json:"name"`
	// Change is added, removed or changed.
	Change string                `json:"change"`
	Fields []profiles.Difference `json:"fields"`
}

type podDiff struct {
	Pod     string `json:"pod"`
	Change  string `json:"change"`
	Refusal string `json:"refusal,omitempty"`
	// Trial is what NEW's trial would warn the pod of.
	Trial  string                `json:"trial,omitempty"`
	Fields []profiles.Difference `json:"fields,omitempty"`
	runners.Origin
}

// What a change does to a pod.
const (
	unchanged    = "unchanged"
	changed      = "changed"
	nowRefused   = "now refused"
	nowAdmitted  = "now admitted"
	stillRefused = "still refused"
)

func (a *app) diff() *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what a change to profiles does, field by field and pod by pod",
		Long: `Show what a change to profiles does. OLD and NEW are each a file, a folder or -.

Given pods, it also says which would change, be refused or be warned by a trial, if they were
created again. It exits 1 if NEW is invalid or a pod would now be refused.`,
		Example: `  git show main:profiles.yaml | podtailor diff - profiles.yaml
  podtailor diff old/ new/ -f sample-pods/
  podtailor diff old/ new/ --cluster-pods`,
		Args: cobra.ExactArgs(2),
		RunE: a.running(func(ctx context.Context, args []string) error { return a.runDiff(ctx, &f, args) }),
	}
	f.add(command)
	command.Flags().BoolVar(&f.clusterPods, "cluster-pods", false, "also try the cluster's pods that carry the profile label")
	outputFlag(command, &f.output, jsonUsage, asJSON)
	return command
}

func (a *app) runDiff(ctx context.Context, f *diffFlags, paths []string) error {
	if err := oneStdin(paths, f.podPaths); err != nil {
		return err
	}
	var sets [2]*files.Set
	for i, path := range paths {
		var err error
		if sets[i], err = a.read(f.secret, path); err != nil {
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
	pods, err := a.diffPods(ctx, f, sets)
	if err != nil {
		return err
	}
	report := diffReport{orEmpty(diffProfiles(sets[0].Profiles, sets[1].Profiles)), orEmpty(pods)}
	if f.output == asJSON {
		err = printJSON(a.stdout, report)
	} else {
		a.stdout.diffReport(report)
	}
	if refused := slices.DeleteFunc(slices.Clone(pods), func(p podDiff) bool { return p.Change != nowRefused }); err == nil && len(refused) > 0 {
		return errors.New(count(len(refused), "pod") + " would now be refused")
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
		diff := profileDiff{name, changed, profiles.Diff(pairs[name][0], pairs[name][1])}
		switch {
		case before.Lookup(name) == nil:
			diff.Change = "added"
		case after.Lookup(name) == nil:
			diff.Change = "removed"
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
		if err = errors.Join(err, unreadable); err != nil {
			return nil, fmt.Errorf("reading the cluster's pods: %w", err)
		}
	}
	var worlds [2]*preview.World
	for i, set := range sets {
		if worlds[i], err = a.world(ctx, &f.previewFlags, set, install, beside); err != nil {
			return nil, err
		}
	}
	var diffs []podDiff
	restsOnRequester := false
	for _, pod := range pods {
		var outcomes [2]*preview.Outcome
		for i, world := range worlds {
			if outcomes[i], err = world.Admit(ctx, pod); err != nil {
				return nil, err
			}
			restsOnRequester = restsOnRequester || outcomes[i].RestsOnRequester()
		}
		diffs = append(diffs, diffPod(pod, outcomes[0], outcomes[1]))
	}
	if restsOnRequester && f.requester == "" {
		a.stderr.problem(isWarning, uncheckedRequester)
	}
	return diffs, nil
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
		if diff.Fields = profiles.DiffValues(settingsOf(before), settingsOf(after)); len(diff.Fields) > 0 {
			diff.Change = changed
		}
	}
	return diff
}

// settingsOf leaves out the revision, which changes with any edit.
func settingsOf(o *preview.Outcome) map[string]string {
	values := map[string]string{}
	if o.Shaped == nil {
		return values
	}
	for _, change := range o.Shaped.Changes {
		key := change.What
		if change.Container != "" {
			key = change.Container + ": " + key
		}
		if earlier, repeated := values[key]; repeated {
			change.Value = earlier + "; " + change.Value
		}
		values[key] = change.Value
	}
	delete(values, "annotation "+profiles.AppliedAnnotation)
	return values
}

func (p *printer) diffReport(report diffReport) {
	fields := func(differences []profiles.Difference) {
		for _, difference := range differences {
			p.printf("  %s\n", plain(difference.String()))
		}
	}
	if len(report.Profiles) == 0 {
		p.printf("No profile changes.\n")
	}
	for _, diff := range report.Profiles {
		p.printf("%s\n", p.paint(bold, "profile "+diff.Name+": "+diff.Change))
		fields(diff.Fields)
	}
	tally, warned := map[string]int{}, 0
	for _, diff := range report.Pods {
		tally[diff.Change]++
		title := diff.Pod + ": " + diff.Change
		if diff.Trial != "" {
			title, warned = title+", and would be warned", warned+1
		} else if diff.Change == unchanged {
			continue
		}
		p.heading(title)
		if origin := slices.DeleteFunc([]string{diff.Project, diff.Job, diff.URL}, func(part string) bool { return part == "" }); len(origin) > 0 {
			p.printf("  from %s\n", plain(strings.Join(origin, ", ")))
		}
		fields(diff.Fields)
		for line := range strings.Lines(diff.Refusal) {
			p.printf("  %s\n", p.paint(red, plain(strings.TrimSuffix(line, "\n"))))
		}
		if diff.Trial != "" {
			p.printf("  %s\n", p.paint(yellow, plain("trial: "+diff.Trial)))
		}
	}
	if len(report.Pods) > 0 {
		p.printf("\n%s: %d would change, %d would now be refused, %d would now be admitted, %d as before\n",
			count(len(report.Pods), "pod"), tally[changed], tally[nowRefused], tally[nowAdmitted], tally[unchanged]+tally[stillRefused])
	}
	if warned > 0 {
		p.printf("%s would be warned by a trial\n", count(warned, "pod"))
	}
}
