package cli

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

// usageColumn is one column of the table of totals.
type usageColumn struct {
	// heading and shown are for people. name and exact are for a spreadsheet.
	heading, name string
	shown, exact  func(*report.Group) string
}

func keyColumn(name string, cell func(*report.Group) string) usageColumn {
	return usageColumn{strings.ToUpper(name), name, func(g *report.Group) string { return cmp.Or(cell(g), "-") }, cell}
}

var (
	namespaceColumn = keyColumn("namespace", func(g *report.Group) string { return g.Namespace })
	profileColumn   = keyColumn("profile", func(g *report.Group) string { return g.Profile })
	projectColumn   = keyColumn("project", func(g *report.Group) string { return g.Project })

	keyColumns = map[report.Grouping][]usageColumn{
		report.ByProfile: {profileColumn},
		report.ByProject: {namespaceColumn, projectColumn},
		report.ByTeam:    {keyColumn("team", func(g *report.Group) string { return g.Team })},
		report.ByJob: {
			namespaceColumn, profileColumn, projectColumn,
			keyColumn("job", func(g *report.Group) string { return g.Name }),
			keyColumn("container", func(g *report.Group) string { return g.Container }),
		},
	}
)

func countColumn(heading, name string, count func(*report.Group) int) usageColumn {
	cell := func(g *report.Group) string { return strconv.Itoa(count(g)) }
	return usageColumn{heading, name, cell, cell}
}

// amountColumn shows a dash, and leaves a spreadsheet's cell empty, where amount returns nil.
func amountColumn(heading, name string, format func(float64) string, amount func(*report.Group) *float64) usageColumn {
	cellIn := func(format func(float64) string, unknown string) func(*report.Group) string {
		return func(g *report.Group) string {
			if value := amount(g); value != nil {
				return format(*value)
			}
			return unknown
		}
	}
	exact := func(value float64) string { return strconv.FormatFloat(math.Round(value*1e6)/1e6, 'f', -1, 64) }
	return usageColumn{heading, name, cellIn(format, "-"), cellIn(exact, "")}
}

// ifMeasured returns nil for no use, since nothing measured is not the same as nothing used.
func ifMeasured(used float64) *float64 {
	if used == 0 {
		return nil
	}
	return &used
}

func figureColumns(totals *report.Totals) []usageColumn {
	measured := countColumn("MEASURED", "measured", func(g *report.Group) int { return g.Measured })
	measured.shown = func(g *report.Group) string { return report.Percent(g.Measured, g.Measurable) }
	hours := func(heading, name string, amount func(*report.Group) *float64) usageColumn {
		return amountColumn(heading, name, report.Amount, amount)
	}
	columns := []usageColumn{
		countColumn("RUNS", "runs", func(g *report.Group) int { return g.Runs }),
		measured,
		hours(
			"CORE-HOURS RESERVED",
			"reserved_core_hours",
			func(g *report.Group) *float64 { return &g.ReservedCoreHours },
		),
		hours("USED", "used_core_hours", func(g *report.Group) *float64 { return ifMeasured(g.UsedCoreHours) }),
		hours(
			"GIB-HOURS RESERVED",
			"reserved_gib_hours",
			func(g *report.Group) *float64 { return &g.ReservedGiBHours },
		),
		hours("USED", "used_gib_hours", func(g *report.Group) *float64 { return ifMeasured(g.UsedGiBHours) }),
		countColumn("OOM KILLS", "oom_kills", func(g *report.Group) int { return g.OOMKills }),
		countColumn("PODS", "pods", func(g *report.Group) int { return g.Pods }),
	}
	if totals.HasPrices {
		heading := strings.TrimSpace("COST " + totals.Currency)
		columns = append(
			columns,
			amountColumn(heading, "cost", report.Money, func(g *report.Group) *float64 { return g.Cost }),
		)
	}
	if totals.All.Unpriced > 0 {
		columns = append(
			columns,
			countColumn("UNPRICED", "unpriced_pods", func(g *report.Group) int { return g.Unpriced }),
		)
	}
	return columns
}

// printTotals prints the table in the format, and says on standard error what it leaves out.
func (a *app) printTotals(totals *report.Totals, by report.Grouping, format string) error {
	a.warnOf(totals.Lacks)
	if totals.HasPrices {
		a.stderr.note("the cost is that of what pods held or used; idle nodes and disks are left out")
	}
	if format == asJSON {
		return printJSON(a.stdout, orEmpty(totals.Groups))
	}
	table := make([][]string, 1+len(totals.Groups))
	for _, column := range slices.Concat(keyColumns[by], figureColumns(totals)) {
		heading, cell := column.heading, column.shown
		if format == asSummary {
			heading, cell = column.name, column.exact
		}
		table[0] = append(table[0], heading)
		for i, group := range totals.Groups {
			table[i+1] = append(table[i+1], cell(group))
		}
	}
	switch {
	case format == asSummary:
		sheet := runsfile.NewSheet(a.stdout)
		for _, row := range table {
			sheet.Row(row)
		}
		return sheet.Flush()
	case len(totals.Groups) == 0:
		a.stderr.printf("No runs are on record.\n")
	default:
		a.stdout.table("", table)
	}
	if totals.All.Cost != nil {
		total := strings.TrimSpace(report.Money(*totals.All.Cost) + " " + totals.Currency)
		a.stdout.printf("\n%s cost %s.\n", count(totals.All.Pods-totals.All.Unpriced, "pod"), plain(total))
	}
	return nil
}
