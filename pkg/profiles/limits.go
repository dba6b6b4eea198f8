package profiles

import (
	"bytes"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

// The limits on what is read. All the keys of one object share them.
const (
	// MaxFileSize is the most bytes that are read as one file.
	MaxFileSize = 16 << 20

	// MaxListed is the most tolerations, mounts, pull secrets or extended resources in a profile.
	MaxListed = 500

	maxDepth    = 100
	maxProfiles = 10_000
	maxFaults   = 100
	// The parser takes a few hundred bytes for each value, and cannot be stopped halfway, so values are counted first.
	maxObjectMarks = 150_000
	maxFileMarks   = 1_000_000
	// maxExpansion bounds what aliases may add, counting nodeWeight for each node plus its text.
	maxExpansion = 16 << 20
	nodeWeight   = 32
	// maxInherited bounds what the profiles of one object inherit and hand down, counted in the same way.
	maxInherited   = 32 << 20
	maxGenerations = 32
)

// usage is how much of the limits one object or file has used.
type usage struct {
	marks, mostMarks int
	expansion        int
	faults           int
	// isOverrun is set once a limit has stopped the reading.
	isOverrun bool
}

func newUsage(mostMarks int) *usage { return &usage{mostMarks: mostMarks} }

func (u *usage) mostInBrackets() int { return u.mostMarks / 3 }

// marksIn counts the punctuation that can begin a value. That inside quoted text counts too.
func marksIn(data []byte) (marks int) {
	for i, b := range data {
		switch b {
		case ',', '[', '{':
			marks++
		case ':', '-', '?':
			// These count before white space, which some bytes above ASCII begin, and as in JSON after a quote.
			if i > 0 && data[i-1] == '"' || i+1 == len(data) || data[i+1] <= ' ' || data[i+1] == 0xc2 || data[i+1] == 0xe2 {
				marks++
			}
		}
	}
	return marks
}

// admit says why the text is too dense to parse, or counts it.
func (u *usage) admit(data []byte) error {
	marks := marksIn(data)
	if u.marks+marks > u.mostMarks {
		return fmt.Errorf("passes the limit of %d keys, list items and commas in one object or file; split it", u.mostMarks)
	}
	u.marks += marks
	return nil
}

// walk bounds nesting and alias expansion before anything follows an alias.
func (u *usage) walk(node *yaml.Node, depth int, aliased bool) error {
	if depth > maxDepth {
		return fmt.Errorf("nests deeper than the limit of %d levels, or an alias contains itself", maxDepth)
	}
	if aliased {
		if u.expansion += nodeWeight + len(node.Value); u.expansion > maxExpansion {
			return fmt.Errorf("its aliases expand past the limit of %d MiB in one object or file; use fewer, or split it", maxExpansion>>20)
		}
	}
	if node.Kind == yaml.AliasNode {
		return u.walk(node.Alias, depth+1, true)
	}
	for _, child := range node.Content {
		if err := u.walk(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

// isHugeAndUnrelated recognises the likes of a lock file: too large for any object, and with no sign of a profile or a manifest.
func isHugeAndUnrelated(data []byte) bool {
	return marksIn(data) > maxObjectMarks && !bytes.Contains(data, []byte("apiVersion")) && !mentionsProfiles(data)
}

// abridged keeps the first maxFaults, errors before warnings, and ends with a line that says so.
func (fs Faults) abridged(at Position) Faults {
	if len(fs) <= maxFaults {
		return fs
	}
	errs := fs.Errors()
	kept := slices.Clone(slices.Concat(errs, fs.Warnings())[:maxFaults])
	kept.Sort()
	return append(kept, Fault{Position: at, Warning: len(errs) <= maxFaults,
		Message: fmt.Sprintf("has more faults than the limit of %d that are shown; mend these, and check again", maxFaults)})
}
