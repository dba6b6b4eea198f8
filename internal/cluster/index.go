package cluster

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Grace is how long a replaced revision still admits a pod that it may have shaped.
const Grace = 10 * time.Second

// maxRetiredSize bounds the memory that replaced revisions hold. Past it, the oldest lose their grace.
const maxRetiredSize = 24 << 20

// Change says that a profile was created, changed or, if Entry is nil, removed.
type Change struct {
	Name string
	// Entry is the profile after the change. It has no links to its Source's other entries or to its ancestors, so
	// keeping a Change keeps only one profile in memory.
	Entry *profiles.Entry
	// Size is roughly how many bytes the Change keeps in memory.
	Size  int
	Cause Write
	// Initial is set for a profile that was already there when the server started.
	Initial bool
}

func changeOf(name string, entry *profiles.Entry, cause Write) Change {
	change := Change{Name: name, Cause: cause, Size: new(profiles.Entry).Size()}
	if entry != nil {
		from := entry.Source
		change.Size = entry.Size()
		change.Entry = &profiles.Entry{
			Name:     entry.Name,
			Profile:  entry.Profile,
			Faults:   entry.Faults,
			Position: entry.Position,
			Guessed:  entry.Guessed,
			Source: &profiles.Source{
				SourceID:        from.SourceID,
				Created:         from.Created,
				UID:             from.UID,
				ResourceVersion: from.ResourceVersion,
			},
		}
	}
	return change
}

// index is the Store's memory: the objects that the watch has delivered, and the profiles that they define.
type index struct {
	synced   atomic.Bool
	snapshot atomic.Pointer[Snapshot]

	// writing is held for the whole of a write, which can be long, and guards catalogue.
	writing   sync.Mutex
	catalogue profiles.Catalogue
	onChange  []func(Change)
	onWrite   []func()

	// mu is held only to publish a write, so a review never waits for one.
	mu      sync.Mutex
	objects map[profiles.SourceID]*object
	retired []retired
}

// retired is a revision of a profile that was replaced, kept so that it can still admit pods during Grace. Its Entry is
// nil if the profile did not exist before.
type retired struct {
	Change
	// at is when it was replaced.
	at time.Time
}

func newIndex() *index {
	x := &index{objects: map[profiles.SourceID]*object{}}
	x.snapshot.Store(&Snapshot{Profiles: &profiles.Catalogue{}})
	return x
}

// OnChange calls listen, which must not block, for each profile that is there at the start and each change after.
func (x *index) OnChange(listen func(Change)) { x.onChange = append(x.onChange, listen) }

// OnWrite calls listen, which must not block, after each write to a source or a global secret.
func (x *index) OnWrite(listen func()) { x.onWrite = append(x.onWrite, listen) }

// markSynced publishes the first listing once it is complete, and once recall has added what history knows. Where
// several objects define a name, listeners hear only of the definition that wins, whatever order the objects came in.
func (x *index) markSynced(recall func(*profiles.Catalogue) error) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	if err := recall(&x.catalogue); err != nil {
		return err
	}
	logInvalidHeirs(x.catalogue.Entries())
	for _, entry := range x.catalogue.Entries() {
		change := changeOf(entry.Name, entry, x.objects[entry.Source.SourceID].write(nil))
		change.Initial = true
		x.notify(change)
	}
	x.snapshot.Store(&Snapshot{Profiles: x.catalogue.Clone(), Globals: globalsOf(x.objects)})
	x.synced.Store(true)
	return nil
}

// Synced reports whether the first listing is loaded.
func (x *index) Synced() bool { return x.synced.Load() }

// Snapshot returns the cached state. It is empty until the first listing is loaded.
func (x *index) Snapshot() *Snapshot { return x.snapshot.Load() }

// Earlier returns the cached revision of a profile and those that were replaced within Grace, newest first. A nil entry
// stands for a time when the profile did not exist.
func (x *index) Earlier(name string) []*profiles.Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	// The caller may have read a newer revision from the API server, which makes the cached one an earlier one.
	entries := []*profiles.Entry{x.Snapshot().Profiles.Lookup(name)}
	for _, old := range slices.Backward(x.retired) {
		if old.Name == name && time.Since(old.at) <= Grace {
			entries = append(entries, old.Entry)
		}
	}
	return entries
}

func (x *index) put(now *object) {
	x.writing.Lock()
	defer x.writing.Unlock()
	before := x.objects[now.id]
	if before != nil && before.ResourceVersion == now.ResourceVersion {
		return // A relist repeats what we have.
	}
	if now.source != nil {
		for _, fault := range now.source.AllFaults().Errors() {
			slog.Error("invalid profile", "source", now.id.String(), "profile", fault.Profile, "fault", fault.String())
		}
	}
	x.replace(before, now, now.write(before))
	logCached(now.id.Kind, now.Namespace, now.Name, now.ResourceVersion)
}

// delete removes an object. seen is false if the watch missed the deletion, and only a later listing showed it.
func (x *index) delete(last *object, seen bool) {
	x.writing.Lock()
	defer x.writing.Unlock()
	if before := x.objects[last.id]; before != nil {
		x.replace(before, &object{id: last.id}, before.deletion(seen))
		logCached(last.id.Kind, last.Namespace, last.Name, deleted)
	}
}

// replace swaps a source in one step, so no reader finds a profile missing in mid-update.
func (x *index) replace(before, now *object, cause Write) {
	now.applyTo(&x.catalogue)
	if !x.Synced() || !before.matters() && !now.matters() {
		x.publish(now, cause, nil, nil)
		return
	}
	x.catalogue.Follow(x.Snapshot().Profiles)
	var changes []Change
	var gone []retired
	var changed []*profiles.Entry
	for _, name := range x.catalogue.ChangedSince(x.Snapshot().Profiles) {
		was, is := x.Snapshot().Profiles.Lookup(name), x.catalogue.Lookup(name)
		if !sameEntry(was, is) {
			changes = append(changes, changeOf(name, is, cause))
			gone = append(gone, retired{Change: changeOf(name, was, cause)})
			changed = append(changed, is)
		}
	}
	logInvalidHeirs(changed)
	// Listeners hear before the write is published, so whoever sees it can rely on history having queued it.
	for _, change := range changes {
		x.notify(change)
	}
	x.publish(now, cause, x.catalogue.Clone(), gone)
	for _, listen := range x.onWrite {
		listen()
	}
}

// publish shows a write to readers. catalogue is nil if the snapshot stays as it is.
func (x *index) publish(now *object, cause Write, catalogue *profiles.Catalogue, gone []retired) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.objects[now.id] = now
	if cause.Deleted {
		delete(x.objects, now.id)
	}
	if catalogue == nil {
		return
	}
	x.snapshot.Store(&Snapshot{Profiles: catalogue, Globals: globalsOf(x.objects)})
	for _, old := range gone {
		x.retired = append(x.retired, retired{old.Change, time.Now()})
	}
	size := 0
	for i, old := range slices.Backward(x.retired) {
		size += old.Size
		if size > maxRetiredSize || time.Since(old.at) > Grace {
			x.retired = slices.Delete(x.retired, 0, i+1)
			return
		}
	}
}

func (x *index) notify(change Change) {
	for _, listen := range x.onChange {
		listen(change)
	}
}

// logInvalidHeirs logs the invalid profiles that extend others. put logs only the faults that an object has by itself,
// so it misses those that come from inheritance.
func logInvalidHeirs(entries []*profiles.Entry) {
	const most = 100
	invalid := slices.DeleteFunc(entries, func(e *profiles.Entry) bool {
		return e == nil || e.Profile != nil || len(e.Extends()) == 0
	})
	for _, entry := range invalid[:min(len(invalid), most)] {
		fault := entry.Faults.Errors()[0]
		slog.Error("invalid profile", "source", entry.Source.String(), "profile", entry.Name, "fault", fault.String())
	}
}

// sameEntry reports whether two entries hold the same profile. Any two invalid entries count as the same.
func sameEntry(a, b *profiles.Entry) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Profile == nil || b.Profile == nil:
		return a.Profile == b.Profile
	}
	// The revision leaves out the text of secrets, so profiles that need a copy are also compared field by field.
	return a.Profile.Revision() == b.Profile.Revision() &&
		(!a.Profile.NeedsCopy() || len(profiles.Diff(a.Profile, b.Profile)) == 0)
}

// deleted stands in the log for the resource version of an object that is gone.
const deleted = "deleted"

// logCached lets an admin see, at the debug level, when an edit has reached this replica.
func logCached(kind, namespace, name, resourceVersion string) {
	slog.Debug("cache updated", "kind", kind, "namespace", namespace, "name", name, "resourceVersion", resourceVersion)
}
