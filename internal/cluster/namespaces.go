package cluster

import (
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Namespaces caches every namespace and its LimitRanges. What it returns is shared, and must not be changed.
type Namespaces struct {
	client                  kubernetes.Interface
	namespaces, limitRanges cache.SharedIndexInformer
}

// NewNamespaces returns a cache that is empty until Start.
func NewNamespaces(client kubernetes.Interface) *Namespaces {
	core := client.CoreV1().RESTClient()
	namespaces := kube.Watch[*corev1.Namespace]{Client: core, Resource: "namespaces", PageSize: kube.PageOfSmall}
	limitRanges := kube.Watch[*corev1.LimitRange]{Client: core, Resource: "limitranges", PageSize: kube.PageOfSmall}
	n := &Namespaces{
		client:      client,
		namespaces:  namespaces.Informer(&corev1.Namespace{}, onlyOurKeys),
		limitRanges: limitRanges.Informer(&corev1.LimitRange{}, onlyItsSpec),
	}
	logEvents("Namespace", n.namespaces)
	logEvents("LimitRange", n.limitRanges)
	return n
}

func logEvents(kind string, informer cache.SharedIndexInformer) {
	kube.OnEvent(informer, func(name cache.ObjectName) {
		version := deleted
		if cached, exists, _ := informer.GetStore().GetByKey(name.String()); exists {
			version = cached.(metav1.Object).GetResourceVersion()
		}
		logCached(kind, name.Namespace, name.Name, version)
	})
}

func onlyItsSpec(limitRange *corev1.LimitRange) kube.Object {
	limitRange.Labels, limitRange.Annotations, limitRange.ManagedFields = nil, nil, nil
	return limitRange
}

func isForeign(key, _ string) bool { return !strings.HasPrefix(key, profiles.KeyPrefix) }

func onlyOurKeys(namespace *corev1.Namespace) kube.Object {
	maps.DeleteFunc(namespace.Labels, isForeign)
	maps.DeleteFunc(namespace.Annotations, isForeign)
	namespace.ManagedFields = nil
	return namespace
}

// Start watches until ctx ends.
func (n *Namespaces) Start(ctx context.Context) {
	go n.limitRanges.RunWithContext(ctx)
	n.namespaces.RunWithContext(ctx)
}

// Synced reports whether the first listings are loaded.
func (n *Namespaces) Synced() bool { return n.namespaces.HasSynced() && n.limitRanges.HasSynced() }

// OnChange calls listen with the name of each namespace that is added, changed or deleted.
func (n *Namespaces) OnChange(listen func(name string)) {
	kube.OnEvent(n.namespaces, func(namespace cache.ObjectName) { listen(namespace.Name) })
}

// All returns the cached namespaces.
func (n *Namespaces) All() []*corev1.Namespace {
	return kube.Typed[*corev1.Namespace](n.namespaces.GetStore().List())
}

// Cached returns a namespace and its LimitRanges from the cache. The namespace is nil if the cache lacks it.
func (n *Namespaces) Cached(name string) (*corev1.Namespace, []*corev1.LimitRange) {
	// An informer's own store and its namespace index cannot fail.
	cached, _, _ := n.namespaces.GetStore().GetByKey(name)
	limitRanges, _ := n.limitRanges.GetIndexer().ByIndex(cache.NamespaceIndex, name)
	namespace, _ := cached.(*corev1.Namespace)
	return namespace, kube.Typed[*corev1.LimitRange](limitRanges)
}

// Live reads a namespace and its LimitRanges from the API server, bypassing the cache.
func (n *Namespaces) Live(ctx context.Context, name string) (*corev1.Namespace, []*corev1.LimitRange, error) {
	return ReadNamespace(ctx, n.client, name)
}

// ReadNamespace reads a namespace and its LimitRanges from the API server.
func ReadNamespace(
	ctx context.Context,
	client kubernetes.Interface,
	name string,
) (*corev1.Namespace, []*corev1.LimitRange, error) {
	namespace, err := client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	list, err := client.CoreV1().LimitRanges(name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	limitRanges := make([]*corev1.LimitRange, len(list.Items))
	for i := range list.Items {
		limitRanges[i] = &list.Items[i]
	}
	return namespace, limitRanges, nil
}
