package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/podtailor/podtailor/internal/usage"
)

// PartialUID returns a UID for a pod that was pieced together from the ledger, given its first run.
func PartialUID(first usage.Row) string {
	job := first.ID()
	return fmt.Sprintf("partial-%x-%x-%x", job[:6], first.Start.Unix(), first.Serial)
}

// Restore adds the pods of an export, and returns how many it has read. A pod that is there already stays as it is, so
// it is safe to run again.
func (d *DB) Restore(ctx context.Context, pods usage.Source) (count int, err error) {
	origin, err := d.Origin(ctx)
	if err != nil {
		return 0, err
	}
	// The partial pods must be there, so that the whole ones can take their place.
	if !origin.IsFilled {
		return 0, errors.New("a collector has to prepare the database first; start one, and try again in a minute")
	}
	const batchSize = 500
	var batch []*usage.Pod
	for pod, err := range pods {
		if err != nil {
			return count, err
		}
		if pod.UID == "" || !pod.KnowsHeld && !pod.IsPartial {
			return count, errors.New("a row lacks pod or held_seconds; restore a file that the collector exported")
		}
		if pod.Gone.IsZero() && !pod.IsPartial {
			pod.Stage = usage.Presumed // It was still stopping, so a collector may know more.
		}
		batch = append(batch, pod)
		if len(batch) < batchSize {
			continue
		}
		if err := d.restoreBatch(ctx, batch); err != nil {
			return count, err
		}
		count += len(batch)
		batch = nil
	}
	return count + len(batch), d.restoreBatch(ctx, batch)
}

// restoreBatch saves the pods, and deletes each partial pod that begins with one of their runs.
func (d *DB) restoreBatch(ctx context.Context, pods []*usage.Pod) error {
	return d.write(ctx, func(tx *sql.Tx) error {
		deletePartial, err := tx.PrepareContext(ctx, "DELETE FROM pods WHERE start = $1 AND is_partial = 1 AND uid LIKE $2")
		if err != nil {
			return err
		}
		defer func() { _ = deletePartial.Close() }() // The transaction reports what went wrong.
		for _, pod := range pods {
			for _, row := range pod.Rows {
				endsInSerial := fmt.Sprintf("%%-%x", row.Serial)
				if _, err := deletePartial.ExecContext(ctx, row.Start.Unix(), endsInSerial); err != nil {
					return err
				}
			}
		}
		return saveIn(ctx, tx, pods)
	})
}
