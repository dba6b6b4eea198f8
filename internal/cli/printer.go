package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// printer writes to one stream, in colour only if that is a terminal. It keeps the first write error.
type printer struct {
	out    io.Writer
	colour bool
	err    error
}

func newPrinter(out io.Writer) *printer {
	file, isFile := out.(*os.File)
	isTerminal := isFile && term.IsTerminal(int(file.Fd()))
	allowsColour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &printer{out: out, colour: isTerminal && allowsColour}
}

func (p *printer) Write(data []byte) (int, error) {
	n, err := p.out.Write(data)
	if p.err == nil {
		p.err = err
	}
	return n, err
}

func (p *printer) printf(format string, args ...any) { _, _ = fmt.Fprintf(p, format, args...) }

// The terminal's SGR codes for the styles that paint takes.
const (
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
)

func (p *printer) paint(code, text string) string {
	if !p.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// plain escapes control characters, so that users' text cannot drive the terminal or forge a line.
// It also defuses what GitHub would take for a workflow command: :: at the start of a line, and ##[ anywhere.
func plain(text string) string {
	text = strings.ReplaceAll(text, "##[", `#\x23[`)
	if strings.HasPrefix(strings.TrimSpace(text), ":") {
		text = strings.Replace(text, ":", `\x3a`, 1)
	}
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

type severity bool

const (
	isError   severity = false
	isWarning severity = true
)

func (p *printer) label(s severity) string {
	if s == isWarning {
		return p.paint(yellow, "warning")
	}
	return p.paint(red, "error")
}

func (p *printer) problem(s severity, text string) {
	for line := range strings.SplitSeq(text, "\n") {
		p.printf("%s: %s\n", p.label(s), plain(line))
	}
}

// note prints something that is worth knowing, and fails no check.
func (p *printer) note(text string) { p.printf("note: %s\n", plain(text)) }

func (p *printer) faults(faults profiles.Faults) {
	for _, fault := range faults {
		if fault.File != "" {
			p.printf("%s: ", plain(fault.Position.String()))
		}
		p.printf("%s: %s\n", p.label(severity(fault.Warning)), plain(fault.Text()))
	}
}

// yaml prints a profile's YAML with each line escaped by plain. That keeps its meaning, because such YAML has all the
// text that plain would escape in double quotes.
func (p *printer) yaml(text []byte) {
	for line := range strings.Lines(string(text)) {
		p.printf("%s\n", plain(strings.TrimSuffix(line, "\n")))
	}
}

func (p *printer) heading(text string) { p.printf("\n%s\n", p.paint(bold, plain(text))) }

// table prints the rows in aligned columns, each row after the indent.
func (p *printer) table(indent string, rows [][]string) {
	var aligned bytes.Buffer
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(cell)
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // A buffer cannot fail.
	}
	_ = table.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.printf("%s%s\n", indent, strings.TrimRight(line, " \n"))
	}
}

// addColumn adds a column to a table of a heading and the rows, unless it would be empty.
func addColumn[Row any](table [][]string, heading string, rows []Row, cellOf func(Row) string) {
	if !slices.ContainsFunc(rows, func(row Row) bool { return cellOf(row) != "" }) {
		return
	}
	table[0] = append(table[0], heading)
	for i, row := range rows {
		table[i+1] = append(table[i+1], cmp.Or(cellOf(row), "-"))
	}
}

// printJSON prints the value as indented JSON that is safe to show in a terminal or a GitHub log.
func printJSON[T any](p *printer, value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	escaped := activeInJSON.ReplaceAllStringFunc(encoded.String(), func(match string) string {
		first, size := utf8.DecodeRuneInString(match)
		return fmt.Sprintf(`\u%04x%s`, first, match[size:])
	})
	_, err := io.WriteString(p, escaped)
	return err
}

// activeInJSON matches what JSON leaves as it is in a string, but a terminal or GitHub would act on.
var activeInJSON = regexp.MustCompile(`[\x{7f}-\x{9f}]|#\[`)

// orEmpty makes a nil list print as [], which scripts can loop over.
func orEmpty[S ~[]T, T any](list S) S {
	if list == nil {
		return S{}
	}
	return list
}

func count(number int, noun string) string { return report.Count(number, noun) }
