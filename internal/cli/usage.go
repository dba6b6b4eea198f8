package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

type usageFlags struct {
	profileFlags
	from              recordFlags
	period            usage.Period
	by, costs, output string
}

// The formats of usage, besides JSON.
const (
	asHTML    = "html"
	asRuns    = "csv"
	asSummary = "summary-csv"
)

func (a *app) usage() *cobra.Command {
	var f usageFlags
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show what jobs reserved, used and cost",
		Example: `  podtailor usage --by project
  podtailor usage --by team --month 2026-12 --costs costs.yaml
  podtailor usage -o html > usage.html
  podtailor usage -o csv > runs.csv`,
		Args: cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error { return a.runUsage(ctx, &f) }),
	}
	f.add(command)
	f.from.add(command)
	flags := command.Flags()
	flags.StringVar(&f.by, "by", "profile", "sum by this `group`: profile, project, job or team")
	flags.StringVar(&f.costs, "costs", "", "the `file` with prices and teams (default: the collector's)")
	flags.StringArrayVar(
		&f.paths,
		"profiles",
		nil,
		"a `PATH` with profiles, for the page's advice (default: the cluster's)",
	)
	flags.BoolVar(&f.secret, "secret", false, secretHelp)
	flags.Func("month", "count the pods that started in this `month`, such as 2026-12, in UTC", f.setMonth)
	timeFlag(
		command,
		&f.period.From,
		"since",
		"count the pods that started at this `time` or later: a date, RFC 3339, or an age such as 7d",
	)
	timeFlag(command, &f.period.Until, "until", "count the pods that started before this `time`")
	command.MarkFlagsMutuallyExclusive("month", "since")
	command.MarkFlagsMutuallyExclusive("month", "until")
	const outputHelp = "print in this `format`: json; summary-csv, the table; html, a page with plots; or csv, the runs themselves"
	outputFlag(command, &f.output, outputHelp, asJSON, asSummary, asHTML, asRuns)
	return command
}

func (f *usageFlags) setMonth(text string) error {
	first, err := time.Parse("2006-01", text)
	if err != nil {
		return errors.New("write a month like 2026-12")
	}
	f.period = usage.Period{From: first, Until: first.AddDate(0, 1, 0)}
	return nil
}

func timeFlag(command *cobra.Command, into *time.Time, name, help string) {
	command.Flags().Func(name, help, func(text string) (err error) {
		*into, err = parseTime(text)
		if err != nil {
			return errors.New("write a date like 2026-03-01, a time like 2026-03-01T09:00:00Z, or an age like 7d")
		}
		return nil
	})
}

func (a *app) runUsage(ctx context.Context, f *usageFlags) (err error) {
	query := report.Query{Period: f.period, By: report.Grouping(f.by)}
	switch {
	case len(f.paths) > 0 && f.output != asHTML:
		return misusef("--profiles serves only the advice of -o html")
	case !query.By.IsKnown():
		return misusef("--by takes one of job, profile, project, team")
	case !f.period.Until.IsZero() && !f.period.From.Before(f.period.Until):
		return misusef("--since must be before --until")
	case f.costs != "":
		query.Costs, err = readCosts(f.costs)
	}
	if err != nil {
		return err
	}
	if err := oneStdin(f.paths, []string{f.from.runs}); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	found, err := a.openRecord(ctx, f.from, &f.clusterFlags, f.period)
	if err != nil {
		return err
	}
	needsAll := f.costs != "" || query.By == report.ByTeam || f.period != (usage.Period{})
	if found.unreached != nil && needsAll {
		const partOnly = "%w; the ConfigMaps hold only each job's last 100 runs, which give no cost, and no total for a period"
		return fmt.Errorf(partOnly, found.unreached)
	}
	switch f.output {
	case asRuns:
		return a.export(ctx, found, f.period)
	case asHTML:
		return a.writeUsagePage(ctx, f, found, query)
	}
	var totals *report.Totals
	if found.collector != nil {
		totals, err = found.collector.Totals(ctx, query)
	} else {
		totals, err = report.Total(found.pods, query)
	}
	if err != nil {
		return err
	}
	return a.printTotals(totals, query.By, f.output)
}

func readCosts(path string) (*report.Costs, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, misuseError{err}
	}
	defer func() { _ = file.Close() }() // It was only read.
	return report.ReadCosts(path, file)
}

// export prints the pods as a runs file.
func (a *app) export(ctx context.Context, found *record, period usage.Period) error {
	if found.collector == nil {
		return runsfile.Write(a.stdout, found.pods)
	}
	content, err := found.collector.Runs(ctx, period)
	if err == nil {
		defer func() { _ = content.Close() }() // It was only read.
		_, err = io.Copy(a.stdout, content)
	}
	if err != nil {
		return fmt.Errorf("the export is not complete: %w", err)
	}
	return nil
}
