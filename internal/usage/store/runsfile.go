// Package store reads and writes runs files, which are CSV tables with one row for each run.
package store

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/podtailor/podtailor/internal/usage"
)

// The limits on a file.
const (
	maxFileSize = 256 << 20
	maxRows     = 2_000_000
)

var (
	// columns lists all that are read, in the order in which Write writes them.
	columns = []string{
		"start", "seconds", "namespace", "profile", "project", "job", "container", "role",
		"mem_request", "mem_limit", "mem_peak", "cpu_request", "cpu_limit", "cpu_seconds", "oom_killed",
	}
	required = []string{"start", "seconds", "profile", "job", "mem_request", "mem_limit", "mem_peak"}
)

// File is a runs file.
type File struct {
	Rows []usage.Row
	// header and cells are the file's own, with any other columns, so that it can be printed again.
	header []string
	cells  [][]string
}

// Read parses a runs file. Its errors name the file, and the line where there is one.
func Read(name string, content io.Reader) (*File, error) {
	limited := &io.LimitedReader{R: content, N: maxFileSize + 1}
	table := csv.NewReader(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	table.FieldsPerRecord = -1
	f := &File{}
	for {
		cells, err := table.Read()
		var malformed *csv.ParseError
		switch {
		case limited.N == 0 || len(f.Rows) > maxRows:
			return nil, fmt.Errorf(
				"%s passes the limit of %d MiB or %d runs; keep the newest",
				name,
				maxFileSize>>20,
				maxRows,
			)
		case errors.Is(err, io.EOF) && f.header == nil:
			return nil, fmt.Errorf("%s is empty; it needs the columns %s", name, strings.Join(required, ","))
		case errors.Is(err, io.EOF):
			return f, nil
		case errors.As(err, &malformed):
			return nil, fmt.Errorf("%s:%d: %w; save it as CSV, with commas", name, malformed.Line, malformed.Err)
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", name, err)
		case isBlank(cells), f.header == nil && isSeparatorHint(cells):
			continue
		case f.header == nil:
			err = f.setHeader(cells)
		default:
			err = f.addRow(cells)
		}
		if err != nil {
			line, _ := table.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
}

func isBlank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }

// isSeparatorHint recognises the line that some programs put above the header, to tell Excel the separator.
func isSeparatorHint(cells []string) bool { return strings.Join(cells, ",") == "sep=," }

func (f *File) setHeader(cells []string) error {
	if len(cells) == 1 {
		return errors.New("the header is one column; save the file as CSV with commas, not with semicolons or tabs")
	}
	for _, cell := range cells {
		name := strings.ToLower(strings.TrimSpace(cell))
		if strings.Contains(name, "\r") {
			return errors.New("its lines end as on an old Macintosh; save it as plain CSV")
		}
		if slices.Contains(columns, name) && slices.Contains(f.header, name) {
			return fmt.Errorf("the column %s is there twice; keep one", name)
		}
		f.header = append(f.header, name)
	}
	isPresent := func(name string) bool { return slices.Contains(f.header, name) }
	missing := slices.DeleteFunc(slices.Clone(required), isPresent)
	if len(missing) > 0 {
		return fmt.Errorf("the header lacks %s", strings.Join(missing, ", "))
	}
	return nil
}

// Doubts lists what can be read, but is probably a mistake.
func (f *File) Doubts() (doubts []string) {
	for _, name := range f.header {
		for _, column := range columns {
			isNear := len(name) > 2 &&
				(strings.HasPrefix(column, name) || levenshtein.ComputeDistance(name[:min(len(name), 20)], column) <= 2)
			if isNear && !slices.Contains(columns, name) && !slices.Contains(f.header, column) {
				doubts = append(doubts, fmt.Sprintf("the column %.40q is not read; did you mean %s?", name, column))
			}
		}
	}
	reachesAMebibyte := func(row usage.Row) bool { return row.MemPeak >= 1<<20 }
	if slices.ContainsFunc(f.Rows, usage.Row.IsMeasured) && !slices.ContainsFunc(f.Rows, reachesAMebibyte) {
		doubts = append(doubts, "every mem_peak is below 1Mi; memory must be in bytes, not in MiB or KiB")
	}
	return doubts
}

func (f *File) addRow(cells []string) error {
	if len(cells) != len(f.header) {
		return fmt.Errorf(
			"has %d cells, and the header has %d; put quotes around a value that holds a comma",
			len(cells),
			len(f.header),
		)
	}
	row := usage.Row{Role: "job", Run: usage.Run{Serial: uint32(len(f.Rows))}}
	for i, column := range f.header {
		if !utf8.ValidString(cells[i]) {
			return fmt.Errorf("%.40s is not UTF-8 text; save the file as CSV UTF-8", column)
		}
		cells[i] = fromCell(cells[i])
		if slices.Contains(columns, column) {
			if err := setColumn(&row, column, cells[i]); err != nil {
				return fmt.Errorf("%s: %.40q %w", column, cells[i], err)
			}
		}
	}
	f.Rows = append(f.Rows, row)
	f.cells = append(f.cells, cells)
	return nil
}
