// Package cluster is what podtailor reads from the API server: profiles,
// namespaces, job pods, secret copies and its own state.
package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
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
}

// NewStore returns a store that is empty until Start. It calls onParse each time that it parses an object's profiles.
func NewStore(client kubernetes.Interface, meta metadata.Interface, namespace string, onParse func()) (*Store, error) {
	s := &Store{index: newIndex(), client: client, metadata: meta, namespace: namespace, onParse: onParse, rereading: newRereader()}
	core := client.CoreV1().RESTClient()
	s.informers = []cache.SharedIndexInformer{
		kube.Watch[*corev1.ConfigMap]{Client: core, Resource: "configmaps", Namespace: namespace}.
			Informer(&corev1.ConfigMap{}, func(c *corev1.ConfigMap) metav1.Object { return s.counted(fromConfigMap(c)) }),
		kube.Watch[*corev1.Secret]{Client: core, Resource: "secrets", Namespace: namespace, FieldSelector: notHelmReleases}.
			Informer(&corev1.Secret{}, func(c *corev1.Secret) metav1.Object { return s.counted(fromSecret(c)) }),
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
	if cache.WaitForCacheSync(ctx.Done(), s.loaded...) {
		s.markSynced()
	}
	<-ctx.Done()
}
