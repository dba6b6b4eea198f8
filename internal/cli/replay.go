package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

func (a *app) replay() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "replay RUNS.csv",
		Short: "Show how much memory sizing: auto would have saved on past runs",
		Long: `Shape a pod for each run as admission would under sizing: auto, knowing only the runs that had ended by then.

A row's mem_request and mem_limit stand for the profile's defaults, and the limit for its cap.`,
		Example: "  podtailor usage -o csv | podtailor replay -",
		Args:    cobra.ExactArgs(1),
		RunE: a.running(func(_ context.Context, args []string) error {
			var file *runsfile.Table
			err := a.withRunsFile(args[0], func(runs *runsfile.File) (err error) {
				file, err = runs.Table()
				return err
			})
			if err != nil {
				return err
			}
			replayed, err := report.Replay(file.Rows)
			switch {
			case err != nil:
				return err
			case output == "csv":
				return file.WriteWithRequests(a.stdout, replayed.Requests)
			case replayed.Auto.UsedGiBHours == 0:
				return fmt.Errorf("%s has no run with a mem_peak and a length, so there is nothing to compare", args[0])
			case output == asJSON:
				return printJSON(a.stdout, replayed)
			}
			a.printReplay(replayed)
			return nil
		}),
	}
	const outputHelp = "print in this `format`: json, or csv for the rows with the request that each would have had"
	outputFlag(command, &output, outputHelp, asJSON, "csv")
	return command
}

func (a *app) printReplay(r *report.Replayed) {
	a.stdout.printf(
		"%s, %s of them measured. %s had enough earlier runs to be sized.\n\n",
		count(
			r.Auto.Runs,
			"run",
		),
		report.Percent(r.Auto.Measured, r.Auto.Measurable),
		report.Percent(r.Sized, r.Auto.Runs),
	)
	row := func(name string, o report.Outcome) []string {
		return []string{
			name,
			report.Amount(o.ReservedGiBHours),
			fmt.Sprintf("%.2f", o.ReservedOverUsed),
			report.Percent(o.OverRequest, o.Measured),
			fmt.Sprint(o.OOMKills),
		}
	}
	a.stdout.table("", [][]string{
		{"MEMORY", "GIB-HOURS RESERVED", "RESERVED OVER USED", "OVER THEIR REQUEST", "KILLED"},
		row("as requested", r.AsRequested),
		row("sizing: auto", r.Auto),
	})
	switch before, after := r.AsRequested.ReservedGiBHours, r.Auto.ReservedGiBHours; {
	case before == 0 && after == 0:
		a.stdout.printf("\nThese runs have no request or limit, and sizing: auto replaces only a default.\n")
	case after <= before:
		a.stdout.printf("\nIt would have reserved %.0f%% less.\n", 100*(before-after)/before)
	default:
		a.stdout.printf(
			"\nIt would have reserved %s GiB-hours more, since these runs need more than they request.\n",
			report.Amount(after-before),
		)
	}
}
