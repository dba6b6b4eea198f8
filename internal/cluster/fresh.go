package cluster

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

var resourceOf = map[string]string{profiles.KindConfigMap: "configmaps", profiles.KindSecret: "secrets"}

// Fresh returns a snapshot at least as new as the API server was when it was
// called. If the caller's question rests on one source alone, naming it saves a listing.
//
// What it reads never enters the store: only the watch writes there, so that
// a slow read cannot bring a deleted profile back.
func (s *Store) Fresh(ctx context.Context, only *profiles.Source) (*Snapshot, error) {
	if only != nil {
		live, err := s.metadata.Resource(corev1.SchemeGroupVersion.WithResource(resourceOf[only.Kind])).
			Namespace(s.namespace).Get(ctx, only.Name, metav1.GetOptions{})
		if err == nil && live.ResourceVersion == only.ResourceVersion {
			return s.Snapshot(), nil
		}
	}
	live, err := s.rereading.share(ctx, s.list)
	if err != nil {
		return nil, err
	}
	// Waiting for the watch also delivers the revisions in between, which Earlier needs.
	const patience, pause = 250 * time.Millisecond, 2 * time.Millisecond
	stale := s.behind(live)
	deadline := time.Now().Add(patience)
	for len(stale) > 0 && time.Now().Before(deadline) {
		if !kube.Sleep(ctx, pause) {
			break
		}
		stale = s.behind(live)
	}
	if len(stale) == 0 {
		return s.Snapshot(), nil
	}
	return s.overlay(ctx, stale, live)
}

// AwaitWatch returns once the watch has delivered every write that the API server had when it was called.
func (s *Store) AwaitWatch(ctx context.Context) error {
	live, err := s.list(ctx)
	for err == nil && len(s.behind(live)) > 0 {
		kube.Sleep(ctx, 20*time.Millisecond)
		err = ctx.Err()
	}
	return err
}

// listing holds the resource version of each object, and of each kind's list.
type listing struct {
	objects map[profiles.SourceID]string
	asOf    map[string]string
}

func (s *Store) list(ctx context.Context) (*listing, error) {
	live := &listing{map[profiles.SourceID]string{}, map[string]string{}}
	for kind, resource := range resourceOf {
		options := metav1.ListOptions{Limit: kube.PageOfSmall}
		if kind == profiles.KindSecret {
			options.FieldSelector = notHelmReleases
		}
		objects := s.metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(s.namespace)
		version, err := kube.Each(ctx, objects.List, options, func(item *metav1.PartialObjectMetadata) {
			live.objects[profiles.SourceID{Kind: kind, Name: item.Name}] = item.ResourceVersion
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource, err)
		}
		live.asOf[kind] = version
	}
	return live, nil
}

// IsOlder reports whether resource version a is older than b, of the same kind. If they differ and cannot be compared,
// a counts as older.
func IsOlder(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return a != b && (err != nil || order < 0)
}

// behind returns the objects whose listed state the watch has not delivered yet.
func (x *index) behind(live *listing) []profiles.SourceID {
	x.mu.Lock()
	defer x.mu.Unlock()
	var stale []profiles.SourceID
	for id, version := range live.objects {
		if cached := x.objects[id]; cached == nil || IsOlder(cached.ResourceVersion, version) {
			stale = append(stale, id)
		}
	}
	for id, cached := range x.objects {
		if _, listed := live.objects[id]; !listed && !IsOlder(live.asOf[id.Kind], cached.ResourceVersion) {
			stale = append(stale, id)
		}
	}
	return stale
}

// overlay builds a snapshot for when the watch is broken: the cached one, with the stale objects read directly from the
// API server. Each version is parsed once, however many pods ask.
func (s *Store) overlay(ctx context.Context, stale []profiles.SourceID, listed *listing) (*Snapshot, error) {
	done, err := TurnToParse(ctx)
	if err != nil {
		return nil, fmt.Errorf("waiting for a profile edit to be read: %w", err)
	}
	defer done()
	s.mu.Lock()
	objects := maps.Clone(s.objects)
	cached := s.Snapshot().Profiles
	s.mu.Unlock()
	catalogue := cached.Clone()
	earlier := s.ahead
	s.ahead = map[profiles.SourceID]*object{}
	for _, id := range stale {
		isCurrent := func(o *object) bool { return o != nil && o.ResourceVersion == listed.objects[id] }
		if isCurrent(objects[id]) {
			continue // The watch has delivered it meanwhile.
		}
		live := earlier[id]
		if !isCurrent(live) {
			live, err = s.get(ctx, id)
			if apierrors.IsNotFound(err) {
				live = &object{id: id}
			} else if err != nil {
				return nil, fmt.Errorf("reading %s: %w", id, err)
			}
		}
		objects[id] = live
		s.ahead[id] = live
		live.applyTo(catalogue)
	}
	catalogue.Follow(cached)
	return &Snapshot{Profiles: catalogue, Globals: globalsOf(objects)}, nil
}

func (s *Store) get(ctx context.Context, id profiles.SourceID) (*object, error) {
	if id.Kind == profiles.KindSecret {
		secret, err := s.client.CoreV1().Secrets(s.namespace).Get(ctx, id.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return s.counted(fromSecret(secret)), nil
	}
	configMap, err := s.client.CoreV1().ConfigMaps(s.namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return s.counted(fromConfigMap(configMap)), nil
}

// rereader runs one listing at a time, so a flood of refused pods cannot flood the API server.
type rereader struct {
	turn    chan struct{}
	started time.Time
	last    *listing
}

func newRereader() rereader { return rereader{turn: make(chan struct{}, 1)} }

// share returns a listing that began after the call. It waits its turn, and calls list only if no other caller has
// begun such a listing meanwhile.
func (r *rereader) share(ctx context.Context, list func(context.Context) (*listing, error)) (*listing, error) {
	asked := time.Now()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if r.started.After(asked) {
		return r.last, nil
	}
	started := time.Now()
	live, err := list(ctx)
	if err == nil {
		r.started, r.last = started, live
	}
	return live, err
}
