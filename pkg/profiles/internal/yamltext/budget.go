package yamltext

import (
	"fmt"

	"go.yaml.in/yaml/v4"
)

const (
	// MaxSize is the most bytes that are read as one text.
	MaxSize = 16 << 20
	// NodeWeight is what one value counts for, besides its text, when aliases are expanded.
	NodeWeight = 32

	maxDepth     = 100
	maxExpansion = 16 << 20
)

// Budget is what some texts may take to parse, all together.
type Budget struct {
	// MostMarks bounds their keys, list items and commas. The parser takes a few hundred
	// bytes for each value, and cannot be stopped halfway, so those are counted first.
	MostMarks int
	// IsOverrun is set once a limit has stopped the reading.
	IsOverrun bool

	marks, expansion int
}

func (b *Budget) mostInBrackets() int { return b.MostMarks / 3 }

// MarksIn counts the punctuation that can begin a value. That inside quoted text counts too.
func MarksIn(data []byte) (marks int) {
	for i, character := range data {
		switch character {
		case ',', '[', '{':
			marks++
		case ':', '-', '?':
			// These count before white space, which some bytes above ASCII begin, and as in JSON after a quote.
			if i > 0 && data[i-1] == '"' || i+1 == len(data) || data[i+1] <= ' ' || data[i+1] == 0xc2 ||
				data[i+1] == 0xe2 {
				marks++
			}
		}
	}
	return marks
}

// admit says why the text is too dense to parse, or counts it.
func (b *Budget) admit(data []byte) error {
	marks := MarksIn(data)
	if b.marks+marks > b.MostMarks {
		return fmt.Errorf(
			"passes the limit of %d keys, list items and commas in one object or file; split it",
			b.MostMarks,
		)
	}
	b.marks += marks
	return nil
}

// walk bounds nesting and alias expansion before anything follows an alias.
func (b *Budget) walk(node *yaml.Node, depth int, aliased bool) error {
	if depth > maxDepth {
		return fmt.Errorf("nests deeper than the limit of %d levels, or an alias contains itself", maxDepth)
	}
	if aliased {
		b.expansion += NodeWeight + len(node.Value)
		if b.expansion > maxExpansion {
			return fmt.Errorf(
				"its aliases expand past the limit of %d MiB in one object or file; use fewer, or split it",
				maxExpansion>>20,
			)
		}
	}
	if node.Kind == yaml.AliasNode {
		return b.walk(node.Alias, depth+1, true)
	}
	for _, child := range node.Content {
		if err := b.walk(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}
