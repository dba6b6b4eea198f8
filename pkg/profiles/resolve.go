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

// resolution is what a catalogue's heirs inherit. It is worked out when it is first read, so that loading many sources does that once.
type resolution struct {
	once sync.Once
	// entries holds each heir's resolved entry, by the entry as it was read. Until once has run, it holds the last that were worked out.
	entries atomic.Pointer[map[*Entry]*Entry]
}

// next is for a catalogue that has changed.
func (r *resolution) next() *resolution {
	next := &resolution{}
	if r != nil {
		next.entries.Store(r.entries.Load())
	}
	return next
}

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
		// The oldest go first, so that it is the newest that pass a limit, the same on every replica.
		for _, source := range c.Sources() {
			for _, entry := range source.Entries {
				work.resolve(entry)
			}
		}
		r.entries.Store(&work.done)
	})
	return *r.entries.Load()
}

// resolver visits each heir once, after its parents.
type resolver struct {
	catalogue     *Catalogue
	earlier, done map[*Entry]*Entry
	// path holds the heirs that are waiting for their parents, and onPath the index of each.
	path    []string
	onPath  map[*Entry]int
	weights map[*Entry]int
	// spent counts against maxInherited, and faults against maxFaults.
	spent, faults map[SourceID]int
}

// cycle begins at an index of the resolver's path.
type cycle struct {
	start int
	text  string
}

// resolve also returns any cycle that the caller is part of.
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
	r.onPath[written], r.path = len(r.path), append(r.path, written.Name)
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
	} else if r.done[written] = unmerged(line, "makes a cycle, "+loop.text+"; take one of them out"); loop.start == len(r.path) {
		loop = nil
	}
	return r.done[written], loop
}

func describeCycle(names []string) string {
	if most := 10; len(names) > most {
		names = append(slices.Clone(names[:most]), "…")
	}
	return strings.Join(names, " -> ") + " -> " + names[0]
}

// inherit reuses the earlier entry if neither the profile nor a parent has changed.
func (r *resolver) inherit(line *lineage) *Entry {
	earlier := r.earlier[line.written]
	isUnchanged := earlier != nil && earlier.lineage.isMerged && slices.Equal(earlier.lineage.parents, line.parents)
	if isUnchanged {
		line.generations, line.cost, line.sources = earlier.lineage.generations, earlier.lineage.cost, earlier.lineage.sources
	} else {
		r.measure(line)
	}
	if line.generations > maxGenerations {
		return unmerged(
			line,
			fmt.Sprintf("passes the limit of %d generations of ancestors; extend a nearer one", maxGenerations),
		)
	}
	own := line.written.Source.SourceID
	r.spent[own] += line.cost
	if r.spent[own] > maxInherited {
		return unmerged(line, pastLimit(own))
	}
	if !isUnchanged {
		line.findAncestors()
	}
	// An ancestor's object pays too, or one edit of it could grow any number of others.
	if i := slices.IndexFunc(
		line.sources,
		func(id SourceID) bool { return id != own && r.spent[id]+line.cost > maxInherited },
	); i >= 0 {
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

func (l *lineage) knownParents() []*Entry {
	return slices.DeleteFunc(
		slices.Clone(l.parents),
		func(parent *Entry) bool { return parent == nil || parent.values == nil },
	)
}

// measure counts each parent as it is resolved, so that a diamond costs no more than a chain.
func (r *resolver) measure(line *lineage) {
	line.generations = 1
	for _, parent := range line.knownParents() {
		if r.weights[parent] == 0 {
			text := encoded(parent.values)
			r.weights[parent] = len(
				text,
			) + parent.values.CopySize(
				noGlobals,
			) + yamltext.NodeWeight*(yamltext.MarksIn(text)+len(parent.Ancestors()))
		}
		line.cost += r.weights[parent]
		if parent.lineage != nil {
			line.generations = max(line.generations, parent.lineage.generations+1)
		}
	}
}

func (l *lineage) findAncestors() {
	for _, parent := range l.knownParents() {
		l.ancestors, l.sources = append(l.ancestors, parent.Name), append(l.sources, parent.Source.SourceID)
		if parent.lineage != nil {
			l.ancestors, l.sources = append(
				l.ancestors,
				parent.lineage.ancestors...), append(
				l.sources,
				parent.lineage.sources...)
		}
	}
	slices.Sort(l.ancestors)
	slices.SortFunc(
		l.sources,
		func(a, b SourceID) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) },
	)
	l.ancestors, l.sources = slices.Clone(slices.Compact(l.ancestors)), slices.Clone(slices.Compact(l.sources))
}
