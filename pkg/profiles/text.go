package profiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// text is YAML or JSON to be read, and where it came from.
type text struct {
	data []byte
	// locate turns a line and column of data into a position for people.
	locate func(line, column int) Position
	// locateKey, if set, gives that function for a key of an object in data.
	locateKey func(dataKey) func(line, column int) Position
	// secret is set where any part of data may be a secret's value, so none may be quoted.
	secret bool
	// unusable says why data is not the whole of what was given, if it is not.
	unusable string
	usage    *usage
	// lines holds where each line starts, once one has been needed.
	lines []int
}

func newText(file string, given []byte, secret bool, used *usage) *text {
	t := &text{locate: func(line, column int) Position { return Position{file, line, column} }, secret: secret, usage: used}
	// Decoding never fails: it puts the replacement character in the place of malformed UTF-16.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), given)
	switch {
	case len(given) > MaxFileSize:
		t.unusable = fmt.Sprintf("is larger than the limit of %d MiB; split it", MaxFileSize>>20)
	case !isWhole(given, decoded):
		t.unusable = "is UTF-16 with a damaged character; save the file as UTF-8"
	}
	// Files joined with cat keep a byte-order mark at the start of each.
	t.data = bytes.ReplaceAll(decoded, []byte("\n\ufeff"), []byte("\n"))
	return t
}

// isWhole reports whether decoding lost nothing: UTF-8 passes through, and sound UTF-16 encodes to the same bytes again.
func isWhole(given, decoded []byte) bool {
	return bytes.HasSuffix(given, decoded) || slices.ContainsFunc([]unicode.Endianness{unicode.LittleEndian, unicode.BigEndian}, func(order unicode.Endianness) bool {
		again, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(decoded) // Any UTF-8 encodes.
		return bytes.Equal(again, given)
	})
}

func (t *text) at(node *yaml.Node) Position { return t.locate(node.Line, node.Column) }

func (t *text) line(number int) string {
	if t.lines == nil {
		t.lines = []int{0}
		for line := range bytes.Lines(t.data) {
			t.lines = append(t.lines, t.lines[len(t.lines)-1]+len(line))
		}
	}
	if number < 1 || number >= len(t.lines) {
		return ""
	}
	return strings.TrimRight(string(t.data[t.lines[number-1]:t.lines[number]]), "\r\n")
}

// document is one YAML document that is not empty.
type document struct {
	root *yaml.Node
	// line is where it begins, with its --- if it has one.
	line int
}

// documents returns the documents up to the first fault.
func (t *text) documents() ([]document, *Fault) {
	if t.unusable != "" {
		t.usage.isOverrun = len(t.data) > MaxFileSize
		return nil, &Fault{Position: t.locate(0, 0), Message: t.unusable}
	}
	if err := t.usage.admit(t.data); err != nil {
		t.usage.isOverrun = true
		return nil, &Fault{Position: t.locate(0, 0), Message: err.Error()}
	}
	var found []document
	loader, moved := newLoader(asYAML(t.data), t.usage.mostInBrackets())
	for {
		var node yaml.Node
		err := loader.Load(&node)
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return found, t.syntaxFault(err)
		}
		for _, root := range node.Content {
			moveBack(root, root.Line, moved)
			if err := t.usage.walk(root, 0, false); err != nil {
				t.usage.isOverrun = true
				return found, &Fault{Position: t.at(root), Message: err.Error()}
			}
			if !isNull(root) {
				found = append(found, document{root, node.Line})
			}
		}
	}
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// asYAML rewrites the one thing that JSON has and YAML lacks: escaped surrogate pairs.
func asYAML(data []byte) []byte {
	if !bytes.Contains(data, []byte(`\u`)) || !json.Valid(data) {
		return data
	}
	return jsonEscape.ReplaceAllFunc(data, func(escape []byte) []byte {
		var character string
		if len(escape) == 2 || json.Unmarshal([]byte(`"`+string(escape)+`"`), &character) != nil {
			return escape
		}
		return []byte(character)
	})
}

const quoteTemplate = `an unquoted {{secret:NAME}} is a YAML mapping; put it in quotes: "{{secret:NAME}}"`

var (
	unquotedTemplate = regexp.MustCompile(`:\s+\{\{\s*secret`)
	pastedSpace      = regexp.MustCompile(`(?m)(^[ -]*|:)\x{a0}`)
)

// syntaxFault words a parser error. Only the scanner's and parser's messages
// are passed on: they are fixed phrases, while others can quote the input.
func (t *text) syntaxFault(err error) *Fault {
	if errors.Is(err, errLongBrackets) {
		return &Fault{Position: t.locate(0, 0), Message: fmt.Sprintf(
			"passes the limit of %d punctuation marks from an opening bracket to the next list or map outside it; write that list or map without brackets", t.usage.mostInBrackets())}
	}
	var cause *yaml.LoadError
	if !errors.As(err, &cause) {
		return &Fault{Position: t.locate(0, 0), Message: "is not valid YAML"}
	}
	fault := &Fault{Position: t.locate(cause.Mark.Line, cause.Mark.Column), Message: "is not valid YAML"}
	line := t.line(cause.Mark.Line)
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case cause.Stage == yaml.ReaderStage:
		before := t.data[:min(cause.Mark.Index, len(t.data))]
		fault.Position = t.locate(1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n'))
		fault.Message = "holds a byte that is not UTF-8 text; save the file as UTF-8"
	case strings.Contains(cause.Message, "depth"):
		fault.Message = fmt.Sprintf("nests deeper than the limit of %d levels", maxDepth)
	case strings.Contains(indent, "\t") && !strings.HasPrefix(strings.TrimSpace(string(t.data)), "{"):
		fault.Position = t.locate(cause.Mark.Line, 1+strings.Index(indent, "\t"))
		fault.Message = "a tab cannot indent YAML; use spaces"
	case strings.HasPrefix(line, "```"):
		fault.Message = "this is a Markdown fence, not YAML; remove the line"
	case pastedSpace.MatchString(t.line(cause.Mark.Line-1) + "\n" + line):
		fault.Message = "this line or the one above has a no-break space, as pasted from a web page; retype it as a plain space"
	case unquotedTemplate.MatchString(line):
		fault.Message = quoteTemplate
	case strings.Contains(cause.Message, "unknown anchor"):
		fault.Message = "an alias names no anchor; define the anchor first, or quote a value that starts with *"
	case cause.Stage == yaml.ScannerStage || cause.Stage == yaml.ParserStage:
		fault.Message += ": " + cause.Message
		if start := t.locate(cause.ContextMark.Line, 1); cause.ContextMark.Line > 0 && start.Line != fault.Line {
			fault.Message += fmt.Sprintf(" (%s from line %d)", cause.ContextMsg, start.Line)
		}
	}
	return fault
}
