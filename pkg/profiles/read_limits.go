package profiles

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// The limits on what is read. All the keys of one object share them.
const (
	// MaxFileSize is the most bytes that are read as one file.
	MaxFileSize = yamltext.MaxSize

	// MaxListed is the most tolerations, mounts, pull secrets or extended resources in a profile.
	MaxListed = 500

	maxProfiles = 10_000
	maxFaults   = 100
	// These bound the keys, list items and commas in an object and in a file.
	maxObjectMarks = 150_000
	maxFileMarks   = 1_000_000
	// These bound what aliases expand to. kustomize takes thirty times as much memory, so a build has a lower limit.
	maxExpansion, maxBuiltExpansion = 16 << 20, 4 << 20
	// maxInherited bounds what the profiles of one object inherit and hand down, counted as YAML's aliases are.
	maxInherited   = 32 << 20
	maxGenerations = 32
)

// budget is how much of the limits one object or file has used.
type budget struct {
	yamltext.Budget
	faults int
}

func newBudget(mostMarks int) *budget {
	return &budget{Budget: yamltext.Budget{MostMarks: mostMarks, MostExpansion: maxExpansion}}
}

// isHugeAndUnrelated recognises the likes of a lock file: too large for any object, and with no sign of a profile or a
// manifest.
func isHugeAndUnrelated(data []byte) bool {
	return yamltext.MarksIn(data) > maxObjectMarks && !bytes.Contains(data, []byte("apiVersion")) &&
		!mentionsProfiles(data)
}

// abridged cuts a long list down to maxFaults, keeping errors in preference to warnings, and adds a last fault that
// says so.
func (fs Faults) abridged(at Position) Faults {
	if len(fs) <= maxFaults {
		return fs
	}
	errs := fs.Errors()
	kept := slices.Clone(slices.Concat(errs, fs.Warnings())[:maxFaults])
	kept.Sort()
	const tooMany = "has more faults than the limit of %d that are shown; mend these, and check again"
	message := fmt.Sprintf(tooMany, maxFaults)
	return append(kept, Fault{Position: at, Warning: len(errs) <= maxFaults, Message: message})
}
