package prune

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/metrics"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// complain tells a namespace's owners, in the log and in an Event, that its prune age is malformed.
func (p *pruner) complain(ctx context.Context, namespace *corev1.Namespace, malformedAge error) {
	slog.Error("malformed prune age", "namespace", namespace.Name, "error", malformedAge)
	about := corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       "Namespace",
		Name:       namespace.Name,
		Namespace:  namespace.Name,
		UID:        namespace.UID,
	}
	p.target.announce(ctx, about, corev1.EventTypeWarning, "InvalidPruneAge", malformedAge.Error())
}

// announcePruned counts a deleted pod, logs it, and creates an Event that says why it went.
func (p *pruner) announcePruned(ctx context.Context, pod *watched, age time.Duration) {
	storage := pod.Storage.DeepCopy() // String writes to its receiver, and the cached pod is shared.
	metrics.PrunedPods.WithLabelValues(pod.Namespace, string(pod.Reason)).Inc()
	slog.Info("pod pruned",
		"namespace", pod.Namespace, "pod", pod.Name, "uid", pod.UID,
		"reason", pod.Reason, "since", pod.Since, "storage", storage.String())

	about := corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       "Pod",
		Namespace:  pod.Namespace,
		Name:       pod.Name,
		UID:        pod.UID,
	}
	message := fmt.Sprintf("pod %s was deleted, having been %s for over %s (%s); this frees %s of ephemeral claims",
		pod.Name, pod.Reason, profiles.Duration(age), profiles.PruneAfterAnnotation, storage.String())
	p.target.announce(ctx, about, corev1.EventTypeNormal, "Pruned", message)
}
