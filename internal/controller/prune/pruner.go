package prune

import (
	"context"
	"maps"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/podlife"
)

const (
	scanEvery        = time.Second
	deletesPerSecond = 10
	// retryAfter keeps a pod that cannot be deleted from using up the rate.
	retryAfter = time.Minute
)

// target is what a pruner looks at and acts on.
type target interface {
	namespaces() []*corev1.Namespace
	jobPods(namespace string) []*watched
	// delete returns false if the pod is still there, and should be tried again.
	delete(ctx context.Context, pod *watched, age time.Duration) (settled bool)
	complain(ctx context.Context, namespace *corev1.Namespace, malformedAge error)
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
	tried   time.Time
	scanned time.Time
}

func newPruner(t target) *pruner {
	return &pruner{
		t,
		rate.NewLimiter(deletesPerSecond, deletesPerSecond),
		map[types.UID]*observation{},
		map[string]string{},
	}
}

func (p *pruner) run(ctx context.Context) {
	for kube.Sleep(ctx, scanEvery) {
		p.scan(ctx)
	}
}

func (p *pruner) scan(ctx context.Context) {
	now := time.Now()
	complaints := map[string]string{}
	for _, namespace := range p.target.namespaces() {
		age, err := podlife.PruneAge(namespace)
		if err != nil {
			complaints[namespace.Name] = err.Error()
			if p.complaints[namespace.Name] != err.Error() {
				p.target.complain(ctx, namespace, err)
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
		if budget > 0 && pod.IsDue(age, now) && now.Sub(seen.entered) >= age && now.Sub(seen.tried) >= retryAfter {
			budget--
			if p.limiter.Wait(ctx) != nil || !p.target.delete(ctx, pod, age) {
				seen.tried = now
			}
		}
	}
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
	seen.reason, seen.scanned = pod.Reason, now
	return seen
}
