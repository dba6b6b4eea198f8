package yamltext

import (
	"bytes"

	"go.yaml.in/yaml/v4"
)

// LocateWithin returns the Locator for a text that is embedded in this one as a value, such as a key of a ConfigMap. It
// gives positions in the outer file. verbatim says that the value was not decoded, as from base64. Only a verbatim |
// block keeps its lines in the outer file; in any other value, every position is the value's start.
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

// blockIndent returns how many columns a | block's lines are indented by in this text.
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
