// Package lastuse remembers when each profile last shaped a pod.
package lastuse

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/kube"
)

const (
	stateKey = "last-use"
	version  = 1

	flushEvery = 2 * time.Second
	// precision bounds the writes: a profile in constant use is noted once in this long.
	precision = 5 * time.Minute
	// forgetAfter is how long the last use of a deleted profile is kept.
	forgetAfter = 365 * 24 * time.Hour
)

// Record is what is stored.
type Record struct {
	Version int `json:"version"`
	// Since is when tracking began. Nothing is known of use before it.
	Since    time.Time            `json:"since"`
	Profiles map[string]time.Time `json:"profiles"`
}

// IdleSince returns the start of the time in which the profile is known to have had no use.
func (r Record) IdleSince(profile string, created time.Time) time.Time {
	if last, used := r.Profiles[profile]; used {
		return last
	}
	if r.Since.IsZero() {
		return time.Now()
	}
	return slices.MaxFunc([]time.Time{r.Since, created}, time.Time.Compare)
}

// Read returns the stored record, which is empty if the server has never run.
func Read(ctx context.Context, state kube.State) (Record, error) {
	text, err := state.Read(ctx, stateKey)
	if err != nil {
		return Record{}, err
	}
	return parse(text)
}

func parse(text string) (Record, error) {
	record := Record{Version: version}
	if text != "" {
		if err := json.Unmarshal([]byte(text), &record); err != nil || record.Version != version {
			return Record{}, fmt.Errorf("key %s of ConfigMap %s is not a last-use record of version %d; upgrade podtailor, or remove the key to start afresh", stateKey, kube.StateName, version)
		}
	}
	if record.Profiles == nil {
		record.Profiles = map[string]time.Time{}
	}
	return record, nil
}

// Tracker notes uses in memory, and writes them outside the admission path.
type Tracker struct {
	State kube.State
	// Exists reports whether a profile of this name is known.
	Exists func(name string) bool

	mu    sync.Mutex
	noted map[string]time.Time
	saved bool
}

// Used notes that the profile shaped a pod just now.
func (t *Tracker) Used(profile string) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.noted[profile]) < precision {
		return
	}
	if t.noted == nil {
		t.noted = map[string]time.Time{}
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
	err := t.State.Update(ctx, stateKey, func(old string) (string, error) { return t.merge(old, noted) })
	if err != nil {
		slog.Error("could not store the last use of profiles", "error", err)
		t.mu.Lock()
		t.saved = false
		t.mu.Unlock()
	}
	return err == nil
}

func (t *Tracker) merge(old string, noted map[string]time.Time) (string, error) {
	record, err := parse(old)
	if err != nil {
		return "", err
	}
	if record.Since.IsZero() {
		record.Since = time.Now().UTC().Truncate(time.Second)
	}
	for name, at := range noted {
		if at = at.UTC().Truncate(time.Second); at.After(record.Profiles[name]) {
			record.Profiles[name] = at
		}
	}
	maps.DeleteFunc(record.Profiles, func(name string, at time.Time) bool { return time.Since(at) > forgetAfter && !t.Exists(name) })
	encoded, err := json.Marshal(record)
	return string(encoded), err
}
