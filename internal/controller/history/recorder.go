// Package history records every change to a profile.
//
// Every replica records what its watch shows it. Records are numbered, and a
// name can be created only once, so each change is stored once with no leader.
package history

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	// yield is how long a replica that did not see the user waits, so that the one that did writes the record.
	yield = time.Second
	// settle is how long other replicas have to add a user that they saw, before the record is announced.
	settle = 2 * yield
	// retry is the pause before catching up, or the daily pass, is tried again.
	retry = 2 * time.Second
	// stall is how long a replica that is stopping waits for history to get any further.
	stall       = 20 * time.Second
	reportEvery = time.Second
	workers     = 4
)

// profileStore is what a Recorder asks of cluster.Store.
type profileStore interface {
	Snapshot() *cluster.Snapshot
	Fresh(ctx context.Context, only *profiles.Source) (*cluster.Snapshot, error)
	AwaitWatch(ctx context.Context) error
}

// Recorder turns the store's changes into records.
type Recorder struct {
	archive   archive
	profiles  profileStore
	namespace string
	// id tells this replica's backlog from the others'.
	id      string
	started time.Time

	backlog backlog
	// queue holds the names of the profiles with a backlog. One that keeps failing holds up no other.
	queue    workqueue.TypedRateLimitingInterface[string]
	recorded atomic.Int64
	// foundAtStart holds the slugs of the profiles that existed at start-up. It is set before the workers start.
	foundAtStart map[string]bool
	// inherited holds the ids of the dead replicas whose backlogs we took on. It is set before caughtUp is.
	inherited []string
	caughtUp  atomic.Bool

	// mu guards cursors, which is keyed by a profile's slug.
	mu      sync.Mutex
	cursors map[string]cursor
	// large lets only one large profile be compared at a time, since that takes many times its size in memory.
	large      sync.Mutex
	announcing sync.WaitGroup
}

// NewRecorder returns a Recorder that listens to the store. It must be called before the store starts.
func NewRecorder(
	client kubernetes.Interface,
	meta metadata.Interface,
	namespace string,
	store *cluster.Store,
	witnesses *Witnesses,
) *Recorder {
	r := newRecorder(liveArchive{client, meta, namespace}, store, namespace)
	store.OnChange(func(change cluster.Change) { r.enqueue(change, witnesses) })
	return r
}

func newRecorder(archive archive, store profileStore, namespace string) *Recorder {
	const firstRetry, slowestRetry = 100 * time.Millisecond, 10 * time.Second
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry)
	return &Recorder{
		archive:      archive,
		profiles:     store,
		namespace:    namespace,
		id:           rand.Text(),
		started:      time.Now(),
		backlog:      backlog{waiting: map[string][]pending{}},
		foundAtStart: map[string]bool{},
		cursors:      map[string]cursor{},
		queue:        workqueue.NewTypedRateLimitingQueue(backoff),
	}
}

// enqueue adds a change to the backlog, with the users whom this replica saw make it.
func (r *Recorder) enqueue(change cluster.Change, witnesses *Witnesses) {
	waiting := pending{Change: change, at: time.Now()}
	if change.Initial {
		r.foundAtStart[profiles.Slug(change.Name)] = true
	} else {
		waiting.witnesses = witnesses.of(change.Cause)
	}
	r.backlog.add(waiting)
	r.queue.Add(change.Name)
}

// Backlog is the number of changes that are waiting to be recorded.
func (r *Recorder) Backlog() int { return r.backlog.len() }

// isUpToDate reports whether catching up is over and no change is waiting.
func (r *Recorder) isUpToDate() bool { return r.caughtUp.Load() && r.Backlog() == 0 }

// Run records until ctx ends, and then until nothing is left. The store must be synced, and keep watching until Run
// returns.
func (r *Recorder) Run(ctx context.Context) {
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var working, reporting sync.WaitGroup
	reports, endReports := context.WithCancel(work)
	reporting.Go(func() { r.keepReporting(reports) })
	working.Go(func() { r.tidyDaily(ctx) })
	working.Go(func() {
		// Another replica may be about to record, with its user, a change that came just before we started.
		kube.Sleep(work, settle)
		persist(work, "catching up on history", r.catchUp)
		r.caughtUp.Store(work.Err() == nil)
		for range workers {
			working.Go(func() { r.work(work) })
		}
	})

	<-ctx.Done()
	flushed := r.flush(work)
	if !flushed {
		slog.Error("stopping with changes that history lacks; the next start marks the gap", "changes", r.Backlog())
		stop()
	}
	r.queue.ShutDown()
	time.AfterFunc(stall, stop)
	endReports()
	working.Wait()
	reporting.Wait()
	r.report(work, r.backlog.report())
	r.announcing.Wait()
}

// flush waits for the backlog to empty. It gives up, and returns false, if nothing is recorded for a long time.
func (r *Recorder) flush(ctx context.Context) bool {
	watching, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := r.profiles.AwaitWatch(watching); err != nil {
		slog.Warn("could not check for last changes to profiles", "error", err)
	}
	lastProgress := time.Now()
	count := r.recorded.Load()
	for !r.isUpToDate() {
		if latest := r.recorded.Load(); latest != count {
			lastProgress = time.Now()
			count = latest
		} else if time.Since(lastProgress) > stall {
			return false
		}
		kube.Sleep(ctx, 20*time.Millisecond)
	}
	return true
}

func (r *Recorder) work(ctx context.Context) {
	for ctx.Err() == nil {
		name, closed := r.queue.Get()
		if closed {
			return
		}
		r.recordNext(ctx, name)
		r.queue.Done(name)
	}
}

// recordNext records a profile's oldest waiting change, and queues the profile again for its next one or for a retry.
func (r *Recorder) recordNext(ctx context.Context, name string) {
	change, waiting := r.backlog.next(name)
	if waiting == 0 {
		return
	}
	anotherMayKnowUser := len(change.witnesses) == 0 && !change.Initial
	if wait := time.Until(change.at.Add(yield)); wait > 0 && anotherMayKnowUser {
		r.queue.AddAfter(name, wait)
		return
	}
	if err := r.record(ctx, change, waiting); err != nil {
		if r.queue.NumRequeues(name) == 0 {
			slog.Error("recording a profile change failed; retrying", "profile", name, "error", err)
		}
		r.queue.AddRateLimited(name)
		return
	}
	r.recorded.Add(1)
	r.backlog.done(name)
	r.queue.Forget(name)
	r.queue.Add(name)
	slog.Debug("history has the change", "profile", name)
	if r.Backlog() == 0 {
		slog.Debug("history is up to date")
	}
}

// persist repeats a task until it succeeds or ctx ends.
func persist(ctx context.Context, task string, try func(context.Context) error) {
	for ctx.Err() == nil {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		slog.Error(task+" failed; retrying", "error", err)
		kube.Sleep(ctx, retry)
	}
}
