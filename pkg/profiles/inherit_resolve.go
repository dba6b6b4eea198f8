package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// resolution caches the resolved entries of a catalogue's heirs, the profiles that extend others. It is filled on first
// use, so that loading many sources resolves them only once.
type resolution struct {
	once sync.Once
	// entries maps each heir as it was read to its resolved entry. Until once has run, it holds the results from before
	// the catalogue changed, so that those which still hold can be reused.
	entries atomic.Pointer[map[*Entry]*Entry]
}

// next returns the resolution for a catalogue that has just changed. It starts from this one's results.
func (r *resolution) next() *resolution {
	next := &resolution{}
	if r != nil {
		next.entries.Store(r.entries.Load())
	}
	return next
}

// of returns the catalogue's resolved heirs, and resolves them on the first call.
func (r *resolution) of(c *Catalogue) map[*Entry]*Entry {
	r.once.Do(func() {
		work := resolver{
			catalogue: c,
			done:      map[*Entry]*Entry{},
			onPath:    map[*Entry]int{},
			weights:   map[*Entry]int{},
			spent:     map[SourceID]int{},
			faults:    map[SourceID]int{},
		}
		if earlier := r.entries.Load(); earlier != nil {
			work.earlier = *earlier
		}
		// The oldest sources go first, so that it is the newest that run into a limit, and every replica agrees.
		for _, source := range c.Sources() {
			for _, entry := range source.Entries {
				work.resolve(entry)
			}
		}
		r.entries.Store(&work.done)
	})
	return *r.entries.Load()
}

// resolver is the state of one pass over a catalogue. It resolves each heir once, after its parents.
type resolver struct {
	catalogue *Catalogue
	// earlier holds the results of the previous pass, and done those of this one.
	earlier, done map[*Entry]*Entry
	// path holds the heirs that are waiting for their parents, and onPath the index of each.
	path   []string
	onPath map[*Entry]int
	// weights caches what each parent costs to inherit from.
	weights map[*Entry]int
	// spent counts each source's use of maxInherited, and faults its use of maxFaults.
	spent, faults map[SourceID]int
}

// cycle is a chain of extends that leads back to itself. start is the index in the resolver's path of its first
// profile, and text describes it for a fault.
type cycle struct {
	start int
	text  string
}

// resolve returns the entry with what it inherits, resolving its parents first. If the heir that asked for it is part
// of a cycle, it returns that cycle too.
func (r *resolver) resolve(written *Entry) (*Entry, *cycle) {
	if written == nil || !written.isHeir() {
		return written, nil
	}
	if entry := r.done[written]; entry != nil {
		return entry, nil
	}
	if start, isWaiting := r.onPath[written]; isWaiting {
		return nil, &cycle{start, describeCycle(r.path[start:])}
	}
	r.onPath[written] = len(r.path)
	r.path = append(r.path, written.Name)
	line := &lineage{written: written}
	var loop *cycle
	for _, name := range written.values.Extends {
		parent, found := r.resolve(r.catalogue.winner(name))
		line.parents = append(line.parents, parent)
		if found != nil && (loop == nil || found.start < loop.start) {
			loop = found
		}
	}
	r.path = r.path[:len(r.path)-1]
	delete(r.onPath, written)

	if loop == nil {
		r.done[written] = r.inherit(line)
		return r.done[written], nil
	}
	r.done[written] = unmerged(line, "makes a cycle, "+loop.text+"; take one of them out")
	if loop.start == len(r.path) {
		loop = nil // The cycle begins here, so the caller is outside it.
	}
	return r.done[written], loop
}

func describeCycle(names []string) string {
	if most := 10; len(names) > most {
		names = append(slices.Clone(names[:most]), "…")
	}
	return strings.Join(names, " -> ") + " -> " + names[0]
}

// inherit merges an heir with its resolved parents, unless that would pass a limit. It reuses the previous pass's entry
// if neither the profile nor a parent has changed.
func (r *resolver) inherit(line *lineage) *Entry {
	earlier := r.earlier[line.written]
	isUnchanged := earlier != nil && earlier.lineage.isMerged && slices.Equal(earlier.lineage.parents, line.parents)
	if isUnchanged {
		line.generations = earlier.lineage.generations
		line.cost = earlier.lineage.cost
		line.sources = earlier.lineage.sources
	} else {
		r.measure(line)
	}
	if line.generations > maxGenerations {
		why := fmt.Sprintf("passes the limit of %d generations of ancestors; extend a nearer one", maxGenerations)
		return unmerged(line, why)
	}
	own := line.written.Source.SourceID
	r.spent[own] += line.cost
	if r.spent[own] > maxInherited {
		return unmerged(line, pastLimit(own))
	}
	if !isUnchanged {
		line.findAncestors()
	}
	// The cost counts against each ancestor's source too. Otherwise one edit there could grow any number of others.
	cannotPay := func(id SourceID) bool { return id != own && r.spent[id]+line.cost > maxInherited }
	if i := slices.IndexFunc(line.sources, cannotPay); i >= 0 {
		return unmerged(line, pastLimit(line.sources[i]))
	}
	for _, id := range line.sources {
		if id != own {
			r.spent[id] += line.cost
		}
	}
	if isUnchanged {
		return earlier
	}
	entry := merged(line, r.faults[own] > maxFaults)
	r.faults[own] += len(entry.Faults)
	return entry
}

func pastLimit(id SourceID) string {
	return fmt.Sprintf(
		"passes the limit of %d MiB on what the profiles of %s inherit and hand down; make the parents smaller, or split them",
		maxInherited>>20,
		id,
	)
}

// knownParents returns the parents that exist and whose values could be read.
func (l *lineage) knownParents() []*Entry {
	isUnknown := func(parent *Entry) bool { return parent == nil || parent.values == nil }
	return slices.DeleteFunc(slices.Clone(l.parents), isUnknown)
}

// measure sets the heir's number of generations and its cost against maxInherited. It weighs only the resolved parents,
// so an ancestor that is reached by several paths is not walked again for each.
func (r *resolver) measure(line *lineage) {
	line.generations = 1
	for _, parent := range line.knownParents() {
		if r.weights[parent] == 0 {
			r.weights[parent] = weightOf(parent)
		}
		line.cost += r.weights[parent]
		if parent.lineage != nil {
			line.generations = max(line.generations, parent.lineage.generations+1)
		}
	}
}

// weightOf estimates the bytes that an heir takes on from the parent, counted as the expansion of a YAML alias is.
func weightOf(parent *Entry) int {
	text := encoded(parent.values)
	nodes := yamltext.MarksIn(text) + len(parent.Ancestors())
	return len(text) + parent.values.CopySize(noGlobals) + yamltext.NodeWeight*nodes
}

// findAncestors fills in the names of all the heir's ancestors and the sources that hold them, sorted and each once.
func (l *lineage) findAncestors() {
	for _, parent := range l.knownParents() {
		l.ancestors = append(l.ancestors, parent.Name)
		l.sources = append(l.sources, parent.Source.SourceID)
		if parent.lineage != nil {
			l.ancestors = append(l.ancestors, parent.lineage.ancestors...)
			l.sources = append(l.sources, parent.lineage.sources...)
		}
	}
	slices.Sort(l.ancestors)
	slices.SortFunc(l.sources, func(a, b SourceID) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	// Cloning frees the room that the duplicates took.
	l.ancestors = slices.Clone(slices.Compact(l.ancestors))
	l.sources = slices.Clone(slices.Compact(l.sources))
}
