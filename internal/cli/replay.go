package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type replayFlags struct {
	sizing, output string
	node           usage.Room
}

func (a *app) replay() *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use:   "replay RUNS.csv",
		Short: "Show what sizing would have saved and risked on past runs",
		Long: `Shape each pod as admission would under sizing, knowing only the runs that had ended by then.

A row's request and limit stand for the profile's defaults, and the limit for its cap.`,
		Example: "  podtailor usage -o csv | podtailor replay -\n" +
			"  podtailor replay runs.csv --sizing tight --node memory=256Gi,cpu=64",
		Args: cobra.ExactArgs(1),
		RunE: a.running(func(_ context.Context, args []string) error { return a.runReplay(&f, args[0]) }),
	}
	command.Flags().StringVar(&f.sizing, "sizing", string(profiles.Auto), "the `rule` to try: auto or tight")
	command.Flags().Func("node", "also pack the pods onto nodes of this `size`, such as memory=1Ti,cpu=64", f.setNode)
	const outputHelp = "print in this `format`: json, or csv for the rows with the request that each would have had"
	outputFlag(command, &f.output, outputHelp, asJSON, asRuns)
	return command
}

func (f *replayFlags) setNode(text string) error {
	mistake := errors.New("write it like memory=1Ti or memory=256Gi,cpu=64")
	for part := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		var size profiles.Quantity
		if size.UnmarshalText([]byte(value)) != nil {
			return mistake
		}
		switch amount := size.Value(); {
		case name == "memory" && amount.Cmp(resource.MustParse("1Mi")) >= 0:
			f.node.Memory = amount.Value()
		case name == "cpu" && amount.Sign() > 0:
			f.node.CPU = amount.AsApproximateFloat64()
		default:
			return mistake
		}
	}
	if f.node.Memory <= 0 {
		return mistake
	}
	return nil
}

func (a *app) runReplay(f *replayFlags, path string) error {
	sizing := profiles.Sizing(f.sizing)
	if sizing != profiles.Auto && sizing != profiles.Tight {
		return misusef("--sizing takes auto or tight")
	}
	var file *runsfile.Table
	err := a.withRunsFile(path, func(runs *runsfile.File) (err error) {
		file, err = runs.Table()
		return err
	})
	if err != nil {
		return err
	}
	replayed, err := report.Replay{Sizing: sizing, Node: f.node, KnowsOwn: file.SaysOwn}.Run(file.Pods)
	switch {
	case err != nil:
		return err
	case f.output == asRuns:
		return file.WriteWithRequests(a.stdout, replayed.Requests)
	case replayed.Auto.UsedGiBHours == 0:
		return fmt.Errorf("%s has no run with a mem_peak and a length, so there is nothing to compare", path)
	case f.output == asJSON:
		return printJSON(a.stdout, replayed)
	}
	a.stdout.replay(replayed)
	return nil
}

func (p *printer) replay(r *report.Replayed) {
	measured, sized := report.Percent(r.Auto.Measured, r.Auto.Measurable), report.Percent(r.Sized, r.Auto.Runs)
	p.printf(
		"%s, %s of them measured. %s had enough earlier runs to be sized.\n\n",
		count(r.Auto.Runs, "run"),
		measured,
		sized,
	)
	heading := []string{"MEMORY", "GIB-HOURS RESERVED", "RESERVED OVER USED", "OVER THEIR REQUEST", "KILLED"}
	if r.Auto.Packing != nil {
		heading = append(heading, "NODE-HOURS", "STARTS THAT OVERFILL")
	}
	p.table(
		"",
		[][]string{heading, outcomeRow("as requested", r.AsRequested), outcomeRow("sizing: "+string(r.Sizing), r.Auto)},
	)

	switch before, after := r.AsRequested.ReservedGiBHours, r.Auto.ReservedGiBHours; {
	case before == 0 && after == 0:
		p.printf("\nThese runs have no request, and sizing replaces only a default.\n")
	case after <= before:
		p.printf("\nIt would have reserved %.0f%% less.\n", 100*(before-after)/before)
	default:
		const more = "\nIt would have reserved %s GiB-hours more, since these runs need more than they request.\n"
		p.printf(more, report.Amount(after-before))
	}
	p.packing(r.AsRequested.Packing, r.Auto.Packing)
	if r.Auto.MostOverRequest > 1 {
		const risk = "The risk: %.1f%% of the working time went to runs above their request, which are the first to be evicted. " +
			"The furthest used %.1f times its request.\n"
		p.printf(risk, 100*r.Auto.HoursOverRequest, r.Auto.MostOverRequest)
	}
	p.heading("Assumed")
	for _, assumption := range r.Assumptions {
		p.printf("  %s\n", assumption)
	}
}

func outcomeRow(name string, o report.Outcome) []string {
	row := []string{
		name,
		report.Amount(o.ReservedGiBHours),
		fmt.Sprintf("%.2f", o.ReservedOverUsed),
		report.Percent(o.OverRequest, o.Measured),
		fmt.Sprint(o.OOMKills),
	}
	if o.Packing != nil {
		overfilling := fmt.Sprintf("%.2f%%", 100*float64(o.Overfilling)/float64(max(1, o.Starts)))
		row = append(row, report.Amount(o.NodeHours), overfilling)
	}
	return row
}

func (p *printer) packing(before, after *report.Packing) {
	switch {
	case before == nil || before.NodeHours == 0:
		return
	case after.NodeHours <= before.NodeHours:
		p.printf("That is %.0f%% fewer node-hours.\n", 100*(1-after.NodeHours/before.NodeHours))
	default:
		p.printf("That is %.0f%% more node-hours.\n", 100*(after.NodeHours/before.NodeHours-1))
	}
	if tooLarge := max(before.TooLarge, after.TooLarge); tooLarge > 0 {
		p.printf("%s would not fit such a node, and count as having one each.\n", count(tooLarge, "pod"))
	}
}
