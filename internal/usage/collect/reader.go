package collect

import (
	"context"
	"errors"
	"fmt"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store"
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
