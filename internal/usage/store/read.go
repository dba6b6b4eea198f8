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

var selectPods = "SELECT (SELECT labels FROM node_kinds WHERE id = node_kind), " + strings.Join(
	podColumns,
	", ",
) + " FROM pods "

// Pods yields the pods that start in the period and whose work has ended, oldest first. It reads a page at a time, so a
// slow reader keeps nothing open.
func (d *DB) Pods(ctx context.Context, period usage.Period) usage.Source {
	const pageSize = 2000
	const nextPage = "WHERE start >= $1 AND (start > $1 OR uid > $2) AND start < $3 AND stage > 0 ORDER BY start, uid LIMIT $4"
	return func(yield func(*usage.Pod, error) bool) {
		start, uid, until := period.From.Unix(), "", cmp.Or(secondsOf(period.Until), math.MaxInt64)
		for {
			page, err := d.query(ctx, nextPage, start, uid, until, pageSize)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, pod := range page {
				if !yield(pod, nil) {
					return
				}
				start, uid = pod.Start().Unix(), pod.UID
			}
			if len(page) < pageSize {
				return
			}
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

func (d *DB) query(ctx context.Context, condition string, arguments ...any) (pods []*usage.Pod, err error) {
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
		pod, err := row.pod()
		if err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	return pods, rows.Err()
}

// scanned is one row of selectPods.
type scanned struct {
	usage.Pod
	job                                               usage.Job
	labels                                            sql.NullString
	ending                                            string
	stage, isPartial, wait, held                      int64
	start, created, scheduled, started, stopped, gone int64
	containers                                        sql.RawBytes
}

func (s *scanned) fields() []any {
	return []any{
		&s.labels,
		&s.UID,
		&s.stage,
		&s.isPartial,
		&s.start,
		&s.Name,
		&s.job.Namespace,
		&s.job.Profile,
		&s.Revision,
		&s.Runner,
		&s.job.Project,
		&s.job.Name,
		&s.URL,
		&s.Node,
		&s.created,
		&s.scheduled,
		&s.started,
		&s.stopped,
		&s.gone,
		&s.wait,
		&s.held,
		&s.ending,
		&s.Cause,
		&s.MemRequest,
		&s.CPURequest,
		&s.containers,
	}
}

func (s *scanned) pod() (_ *usage.Pod, err error) {
	p := new(s.Pod)
	p.Rows, err = decodeContainers(s.containers, s.UID, s.job, s.start)
	if err != nil || len(p.Rows) == 0 {
		return nil, fmt.Errorf("the containers of pod %s in the record cannot be read; mend or delete its row", s.UID)
	}
	p.Stage = usage.Stage(s.stage)
	p.IsPartial = s.isPartial == 1
	p.KnowsHeld = !p.IsPartial
	p.NodeLabels = usage.Pairs(s.labels.String)
	p.Ending = podlife.Ending(s.ending)
	p.WaitSeconds, p.HeldSeconds = float64(s.wait), float64(s.held)
	p.Created, p.Scheduled, p.Started = timeOf(s.created), timeOf(s.scheduled), timeOf(s.started)
	p.Stopped, p.Gone = timeOf(s.stopped), timeOf(s.gone)
	return p, nil
}
