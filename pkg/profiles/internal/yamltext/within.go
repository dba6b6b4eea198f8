package yamltext

import (
	"bytes"
	"iter"
	"strings"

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

// StringsWithAliases yields each string under the node that could have an alias if it were read as YAML, or hide one
// behind an escape. It follows aliases, so Documents must have checked the node.
func StringsWithAliases(node *yaml.Node) iter.Seq2[*yaml.Node, string] {
	return func(yield func(*yaml.Node, string) bool) {
		for next := []*yaml.Node{node}; len(next) > 0; {
			one := Resolve(next[0])
			next = append(next[1:], one.Content...)
			text := one.Value
			if one.Tag == "!!binary" {
				_ = one.Decode(&text) // If it is not base64, no tool can read it either.
			}
			hasAlias := strings.Contains(text, "&") && strings.Contains(text, "*")
			mayHideAlias := strings.Contains(text, `\`) || strings.Contains(text, "binary")
			if (hasAlias || mayHideAlias) && !yield(one, text) {
				return
			}
		}
	}
}
