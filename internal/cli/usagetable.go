package cli

import (
	"strings"

	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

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
	for _, column := range totals.Columns(by) {
		heading, cell := column.Heading, column.Shown
		if format == asSummary {
			heading, cell = column.Name, column.Exact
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
