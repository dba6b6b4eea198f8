// Package store keeps the cluster's profiles and global secrets in memory, parsed once when they change.
package store

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Grace is how long a replaced revision still admits a pod that it may have shaped.
const Grace = 10 * time.Second

// Helm's release records are large, and are never ours.
const notHelmReleases = "type!=helm.sh/release.v1"

// Snapshot is the store at one moment. It never changes.
type Snapshot struct {
	Profiles *profiles.Catalogue
	Globals  Globals
}

// Change says that a name now means another entry, or with a nil Entry, nothing.
type Change struct {
	Name  string
	Entry *profiles.Entry
	Cause Write
	// Initial is set for a profile that was already there when the server started.
	Initial bool
}

// Store watches the ConfigMaps and Secrets of one namespace.
type Store struct {
	client    kubernetes.Interface
	metadata  metadata.Interface
	namespace string
	informers []cache.SharedIndexInformer
	handlers  []cache.ResourceEventHandlerRegistration
	rereading rereader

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

type retired struct {
	name  string
	entry *profiles.Entry
	at    time.Time
}

// New returns a store that is empty until Start.
func New(client kubernetes.Interface, meta metadata.Interface, namespace string) (*Store, error) {
	s := &Store{client: client, metadata: meta, namespace: namespace, objects: map[profiles.SourceID]*object{}, rereading: newRereader()}
	core := client.CoreV1().RESTClient()
	s.informers = []cache.SharedIndexInformer{
		kube.Watch[*corev1.ConfigMap]{Client: core, Resource: "configmaps", Namespace: namespace}.
			Informer(&corev1.ConfigMap{}, func(c *corev1.ConfigMap) metav1.Object { return fromConfigMap(c) }),
		kube.Watch[*corev1.Secret]{Client: core, Resource: "secrets", Namespace: namespace, FieldSelector: notHelmReleases}.
			Informer(&corev1.Secret{}, func(c *corev1.Secret) metav1.Object { return fromSecret(c) }),
	}
	for _, informer := range s.informers {
		handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(added any) { s.put(added.(*object)) },
			UpdateFunc: func(_, updated any) { s.put(updated.(*object)) },
			DeleteFunc: func(deleted any) {
				if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
					s.delete(missed.Obj.(*object), false)
				} else {
					s.delete(deleted.(*object), true)
				}
			},
		})
		if err != nil {
			return nil, err
		}
		s.handlers = append(s.handlers, handler)
	}
	return s, nil
}

// OnChange calls listen, which must not block, for each profile that is there at the start and each change after.
func (s *Store) OnChange(listen func(Change)) { s.onChange = append(s.onChange, listen) }

// OnWrite calls listen, which must not block, after each write to a source or a global secret.
func (s *Store) OnWrite(listen func()) { s.onWrite = append(s.onWrite, listen) }

// Start watches until ctx ends.
func (s *Store) Start(ctx context.Context) {
	for _, informer := range s.informers {
		go informer.RunWithContext(ctx)
	}
	if cache.WaitForCacheSync(ctx.Done(), s.handlers[0].HasSynced, s.handlers[1].HasSynced) {
		s.mu.Lock()
		for _, entry := range s.catalogue.Entries() {
			s.notify(Change{Name: entry.Name, Entry: entry, Cause: s.objects[entry.Source.SourceID].write(nil), Initial: true})
		}
		s.synced.Store(true)
		s.mu.Unlock()
	}
	<-ctx.Done()
}

// Synced reports whether the first listing is loaded.
func (s *Store) Synced() bool { return s.synced.Load() }

// Snapshot returns the cached state.
func (s *Store) Snapshot() *Snapshot {
	if snapshot := s.snapshot.Load(); snapshot != nil {
		return snapshot
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot := s.snapshot.Load()
	if snapshot == nil {
		snapshot = &Snapshot{s.catalogue.Clone(), globalsOf(s.objects)}
		s.snapshot.Store(snapshot)
	}
	return snapshot
}

// Earlier returns what the name has meant within Grace, newest first, with nil for nothing.
func (s *Store) Earlier(name string) []*profiles.Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The cached entry counts too, for a caller that has read a newer one live.
	entries := []*profiles.Entry{s.catalogue.Lookup(name)}
	for _, old := range slices.Backward(s.retired) {
		if old.name == name && time.Since(old.at) <= Grace {
			entries = append(entries, old.entry)
		}
	}
	return entries
}

func (s *Store) put(now *object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.objects[now.id]
	if before != nil && before.ResourceVersion == now.ResourceVersion {
		return // A relist repeats what we have.
	}
	s.objects[now.id] = now
	if now.source != nil {
		for _, fault := range now.source.AllFaults().Errors() {
			slog.Error("invalid profile", "source", now.id.String(), "profile", fault.Profile, "fault", fault.String())
		}
	}
	s.replace(before, now, now.write(before))
}

func (s *Store) delete(last *object, seen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before := s.objects[last.id]; before != nil {
		delete(s.objects, last.id)
		s.replace(before, &object{id: last.id}, before.deletion(seen))
	}
}

// replace swaps a source in one step, so no reader finds a profile missing in mid-update.
func (s *Store) replace(before, now *object, cause Write) {
	if !before.matters() && !now.matters() {
		return
	}
	names := slices.Concat(before.names(), now.names())
	slices.Sort(names)
	names = slices.Compact(names)
	was := make([]*profiles.Entry, len(names))
	for i, name := range names {
		was[i] = s.catalogue.Lookup(name)
	}
	now.applyTo(&s.catalogue)
	s.snapshot.Store(nil)
	if !s.Synced() {
		return
	}

	s.retired = slices.DeleteFunc(s.retired, func(old retired) bool { return time.Since(old.at) > Grace })
	for i, name := range names {
		if is := s.catalogue.Lookup(name); !sameEntry(was[i], is) {
			s.retired = append(s.retired, retired{name, was[i], time.Now()})
			s.notify(Change{Name: name, Entry: is, Cause: cause})
		}
	}
	for _, listen := range s.onWrite {
		listen()
	}
}

func (s *Store) notify(change Change) {
	for _, listen := range s.onChange {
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
