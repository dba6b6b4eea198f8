package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
)

var selectPods = `SELECT (SELECT labels FROM node_kinds WHERE id = node_kind),
	(SELECT notes.note FROM notes WHERE id = pods.note), ` + strings.Join(podColumns, ", ") + " FROM pods "

// Pods yields the pods that start in the period and whose work has ended, oldest first. It reads a page at a time, so a
// slow reader keeps nothing open, and fetches the next page while the reader works through one.
func (d *DB) Pods(ctx context.Context, period usage.Period) usage.Source {
	return func(yield func(*usage.Pod, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		pages := make(chan []scanned)
		var failure error
		go func() {
			defer close(pages)
			failure = d.sendPages(ctx, period, pages)
		}()
		for page := range pages {
			for i := range page {
				pod, err := page[i].pod()
				if !yield(pod, err) || err != nil {
					return
				}
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

func (d *DB) sendPages(ctx context.Context, period usage.Period, pages chan<- []scanned) error {
	const pageSize = 1000
	const nextPage = "WHERE (start, uid) > ($1, $2) AND start < $3 AND stage > 0 ORDER BY start, uid LIMIT $4"
	start, uid, until := period.From.Unix(), "", cmp.Or(secondsOf(period.Until), math.MaxInt64)
	for {
		page, err := d.scan(ctx, make([]scanned, 0, pageSize), nextPage, start, uid, until, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		start, uid = page[len(page)-1].start, page[len(page)-1].UID
		select {
		case pages <- page:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Unfinished returns the pods whose records may yet change, which some collector was following.
func (d *DB) Unfinished(ctx context.Context) ([]*usage.Pod, error) {
	return d.query(ctx, "WHERE stage < 2")
}

// FromBefore returns the pods that a collector has recorded, though they started no later than the record began.
func (d *DB) FromBefore(ctx context.Context) ([]*usage.Pod, error) {
	return d.query(ctx, "WHERE start <= (SELECT began FROM record) AND is_partial = 0")
}

func (d *DB) query(ctx context.Context, condition string, arguments ...any) ([]*usage.Pod, error) {
	rows, err := d.scan(ctx, nil, condition, arguments...)
	pods := make([]*usage.Pod, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		pods[i], err = rows[i].pod()
	}
	if err != nil {
		return nil, err
	}
	return pods, nil
}

// scan appends the rows that meet the condition.
func (d *DB) scan(ctx context.Context, to []scanned, condition string, arguments ...any) (_ []scanned, err error) {
	rows, err := d.sql.QueryContext(ctx, selectPods+condition, arguments...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	var row scanned
	fields := row.fields()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		to = append(to, row)
	}
	return to, rows.Err()
}

// scanned is one row of selectPods.
type scanned struct {
	usage.Pod
	room                                              usage.Room
	job                                               usage.Job
	labels, note                                      sql.NullString
	ending                                            string
	stage, isPartial, wait, held                      int64
	start, created, scheduled, started, stopped, gone int64
	containers                                        []byte
}

func (s *scanned) fields() []any {
	return []any{
		&s.labels, &s.note,
		&s.UID, &s.stage, &s.isPartial, &s.start, &s.Name,
		&s.job.Namespace, &s.job.Profile, &s.Revision, &s.Runner, &s.job.Project, &s.job.Name, &s.URL, &s.Node,
		&s.created, &s.scheduled, &s.started, &s.stopped, &s.gone, &s.wait, &s.held,
		&s.ending, &s.Cause, &s.Waited,
		&s.MemRequest, &s.CPURequest, &s.room.Memory, &s.room.CPU,
		&s.containers,
	}
}

func (s *scanned) pod() (_ *usage.Pod, err error) {
	p := new(s.Pod)
	p.Rows, err = decodeContainers(s.containers, s.UID, s.job, s.start)
	if err != nil || len(p.Rows) == 0 {
		return nil, fmt.Errorf("the containers of pod %s in the record cannot be read; mend or delete its row", s.UID)
	}
	for i := range p.Rows {
		p.Rows[i].Room = s.room
	}
	p.Stage = usage.Stage(s.stage)
	p.IsPartial = s.isPartial == 1
	p.KnowsHeld = !p.IsPartial
	p.NodeLabels = usage.Pairs(s.labels.String)
	p.Note = usage.Pairs(s.note.String)
	p.Ending = podlife.Ending(s.ending)
	p.WaitSeconds, p.HeldSeconds = float64(s.wait), float64(s.held)
	p.Created, p.Scheduled, p.Started = timeOf(s.created), timeOf(s.scheduled), timeOf(s.started)
	p.Stopped, p.Gone = timeOf(s.stopped), timeOf(s.gone)
	return p, nil
}
