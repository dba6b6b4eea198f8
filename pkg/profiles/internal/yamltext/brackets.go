package yamltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// A list or map in brackets could turn out to be a key, so the parser holds all of it in memory as tokens
// before it reads any. That takes five times the memory of the same values without brackets.

var errLongBrackets = errors.New("too much stands between one pair of brackets")

// bracketMeter feeds the parser, and stops it inside a pair of brackets that holds too much.
// The parser does not tell when a pair closes, so counting goes on until the next list or map begins.
type bracketMeter struct {
	io.Reader
	isInside    bool
	marks, most int
	// outermost is the first depth of brackets at which a key could stand.
	outermost int
}

// bracketMarks counts the punctuation that can begin or end a token.
func bracketMarks(data []byte) int {
	marks := MarksIn(data)
	for _, mark := range []byte(`"'&*!#?`) {
		marks += bytes.Count(data, []byte{mark})
	}
	// Between brackets a colon needs no space after it, and MarksIn counts only those that have one.
	return marks + bytes.Count(data, []byte(":")) - bytes.Count(data, []byte(": "))
}

func (m *bracketMeter) Read(into []byte) (int, error) {
	size, err := m.Reader.Read(into)
	m.marks += bracketMarks(into[:size])
	if m.isInside && m.marks > m.most {
		return 0, errLongBrackets
	}
	return size, err
}

// opened hears of each list or map that the parser begins.
func (m *bracketMeter) opened(depth int, context *yaml.DepthContext) error {
	if inBrackets := context.Kind == yaml.DepthKindFlow; !inBrackets || depth <= m.outermost {
		m.isInside, m.marks = inBrackets, 0
	}
	return loaderlimits.New().CheckDepth(depth, context)
}

// noKeyFollows begins a document on the line of its first value, where YAML allows no key.
const noKeyFollows = "--- "

// newLoader returns a parser for the text, and how many columns it has moved the text's first line.
// Long JSON is shown to be no key, so that the limit falls on each item of its lists and not on the whole.
func newLoader(data []byte, most int) (loader *yaml.Loader, moved int) {
	meter := &bracketMeter{Reader: bytes.NewReader(data), most: most, outermost: 1}
	if bracketMarks(data) > most && json.Valid(data) {
		start := bytes.IndexAny(data, `[{"`)
		blank := bytes.LastIndexAny(data[:start], "\r\n") + 1
		meter.Reader = io.MultiReader(
			bytes.NewReader(data[:blank]),
			strings.NewReader(noKeyFollows),
			bytes.NewReader(data[blank:]),
		)
		meter.outermost, moved = map[byte]int{'[': 2, '{': 3}[data[start]], len(noKeyFollows)
	}
	loader, _ = yaml.NewLoader(
		meter,
		yaml.WithV3Defaults(),
		yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthFunc(meter.opened))),
	) // The options are valid.
	return loader, moved
}

// moveBack restores the columns of the nodes on the root's line.
func moveBack(node *yaml.Node, line, columns int) {
	if node.Line == line {
		node.Column -= columns
		for _, child := range node.Content {
			moveBack(child, line, columns)
		}
	}
}
