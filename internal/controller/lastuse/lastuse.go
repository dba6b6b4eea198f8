// Package lastuse remembers when each profile last shaped a pod.
package lastuse

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

const (
	flushEvery = 2 * time.Second
	// precision bounds the writes: a profile in constant use is noted once in this long.
	precision = 5 * time.Minute
	// forgetAfter is how long the last use of a deleted profile is kept.
	forgetAfter = 365 * 24 * time.Hour
)

// State is where the last uses are stored. kube.State is the real one.
type State interface {
	Update(ctx context.Context, key string, change func(old string) (string, error)) error
}

// Tracker notes uses in memory, and writes them outside the admission path.
type Tracker struct {
	state  State
	exists func(profile string) bool

	mu    sync.Mutex
	noted map[string]time.Time
	// saved is false while noted holds something that is yet to be written.
	saved bool
}

// NewTracker returns a Tracker that writes to state. exists reports whether a profile still exists, so that the last
// uses of deleted ones can be forgotten.
func NewTracker(state State, exists func(profile string) bool) *Tracker {
	return &Tracker{state: state, exists: exists, noted: map[string]time.Time{}}
}

// Used notes that the profile shaped a pod just now.
func (t *Tracker) Used(profile string) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.noted[profile]) < precision {
		return
	}
	t.noted[profile] = now
	t.saved = false
}

// Run stores the noted uses until ctx ends, and once more then. Every replica runs it.
func (t *Tracker) Run(ctx context.Context) {
	const retry = time.Minute
	for {
		pause := flushEvery
		stored := t.flush(ctx)
		if !stored {
			pause = retry
		}
		if !kube.Sleep(ctx, pause) {
			break
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushEvery)
	defer cancel()
	t.flush(last)
}

// flush stores the noted uses, if any is new. It returns false if that failed.
func (t *Tracker) flush(ctx context.Context) bool {
	t.mu.Lock()
	noted := maps.Clone(t.noted)
	saved := t.saved
	t.saved = true
	t.mu.Unlock()
	if saved {
		return true
	}
	err := t.state.Update(ctx, cluster.LastUseKey, func(old string) (string, error) { return t.merge(old, noted) })
	if err != nil {
		slog.Error("could not store the last use of profiles", "error", err)
		t.mu.Lock()
		t.saved = false
		t.mu.Unlock()
	}
	return err == nil
}

// merge adds the noted uses to the stored text, and keeps any later use that another replica has stored.
func (t *Tracker) merge(old string, noted map[string]time.Time) (string, error) {
	record, err := cluster.ParseLastUse(old)
	if err != nil {
		return "", err
	}
	if record.Since.IsZero() {
		record.Since = time.Now().UTC().Truncate(time.Second)
	}
	for name, at := range noted {
		at = at.UTC().Truncate(time.Second)
		if at.After(record.Profiles[name]) {
			record.Profiles[name] = at
		}
	}
	isLongGone := func(name string, at time.Time) bool { return time.Since(at) > forgetAfter && !t.exists(name) }
	maps.DeleteFunc(record.Profiles, isLongGone)
	encoded, err := json.Marshal(record)
	return string(encoded), err
}
