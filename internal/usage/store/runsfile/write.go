package runsfile

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/usage"
)

// Write prints the pods as a runs file. What was not set or not measured is left empty.
func Write(out io.Writer, pods usage.Source) error {
	sheet := NewSheet(out)
	cells := make([]string, len(columns))
	for i := range columns {
		cells[i] = columns[i].name
	}
	sheet.Row(cells)
	for pod, err := range pods {
		if err != nil {
			return err
		}
		for r := range pod.Rows {
			for i := range columns {
				cells[i] = columns[i].write(line{pod, &pod.Rows[r]})
			}
			sheet.Row(cells)
		}
		if sheet.err != nil {
			break
		}
	}
	return sheet.Flush()
}

// WriteWithRequests prints the file again, with these requests in its mem_request column.
func (t *Table) WriteWithRequests(out io.Writer, requests []int64) error {
	column := slices.Index(t.header, "mem_request")
	sheet := NewSheet(out)
	sheet.Row(t.header)
	for i, cells := range t.cells {
		cells = slices.Clone(cells)
		cells[column] = formatBytes(requests[i])
		sheet.Row(cells)
	}
	return sheet.Flush()
}

// Sheet writes CSV in which text stays text, whichever separator a spreadsheet takes it to have. encoding/csv will not
// do, since it cannot be told to quote a cell that has a semicolon or a tab.
type Sheet struct {
	out  *bufio.Writer
	line []byte
	err  error
}

// NewSheet returns a Sheet that must be flushed.
func NewSheet(out io.Writer) *Sheet { return &Sheet{out: bufio.NewWriterSize(out, 64<<10)} }

// Row writes one row. An error is kept for Flush.
func (s *Sheet) Row(cells []string) {
	s.line = s.line[:0]
	for i, cell := range cells {
		if i > 0 {
			s.line = append(s.line, ',')
		}
		cell = toCell(cell)
		if strings.ContainsAny(cell, ",;\t\"\r\n") {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		s.line = append(s.line, cell...)
	}
	_, s.err = s.out.Write(append(s.line, '\n')) // Once it has failed, it goes on failing.
}

// Flush writes what is left, and returns the first error.
func (s *Sheet) Flush() error { return s.out.Flush() }
