package prune

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/podlife"
)

const (
	scanEvery        = time.Second
	deletesPerSecond = 10
	// retryAfter is the pause after a failed delete, so that a pod that cannot be deleted does not use up the rate.
	retryAfter = time.Minute
)

// target is what a pruner looks at and acts on.
type target interface {
	namespaces() []*corev1.Namespace
	jobPods(namespace string) []*watched
	// delete fails with Conflict if the pod has changed since it was cached.
	delete(ctx context.Context, pod *watched) error
	// announce creates an Event.
	announce(ctx context.Context, about corev1.ObjectReference, eventType, reason, message string)
}

// pruner decides what to delete and when, for one term as leader.
type pruner struct {
	target  target
	limiter *rate.Limiter
	seen    map[types.UID]*observation
	// complaints holds the malformed ages that have been reported, by namespace.
	complaints map[string]string
}

// observation is what this leader has seen of a pod that the pod itself does not record.
type observation struct {
	reason podlife.PruneReason
	// entered is when we saw the pod enter that state. It is zero if the pod's own timestamps can be trusted.
	entered time.Time
	// tried is when a delete last failed.
	tried time.Time
	// scanned is the time of the last scan that found the pod.
	scanned time.Time
}

// allowsDelete reports whether the pod has been in its state for age by our own clock too, and is not waiting for a
// retry.
func (o *observation) allowsDelete(age time.Duration, now time.Time) bool {
	return now.Sub(o.entered) >= age && now.Sub(o.tried) >= retryAfter
}

func newPruner(t target) *pruner {
	return &pruner{
		target:     t,
		limiter:    rate.NewLimiter(deletesPerSecond, deletesPerSecond),
		seen:       map[types.UID]*observation{},
		complaints: map[string]string{},
	}
}

func (p *pruner) run(ctx context.Context) {
	for kube.Sleep(ctx, scanEvery) {
		p.scan(ctx)
	}
}

// scan prunes each namespace that has opted in, and then forgets the pods that it did not find.
func (p *pruner) scan(ctx context.Context) {
	now := time.Now()
	complaints := map[string]string{}
	for _, namespace := range p.target.namespaces() {
		age, err := podlife.PruneAge(namespace)
		if err != nil {
			complaints[namespace.Name] = err.Error()
			if p.complaints[namespace.Name] != err.Error() {
				p.complain(ctx, namespace, err)
			}
		}
		if age > 0 {
			p.scanNamespace(ctx, namespace.Name, age, now)
		}
	}
	p.complaints = complaints
	maps.DeleteFunc(p.seen, func(_ types.UID, o *observation) bool { return !o.scanned.Equal(now) })
}

// scanNamespace deletes a second's worth of pods at most. A large backlog then does not hold
// up other namespaces, and deleting stops soon after someone removes the annotation.
func (p *pruner) scanNamespace(ctx context.Context, namespace string, age time.Duration, now time.Time) {
	budget := deletesPerSecond
	for _, pod := range p.target.jobPods(namespace) {
		seen := p.observe(pod, now)
		if budget == 0 || !pod.IsDue(age, now) || !seen.allowsDelete(age, now) {
			continue
		}
		budget--
		settled := p.delete(ctx, pod, age)
		if !settled {
			seen.tried = now
		}
	}
}

// delete deletes a pod as soon as the rate allows. It returns false if that failed, and should be tried again later.
func (p *pruner) delete(ctx context.Context, pod *watched, age time.Duration) (settled bool) {
	if err := p.limiter.Wait(ctx); err != nil {
		return false
	}
	err := p.target.delete(ctx, pod)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return true // The pod is gone or has changed, and the cache will soon show that.
	}
	if err != nil {
		slog.Error("could not prune a pod", "namespace", pod.Namespace, "pod", pod.Name, "error", err)
		return false
	}
	p.announcePruned(ctx, pod, age)
	return true
}

// observe notes a change of state. A pod does not record when its scheduling gate was lifted,
// but that is an edit of its spec. So an edited pod's wait counts from when we first see it.
func (p *pruner) observe(pod *watched, now time.Time) *observation {
	seen := p.seen[pod.UID]
	switch {
	case seen == nil:
		seen = &observation{reason: pod.Reason}
		p.seen[pod.UID] = seen
		if pod.Reason == podlife.Unscheduled && pod.Generation > 1 {
			seen.entered = now
		}
	case seen.reason != pod.Reason && !pod.Dated:
		seen.entered = now
	}
	seen.reason = pod.Reason
	seen.scanned = now
	return seen
}
