package secrets

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
)

const (
	// settle is how long a namespace waits after an event, so that a burst of them leads to one pass.
	settle = 50 * time.Millisecond
	// A namespace that fails is retried at doubling intervals between these two.
	firstRetry, slowestRetry = 100 * time.Millisecond, 10 * time.Second
	// All namespaces together are retried at this rate, beyond a first burst. Even so, none waits longer than
	// slowestRetry.
	retriesPerSecond, retryBurst = 10, 100
	// resync is how often every namespace is reconciled, even with no event.
	resync = 10 * time.Minute

	// everyNamespace is the key that stands for all of them. No namespace has this name.
	everyNamespace = "*"
)

// queue holds the namespaces whose copies may be out of date, each once.
type queue struct {
	keys workqueue.TypedRateLimitingInterface[string]
}

func newQueue() queue {
	perNamespace := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry)
	overall := &workqueue.TypedBucketRateLimiter[string]{Limiter: rate.NewLimiter(retriesPerSecond, retryBurst)}
	slowerOfBoth := workqueue.NewTypedMaxOfRateLimiter(perNamespace, overall)
	capped := workqueue.NewTypedWithMaxWaitRateLimiter(slowerOfBoth, slowestRetry)
	return queue{workqueue.NewTypedRateLimitingQueue(capped)}
}

func (q queue) add(namespace string) { q.keys.AddAfter(namespace, settle) }

// work reconciles every namespace, and then those that are added, until ctx ends.
// The queue is left open, since this replica may lead again.
func (q queue) work(ctx context.Context, namespaces func() []string, reconcile func(context.Context, string) error) {
	q.keys.Add(everyNamespace)
	context.AfterFunc(ctx, func() { q.keys.Add(everyNamespace) }) // This only wakes Get.
	// reported holds each failing namespace's last error, so that a retry does not log it again.
	reported := map[string]string{}
	for ctx.Err() == nil {
		key, _ := q.keys.Get()
		if key == everyNamespace {
			for _, namespace := range namespaces() {
				q.keys.Add(namespace)
			}
			q.keys.AddAfter(everyNamespace, resync)
		} else {
			err := reconcile(ctx, key)
			switch {
			case err == nil:
				q.keys.Forget(key)
				delete(reported, key)
			case ctx.Err() == nil:
				if reported[key] != err.Error() {
					slog.Error("could not keep every secret copy; retrying", "namespace", key, "error", err)
				}
				reported[key] = err.Error()
				q.keys.AddRateLimited(key)
			}
		}
		q.keys.Done(key)
	}
}
