package edit

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// document is a file, with the place of each YAML mapping in it.
type document struct {
	text []byte
	// lines holds where each line begins. mappings holds each mapping by where it begins.
	lines    []int
	mappings map[place]located
	// aliased holds the nodes that some alias stands for, and all beneath them.
	aliased map[*yaml.Node]bool
	isASCII bool
	// err is set if the file cannot be edited at all.
	err error
}

// place is a line and a column of the file. The column counts characters.
type place struct{ line, column int }

// located is a YAML node of a file, or of a | block in it.
type located struct {
	*yaml.Node
	// lines and columns are the block's offset, which turns the node's position in the block into one in the file.
	lines, columns int
}

func (l located) place() place { return place{l.Line + l.lines, l.Column + l.columns} }

func (l located) child(i int) located { return located{l.Content[i], l.lines, l.columns} }

const byteOrderMark = "\ufeff"

func readDocument(path string, willWrite bool) *document {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return &document{err: errors.New("the profile is not in a file of its own text")}
	}
	d := &document{mappings: map[place]located{}, aliased: map[*yaml.Node]bool{}}
	d.text, d.err = os.ReadFile(path)
	switch {
	case d.err != nil:
		return d
	case !utf8.Valid(d.text):
		d.err = errors.New("only a file that is saved as UTF-8 can be edited")
		return d
	case willWrite:
		d.err = checkWritable(path, info)
	}
	d.isASCII = utf8.RuneCount(d.text) == len(d.text)
	offset := 0
	for line := range bytes.Lines(d.text) {
		d.lines = append(d.lines, offset)
		offset += len(line)
	}
	if bytes.HasPrefix(d.text, []byte(byteOrderMark)) {
		d.lines[0] = len(byteOrderMark)
	}
	d.parse(d.text, located{})
	return d
}

// parse indexes the whole file, or a | block of it whose offset outer gives. It stops at what is not YAML.
func (d *document) parse(text []byte, outer located) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		outer.Node = &yaml.Node{}
		if err := decoder.Decode(outer.Node); err != nil {
			return
		}
		d.index(outer)
	}
}

func (d *document) index(node located) {
	for i := range node.Content {
		d.index(node.child(i))
	}
	switch {
	case node.Kind == yaml.MappingNode:
		d.mappings[node.place()] = node
	case node.Kind == yaml.AliasNode:
		d.markAliased(node.Alias)
	// A block within a block is not searched.
	case node.Style&yaml.LiteralStyle != 0 && node.lines == 0:
		d.parse([]byte(node.Value), located{lines: node.Line, columns: d.indentOf(node)})
	}
}

func (d *document) markAliased(node *yaml.Node) {
	if !d.aliased[node] {
		d.aliased[node] = true
		for _, child := range node.Content {
			d.markAliased(child)
		}
	}
}

// indentOf returns how much a | block is indented, which is what a line of the file has more than that of the value.
func (d *document) indentOf(block located) int {
	number := block.Line
	for line := range strings.Lines(block.Value) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && number < len(d.lines) {
			whole, _, _ := bytes.Cut(d.text[d.lines[number]:], []byte("\n"))
			return len(bytes.TrimSuffix(whole, []byte("\r"))) - len(line)
		}
		number++
	}
	return 0
}

// offsetOf returns the index of the byte at which the node begins.
func (d *document) offsetOf(node located) int {
	at := node.place()
	offset := d.lines[min(at.line, len(d.lines))-1]
	if d.isASCII {
		return min(offset+at.column-1, len(d.text))
	}
	for range at.column - 1 {
		_, size := utf8.DecodeRune(d.text[offset:])
		offset += size
	}
	return offset
}
