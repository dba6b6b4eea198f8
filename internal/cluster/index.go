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

// Change says that a name now means another entry, or with a nil Entry, nothing.
type Change struct {
	Name  string
	Entry *profiles.Entry
	Cause Write
	// Initial is set for a profile that was already there when the server started.
	Initial bool
}

// index is the Store's memory: the objects that the watch has delivered, and what each profile name means.
type index struct {
	synced atomic.Bool
	// snapshot is nil after a write. The next reader rebuilds it, so a burst of writes costs one copy.
	snapshot atomic.Pointer[Snapshot]

	mu        sync.Mutex
	objects   map[profiles.SourceID]*object
	catalogue profiles.Catalogue
	retired   []retired
	onChange  []func(Change)
	onWrite   []func()
}

// retired is what a name meant until the time at.
type retired struct {
	name  string
	entry *profiles.Entry
	at    time.Time
}

func newIndex() *index { return &index{objects: map[profiles.SourceID]*object{}} }

// OnChange calls listen, which must not block, for each profile that is there at the start and each change after.
func (x *index) OnChange(listen func(Change)) { x.onChange = append(x.onChange, listen) }

// OnWrite calls listen, which must not block, after each write to a source or a global secret.
func (x *index) OnWrite(listen func()) { x.onWrite = append(x.onWrite, listen) }

// markSynced ends the first listing. Listeners hear of its winners only, whatever order the objects came in.
func (x *index) markSynced() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, entry := range x.catalogue.Entries() {
		x.notify(Change{Name: entry.Name, Entry: entry, Cause: x.objects[entry.Source.SourceID].write(nil), Initial: true})
	}
	x.synced.Store(true)
}

// Synced reports whether the first listing is loaded.
func (x *index) Synced() bool { return x.synced.Load() }

// Snapshot returns the cached state.
func (x *index) Snapshot() *Snapshot {
	if snapshot := x.snapshot.Load(); snapshot != nil {
		return snapshot
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	snapshot := x.snapshot.Load()
	if snapshot == nil {
		snapshot = &Snapshot{x.catalogue.Clone(), globalsOf(x.objects)}
		x.snapshot.Store(snapshot)
	}
	return snapshot
}

// Earlier returns what the name has meant within Grace, newest first, with nil for nothing.
func (x *index) Earlier(name string) []*profiles.Entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	// The caller may have read a newer revision from the API server, which makes the cached one an earlier one.
	entries := []*profiles.Entry{x.catalogue.Lookup(name)}
	for _, old := range slices.Backward(x.retired) {
		if old.name == name && time.Since(old.at) <= Grace {
			entries = append(entries, old.entry)
		}
	}
	return entries
}

func (x *index) put(now *object) {
	x.mu.Lock()
	defer x.mu.Unlock()
	before := x.objects[now.id]
	if before != nil && before.ResourceVersion == now.ResourceVersion {
		return // A relist repeats what we have.
	}
	x.objects[now.id] = now
	if now.source != nil {
		for _, fault := range now.source.AllFaults().Errors() {
			slog.Error("invalid profile", "source", now.id.String(), "profile", fault.Profile, "fault", fault.String())
		}
	}
	x.replace(before, now, now.write(before))
	logCached(now.id.Kind, now.Namespace, now.Name, now.ResourceVersion)
}

// delete takes seen as false if the watch missed the deletion, and a later listing showed it.
func (x *index) delete(last *object, seen bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if before := x.objects[last.id]; before != nil {
		delete(x.objects, last.id)
		x.replace(before, &object{id: last.id}, before.deletion(seen))
		logCached(last.id.Kind, last.Namespace, last.Name, deleted)
	}
}

// replace swaps a source in one step, so no reader finds a profile missing in mid-update.
func (x *index) replace(before, now *object, cause Write) {
	if !before.matters() && !now.matters() {
		return
	}
	names := slices.Concat(before.names(), now.names())
	slices.Sort(names)
	names = slices.Compact(names)
	was := make([]*profiles.Entry, len(names))
	for i, name := range names {
		was[i] = x.catalogue.Lookup(name)
	}
	now.applyTo(&x.catalogue)
	x.snapshot.Store(nil)
	if !x.Synced() {
		return
	}

	x.retired = slices.DeleteFunc(x.retired, func(old retired) bool { return time.Since(old.at) > Grace })
	for i, name := range names {
		if is := x.catalogue.Lookup(name); !sameEntry(was[i], is) {
			x.retired = append(x.retired, retired{name, was[i], time.Now()})
			x.notify(Change{Name: name, Entry: is, Cause: cause})
		}
	}
	for _, listen := range x.onWrite {
		listen()
	}
}

func (x *index) notify(change Change) {
	for _, listen := range x.onChange {
		listen(change)
	}
}

func sameEntry(a, b *profiles.Entry) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Profile == nil || b.Profile == nil:
		return a.Profile == b.Profile
	}
	// The revision leaves out the text of secrets.
	return a.Profile.Revision() == b.Profile.Revision() && (!a.Profile.NeedsCopy() || len(profiles.Diff(a.Profile, b.Profile)) == 0)
}

// deleted stands in the log for the resource version of an object that is gone.
const deleted = "deleted"

// logCached lets an admin see, at the debug level, when an edit has reached this replica.
func logCached(kind, namespace, name, resourceVersion string) {
	slog.Debug("cache updated", "kind", kind, "namespace", namespace, "name", name, "resourceVersion", resourceVersion)
}
