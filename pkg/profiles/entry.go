package profiles

import (
	"encoding/json"
	"slices"
)

// Entry is one profile as it was read or, from a Catalogue, with what it inherits.
type Entry struct {
	// Name is empty if the profile has no valid name.
	Name string
	// Profile is nil if Faults has an error. For a profile that extends others, only a Catalogue's entry has it.
	Profile  *Profile
	Faults   Faults
	Position Position
	Source   *Source
	// Guessed is set if the name was only found in text that cannot be read, where it may be no profile's at all.
	// Such an entry gives way to any other of its name.
	Guessed bool

	// values is as much as is known of the profile, valid or not. It is nil for a guess.
	values *Profile
	places places
	// off lists the fields that are set to false.
	off      []string
	inSecret bool
	// mayBeGuarded is set if a misspelt key or an unknown ancestor may hold allowed_jobs.
	mayBeGuarded bool
	// lineage is set once a profile that extends others has been resolved.
	lineage *lineage
}

// lineage is how a profile came by what it inherits.
type lineage struct {
	// written is the entry as it was read.
	written *Entry
	// parents follows extends, with nil for one that is missing.
	parents []*Entry
	// ancestors is sorted. sources holds their objects.
	ancestors   []string
	sources     []SourceID
	generations int
	// cost is what it counts against maxInherited, and copied the number of values that it could not share with a parent.
	cost, copied int
	// isMerged is false if a cycle or a limit kept it from inheriting.
	isMerged bool
	// cause is set for an orphan: what is wrong with an ancestor, worded for its descendants.
	cause string
	// repeatsCause is set if another entry has that fault as its own.
	repeatsCause bool
	// warned holds the warnings about its values together, which its heirs do not repeat.
	warned []finding
}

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

// own returns what the profile itself says.
func (e *Entry) own() *Profile {
	if e.lineage != nil {
		return e.lineage.written.values
	}
	return e.values
}

// ownFaults leaves out a fault that only repeats the source's or an ancestor's.
func (e *Entry) ownFaults() Faults {
	switch {
	case e.Guessed:
		return nil
	case e.lineage != nil && e.lineage.repeatsCause:
		return e.lineage.written.Faults
	}
	return e.Faults
}

// Size is about the bytes of memory that the profile takes, apart from what it shares with its parents.
func (e *Entry) Size() int {
	// A decoded profile is a large struct, and its text with the overhead of maps.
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

// encoded is for a profile or a part of one, which holds nothing that can fail to encode.
func encoded[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}
