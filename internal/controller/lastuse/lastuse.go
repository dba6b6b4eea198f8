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

// State is where the record is kept.
type State interface {
	Update(ctx context.Context, key string, change func(old string) (string, error)) error
}

// Tracker notes uses in memory, and writes them outside the admission path.
type Tracker struct {
	state  State
	exists func(profile string) bool

	mu    sync.Mutex
	noted map[string]time.Time
	saved bool
}

// NewTracker takes a function that reports whether a profile of some name is known.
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
	t.noted[profile], t.saved = now, false
}

// Run writes until ctx ends, and once more then. Every replica runs it.
func (t *Tracker) Run(ctx context.Context) {
	const retry = time.Minute
	for running := true; running; {
		pause := flushEvery
		if !t.flush(ctx) {
			pause = retry
		}
		running = kube.Sleep(ctx, pause)
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushEvery)
	defer cancel()
	t.flush(last)
}

func (t *Tracker) flush(ctx context.Context) bool {
	t.mu.Lock()
	noted, saved := maps.Clone(t.noted), t.saved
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
	maps.DeleteFunc(
		record.Profiles,
		func(name string, at time.Time) bool { return time.Since(at) > forgetAfter && !t.exists(name) },
	)
	encoded, err := json.Marshal(record)
	return string(encoded), err
}
