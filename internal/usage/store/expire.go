package store

import (
	"context"
	"database/sql"
	"time"
)

// oldestAtOnce bounds the pods that one transaction deletes, so that it is short, and its log fits a full disk.
const oldestAtOnce = 500

// Expire deletes the pods that started before the time.
func (d *DB) Expire(ctx context.Context, before time.Time) error {
	for {
		dropped, err := d.DropOldest(ctx, before)
		if err != nil {
			return err
		}
		if dropped == 0 {
			break
		}
	}
	return d.write(ctx, func(tx *sql.Tx) error {
		if err := raiseCompleteSince(ctx, tx, before.Unix()); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "DELETE FROM shifts WHERE last_seen < (SELECT complete_since FROM record)")
		if err == nil {
			_, err = tx.ExecContext(ctx, "DELETE FROM notes WHERE last_start < (SELECT MIN(start) FROM pods)")
		}
		return err
	})
}

// DropOldest deletes a few hundred of the oldest pods, if they started before the time, and returns how many.
func (d *DB) DropOldest(ctx context.Context, before time.Time) (dropped int64, err error) {
	const oldest = "FROM pods WHERE start < $1 AND stage >= 2 ORDER BY start LIMIT $2"
	err = d.write(ctx, func(tx *sql.Tx) error {
		var last sql.NullInt64
		const newestOfThem = "SELECT MAX(start) FROM (SELECT start " + oldest + ") AS oldest"
		err := tx.QueryRowContext(ctx, newestOfThem, before.Unix(), oldestAtOnce).Scan(&last)
		if err != nil || !last.Valid {
			return err
		}
		result, err := tx.ExecContext(
			ctx,
			"DELETE FROM pods WHERE uid IN (SELECT uid "+oldest+")",
			before.Unix(),
			oldestAtOnce,
		)
		if err != nil {
			return err
		}
		dropped, _ = result.RowsAffected() // Both drivers know it.
		return raiseCompleteSince(ctx, tx, last.Int64+1)
	})
	return dropped, err
}

func raiseCompleteSince(ctx context.Context, tx *sql.Tx, since int64) error {
	_, err := tx.ExecContext(ctx, "UPDATE record SET complete_since = $1 WHERE complete_since < $1", since)
	return err
}
