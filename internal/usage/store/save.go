package store

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
)

// podColumns is in the order of valuesOf, and of scanned.fields.
var podColumns = strings.Fields(`
	uid stage is_partial start name
	namespace profile revision runner project job url node
	created scheduled started stopped gone wait_seconds held_seconds
	ending cause waited
	mem_request cpu_request mem_room cpu_room
	containers`)

// keyColumns come first in valuesOf, and are never read back.
var keyColumns = []string{"node_kind", "note", "name_key", "url_key", "job_key"}

// savePod adds a pod, or replaces a record of it that is no further on. So saving one twice does no harm.
var savePod = func() string {
	var parameters, updates []string
	columns := slices.Concat(keyColumns, podColumns)
	for i, column := range columns {
		parameters = append(parameters, fmt.Sprint("$", i+1))
		if column != "uid" {
			updates = append(updates, column+" = excluded."+column)
		}
	}
	return fmt.Sprintf(
		"INSERT INTO pods (%s) VALUES (%s) ON CONFLICT (uid) DO UPDATE SET %s WHERE pods.stage <= excluded.stage AND pods.stage < %d",
		strings.Join(columns, ", "),
		strings.Join(parameters, ", "),
		strings.Join(updates, ", "),
		usage.Final,
	)
}()

// Save stores all of the pods, or none.
func (d *DB) Save(ctx context.Context, pods []*usage.Pod) error {
	return d.write(ctx, func(tx *sql.Tx) error { return saveIn(ctx, tx, pods) })
}

func saveIn(ctx context.Context, tx *sql.Tx, pods []*usage.Pod) error {
	save, err := tx.PrepareContext(ctx, savePod)
	if err != nil {
		return err
	}
	defer func() { _ = save.Close() }() // The transaction reports what went wrong.
	for _, pod := range pods {
		values, err := valuesOf(pod)
		if err == nil {
			_, err = save.ExecContext(ctx, values...)
		}
		if err != nil {
			return err
		}
	}
	return saveShared(ctx, tx, pods)
}

// saveShared saves the texts that many pods have in common, once each.
func saveShared(ctx context.Context, tx *sql.Tx, pods []*usage.Pod) error {
	const saveKind = "INSERT INTO node_kinds (id, labels) VALUES ($1, $2) ON CONFLICT DO NOTHING"
	const saveNote = `INSERT INTO notes (id, note, last_start) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET last_start = excluded.last_start WHERE notes.last_start < excluded.last_start`
	kinds, lastStarts := map[string]bool{}, map[string]int64{}
	for _, pod := range pods {
		kinds[string(pod.NodeLabels)] = true
		lastStarts[string(pod.Note)] = max(lastStarts[string(pod.Note)], pod.Start().Unix())
	}
	// They go in a fixed order, so that two writers to PostgreSQL cannot each wait for a row of the other's.
	for _, labels := range slices.Sorted(maps.Keys(kinds)) {
		if _, err := tx.ExecContext(ctx, saveKind, keyOf(labels), storable(labels)); err != nil {
			return err
		}
	}
	for _, note := range slices.Sorted(maps.Keys(lastStarts)) {
		if _, err := tx.ExecContext(ctx, saveNote, keyOf(note), storable(note), lastStarts[note]); err != nil {
			return err
		}
	}
	return nil
}

// SaveContainers replaces what is stored of the pods' containers, even if the pods are final.
func (d *DB) SaveContainers(ctx context.Context, pods []*usage.Pod) error {
	return d.write(ctx, func(tx *sql.Tx) error {
		for _, pod := range pods {
			containers, err := encodeContainers(pod)
			if err == nil {
				_, err = tx.ExecContext(ctx, "UPDATE pods SET containers = $1 WHERE uid = $2", containers, pod.UID)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// keyOf hashes a text, so that a pod can refer to it with no query.
func keyOf(text string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // A hash takes any write.
	return int64(hash.Sum64() >> 1)
}

// valuesOf returns the parameters of savePod.
func valuesOf(p *usage.Pod) ([]any, error) {
	containers, err := encodeContainers(p)
	job, isPartial := p.Rows[0].Job, 0
	if p.IsPartial {
		isPartial = 1
	}
	return []any{
		keyOf(string(p.NodeLabels)), keyOf(string(p.Note)), shortKey(p.Name), shortKey(p.URL), jobKey(job),

		p.UID, int(p.Stage), isPartial, p.Start().Unix(), p.Name,
		storable(job.Namespace), storable(job.Profile), storable(p.Revision), p.Runner,
		storable(job.Project), storable(job.Name), storable(p.URL), p.Node,
		secondsOf(p.Created), secondsOf(p.Scheduled), secondsOf(p.Started), secondsOf(p.Stopped), secondsOf(p.Gone),
		int64(p.WaitSeconds), int64(p.HeldSeconds),
		string(p.Ending), storable(p.Cause), storable(p.Waited),
		p.MemRequest, p.CPURequest, p.Rows[0].Room.Memory, p.Rows[0].Room.CPU,
		containers,
	}, err
}

// storable replaces what PostgreSQL refuses in text. One such name would otherwise hold up every pod saved with it.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\ufffd"), "\ufffd")
}

func secondsOf(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.Unix()
}

func timeOf(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
