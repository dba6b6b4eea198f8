package prune

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/kube"
	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/internal/store"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	scanEvery        = time.Second
	deletesPerSecond = 10
	// retryAfter keeps a pod that cannot be deleted from using up the rate.
	retryAfter = time.Minute
)

// pruner is the state of one term as leader.
type pruner struct {
	client     kubernetes.Interface
	namespaces *store.Namespaces
	pods       cache.SharedIndexInformer
	limiter    *rate.Limiter
	seen       map[types.UID]*observation
	// complaints holds the malformed ages that have been reported, by namespace.
	complaints map[string]string
}

// observation is what this leader has seen of a pod that the pod itself does not record.
type observation struct {
	reason Reason
	// entered is when it was first seen in that state, if it was seen to enter it.
	entered time.Time
	tried   time.Time
	scanned time.Time
}

// Run prunes until ctx ends. Only the leader calls it, with the namespace cache synced.
func Run(ctx context.Context, client kubernetes.Interface, namespaces *store.Namespaces) {
	p := &pruner{
		client, namespaces, newInformer(client), rate.NewLimiter(deletesPerSecond, deletesPerSecond),
		map[types.UID]*observation{}, map[string]string{},
	}
	go p.pods.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), p.pods.HasSynced) {
		return
	}
	slog.Info("pruning has started", "jobPods", len(p.pods.GetStore().ListKeys()))
	for kube.Sleep(ctx, scanEvery) {
		p.scan(ctx)
	}
}

func (p *pruner) scan(ctx context.Context) {
	now := time.Now()
	complaints := map[string]string{}
	for _, namespace := range p.namespaces.All() {
		age, err := decide.PruneAge(namespace)
		if err != nil {
			if complaints[namespace.Name] = err.Error(); p.complaints[namespace.Name] != err.Error() {
				slog.Error("malformed prune age", "namespace", namespace.Name, "error", err)
				about := corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, Namespace: namespace.Name, UID: namespace.UID}
				kube.Announce(ctx, p.client, about, corev1.EventTypeWarning, "InvalidPruneAge", err.Error())
			}
		}
		if age > 0 {
			p.scanNamespace(ctx, namespace.Name, age, now)
		}
	}
	p.complaints = complaints
	maps.DeleteFunc(p.seen, func(_ types.UID, o *observation) bool { return !o.scanned.Equal(now) })
}

// scanNamespace deletes a second's worth at most, so that a backlog neither
// starves other namespaces nor outlives the withdrawal of the annotation.
func (p *pruner) scanNamespace(ctx context.Context, namespace string, age time.Duration, now time.Time) {
	cached, _ := p.pods.GetIndexer().ByIndex(cache.NamespaceIndex, namespace) // The index exists.
	budget := deletesPerSecond
	for _, pod := range kube.Typed[*watched](cached) {
		seen := p.observe(pod, now)
		if budget > 0 && pod.IsDue(age, now) && now.Sub(seen.entered) >= age && now.Sub(seen.tried) >= retryAfter {
			budget--
			if !p.delete(ctx, pod, age) {
				seen.tried = now
			}
		}
	}
}

// observe notes a change of state. A pod has no timestamp for the lifting of its
// gate, so one whose spec has been edited counts from when it is first seen.
func (p *pruner) observe(pod *watched, now time.Time) *observation {
	seen := p.seen[pod.UID]
	switch {
	case seen == nil:
		seen = &observation{reason: pod.Reason}
		if p.seen[pod.UID] = seen; pod.Reason == Unscheduled && pod.Generation > 1 {
			seen.entered = now
		}
	case seen.reason != pod.Reason && !pod.dated:
		seen.entered = now
	}
	seen.reason, seen.scanned = pod.Reason, now
	return seen
}

// delete names the pod's UID and version, so it spares a new pod of the same name, and one that has just been scheduled.
func (p *pruner) delete(ctx context.Context, pod *watched, age time.Duration) (settled bool) {
	if p.limiter.Wait(ctx) != nil {
		return false
	}
	err := p.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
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
	slog.Info("pod pruned", "namespace", pod.Namespace, "pod", pod.Name, "uid", pod.UID, "reason", pod.Reason, "since", pod.Since, "storage", storage.String())
	kube.Announce(ctx, p.client, corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		corev1.EventTypeNormal, "Pruned", fmt.Sprintf("pod %s was deleted, having been %s for over %s (%s); this frees %s of ephemeral claims",
			pod.Name, pod.Reason, profiles.Duration(age), profiles.PruneAfterAnnotation, storage.String()))
	return true
}
