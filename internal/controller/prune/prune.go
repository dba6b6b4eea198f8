// Package prune deletes job pods that have been finished, or unscheduled, for too long.
package prune

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// Run prunes until ctx ends. Only the leader calls it, with the namespace cache synced.
func Run(ctx context.Context, client kubernetes.Interface, namespaces *cluster.Namespaces) {
	pods := newInformer(client)
	go pods.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), pods.HasSynced) {
		slog.Info("pruning has started", "jobPods", len(pods.GetStore().ListKeys()))
		newPruner(liveCluster{client, namespaces, pods}).run(ctx)
	}
}

// liveCluster reads from the caches, and writes to the API server.
type liveCluster struct {
	client kubernetes.Interface
	cached *cluster.Namespaces
	pods   cache.SharedIndexInformer
}

func (c liveCluster) namespaces() []*corev1.Namespace { return c.cached.All() }

func (c liveCluster) jobPods(namespace string) []*watched {
	cached, _ := c.pods.GetIndexer().ByIndex(cache.NamespaceIndex, namespace) // The index exists.
	return kube.Typed[*watched](cached)
}

// delete names the pod's UID and version, so that it spares a new pod of the same name, and one that has just been
// scheduled.
func (c liveCluster) delete(ctx context.Context, pod *watched) error {
	unchanged := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}
	return c.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: unchanged})
}

func (c liveCluster) announce(ctx context.Context, about corev1.ObjectReference, eventType, reason, message string) {
	kube.Announce(ctx, c.client, about, eventType, reason, message)
}
