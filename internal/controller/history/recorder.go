// Package history records every change to a profile.
//
// Every replica records what its watch shows it. Records are numbered, and a
// name can be created only once, so each change is stored once with no leader.
package history

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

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
)

// Recorder turns the store's changes into records.
type Recorder struct {
	client    kubernetes.Interface
	namespace string
	profiles  *cluster.Store
	started   time.Time

	wake kube.Signal
	mu   sync.Mutex
	// found holds what was there at start-up, and live what has changed since.
	found map[string]pending
	live  []pending

	announcing sync.WaitGroup
}

// pending is a change that is waiting to be recorded.
type pending struct {
	cluster.Change
	at        time.Time
	witnesses map[string]string
	// unrecorded saves a listing for a profile that is known to have no history.
	unrecorded bool
}

// profile is nil if the change deleted the profile, or left it invalid.
func (p pending) profile() *profiles.Profile {
	if p.Entry == nil {
		return nil
	}
	return p.Entry.Profile
}

// NewRecorder must be called before the store starts.
func NewRecorder(client kubernetes.Interface, namespace string, profiles *cluster.Store, witnesses *Witnesses) *Recorder {
	r := &Recorder{client: client, namespace: namespace, profiles: profiles, started: time.Now(), wake: kube.NewSignal(), found: map[string]pending{}}
	profiles.OnChange(func(change cluster.Change) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if change.Initial {
			r.found[change.Name] = pending{Change: change, at: time.Now()}
			return
		}
		r.live = append(r.live, pending{Change: change, at: time.Now(), witnesses: witnesses.of(change.Cause)})
		r.wake.Raise()
	})
	return r
}

// Run records until ctx ends, then finishes what it can in a few seconds. The store must be synced.
func (r *Recorder) Run(ctx context.Context) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(yield+settle+time.Second, cancel) })
	defer r.announcing.Wait()

	// Another replica may be about to record, with its user, a change that came just before we started.
	if !kube.Sleep(ctx, settle) {
		return
	}
	persist(ctx, "catching up on history", r.catchUp)
	for expired := time.Now(); work.Err() == nil; {
		if next, found := r.next(); found {
			if len(next.witnesses) == 0 && !next.Initial {
				kube.Sleep(work, time.Until(next.at.Add(yield)))
			}
			persist(work, "recording a profile change", func(ctx context.Context) error { return r.record(ctx, next) })
			slog.Debug("history has the change", "profile", next.Name)
			continue
		}
		slog.Debug("history is up to date")
		if !r.wake.Wait(ctx, time.Hour) && !r.hasLive() {
			return
		}
		if time.Since(expired) > 24*time.Hour {
			expired = time.Now()
			persist(ctx, "expiring history", func(ctx context.Context) error { _, err := r.newest(ctx); return err })
		}
	}
}

func (r *Recorder) hasLive() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.live) > 0
}

// next puts live changes ahead of a long catch-up, but keeps each profile's own order.
func (r *Recorder) next() (pending, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.live) == 0 {
		for name, found := range r.found {
			delete(r.found, name)
			return found, true
		}
		return pending{}, false
	}
	next := r.live[0]
	if found, waiting := r.found[next.Name]; waiting {
		delete(r.found, next.Name)
		return found, true
	}
	r.live[0], r.live = pending{}, r.live[1:]
	return next, true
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

// announce logs a record and makes it an Event, once its user is settled.
func (r *Recorder) announce(ctx context.Context, record *records.Record) {
	record.User = records.UnknownUser
	if !record.Late && kube.Sleep(ctx, settle) {
		if stored, err := r.client.AppsV1().ControllerRevisions(r.namespace).Get(ctx, records.Name(record.Profile, record.Number), metav1.GetOptions{}); err == nil {
			if settled, err := records.Decode(stored); err == nil {
				record.User = settled.User
			}
		}
	}
	slog.Info("profile changed", "action", record.Action, "profile", record.Profile, "number", record.Number,
		"user", record.User, "changedAt", record.Time, "late", record.Late, "invalid", record.Invalid, "changes", record.Changes)

	about := corev1.ObjectReference{APIVersion: "v1", Namespace: r.namespace, Kind: record.Cause.Kind, Name: record.Cause.Name, UID: record.Cause.UID}
	if about.Name == "" {
		about = corev1.ObjectReference{APIVersion: "apps/v1", Namespace: r.namespace, Kind: "ControllerRevision", Name: records.Name(record.Profile, record.Number)}
	}
	reason := map[string]string{records.Create: "ProfileCreated", records.Update: "ProfileUpdated", records.Delete: "ProfileDeleted"}[record.Action]
	kube.Announce(ctx, r.client, about, corev1.EventTypeNormal, reason, record.Action+" "+record.Profile+" by "+record.User+": "+record.Summary())
}
