package profiles

import (
	"slices"
	"strings"
)

// A profile that has become invalid may no longer show what it reserved: its ancestor may be gone, or its text may not
// parse. So a catalogue remembers the last valid revision of each guarded profile, until it is valid again or deleted.

// Follow makes each guarded profile that is now invalid go on reserving what it reserved in the earlier catalogue.
// Call it after each change.
func (c *Catalogue) Follow(earlier *Catalogue) {
	var revisions []revision
	anyHiding := c.oldestHidingSource()
	for name := range earlier.byName {
		was := earlier.Lookup(name)
		found := revision{profile: was.Profile, isRecalled: was.isRecalled, hiddenIn: c.sources[was.Source.SourceID]}
		if found.profile == nil {
			found.profile = earlier.lastValid[name]
		}
		if !found.hiddenIn.mayHideProfiles() {
			found.hiddenIn = nil
		}
		if found.hiddenIn == nil && was.isRecalled {
			found.hiddenIn = anyHiding // We never knew which of the broken sources holds it.
		}
		revisions = append(revisions, found)
	}
	c.remember(revisions)
}

// Recall is Follow for a catalogue that has no earlier one, as after a restart. It takes the last valid revisions
// from elsewhere. It needs those of the invalid profiles and, if MayHideProfiles, those of the missing ones.
func (c *Catalogue) Recall(lastValid []*Profile) {
	revisions := make([]revision, len(lastValid))
	hiding := c.oldestHidingSource()
	for i, profile := range lastValid {
		revisions[i] = revision{profile: profile, hiddenIn: hiding, isRecalled: true}
	}
	c.remember(revisions)
}

// revision is a profile as it last was when it was valid.
type revision struct {
	profile *Profile
	// hiddenIn is the source whose errors may hide the profile, if it is missing now. With none, it was deleted.
	hiddenIn   *Source
	isRecalled bool
}

// remember keeps the guarded revisions whose profiles are invalid or hidden, and forgets all others.
func (c *Catalogue) remember(revisions []revision) {
	lastValid := map[string]*Profile{}
	hidden := map[*Source][]revision{}
	for _, r := range revisions {
		if r.profile == nil || r.profile.AllowedJobs == nil {
			continue
		}
		name := r.profile.Name
		switch entry := c.Lookup(name); {
		case entry == nil && r.hiddenIn != nil:
			hidden[r.hiddenIn] = append(hidden[r.hiddenIn], r)
			lastValid[name] = r.profile
		case entry != nil && entry.Profile == nil:
			lastValid[name] = r.profile
		}
	}
	for source, missing := range hidden {
		c.Put(source.withGuesses(missing))
	}
	c.lastValid = lastValid
	c.givers.Store(nil)
}

// MayHideProfiles reports whether a source has errors as it is written. A profile may be lost behind any of them, as
// when it is indented under its neighbour.
func (c *Catalogue) MayHideProfiles() bool {
	for _, source := range c.sources {
		if source.mayHideProfiles() {
			return true
		}
	}
	return false
}

func (c *Catalogue) oldestHidingSource() *Source {
	sources := c.Sources()
	if i := slices.IndexFunc(sources, (*Source).mayHideProfiles); i >= 0 {
		return sources[i]
	}
	return nil
}

func (s *Source) mayHideProfiles() bool { return s != nil && len(s.hidingFaults()) > 0 }

// hidingFaults returns the errors behind which the source may hold profiles that we cannot name.
func (s *Source) hidingFaults() Faults {
	if errs := s.Faults.Errors(); len(errs) > 0 {
		return errs
	}
	for _, entry := range s.Entries {
		if entry.hasInvalidText {
			return entry.Faults.Errors()
		}
	}
	return nil
}

// withGuesses returns a copy of the source that has an invalid profile for each revision. History then records such a
// profile as invalid, not as deleted, and so keeps its last valid revision for the next start.
func (s *Source) withGuesses(missing []revision) *Source {
	faults := s.hidingFaults()[:1]
	guessed := new(*s)
	guessed.Entries = slices.Clone(s.Entries)
	slices.SortFunc(missing, func(a, b revision) int { return strings.Compare(a.profile.Name, b.profile.Name) })
	for _, r := range missing {
		guessed.add(
			&Entry{
				Name:       r.profile.Name,
				Faults:     faults,
				Position:   faults[0].Position,
				Guessed:    true,
				isRecalled: r.isRecalled,
			},
		)
	}
	return guessed
}
