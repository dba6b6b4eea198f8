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
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	// yield is how long a replica that did not see the user waits, so that the one that did writes the record.
	yield = time.Second
	// settle is how long other replicas have to add a user that they saw, before the record is announced.
	settle = 2 * yield
	retry  = 2 * time.Second
	// stall is how long a replica that is stopping waits for history to get any further.
	stall       = 20 * time.Second
	reportEvery = time.Second
	workers     = 4
)

// Recorder turns the store's changes into records.
type Recorder struct {
	client    kubernetes.Interface
	metadata  metadata.Interface
	namespace string
	profiles  *cluster.Store
	id        string
	started   time.Time

	backlog backlog
	// queue holds the names of the profiles with a backlog. One that keeps failing holds up no other.
	queue    workqueue.TypedRateLimitingInterface[string]
	recorded atomic.Int64
	// foundAtStart holds slugs, and inherited the replicas whose abandoned backlogs we took on. Both are set before the workers start.
	foundAtStart map[string]bool
	inherited    []string
	caughtUp     atomic.Bool

	mu      sync.Mutex
	cursors map[string]cursor
	// large is held while a large profile is compared, which takes many times its size.
	large      sync.Mutex
	announcing sync.WaitGroup
}

// NewRecorder must be called before the store starts.
func NewRecorder(
	client kubernetes.Interface,
	meta metadata.Interface,
	namespace string,
	store *cluster.Store,
	witnesses *Witnesses,
) *Recorder {
	const firstRetry, slowestRetry = 100 * time.Millisecond, 10 * time.Second
	r := &Recorder{
		client:    client,
		metadata:  meta,
		namespace: namespace,
		profiles:  store,
		id:        rand.Text(),
		started:   time.Now(),
		backlog: backlog{
			waiting: map[string][]pending{},
		},
		foundAtStart: map[string]bool{},
		cursors:      map[string]cursor{},
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry),
		),
	}
	store.OnChange(func(change cluster.Change) {
		waiting := pending{Change: change, at: time.Now()}
		if change.Initial {
			r.foundAtStart[profiles.Slug(change.Name)] = true
		} else {
			waiting.witnesses = witnesses.of(change.Cause)
		}
		r.backlog.add(waiting)
		r.queue.Add(change.Name)
	})
	return r
}

// Backlog is the number of changes that are waiting to be recorded.
func (r *Recorder) Backlog() int { return r.backlog.len() }

func (r *Recorder) state() kube.State { return kube.State{Client: r.client, Namespace: r.namespace} }

// Run records until ctx ends, and then until nothing is left. The store must be synced, and keep watching until Run returns.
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
	if !r.flush(work) {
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

// flush waits for the backlog to empty, for as long as it keeps moving.
func (r *Recorder) flush(ctx context.Context) bool {
	watching, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := r.profiles.AwaitWatch(watching); err != nil {
		slog.Warn("could not check for last changes to profiles", "error", err)
	}
	for moved, count := time.Now(), r.recorded.Load(); !r.caughtUp.Load() || r.Backlog() > 0; kube.Sleep(ctx, 20*time.Millisecond) {
		if now := r.recorded.Load(); now != count {
			moved, count = time.Now(), now
		} else if time.Since(moved) > stall {
			return false
		}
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

func (r *Recorder) recordNext(ctx context.Context, name string) {
	change, waiting := r.backlog.next(name)
	if waiting == 0 {
		return
	}
	if wait := time.Until(change.at.Add(yield)); wait > 0 && len(change.witnesses) == 0 && !change.Initial {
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

// keepReporting writes nothing while history keeps up.
func (r *Recorder) keepReporting(ctx context.Context) {
	for reported := false; kube.Sleep(ctx, reportEvery); {
		report := r.backlog.report()
		if reported || !report.IsEmpty() || r.caughtUp.Load() && len(r.inherited) > 0 {
			reported = !r.report(ctx, report) || !report.IsEmpty()
		}
	}
}

// report stores our backlog. It drops the abandoned ones once their gaps are marked.
func (r *Recorder) report(ctx context.Context, own records.Backlog) (stored bool) {
	own.Started = r.started
	marked := r.caughtUp.Load() && r.Backlog() == 0
	err := records.UpdateBacklogs(ctx, r.state(), func(all records.Backlogs) {
		all[r.id] = own
		if own.IsEmpty() {
			delete(all, r.id)
		}
		for i := 0; marked && i < len(r.inherited); i++ {
			delete(all, r.inherited[i])
		}
	})
	if err == nil && marked {
		r.inherited = nil
	}
	return err == nil
}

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
