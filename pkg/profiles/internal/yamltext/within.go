package yamltext

import (
	"bytes"

	"go.yaml.in/yaml/v4"
)

// LocateWithin is for a text that is the value of one of this text's keys. It counts lines from the top of the outer file. Only a | block
// keeps its lines there; in any other value, every place is the value's start.
func (t *Text) LocateWithin(value *yaml.Node, verbatim bool) Locator {
	if !verbatim || value.Style&yaml.LiteralStyle == 0 {
		return func(int, int) Position { return t.At(value) }
	}
	indent := -1
	return func(line, column int) Position {
		if line == 0 {
			return t.At(value)
		}
		if indent < 0 {
			indent = t.blockIndent(value)
		}
		return t.Locate(value.Line+line, indent+column)
	}
}

func (t *Text) blockIndent(block *yaml.Node) int {
	number := block.Line
	for line := range bytes.Lines([]byte(block.Value)) {
		number++
		line = bytes.TrimRight(line, "\n")
		if len(line) > 0 {
			return max(0, len(t.Line(number))-len(line))
		}
	}
	return 0
}
