package collect

import (
	"context"
	"errors"
	"fmt"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store"
	"github.com/podtailor/podtailor/internal/usage/why"
)

// These let the API read the keeper's database.

// noting passes an error on, and has the file set aside if it shows damage.
func (k *keeper) noting(err error) error {
	if store.IsDamaged(err) {
		k.isDamaged.Store(true)
	}
	return err
}

// opened returns the database for a reader, or says why it is not open.
func (k *keeper) opened() (*store.DB, error) {
	if db := k.db.Load(); db != nil {
		return db, nil
	}
	if err := k.problems.of(theDatabase); err != nil {
		return nil, fmt.Errorf("it cannot use the database: %w", err)
	}
	return nil, errors.New("it is still starting")
}

// Coverage serves the API.
func (k *keeper) Coverage(ctx context.Context, period usage.Period) (usage.Coverage, error) {
	db, err := k.opened()
	if err != nil {
		return usage.Coverage{}, err
	}
	coverage, err := db.Coverage(ctx, period)
	if k.problems.of(theDatabase) != nil {
		coverage.Unsaved = k.backlog()
	}
	return coverage, k.noting(err)
}

// Pods serves the API.
func (k *keeper) Pods(ctx context.Context, period usage.Period) usage.Source {
	return func(yield func(*usage.Pod, error) bool) {
		db, err := k.opened()
		if err != nil {
			yield(nil, err)
			return
		}
		for pod, err := range db.Pods(ctx, period) {
			if !yield(pod, k.noting(err)) {
				return
			}
		}
	}
}

// Find serves why, and the jobs' pages.
func (k *keeper) Find(ctx context.Context, reference why.Reference) (pods []*usage.Pod, err error) {
	db, err := k.opened()
	switch {
	case err != nil:
	case reference.UID != "":
		pods, err = db.PodsWithUID(ctx, reference.UID)
	case reference.URL != "":
		pods, err = db.PodsAt(ctx, reference.URL)
	default:
		pods, err = db.PodsNamed(ctx, reference.Namespace, reference.Name)
	}
	for i, stored := range pods {
		if newer := k.inMemory(stored.UID); newer != nil && stored.Stage != usage.Final {
			pods[i] = withEarlier(newer, stored)
		}
	}
	// A job prints its link as it starts, and the database may not have it yet, or may be away.
	if newest := k.inMemory(reference.UID); len(pods) == 0 && newest != nil {
		return []*usage.Pod{newest}, nil
	}
	return pods, k.noting(err)
}

// inMemory returns the record of a pod that is being followed or waits to be saved, or nil.
func (k *keeper) inMemory(uid string) *usage.Pod {
	if followed := k.pods.snapshot(uid); followed != nil {
		return followed
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pending[uid]
}

// RunsBefore serves why, the jobs' pages and the events.
func (k *keeper) RunsBefore(ctx context.Context, pod *usage.Pod, count int) ([]*usage.Pod, error) {
	db, err := k.opened()
	if err != nil {
		return nil, err
	}
	pods, err := db.RunsBefore(ctx, pod, count)
	return pods, k.noting(err)
}
