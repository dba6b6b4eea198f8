package runsfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
)

// limit bounds a file.
type limit struct {
	bytes int64
	// rule words the limit, and what to do about it.
	rule string
}

var (
	// A file that names its pods is read as a stream. Any other has to be held whole, and so has one for a replay.
	streamed = limit{8 << 30, "8 GiB; export a shorter period"}
	whole    = limit{256 << 20, "256 MiB for a replay, or for a file with no pod column; keep the newest runs"}
)

const (
	// longestRow also bounds what may stand above the header.
	longestRow = 256 << 10
)

// File reads a runs file once, from its start to its end.
type File struct {
	name string
	// size is the file's, where that is known beforehand.
	size  int64
	limit limit
	header
	text  *meteredReader
	table *csv.Reader

	thousands []*thousands
	// hasPeak is set once some run was measured, and hasLargePeak once one has reached a mebibyte.
	hasPeak, hasLargePeak bool
	lateDoubts            []string
}

// Open reads as far as the header. size is 0 where it is not known. Errors name the file, and the line if there is one.
func Open(name string, content io.Reader, size int64) (*File, error) {
	decoded := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), longestRow)
	beginning, err := decoded.Peek(longestRow)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("reading %s: %w", name, err)
	case len(bytes.TrimSpace(beginning)) == 0:
		return nil, fmt.Errorf("%s is empty; it needs the columns %s", name, strings.Join(required, ","))
	}
	f := &File{name: name, size: size, limit: streamed, text: &meteredReader{Reader: decoded}}
	if bytes.Count(beginning, []byte("\r")) > 2*bytes.Count(beginning, []byte("\n")) {
		f.text.endsLinesWithCR = true
		beginning = bytes.ReplaceAll(beginning, []byte("\r"), []byte("\n"))
	}
	f.header, err = findHeader(beginning)
	if err != nil {
		return nil, f.errorAt(f.line, err)
	}
	_, _ = decoded.Discard(f.offset) // That much has been peeked at.
	f.table = csv.NewReader(f.text)
	f.table.Comma = f.separator
	f.table.FieldsPerRecord = -1
	f.table.ReuseRecord = true
	for _, c := range f.columns {
		var watch *thousands
		if c != nil && slices.Equal(c.unit, secondUnits) {
			watch = &thousands{column: c.name}
		}
		f.thousands = append(f.thousands, watch)
	}
	return f, nil
}

func (f *File) errorAt(line int, err error) error { return fmt.Errorf("%s:%d: %w", f.name, line, err) }

// Doubts lists what could be read, but is probably a mistake. It is complete once the file has been read.
func (f *File) Doubts() []string {
	doubts := slices.Concat(f.doubts(), f.lateDoubts)
	if f.hasPeak && !f.hasLargePeak {
		doubts = append(doubts, "every mem_peak is below 1Mi; memory must be in bytes, not in MiB or KiB")
	}
	return doubts
}

// meteredReader counts what is read, and fails a row that does not end.
type meteredReader struct {
	io.Reader
	endsLinesWithCR bool
	total, inRow    int64
}

var errEndlessRow = errors.New("a row passes the limit of 256 KiB; a quote is probably left open")

func (m *meteredReader) Read(into []byte) (int, error) {
	if m.inRow > longestRow {
		return 0, errEndlessRow
	}
	n, err := m.Reader.Read(into)
	m.total += int64(n)
	m.inRow += int64(n)
	for i := 0; m.endsLinesWithCR && i < n; i++ {
		if into[i] == '\r' {
			into[i] = '\n'
		}
	}
	return n, err
}

// eachLine visits each row below the header, with its cells and its number. They are valid only during the call.
func (f *File) eachLine(visit func(l line, cells []string, number int) error) error {
	current := line{new(usage.Pod), new(usage.Row)}
	for count, number := 0, f.line; ; count++ {
		if max(f.size, f.text.total) > f.limit.bytes {
			return fmt.Errorf("%s passes the limit of %s", f.name, f.limit.rule)
		}
		f.text.inRow = 0
		cells, err := f.table.Read()
		var malformed *csv.ParseError
		switch {
		case errors.Is(err, io.EOF):
			return f.checkThousands()
		case errors.As(err, &malformed):
			return f.errorAt(f.line-1+malformed.Line, fmt.Errorf("%w; save it as CSV", malformed.Err))
		case errors.Is(err, errEndlessRow):
			return f.errorAt(number+1, err)
		case err != nil:
			return fmt.Errorf("reading %s: %w", f.name, err)
		case count == 0 || !slices.ContainsFunc(cells, isFilled):
			continue
		}
		number, _ = f.table.FieldPos(0)
		number += f.line - 1
		*current.pod = usage.Pod{Stage: usage.Final}
		*current.row = usage.Row{Role: "job", Run: usage.Run{Serial: uint32(count)}}
		if err := f.parse(current, cells, number); err != nil {
			return f.errorAt(number, err)
		}
		if err := visit(current, cells, number); err != nil {
			return err
		}
	}
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (f *File) parse(into line, cells []string, number int) error {
	if len(cells) != len(f.names) {
		const differs = "has %d cells, and the header has %d; put quotes around a value that holds the separator"
		return fmt.Errorf(differs, len(cells), len(f.names))
	}
	for i, c := range f.columns {
		if !utf8.ValidString(cells[i]) {
			return fmt.Errorf("%.40s is not UTF-8 text; save the file as CSV UTF-8", f.names[i])
		}
		cells[i] = fromCell(cells[i])
		if c == nil {
			continue
		}
		text := strings.TrimSpace(cells[i])
		if err := c.read(into, text); err != nil {
			return fmt.Errorf("%s: %.40q %w", c.name, cells[i], err)
		}
		if f.thousands[i] != nil {
			f.thousands[i].see(text, number, f.separator)
		}
	}
	if into.pod.Ending == podlife.EndedNeverStarted && into.row.Seconds == 0 && !f.has("never_ran") {
		into.row.NeverRan = true
	}
	if into.pod.Ending == podlife.EndedOOMKilled && into.row.Role == "job" && !f.has("oom_killed") {
		into.row.OOMKilled = true
	}
	f.hasPeak = f.hasPeak || into.row.IsMeasured()
	f.hasLargePeak = f.hasLargePeak || into.row.MemPeak >= 1<<20
	return nil
}

// checkThousands judges the numbers that could be read in two ways, now that their whole columns are known.
func (f *File) checkThousands() error {
	for _, watch := range f.thousands {
		if watch == nil {
			continue
		}
		if doubt, line, isGrave := watch.doubt(f.separator); isGrave {
			return f.errorAt(line, errors.New(doubt))
		} else if doubt != "" {
			f.lateDoubts = append(f.lateDoubts, doubt)
		}
	}
	return nil
}
