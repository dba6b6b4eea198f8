package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Column is one column of the table of totals. The terminal, a spreadsheet and the page all show the same ones.
type Column struct {
	// Heading and Shown are for people. Name and Exact are for a spreadsheet.
	Heading, Name string
	Shown, Exact  func(*Group) string
	// IsKey is set if it says which group a row is.
	IsKey bool
}

// IsKnown reports whether it is one of the groupings.
func (by Grouping) IsKnown() bool { return keyColumns[by] != nil }

// Columns returns those of a table of the totals.
func (t *Totals) Columns(by Grouping) []Column {
	return slices.Concat(keyColumns[by], t.figureColumns())
}

func keyColumn(name string, cell func(*Group) string) Column {
	shown := func(g *Group) string { return cmp.Or(cell(g), "-") }
	return Column{Heading: strings.ToUpper(name), Name: name, Shown: shown, Exact: cell, IsKey: true}
}

var (
	namespaceColumn = keyColumn("namespace", func(g *Group) string { return g.Namespace })
	profileColumn   = keyColumn("profile", func(g *Group) string { return g.Profile })
	projectColumn   = keyColumn("project", func(g *Group) string { return g.Project })

	keyColumns = map[Grouping][]Column{
		ByProfile: {profileColumn},
		ByProject: {namespaceColumn, projectColumn},
		ByTeam:    {keyColumn("team", func(g *Group) string { return g.Team })},
		ByJob: {
			namespaceColumn, profileColumn, projectColumn,
			keyColumn("job", func(g *Group) string { return g.Name }),
			keyColumn("container", func(g *Group) string { return g.Container }),
		},
	}
)

func countColumn(heading, name string, count func(*Group) int) Column {
	cell := func(g *Group) string { return strconv.Itoa(count(g)) }
	return Column{Heading: heading, Name: name, Shown: cell, Exact: cell}
}

// amountColumn shows a dash, and leaves a spreadsheet's cell empty, where amount returns nil.
func amountColumn(heading, name string, format func(float64) string, amount func(*Group) *float64) Column {
	cellIn := func(format func(float64) string, unknown string) func(*Group) string {
		return func(g *Group) string {
			if value := amount(g); value != nil {
				return format(*value)
			}
			return unknown
		}
	}
	exact := func(value float64) string { return strconv.FormatFloat(math.Round(value*1e6)/1e6, 'f', -1, 64) }
	return Column{Heading: heading, Name: name, Shown: cellIn(format, "-"), Exact: cellIn(exact, "")}
}

// ifMeasured returns nil for no use, since nothing measured is not the same as nothing used.
func ifMeasured(used float64) *float64 {
	if used == 0 {
		return nil
	}
	return &used
}

func (t *Totals) figureColumns() []Column {
	measured := countColumn("MEASURED", "measured", func(g *Group) int { return g.Measured })
	measured.Shown = func(g *Group) string { return Percent(g.Measured, g.Measurable) }
	hours := func(heading, name string, amount func(*Group) *float64) Column {
		return amountColumn(heading, name, Amount, amount)
	}
	columns := []Column{
		countColumn("RUNS", "runs", func(g *Group) int { return g.Runs }),
		measured,
		hours("CORE-HOURS RESERVED", "reserved_core_hours", func(g *Group) *float64 { return &g.ReservedCoreHours }),
		hours("USED", "used_core_hours", func(g *Group) *float64 { return ifMeasured(g.UsedCoreHours) }),
		hours("GIB-HOURS RESERVED", "reserved_gib_hours", func(g *Group) *float64 { return &g.ReservedGiBHours }),
		hours("USED", "used_gib_hours", func(g *Group) *float64 { return ifMeasured(g.UsedGiBHours) }),
		countColumn("OOM KILLS", "oom_kills", func(g *Group) int { return g.OOMKills }),
		countColumn("PODS", "pods", func(g *Group) int { return g.Pods }),
	}
	if t.HasPrices {
		heading := strings.TrimSpace("COST " + t.Currency)
		columns = append(columns, amountColumn(heading, "cost", Money, func(g *Group) *float64 { return g.Cost }))
	}
	if t.All.Unpriced > 0 {
		columns = append(columns, countColumn("UNPRICED", "unpriced_pods", func(g *Group) int { return g.Unpriced }))
	}
	return columns
}
