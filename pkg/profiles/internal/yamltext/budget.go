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

	maxDepth = 100
)

// Budget bounds the time and memory that parsing may take. Several texts can share one.
type Budget struct {
	// MostMarks bounds the texts' keys, list items and commas. The parser takes a few hundred bytes for each value, and
	// cannot be stopped halfway, so these are counted before it starts.
	MostMarks int
	// MostExpansion bounds what their aliases expand to, in bytes.
	MostExpansion int
	// IsOverrun is set once a limit has stopped the reading.
	IsOverrun bool

	marks, expansion int
}

// NextText makes room for the marks of another text. The limit on aliases still counts all the texts together.
func (b *Budget) NextText() {
	b.marks = 0
	b.IsOverrun = false
}

func (b *Budget) mostInBrackets() int { return b.MostMarks / 3 }

// MarksIn estimates the number of values in a text without parsing it, by counting the punctuation that can begin one.
// Punctuation inside quotes counts too.
func MarksIn(data []byte) (marks int) {
	for i, character := range data {
		switch character {
		case ',', '[', '{':
			marks++
		case ':', '-', '?':
			// These count only after a quote, as in JSON, or before white space.
			isAfterQuote := i > 0 && data[i-1] == '"'
			if isAfterQuote || i+1 == len(data) || mayBeginSpace(data[i+1]) {
				marks++
			}
		}
	}
	return marks
}

// mayBeginSpace reports whether the byte is white space, or may be the first of a Unicode space or line break in UTF-8.
func mayBeginSpace(first byte) bool { return first <= ' ' || first == 0xc2 || first == 0xe2 }

// admit charges the text's marks to the budget, or returns an error if they do not fit.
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

// walk checks a parsed document against the limits on nesting and alias expansion. It must run before anything else
// follows an alias.
func (b *Budget) walk(node *yaml.Node, depth int, aliased bool) error {
	if depth > maxDepth {
		return fmt.Errorf("nests deeper than the limit of %d levels, or an alias contains itself", maxDepth)
	}
	if aliased {
		b.expansion += NodeWeight + len(node.Value)
		if b.expansion > b.MostExpansion {
			return fmt.Errorf(
				"its aliases expand past the limit of %d MiB in one object, file or kustomization; use fewer, or split it",
				b.MostExpansion>>20,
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
