package profiles

import (
	"encoding/json"
	"slices"
)

// Entry is one profile as it was read or, from a Catalogue, with what it inherits.
type Entry struct {
	// Name is empty if the profile has no valid name.
	Name string
	// Profile is nil if Faults has an error. For a profile that extends others, it is also nil until a Catalogue has
	// resolved the entry.
	Profile  *Profile
	Faults   Faults
	Position Position
	Source   *Source
	// Guessed is set if the source cannot be read, and the name was only spotted in its text or remembered from before.
	// Such an entry gives way to any other of its name.
	Guessed bool

	// values is as much as is known of the profile, valid or not. It is nil for a guess.
	values *Profile
	places places
	// off lists the fields that are explicitly false, which values cannot tell from those left out.
	off      []string
	inSecret bool
	// mayBeGuarded is set if a misspelt key or an unknown ancestor may hold allowed_jobs.
	mayBeGuarded bool
	// hasInvalidText is set if the profile, or an ancestor, has errors as it is written.
	hasInvalidText bool
	// isRecalled is set for a guess that comes from history, which does not say which source held the profile.
	isRecalled bool
	// lineage is set once a profile that extends others has been resolved.
	lineage *lineage
}

// lineage records how a resolved profile inherits: from whom, at what cost, and what went wrong.
type lineage struct {
	// written is the entry as it was read.
	written *Entry
	// parents is in the order of extends, with nil for one that is missing.
	parents []*Entry
	// ancestors holds the names of all that it inherits from, sorted, and sources the objects that define them.
	ancestors   []string
	sources     []SourceID
	generations int
	// cost is what the profile counts against maxInherited. copied is the number of values that it could not share with
	// a parent.
	cost, copied int
	// isMerged is false if a cycle or a limit kept it from inheriting.
	isMerged bool
	// cause is set for an orphan: what is wrong with an ancestor, worded for its descendants.
	cause string
	// repeatsCause is set if the orphan's fault only repeats one that an ancestor reports.
	repeatsCause bool
	// warned holds the warnings from checkTogether, so that the profile's own heirs need not repeat them.
	warned []finding
}

// isHeir reports whether the entry extends others, and has yet to be resolved.
func (e *Entry) isHeir() bool {
	return e.values != nil && len(e.values.Extends) > 0 && e.lineage == nil
}

// Extends returns the names of the profile's parents, as it gives them.
func (e *Entry) Extends() []string {
	if own := e.own(); own != nil {
		return slices.Clone(own.Extends)
	}
	return nil
}

// Ancestors returns, sorted, the names of the profiles that it inherits from.
func (e *Entry) Ancestors() []string {
	if e.lineage == nil {
		return nil
	}
	return slices.Clone(e.lineage.ancestors)
}

// IsOrphan reports whether the profile is invalid only because an ancestor is missing or invalid.
func (e *Entry) IsOrphan() bool { return e.lineage != nil && e.lineage.cause != "" }

// own returns the profile as it is written, without what it inherits.
func (e *Entry) own() *Profile {
	if e.lineage != nil {
		return e.lineage.written.values
	}
	return e.values
}

// ownFaults returns the faults to list for the entry, without any that only repeats the source's or an ancestor's.
func (e *Entry) ownFaults() Faults {
	switch {
	case e.Guessed:
		return nil
	case e.lineage != nil && e.lineage.repeatsCause:
		return e.lineage.written.Faults
	}
	return e.Faults
}

// Size estimates the bytes of memory that the profile takes, apart from what it shares with its parents.
func (e *Entry) Size() int {
	// A decoded profile takes a large struct, plus a multiple of its text for the overhead of maps.
	const fixed, perByte, perValue = 2 << 10, 4, 64
	if e.Profile == nil {
		return fixed
	}
	own := e.own()
	if own == nil {
		own = e.Profile
	}
	size := fixed + perByte*len(encoded(own)) + own.CopySize(noGlobals)
	if e.lineage != nil {
		size += perValue * e.lineage.copied
	}
	return size
}

func noGlobals(string) ([]byte, bool) { return nil, false }

// encoded returns the JSON of a profile or a part of one, neither of which can fail to encode.
func encoded[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}
