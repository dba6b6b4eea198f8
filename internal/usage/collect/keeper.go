package collect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store"
)

// Database is where the record is kept.
type Database interface {
	// Open brings it to this release's format. A new record begins at the time given.
	Open(ctx context.Context, begins time.Time) (*store.DB, error)
}

const (
	saveEvery = time.Second
	// mostPending bounds the pods that wait in memory while the database is away.
	mostPending = 60_000
	// saveTimeout bounds one round of writes, so that a connection which hangs is given up.
	saveTimeout = 20 * time.Second
	theDatabase = "the database"
)

// keeper keeps the record in the database. Pods wait in memory until they are saved, so nothing else waits for it.
type keeper struct {
	database  Database
	retention time.Duration
	problems  *problems
	pods      followed
	shifts    *shifts
	// isListed reports whether the collector knows every pod. recordFinished has it put those that have finished again.
	isListed       func() bool
	recordFinished func()
	// fill adds the ledger's runs to a new record.
	fill func(context.Context, *store.DB) error

	// db is nil while the database is not open.
	db atomic.Pointer[store.DB]
	// isDamaged is set when a reader has found the file damaged.
	isDamaged atomic.Bool

	mu      sync.Mutex
	pending map[string]*usage.Pod

	// The rest belongs to the goroutine of run.
	session *session
}

// followed is what the keeper asks of the pods that the collector is following.
type followed interface {
	has(uid string) bool
	refresh(all bool)
	snapshot(uid string) *usage.Pod
}

// session is the state of one opening of the database.
type session struct {
	store.Origin
	// earlier holds the pods that an earlier collector left unfinished, until they are final.
	earlier map[string]*usage.Pod
	// stop ends the work in the background, and working waits for it.
	stop    context.CancelFunc
	working sync.WaitGroup
	// hasCaughtUp is set once the pods that went unseen have been closed.
	hasCaughtUp bool
}

// put queues a pod's record, in place of any earlier one.
func (k *keeper) put(pod *usage.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.pending) >= mostPending && k.pending[pod.UID] == nil {
		k.shifts.lose()
		return
	}
	k.pending[pod.UID] = pod
}

func (k *keeper) backlog() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.pending)
}

// run saves until stop ends, and then what is still waiting, for as long as ctx lasts.
func (k *keeper) run(ctx, stop context.Context) {
	for ctx.Err() == nil {
		isLast := stop.Err() != nil
		err := k.step(ctx)
		k.problems.set(theDatabase, err)
		if store.IsDamaged(err) || k.isDamaged.Load() {
			slog.Error("setting the damaged database aside, and starting a new one")
			k.close((*store.DB).SetAside)
			continue
		}
		// Another collector that has the file is recording the same pods.
		if isLast && (err == nil || errors.Is(err, store.ErrInUse) || errors.Is(err, store.ErrNewer)) {
			break
		}
		if isLast {
			kube.Sleep(ctx, saveEvery)
		} else {
			kube.Sleep(stop, saveEvery)
		}
	}
	if left := k.backlog(); left > 0 {
		slog.Error("stopping with pods that the database lacks", "pods", left)
	}
	k.close((*store.DB).Close)
}

func (k *keeper) close(how func(*store.DB) error) {
	if db := k.db.Swap(nil); db != nil {
		k.session.stop()
		k.session.working.Wait()
		if err := how(db); err != nil {
			slog.Error("could not close the database", "error", err)
		}
	}
	k.isDamaged.Store(false)
}

// step does one round of the keeper's work. Nothing is written before the pods are listed.
func (k *keeper) step(ctx context.Context) error {
	if !k.isListed() {
		return nil
	}
	shifts := k.shifts.toSave()
	if k.db.Load() == nil {
		if err := k.open(ctx, shifts[0].Began); err != nil {
			return err
		}
	}
	db := k.db.Load()
	k.pods.refresh(false)
	if !k.session.hasCaughtUp {
		k.closeUnseen(slices.Collect(maps.Values(k.session.earlier)), k.session.LastSeen)
	}
	if err := k.savePending(ctx, db); err != nil {
		return err
	}
	// The shift is lengthened only now that its pods are saved.
	timed, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	for _, shift := range shifts {
		if err := db.SaveShift(timed, shift); err != nil {
			return err
		}
	}
	k.shifts.saved(shifts)
	if !k.session.hasCaughtUp {
		k.session.hasCaughtUp = true
		background, stop := context.WithCancel(ctx)
		k.session.stop = stop
		k.session.working.Go(func() { k.tend(background, db) })
	}
	return nil
}

func (k *keeper) open(ctx context.Context, began time.Time) error {
	// A record that replaces a damaged one has only the pods that are still to be seen.
	if k.session != nil {
		began = time.Now()
	}
	db, err := k.database.Open(ctx, began)
	if err != nil {
		return err
	}
	s := &session{earlier: map[string]*usage.Pod{}, stop: func() {}}
	isReplacement := k.session != nil
	k.session = s
	k.db.Store(db)
	s.Origin, err = db.Origin(ctx)
	var unfinished []*usage.Pod
	if err == nil {
		unfinished, err = db.Unfinished(ctx)
	}
	if err != nil && !store.IsDamaged(err) {
		k.close((*store.DB).Close)
	}
	for _, pod := range unfinished {
		s.earlier[pod.UID] = pod
	}
	if isReplacement {
		k.pods.refresh(true)
		k.recordFinished()
	}
	return err
}

// closeUnseen ends the records of the pods that went while no collector was watching.
func (k *keeper) closeUnseen(unfinished []*usage.Pod, lastSeen time.Time) {
	for _, pod := range unfinished {
		// In this order, a pod that ends meanwhile is found by one test or the other.
		if k.pods.has(pod.UID) {
			continue
		}
		k.mu.Lock()
		if k.pending[pod.UID] == nil {
			k.pending[pod.UID] = presumedGone(pod, lastSeen)
		}
		k.mu.Unlock()
	}
}

// closeForgotten ends the records that have long gone unsaved, as happens when PostgreSQL loses its last writes.
func (k *keeper) closeForgotten(ctx context.Context, db *store.DB) error {
	unfinished, err := db.Unfinished(ctx)
	isRecent := func(pod *usage.Pod) bool { return time.Since(savedAt(pod)) < 3*resaveEvery }
	k.closeUnseen(slices.DeleteFunc(unfinished, isRecent), time.Now())
	return err
}

// savePending saves the pods that are waiting, a batch at a time.
func (k *keeper) savePending(ctx context.Context, db *store.DB) error {
	const batchSize = 500
	k.mu.Lock()
	waiting := slices.Collect(maps.Values(k.pending))
	k.mu.Unlock()
	for batch := range slices.Chunk(waiting, batchSize) {
		whole := make([]*usage.Pod, len(batch))
		for i, pod := range batch {
			whole[i] = withEarlier(pod, k.session.earlier[pod.UID])
		}
		if err := saveMakingRoom(ctx, db, whole); err != nil {
			return err
		}
		k.mu.Lock()
		for _, pod := range batch {
			if k.pending[pod.UID] == pod {
				delete(k.pending, pod.UID)
			}
			if pod.Stage >= usage.Presumed {
				delete(k.session.earlier, pod.UID)
			}
		}
		k.mu.Unlock()
	}
	return nil
}

// saveMakingRoom saves the pods. On a full disk it drops the oldest until they fit, but never those of the last day.
func saveMakingRoom(ctx context.Context, db *store.DB, pods []*usage.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	for {
		err := db.Save(ctx, pods)
		if !store.IsFull(err) {
			return err
		}
		dropped, dropErr := db.DropOldest(ctx, time.Now().Add(-24*time.Hour))
		if dropped == 0 || dropErr != nil {
			return fmt.Errorf("%w; enlarge the claim of usage.persistence", err)
		}
		slog.Warn("the disk is full, so the oldest pods were dropped from the record", "pods", dropped)
	}
}

// tend fills a new record from the ledger, closes forgotten pods, and drops those past retention, until ctx ends.
func (k *keeper) tend(ctx context.Context, db *store.DB) {
	const subject, retry, expireEvery = "the database for its upkeep", 10 * time.Second, time.Hour
	defer k.problems.set(subject, nil)
	for pause := time.Duration(0); kube.Sleep(ctx, pause); {
		err := k.fill(ctx, db)
		if err == nil {
			err = errors.Join(k.closeForgotten(ctx, db), db.Expire(ctx, time.Now().Add(-k.retention)))
		}
		if ctx.Err() != nil {
			return
		}
		k.problems.set(subject, k.noting(err))
		pause = expireEvery
		if err != nil {
			pause = retry
		}
	}
}
