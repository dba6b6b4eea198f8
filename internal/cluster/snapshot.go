package cluster

import (
	"maps"
	"slices"
	"sync"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Snapshot is the profiles and global secrets at one moment. It never changes.
type Snapshot struct {
	Profiles *profiles.Catalogue
	Globals  decide.Globals

	// revisions maps a *profiles.Entry to its revision.
	revisions sync.Map
}

// Revision returns the revision of a valid entry. It remembers the result, so that the profile is not hashed again for
// every pod.
func (s *Snapshot) Revision(entry *profiles.Entry) string {
	revision, known := s.revisions.Load(entry)
	if !known {
		revision, _ = s.revisions.LoadOrStore(entry, entry.Profile.Revision())
	}
	return revision.(string)
}

// globalsOf merges the global secrets of all the objects. Where several Secrets define a name, the oldest wins, as with
// profiles.
func globalsOf(objects map[profiles.SourceID]*object) decide.Globals {
	var holders []*object
	for _, o := range objects {
		if o.globals != nil {
			holders = append(holders, o)
		}
	}
	age := func(o *object) *profiles.Source {
		return &profiles.Source{SourceID: o.id, Created: o.CreationTimestamp.Time}
	}
	slices.SortFunc(holders, func(a, b *object) int { return profiles.CompareAge(age(b), age(a)) })
	globals := decide.Globals{}
	for _, o := range holders {
		maps.Copy(globals, o.globals)
	}
	return globals
}

func snapshotOf(objects map[profiles.SourceID]*object) *Snapshot {
	catalogue := &profiles.Catalogue{}
	for _, o := range objects {
		o.applyTo(catalogue)
	}
	return &Snapshot{Profiles: catalogue, Globals: globalsOf(objects)}
}
