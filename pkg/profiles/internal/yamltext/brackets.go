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

// bracketMeter is the reader that the parser reads from. It fails once too much punctuation stands inside one pair of
// brackets. The parser does not tell when a pair closes, so counting goes on until the next list or map begins.
type bracketMeter struct {
	io.Reader
	isInside    bool
	marks, most int
	// outermost is the depth of brackets down to which each new list or map starts the count again. It is the first
	// depth at which the parser could take one for a key.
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

// opened is called by the parser at the start of each list or map. It restarts the count, unless the new one is nested
// in brackets that are being counted, and applies the library's own limit on depth.
func (m *bracketMeter) opened(depth int, context *yaml.DepthContext) error {
	if inBrackets := context.Kind == yaml.DepthKindFlow; !inBrackets || depth <= m.outermost {
		m.isInside = inBrackets
		m.marks = 0
	}
	return loaderlimits.New().CheckDepth(depth, context)
}

// noKeyFollows is a document marker. YAML allows no key on the marker's line, so the parser need not hold back a value
// that begins there.
const noKeyFollows = "--- "

// newLoader returns a parser for the text that allows at most this much punctuation in one pair of brackets. A long
// JSON text is all in one pair, so noKeyFollows is put before it. The parser then reads it piece by piece, and the
// limit applies to each item of its lists. moved is how many columns that has shifted the first line.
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
		// The items of a list are at depth 2, and those of a list in an object at depth 3.
		meter.outermost = map[byte]int{'[': 2, '{': 3}[data[start]]
		moved = len(noKeyFollows)
	}
	limits := loaderlimits.New(loaderlimits.DepthFunc(meter.opened))
	loader, _ = yaml.NewLoader(meter, yaml.WithV3Defaults(), yaml.WithPlugin(limits)) // The options are valid.
	return loader, moved
}

// moveBack undoes newLoader's shift, by taking the columns off each node on the root's line.
func moveBack(node *yaml.Node, line, columns int) {
	if node.Line == line {
		node.Column -= columns
		for _, child := range node.Content {
			moveBack(child, line, columns)
		}
	}
}
