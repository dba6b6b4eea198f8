package store

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// Write prints the rows as a runs file. What was not set or not measured is left empty.
func Write(out io.Writer, rows []usage.Row) error {
	return writeTable(out, columns, len(rows), func(i int) []string { return cellsOf(rows[i]) })
}

// cellsOf returns a row's cells, in the order of columns.
func cellsOf(r usage.Row) []string {
	return []string{
		r.Start.UTC().Format(time.RFC3339),
		strconv.FormatFloat(r.Seconds, 'f', -1, 64),
		r.Namespace,
		r.Profile,
		r.Project,
		r.Name,
		r.Container,
		r.Role,
		unlessZero(float64(r.MemRequest)),
		unlessZero(float64(r.MemLimit)),
		unlessZero(float64(r.MemPeak)),
		unlessZero(r.CPURequest),
		unlessZero(r.CPULimit),
		unlessZero(r.CPUSeconds),
		strconv.FormatBool(r.OOMKilled),
	}
}

func unlessZero(value float64) string {
	if value == 0 {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// WriteWithRequests prints the file again, with these requests in its mem_request column.
func (f *File) WriteWithRequests(out io.Writer, requests []int64) error {
	column := slices.Index(f.header, "mem_request")
	return writeTable(out, f.header, len(f.cells), func(i int) []string {
		cells := slices.Clone(f.cells[i])
		cells[column] = unlessZero(float64(requests[i]))
		return cells
	})
}

// writeTable prints the header and count rows as CSV. It changes the slices that row returns.
func writeTable(out io.Writer, header []string, count int, row func(int) []string) error {
	table := csv.NewWriter(out)
	writeLine := func(cells []string) error {
		for i := range cells {
			cells[i] = toCell(cells[i])
		}
		return table.Write(cells)
	}
	if err := writeLine(slices.Clone(header)); err != nil {
		return err
	}
	for i := range count {
		if err := writeLine(row(i)); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}
