// Package yamltext parses YAML or JSON as people really save it, within bounds of
// time and memory, and says where each value stands. It knows nothing of profiles' fields.
package yamltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Position is a place in a file. Line and Column count from 1, and are 0 if unknown.
type Position struct {
	File         string
	Line, Column int
}

// Locator turns a line and column of a text into a position for people.
type Locator func(line, column int) Position

// Fault says why a text cannot be read. It quotes none of the text, which may hold secrets.
type Fault struct {
	Position
	Message string
}

// Text is YAML or JSON to be read, and where it came from.
type Text struct {
	// Data is in UTF-8, whatever it was saved as.
	Data []byte
	// Locate may be replaced, for a text that lies inside another.
	Locate Locator
	// Unusable says why the text cannot be read at all: it is too large, or its encoding is damaged. It is otherwise
	// empty.
	Unusable string

	budget *Budget
	// lines holds where each line starts, once one has been needed.
	lines []int
}

// New returns the Text for a file's bytes, which may be UTF-8 or, with a byte-order mark, UTF-16.
func New(file string, given []byte, budget *Budget) *Text {
	t := &Text{Locate: func(line, column int) Position { return Position{file, line, column} }, budget: budget}
	// Decoding never fails: it puts the replacement character in the place of malformed UTF-16.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), given)
	switch {
	case len(given) > MaxSize:
		t.Unusable = fmt.Sprintf("is larger than the limit of %d MiB; split it", MaxSize>>20)
		budget.IsOverrun = true
	case !isWhole(given, decoded):
		t.Unusable = "is UTF-16 with a damaged character; save the file as UTF-8"
	}
	// Files joined with cat keep a byte-order mark at the start of each.
	t.Data = bytes.ReplaceAll(decoded, []byte("\n\ufeff"), []byte("\n"))
	return t
}

// isWhole reports whether decoding lost nothing: UTF-8 passes through, and sound UTF-16 encodes to the same bytes
// again.
func isWhole(given, decoded []byte) bool {
	encodesBack := func(order unicode.Endianness) bool {
		again, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(decoded) // Any UTF-8 encodes.
		return bytes.Equal(again, given)
	}
	return bytes.HasSuffix(given, decoded) || encodesBack(unicode.LittleEndian) || encodesBack(unicode.BigEndian)
}

// At returns where a node stands.
func (t *Text) At(node *yaml.Node) Position { return t.Locate(node.Line, node.Column) }

// Line returns one line without its ending, or "" if there is none of that number.
func (t *Text) Line(number int) string {
	if t.lines == nil {
		t.lines = []int{0}
		for line := range bytes.Lines(t.Data) {
			t.lines = append(t.lines, t.lines[len(t.lines)-1]+len(line))
		}
	}
	if number < 1 || number >= len(t.lines) {
		return ""
	}
	return strings.TrimRight(string(t.Data[t.lines[number-1]:t.lines[number]]), "\r\n")
}

// Document is one YAML document that is not empty.
type Document struct {
	Root *yaml.Node
	// Line is where it begins, with its --- if it has one.
	Line int
}

// Documents returns the documents up to the first fault.
func (t *Text) Documents() ([]Document, *Fault) {
	if t.Unusable != "" {
		return nil, &Fault{Position: t.Locate(0, 0), Message: t.Unusable}
	}
	if err := t.budget.admit(t.Data); err != nil {
		t.budget.IsOverrun = true
		return nil, &Fault{Position: t.Locate(0, 0), Message: err.Error()}
	}
	var found []Document
	loader, moved := newLoader(asYAML(t.Data), t.budget.mostInBrackets())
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
			if err := t.budget.walk(root, 0, false); err != nil {
				t.budget.IsOverrun = true
				return found, &Fault{Position: t.At(root), Message: err.Error()}
			}
			if !IsNull(root) {
				found = append(found, Document{root, node.Line})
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
