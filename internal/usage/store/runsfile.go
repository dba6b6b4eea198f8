// Package store reads and writes runs files.
package store

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// The limits on a file.
const (
	maxFileSize = 256 << 20
	maxRows     = 2_000_000
)

var (
	columns = strings.Split(
		"start,seconds,namespace,profile,project,job,container,role,mem_request,mem_limit,mem_peak,cpu_request,cpu_limit,cpu_seconds,oom_killed",
		",",
	)
	required = []string{"start", "seconds", "profile", "job", "mem_request", "mem_limit", "mem_peak"}
)

// File is a runs file.
type File struct {
	Rows []usage.Row
	// header and cells are the file's own, with any other columns, so that it can be printed again.
	header []string
	cells  [][]string
}

// Read names the file and line in its error.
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
		case strings.TrimSpace(strings.Join(cells, "")) == "", f.header == nil && strings.Join(cells, ",") == "sep=,":
			continue
		case f.header == nil:
			err = f.setHeader(cells)
		default:
			err = f.addRow(cells)
		}
		if line, _ := table.FieldPos(0); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
}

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
	if missing := slices.DeleteFunc(
		slices.Clone(required),
		func(name string) bool { return slices.Contains(f.header, name) },
	); len(
		missing,
	) > 0 {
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
	if slices.ContainsFunc(f.Rows, usage.Row.IsMeasured) &&
		!slices.ContainsFunc(f.Rows, func(row usage.Row) bool { return row.MemPeak >= 1<<20 }) {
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
			if err := set(&row, column, cells[i]); err != nil {
				return fmt.Errorf("%s: %.40q %w", column, cells[i], err)
			}
		}
	}
	f.Rows, f.cells = append(f.Rows, row), append(f.cells, cells)
	return nil
}

func set(row *usage.Row, column, cell string) (err error) {
	switch text := strings.TrimSpace(cell); column {
	case "start":
		row.Start, err = time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
		if err != nil {
			return errors.New("is not a time like 2026-03-01T09:00:00Z; in a spreadsheet, keep the column as text")
		}
	case "seconds":
		row.Seconds, err = number(text)
		if text == "" {
			return errors.New("is empty")
		}
	case "namespace":
		row.Namespace = text
	case "profile":
		row.Profile = text
		if text == "" {
			return errors.New("is empty")
		}
	case "project":
		row.Project = text
	case "job":
		row.Name = text
	case "container":
		row.Container = text
	case "role":
		row.Role = cmp.Or(strings.ToLower(text), "job")
		if !slices.Contains(profiles.Roles(), row.Role) {
			return errors.New("is not one of " + strings.Join(profiles.Roles(), ", "))
		}
	case "mem_request":
		row.MemRequest, err = byteCount(text)
	case "mem_limit":
		row.MemLimit, err = byteCount(text)
	case "mem_peak":
		row.MemPeak, err = byteCount(text)
	case "cpu_request":
		row.CPURequest, err = number(text)
	case "cpu_limit":
		row.CPULimit, err = number(text)
	case "cpu_seconds":
		row.CPUSeconds, err = number(text)
	case "oom_killed":
		row.OOMKilled, err = strconv.ParseBool(cmp.Or(text, "false"))
		if err != nil {
			return errors.New("is not true or false")
		}
	}
	return err
}

var (
	wholeBytes = regexp.MustCompile(`^(\d{1,16})(\.0{1,2})?$`)
	rounded    = regexp.MustCompile(`^\d[\d.,]*[eE]\+?\d+$`)
)

func byteCount(text string) (int64, error) {
	const pebibyte = 1 << 50
	parts := wholeBytes.FindStringSubmatch(cmp.Or(text, "0"))
	if rounded.MatchString(text) {
		return 0, errors.New(
			"has lost its last digits; in a spreadsheet, format the column as a number with no decimals",
		)
	} else if parts == nil {
		return 0, errors.New("is not a whole number of bytes; write it with no unit or separator")
	}
	count, _ := strconv.ParseInt(parts[1], 10, 64) // It has at most sixteen digits.
	if count > pebibyte {
		return 0, errors.New("is more than 1Pi")
	}
	return count, nil
}

func number(text string) (float64, error) {
	value, err := strconv.ParseFloat(cmp.Or(text, "0"), 64)
	if err != nil || !(value >= 0 && value <= 1e9) { // That refuses NaN too.
		return 0, errors.New("is not a number from 0 to a billion; write it with a decimal point, and no unit")
	}
	return value, nil
}

// formula matches what a spreadsheet would evaluate, also behind the apostrophes that guard it.
var formula = regexp.MustCompile(`^'*\s*[=+@\t\r-]`)

// toCell has a spreadsheet take a name for text. fromCell undoes that.
func toCell(text string) string {
	if formula.MatchString(text) {
		return "'" + text
	}
	return text
}

func fromCell(cell string) string {
	if formula.MatchString(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

func writeTable(out io.Writer, header []string, count int, row func(int) []string) error {
	table := csv.NewWriter(out)
	for i := -1; i < count; i++ {
		cells := slices.Clone(header)
		if i >= 0 {
			cells = row(i)
		}
		for j := range cells {
			cells[j] = toCell(cells[j])
		}
		if err := table.Write(cells); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

// Write leaves empty what was not set or not measured.
func Write(out io.Writer, rows []usage.Row) error {
	return writeTable(out, columns, len(rows), func(i int) []string {
		r := rows[i]
		return []string{
			r.Start.UTC().
				Format(time.RFC3339),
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
	})
}

func unlessZero(value float64) string {
	if value == 0 {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// WriteWithRequests prints the file again, with these in its mem_request column.
func (f *File) WriteWithRequests(out io.Writer, requests []int64) error {
	column := slices.Index(f.header, "mem_request")
	return writeTable(out, f.header, len(f.cells), func(i int) []string {
		cells := slices.Clone(f.cells[i])
		cells[column] = unlessZero(float64(requests[i]))
		return cells
	})
}
