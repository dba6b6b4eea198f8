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

// Restore adds the pods of an export, and returns how many it has read. A pod is never added twice, so it is safe
// to run again.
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

// restoreBatch saves the pods, in place of the poorer records that a new database has of them: a partial pod that
// begins with one of their runs, or the pod itself if it had finished before the record began.
func (d *DB) restoreBatch(ctx context.Context, pods []*usage.Pod) error {
	const deletePartial = "DELETE FROM pods WHERE start = $1 AND is_partial = 1 AND uid LIKE $2"
	const deleteUnwatched = "DELETE FROM pods WHERE uid = $1 AND gone > 0 AND gone <= (SELECT began FROM record)"
	return d.write(ctx, func(tx *sql.Tx) error {
		for _, pod := range pods {
			_, err := tx.ExecContext(ctx, deleteUnwatched, pod.UID)
			for i := 0; i < len(pod.Rows) && err == nil; i++ {
				endsInSerial := fmt.Sprintf("%%-%x", pod.Rows[i].Serial)
				_, err = tx.ExecContext(ctx, deletePartial, pod.Rows[i].Start.Unix(), endsInSerial)
			}
			if err != nil {
				return err
			}
		}
		return saveIn(ctx, tx, pods)
	})
}
