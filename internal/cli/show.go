package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// profileFlags say where a command finds the profiles: in files, or else in the cluster.
type profileFlags struct {
	clusterFlags
	paths  []string
	secret bool
}

func (a *app) show() *cobra.Command {
	var f profileFlags
	var output string
	command := &cobra.Command{
		Use:   "show NAME [--profiles PATH]",
		Short: "Print a profile with all that it inherits",
		Long: "Print a profile with all that it inherits, and the ancestor that each value came from. " +
			"The text of secrets is hidden.",
		Example:           "  podtailor show small-arm --profiles profiles/\n  podtailor show small-arm -o json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.running(func(ctx context.Context, args []string) error {
			if err := profiles.CheckName(args[0]); err != nil {
				return misusef("%q %w", args[0], err)
			}
			catalogue, faults, err := a.catalogue(ctx, &f)
			if err != nil {
				return err
			}
			entry := catalogue.Lookup(args[0])
			switch {
			case entry == nil:
				a.stderr.faults(faults)
				return fmt.Errorf("there is no profile %q", args[0])
			case entry.Profile == nil:
				a.stderr.faults(entry.Faults.Errors())
				return errReported
			case len(faults) > 0:
				a.stderr.problem(
					isWarning,
					"the profiles have errors, which `podtailor lint` lists; the first is "+faults[0].String(),
				)
			}
			return a.printProfile(entry, output)
		}),
	}
	f.add(command)
	command.Flags().StringArrayVar(&f.paths, "profiles", nil, "a `PATH` with profiles (default: the cluster's)")
	command.Flags().BoolVar(&f.secret, "secret", false, secretHelp)
	outputFlag(command, &output, "print in this `format`: yaml (the default) or json", asJSON, "yaml")
	return command
}

// catalogue reads the profiles from the files of --profiles, or else from the cluster. For files, it also returns their
// errors.
func (a *app) catalogue(ctx context.Context, f *profileFlags) (*profiles.Catalogue, profiles.Faults, error) {
	if len(f.paths) > 0 {
		set, err := a.read(f.secret, f.paths...)
		if err != nil {
			return nil, nil, err
		}
		return set.Profiles, faultsOf(set, f.paths).Errors(), nil
	}
	install, err := f.connect()
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := a.snapshot(ctx, install)
	if err != nil {
		return nil, nil, err
	}
	return snapshot.Profiles, nil, nil
}

func (a *app) printProfile(entry *profiles.Entry, output string) error {
	if output == asJSON {
		encoded, err := entry.Profile.JSON()
		if err != nil {
			return err
		}
		return printJSON(a.stdout, json.RawMessage(encoded))
	}
	title := fmt.Sprintf("# %s@%s, from %s", entry.Name, entry.Profile.Revision(), entry.Position)
	if parents := entry.Extends(); len(parents) > 0 {
		title += ", extends " + strings.Join(parents, ", ")
	}
	text, err := entry.YAML()
	a.stdout.printf("%s\n", plain(title))
	a.stdout.yaml(text)
	return err
}
