package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// Shift is a span of time in which one collector was recording.
type Shift struct {
	// ID is chosen at random by that collector.
	ID              int64
	Began, LastSeen time.Time
}

// SaveShift adds a shift, or lengthens it.
func (d *DB) SaveShift(ctx context.Context, shift Shift) error {
	const save = "INSERT INTO shifts (id, began, last_seen) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET last_seen = $3"
	return d.exec(ctx, save, shift.ID, shift.Began.Unix(), shift.LastSeen.Unix())
}

// Origin is how the record began.
type Origin struct {
	Began time.Time
	// IsFilled is set once the ledger's runs from before then have been added.
	IsFilled bool
	// LastSeen is when a collector was last recording, or zero.
	LastSeen time.Time
}

// Origin says how the record began, and up to when it goes.
func (d *DB) Origin(ctx context.Context) (Origin, error) {
	const read = "SELECT began, is_filled, (SELECT COALESCE(MAX(last_seen), 0) FROM shifts) FROM record"
	var began, isFilled, lastSeen int64
	err := d.sql.QueryRowContext(ctx, read).Scan(&began, &isFilled, &lastSeen)
	return Origin{timeOf(began), isFilled == 1, timeOf(lastSeen)}, err
}

// MarkFilled notes that the ledger's runs have been added, so that it is done only once.
func (d *DB) MarkFilled(ctx context.Context) error {
	return d.exec(ctx, "UPDATE record SET is_filled = 1")
}

// Coverage says how complete the record is in the period.
func (d *DB) Coverage(ctx context.Context, period usage.Period) (c usage.Coverage, err error) {
	from, until := period.From.Unix(), cmp.Or(secondsOf(period.Until), math.MaxInt64)
	// The first condition on the stage lets the query use the index of unfinished pods.
	const read = "SELECT complete_since, is_filled, " +
		"(SELECT COUNT(*) FROM pods WHERE stage < 2 AND stage = 0 AND start + 0 >= $1 AND start + 0 < $2) FROM record"
	var covered, isFilled int64
	if err := d.sql.QueryRowContext(ctx, read, from, until).Scan(&covered, &isFilled, &c.Live); err != nil {
		return c, err
	}
	c.CompleteSince, c.IsFilling = timeOf(covered), isFilled == 0

	shifts, err := d.sql.QueryContext(ctx, "SELECT began, last_seen FROM shifts ORDER BY began")
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, shifts.Close()) }()
	for shifts.Next() {
		var began, lastSeen int64
		if err := shifts.Scan(&began, &lastSeen); err != nil {
			return c, err
		}
		if began > covered && began > from && covered < until {
			c.Gaps = append(c.Gaps, usage.Period{From: timeOf(covered), Until: timeOf(began)})
		}
		covered = max(covered, lastSeen)
	}
	return c, shifts.Err()
}
