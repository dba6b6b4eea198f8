package profiles

import "slices"

// A profile that has become invalid may no longer show what it reserved: its ancestor may be gone, or its text may not
// parse. So a catalogue remembers the last valid revision of each guarded profile, until it is valid again or deleted.

// Follow makes each guarded profile that is now invalid go on reserving what it reserved in the earlier catalogue.
// Call it after each change.
func (c *Catalogue) Follow(earlier *Catalogue) {
	var revisions []revision
	anyHider := c.oldestHider()
	for name := range earlier.byName {
		was := earlier.Lookup(name)
		found := revision{profile: was.Profile, hider: c.sources[was.Source.SourceID]}
		if found.profile == nil {
			found.profile = earlier.lastValid[name]
		}
		if !found.hider.mayHideProfiles() {
			found.hider = nil
		}
		if found.hider == nil && was.Guessed {
			found.hider = anyHider // It was only ever a guess that the profile is in that source.
		}
		revisions = append(revisions, found)
	}
	c.remember(revisions)
}

// Recall is Follow for a catalogue that has no earlier one, as after a restart. It takes the last valid revisions
// from elsewhere. It needs those of the invalid profiles and, if MayHideProfiles, those of the missing ones.
func (c *Catalogue) Recall(lastValid []*Profile) {
	revisions := make([]revision, len(lastValid))
	hider := c.oldestHider()
	for i, profile := range lastValid {
		revisions[i] = revision{profile, hider}
	}
	c.remember(revisions)
}

// revision is a profile as it last was when it was valid.
type revision struct {
	profile *Profile
	// hider is the source whose errors may hide the profile, if it is missing now. With none, it was deleted.
	hider *Source
}

// remember keeps the guarded revisions whose profiles are invalid or hidden, and forgets all others.
func (c *Catalogue) remember(revisions []revision) {
	lastValid := map[string]*Profile{}
	hidden := map[*Source][]string{}
	for _, r := range revisions {
		if r.profile == nil || r.profile.AllowedJobs == nil {
			continue
		}
		name := r.profile.Name
		switch entry := c.Lookup(name); {
		case entry == nil && r.hider != nil:
			hidden[r.hider] = append(hidden[r.hider], name)
			lastValid[name] = r.profile
		case entry != nil && entry.Profile == nil:
			lastValid[name] = r.profile
		}
	}
	for source, names := range hidden {
		c.Put(source.withGuesses(names))
	}
	c.lastValid = lastValid
	c.givers.Store(nil)
}

// MayHideProfiles reports whether a source has text that could not be read, or a profile with no valid name.
func (c *Catalogue) MayHideProfiles() bool { return c.oldestHider() != nil }

func (c *Catalogue) oldestHider() *Source {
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
		if entry.Name == "" {
			return entry.Faults.Errors()
		}
	}
	return nil
}

// withGuesses returns a copy of the source that has an invalid profile of each name. History then records such a
// profile as invalid, not as deleted, and so keeps its last valid revision for the next start.
func (s *Source) withGuesses(names []string) *Source {
	faults := s.hidingFaults()[:1]
	guessed := new(*s)
	guessed.Entries = slices.Clone(s.Entries)
	for _, name := range slices.Sorted(slices.Values(names)) {
		guessed.add(&Entry{Name: name, Faults: faults, Position: faults[0].Position, Guessed: true})
	}
	return guessed
}
