// Package cluster is what podtailor reads from the API server: profiles,
// namespaces, job pods, secret copies and its own state.
package cluster

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Helm's release records are large, and are never ours.
const notHelmReleases = "type!=helm.sh/release.v1"

// Store keeps the profiles and global secrets of one namespace in memory, parsed once when they change.
type Store struct {
	*index
	client    kubernetes.Interface
	metadata  metadata.Interface
	namespace string
	onParse   func()
	informers []cache.SharedIndexInformer
	loaded    []cache.InformerSynced
	rereading rereader
	// ahead holds the objects that overlay read directly while the watch was behind. Only the holder of TurnToParse may
	// use it.
	ahead map[profiles.SourceID]*object
}

// NewStore returns a store that is empty until Start. It calls onParse each time that it parses an object's profiles.
func NewStore(client kubernetes.Interface, meta metadata.Interface, namespace string, onParse func()) (*Store, error) {
	s := &Store{
		index:     newIndex(),
		client:    client,
		metadata:  meta,
		namespace: namespace,
		onParse:   onParse,
		rereading: newRereader(),
	}
	core := client.CoreV1().RESTClient()
	configMaps := kube.Watch[*corev1.ConfigMap]{
		Client:    core,
		Resource:  "configmaps",
		Namespace: namespace,
		PageSize:  kube.PageOfLarge,
	}
	secrets := kube.Watch[*corev1.Secret]{
		Client:        core,
		Resource:      "secrets",
		Namespace:     namespace,
		FieldSelector: notHelmReleases,
		PageSize:      kube.PageOfLarge,
	}
	parseConfigMap := func(configMap *corev1.ConfigMap) kube.Object {
		return s.parsed(func() *object { return fromConfigMap(configMap) })
	}
	parseSecret := func(secret *corev1.Secret) kube.Object {
		return s.parsed(func() *object { return fromSecret(secret) })
	}
	s.informers = []cache.SharedIndexInformer{
		configMaps.Informer(&corev1.ConfigMap{}, parseConfigMap),
		secrets.Informer(&corev1.Secret{}, parseSecret),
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
		s.loaded = append(s.loaded, handler.HasSynced)
	}
	return s, nil
}

// parsing lets one object be parsed at a time, because a parse can take a hundred times the object's size in memory.
var parsing = semaphore.NewWeighted(1)

// TurnToParse waits until nothing else in the process is parsing. The caller must call done.
func TurnToParse(ctx context.Context) (done func(), err error) {
	err = parsing.Acquire(ctx, 1)
	return func() { parsing.Release(1) }, err
}

// parsed runs parse once it has the turn to, however long the wait.
func (s *Store) parsed(parse func() *object) *object {
	done, _ := TurnToParse(context.Background()) // Only the context can make it fail.
	defer done()
	return s.counted(parse())
}

// counted calls onParse if the object holds profiles, and returns the object.
func (s *Store) counted(o *object) *object {
	if o.source != nil {
		s.onParse()
	}
	return o
}

// Start watches until ctx ends.
func (s *Store) Start(ctx context.Context) {
	for _, informer := range s.informers {
		go informer.RunWithContext(ctx)
	}
	// Until history has been read the replica is not ready, since it could hand out a reserved secret.
	fromHistory := func(catalogue *profiles.Catalogue) error { return recall(ctx, s.client, s.namespace, catalogue) }
	for cache.WaitForCacheSync(ctx.Done(), s.loaded...) {
		err := s.markSynced(fromHistory)
		if err == nil || ctx.Err() != nil {
			break
		}
		slog.Error("could not load the profiles", "error", err)
		kube.Sleep(ctx, 2*time.Second)
	}
	<-ctx.Done()
}
