package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store"
)

const runsHelp = "read the runs from this CSV `file`, as usage -o csv prints it (default: the cluster's)"

// grouping is one value of --by.
type grouping struct {
	header []string
	key    func(usage.Job) usage.Job
	cells  func(usage.Job) []string
}

var groupings = map[string]grouping{
	"profile": {
		header: []string{"PROFILE"},
		key:    report.ByProfile,
		cells:  func(j usage.Job) []string { return []string{j.Profile} },
	},
	"project": {
		header: []string{"NAMESPACE", "PROJECT"},
		key:    func(j usage.Job) usage.Job { return usage.Job{Namespace: j.Namespace, Project: j.Project} },
		cells:  func(j usage.Job) []string { return []string{j.Namespace, j.Project} },
	},
	"job": {
		header: []string{"NAMESPACE", "PROFILE", "PROJECT", "JOB", "CONTAINER"},
		key:    func(j usage.Job) usage.Job { return j },
		cells:  func(j usage.Job) []string { return []string{j.Namespace, j.Profile, j.Project, j.Name, j.Container} },
	},
}

func (a *app) usage() *cobra.Command {
	var flags clusterFlags
	var by, file, output string
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show what jobs reserved, and what they used",
		Example: "  podtailor usage --by project\n" +
			"  podtailor usage -o html > usage.html\n" +
			"  podtailor usage -o csv > runs.csv",
		Args: cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error {
			group, known := groupings[by]
			if !known {
				return misusef("--by takes one of %s", strings.Join(slices.Sorted(maps.Keys(groupings)), ", "))
			}
			rows, err := a.runs(ctx, &flags, file)
			switch {
			case err != nil:
				return err
			case output == "csv":
				return store.Write(a.stdout, rows)
			case output == asJSON:
				return printJSON(a.stdout, orEmpty(report.GroupBy(rows, group.key)))
			case len(rows) == 0 && output == "html":
				return errors.New("there are no runs to draw yet")
			case len(rows) == 0:
				a.stderr.printf("No runs are recorded yet.\n")
			case output == "html":
				return report.WritePage(a.stdout, rows)
			default:
				a.printUsage(report.GroupBy(rows, group.key), group)
			}
			return nil
		}),
	}
	flags.add(command)
	command.Flags().StringVar(&by, "by", "profile", "sum by this `group`: profile, project or job")
	command.Flags().StringVar(&file, "runs", "", runsHelp)
	const outputHelp = "print in this `format`: json; html, a page with plots; or csv, the runs themselves"
	outputFlag(command, &output, outputHelp, asJSON, "html", "csv")
	return command
}

func (a *app) printUsage(groups []*report.Group, by grouping) {
	figures := []string{"RUNS", "MEASURED", "CORE-HOURS RESERVED", "USED", "GIB-HOURS RESERVED", "USED", "OOM KILLS"}
	table := [][]string{slices.Concat(by.header, figures)}
	for _, g := range groups {
		cells := by.cells(g.Job)
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		pair := func(reserved, used float64) []string {
			if used == 0 {
				return []string{"-", "-"} // Nothing was measured, which is not the same as nothing used.
			}
			return []string{report.Amount(reserved), report.Amount(used)}
		}
		table = append(table, slices.Concat(
			cells,
			[]string{strconv.Itoa(g.Runs), report.Percent(g.Measured, g.Runs)},
			pair(g.ReservedCoreHours, g.UsedCoreHours),
			pair(g.ReservedGiBHours, g.UsedGiBHours),
			[]string{strconv.Itoa(g.OOMKills)},
		))
	}
	a.stdout.table("", table)
}

// runs reads the runs from the CSV file at path. With no path it reads the cluster's, and sorts them by their start.
func (a *app) runs(ctx context.Context, flags *clusterFlags, path string) (rows []usage.Row, err error) {
	if path != "" {
		file, err := a.readRuns(path)
		if err != nil {
			return nil, err
		}
		return file.Rows, nil
	}
	install, err := flags.connect()
	if err != nil {
		return nil, err
	}
	found, err := ledger.Each(ctx, install.Client, install.Namespace, func(entry *ledger.Entry) {
		entry.Expire(time.Now())
		for _, run := range entry.Runs {
			rows = append(rows, usage.Row{Job: entry.Job, Role: entry.Role, Run: run})
		}
	})
	if err != nil {
		return nil, err
	}
	stale := found.Status.Check(time.Now())
	if errors.Is(stale, ledger.ErrNoCollector) && len(rows) == 0 {
		return nil, fmt.Errorf("%w; set the chart's usage.enabled, or give --runs", stale)
	}
	for _, problem := range append(found.Unreadable, stale) {
		if problem != nil {
			a.stderr.problem(isWarning, problem.Error())
		}
	}
	if found.Status.Problem != "" {
		a.stderr.problem(isWarning, "the collector "+found.Status.Problem)
	}
	slices.SortStableFunc(rows, func(a, b usage.Row) int { return a.Start.Compare(b.Start) })
	return rows, nil
}

func (a *app) readRuns(path string) (*store.File, error) {
	name, content := "<stdin>", a.stdin
	if path != "-" {
		file, err := files.Open(path)
		if err != nil {
			return nil, misuseError{err}
		}
		defer func() { _ = file.Close() }() // It was only read.
		name, content = path, file
	}
	file, err := store.Read(name, content)
	if err == nil {
		for _, doubt := range file.Doubts() {
			a.stderr.problem(isWarning, name+": "+doubt)
		}
	}
	return file, err
}
