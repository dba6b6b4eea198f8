// Package prune deletes job pods that have been finished, or unscheduled, for too long.
package prune

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/pkg/profiles"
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

func (c liveCluster) complain(ctx context.Context, namespace *corev1.Namespace, malformedAge error) {
	slog.Error("malformed prune age", "namespace", namespace.Name, "error", malformedAge)
	about := corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       "Namespace",
		Name:       namespace.Name,
		Namespace:  namespace.Name,
		UID:        namespace.UID,
	}
	kube.Announce(ctx, c.client, about, corev1.EventTypeWarning, "InvalidPruneAge", malformedAge.Error())
}

// delete names the pod's UID and version, so it spares a new pod of the same name, and one that has just been scheduled.
func (c liveCluster) delete(ctx context.Context, pod *watched, age time.Duration) (settled bool) {
	err := c.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion},
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return true
	}
	if err != nil {
		slog.Error("could not prune a pod", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
		return false
	}
	storage := pod.Storage.DeepCopy()
	metrics.PrunedPods.WithLabelValues(pod.Namespace, string(pod.Reason)).Inc()
	slog.Info(
		"pod pruned",
		"namespace",
		pod.Namespace,
		"pod",
		pod.Name,
		"uid",
		pod.UID,
		"reason",
		pod.Reason,
		"since",
		pod.Since,
		"storage",
		storage.String(),
	)
	kube.Announce(
		ctx,
		c.client,
		corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		corev1.EventTypeNormal,
		"Pruned",
		fmt.Sprintf("pod %s was deleted, having been %s for over %s (%s); this frees %s of ephemeral claims",
			pod.Name, pod.Reason, profiles.Duration(age), profiles.PruneAfterAnnotation, storage.String()),
	)
	return true
}
