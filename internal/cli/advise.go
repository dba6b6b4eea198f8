package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cli/edit"
	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type adviseFlags struct {
	profileFlags
	from   recordFlags
	output string
	write  bool
}

func (a *app) advise() *cobra.Command {
	var f adviseFlags
	command := &cobra.Command{
		Use:   "advise --profiles PATH [--runs FILE]",
		Short: "Suggest better default requests and limits from past runs, and edit the files",
		Example: "  podtailor advise --profiles profiles/\n" +
			"  podtailor advise --profiles profiles/ --runs runs.csv --write",
		Args: cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error { return a.runAdvise(ctx, &f) }),
	}
	f.add(command)
	command.Flags().StringArrayVar(&f.paths, "profiles", nil, "a `PATH` with profiles")
	command.Flags().BoolVar(&f.secret, "secret", false, secretHelp)
	f.from.add(command)
	command.Flags().BoolVar(&f.write, "write", false, "edit the files in place")
	outputFlag(command, &f.output, jsonHelp, asJSON)
	return command
}

func (a *app) runAdvise(ctx context.Context, f *adviseFlags) error {
	if len(f.paths) == 0 || slices.Contains(f.paths, "-") {
		return misusef("give the files or folders that hold the profiles with --profiles")
	}
	set, err := a.readValid(&f.profileFlags)
	if err != nil {
		return err
	}
	recent, err := a.recentRuns(ctx, f)
	if err != nil {
		return err
	}
	shape, err := shaperFor(ctx, &f.clusterFlags, f.from, set.Manifests)
	if err != nil {
		return err
	}
	counsel, err := recent.Advise(set.Profiles, shape)
	if err != nil {
		return err
	}
	reread := func(texts map[string][]byte) (*files.Set, error) {
		return files.Reader{Secret: f.secret, Edited: texts}.Read(f.paths...)
	}
	change := edit.Editor{Set: set, Reread: reread, WillWrite: f.write}.Try(counsel.Wishes)
	report := reportOn(change, counsel)
	if f.write {
		report.Written, err = change.Write()
		if err != nil {
			return err
		}
	}
	if f.output == asJSON {
		err = printJSON(a.stdout, report)
	} else {
		a.stdout.advice(report, f.write)
	}
	if err == nil && f.write && len(change.ByHand) > 0 {
		return fmt.Errorf("%s must be made by hand", count(len(change.ByHand), "change"))
	}
	return err
}

// readValid reads the profiles' files, and fails if they have errors, which it prints.
func (a *app) readValid(f *profileFlags) (*files.Set, error) {
	set, err := a.read(f.secret, f.paths...)
	if err != nil {
		return nil, err
	}
	if faults := faultsOf(set, f.paths).Errors(); len(faults) > 0 {
		a.stderr.faults(faults)
		return nil, errReported
	}
	return set, nil
}

// shaperFor returns the way to admit a pod under the LimitRanges that are among the manifests and, unless the runs come
// from a file or a URL, those of the cluster.
func shaperFor(
	ctx context.Context,
	f *clusterFlags,
	from recordFlags,
	manifests []profiles.Manifest,
) (advice.Shaper, error) {
	var surroundings preview.Surroundings
	if from == (recordFlags{}) {
		install, err := f.connect()
		if err != nil {
			return nil, err
		}
		surroundings.Client = install.Client
	}
	world, err := preview.NewWorld(surroundings, manifests)
	return func(pod *corev1.Pod, profile *profiles.Profile) (bool, error) { return world.Shape(ctx, pod, profile) }, err
}

// recentRuns reads the runs that advice rests on.
func (a *app) recentRuns(ctx context.Context, f *adviseFlags) (*advice.Recent, error) {
	recent := &advice.Recent{}
	if err := a.eachRecentPod(ctx, f.from, &f.clusterFlags, recent.Add); err != nil {
		return nil, err
	}
	a.warnOf(recent.Lacks())
	return recent, nil
}
