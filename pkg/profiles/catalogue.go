package profiles

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
)

// Catalogue settles which profile each name means: of several sources that define it, the oldest wins. The entries that
// it returns are resolved, which is to say merged with what they inherit. The zero value is empty. The caller must hold
// a lock to change it.
type Catalogue struct {
	sources map[SourceID]*Source
	// byName lists each name's entries, winner first. A list is replaced, never changed, so Clone can share it.
	byName map[string][]*Entry
	// givers indexes the profiles by the credentials that they give. It is nil until it is needed.
	givers atomic.Pointer[giverIndex]
	heirs  *resolution
	// lastValid holds the last valid revision of each guarded profile that is now invalid. It is replaced, never
	// changed, so Clone can share it.
	lastValid map[string]*Profile
}

// Put adds a source, or replaces the one with its ID.
func (c *Catalogue) Put(source *Source) {
	if c.sources == nil {
		c.sources, c.byName = map[SourceID]*Source{}, map[string][]*Entry{}
	}
	c.Remove(source.SourceID)
	c.sources[source.SourceID] = source
	for _, entry := range source.Entries {
		if entry.Name != "" {
			entries := append(slices.Clone(c.byName[entry.Name]), entry)
			slices.SortFunc(entries, comparePrecedence)
			c.byName[entry.Name] = entries
		}
	}
}

func comparePrecedence(a, b *Entry) int {
	switch {
	case a.Guessed == b.Guessed:
		return CompareAge(a.Source, b.Source)
	case a.Guessed:
		return 1
	}
	return -1
}

// CompareAge orders sources oldest first. Creation times count whole seconds,
// so kind and name break a tie, the same way on every replica.
func CompareAge(a, b *Source) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// Remove drops a source, if it is there.
func (c *Catalogue) Remove(id SourceID) {
	c.givers.Store(nil)
	c.heirs = c.heirs.next()
	source := c.sources[id]
	if source == nil {
		return
	}
	delete(c.sources, id)
	for _, entry := range source.Entries {
		rest := slices.DeleteFunc(slices.Clone(c.byName[entry.Name]), func(e *Entry) bool { return e == entry })
		if len(rest) == 0 {
			delete(c.byName, entry.Name)
		} else {
			c.byName[entry.Name] = rest
		}
	}
}

// Clone returns a catalogue that can be changed on its own.
func (c *Catalogue) Clone() *Catalogue {
	return &Catalogue{
		sources:   maps.Clone(c.sources),
		byName:    maps.Clone(c.byName),
		heirs:     c.heirs,
		lastValid: c.lastValid,
	}
}

// Lookup returns the entry that the name means, or nil.
func (c *Catalogue) Lookup(name string) *Entry { return c.resolved(c.winner(name)) }

func (c *Catalogue) winner(name string) *Entry {
	if entries := c.byName[name]; len(entries) > 0 {
		return entries[0]
	}
	return nil
}

func (c *Catalogue) resolved(entry *Entry) *Entry {
	if entry == nil || !entry.isHeir() {
		return entry
	}
	return c.heirs.of(c)[entry]
}

func (c *Catalogue) allResolved(entries []*Entry) []*Entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i] = c.resolved(entries[i])
	}
	return entries
}

// Definitions returns every entry of the name, winner first. A guessed entry is listed only if it wins.
func (c *Catalogue) Definitions(name string) []*Entry {
	isLosingGuess := func(e *Entry) bool { return e.Guessed && e != c.Lookup(name) }
	return slices.DeleteFunc(c.allResolved(c.byName[name]), isLosingGuess)
}

// Entries returns the winning entries, by name.
func (c *Catalogue) Entries() []*Entry {
	entries := make([]*Entry, 0, len(c.byName))
	for _, name := range sortedKeys(c.byName) {
		entries = append(entries, c.Lookup(name))
	}
	return entries
}

// Resolved returns a copy of one of the catalogue's sources with each entry resolved, so that its faults include those
// of inheritance.
func (c *Catalogue) Resolved(source *Source) *Source {
	resolved := new(*source)
	resolved.Entries = c.allResolved(source.Entries)
	return resolved
}

// ChangedSince returns, sorted, the names whose entry has been added, removed or replaced since the earlier catalogue.
// A replaced entry may have the same content as before.
func (c *Catalogue) ChangedSince(earlier *Catalogue) []string {
	var names []string
	for name := range c.byName {
		if c.Lookup(name) != earlier.Lookup(name) {
			names = append(names, name)
		}
	}
	for name := range earlier.byName {
		if c.byName[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Source returns the source with this ID, or nil.
func (c *Catalogue) Source(id SourceID) *Source { return c.sources[id] }

// Sources returns the sources, oldest first.
func (c *Catalogue) Sources() []*Source { return slices.SortedFunc(maps.Values(c.sources), CompareAge) }
