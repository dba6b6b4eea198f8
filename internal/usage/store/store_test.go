package store_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/postgres"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
)

var began = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func minute(count int) time.Time { return began.Add(time.Duration(count) * time.Minute) }

// database is an empty database of either kind.
type database struct {
	opener interface {
		Open(context.Context, time.Time) (*store.DB, error)
	}
	// driver and address reach it as a user of SQL would.
	driver, address string
}

func (d database) open(t *testing.T) *store.DB {
	db, err := d.opener.Open(t.Context(), began)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // The test may have closed it.
	return db
}

// suite holds for SQLite and for PostgreSQL alike.
var suite = map[string]func(*testing.T, database){
	"every field comes back, also after a restart": everyFieldComesBack,
	"a record never goes back a stage":             recordsOnlyAdvance,
	"a period has its pods, each once":             periodsHaveTheirPods,
	"text that no database takes holds up no pod":  badTextIsStored,
	"gaps are the times between shifts":            gapsLieBetweenShifts,
	"old pods expire, and the coverage says so":    oldPodsExpire,
	"a newer format is left alone":                 newerFormatIsRefused,
	"a backup takes the place of partial pods":     backupIsRestored,
	"a pod is found by its UID, name, URL and job": podsAreFound,
}

func TestSQLite(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "record.db")
			test(t, database{store.SQLite(path), "sqlite", path})
		})
	}
}

func TestPostgreSQL(t *testing.T) {
	server, err := postgres.Start(t.TempDir())
	if errors.Is(err, tools.ErrNoConda) {
		testkit.LeaveOut(t, err.Error())
	}
	require.NoError(t, err)
	defer func() { assert.NoError(t, server.Stop()) }()
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			address, err := server.NewDatabase()
			require.NoError(t, err)
			opener, err := store.ParsePostgres(address)
			require.NoError(t, err)
			test(t, database{opener, "pgx", address})
		})
	}
}

// podsEachMinute returns pods that start a minute apart, from when the record began.
func podsEachMinute(count int) (pods []*usage.Pod) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		pods = append(pods, testkit.RecordedPod(random, minute(i)))
	}
	return pods
}

func all(t *testing.T, db *store.DB) []*usage.Pod {
	return testkit.PodsOf(t, db.Pods(t.Context(), usage.Period{}))
}

func everyFieldComesBack(t *testing.T, d database) {
	db, pods := d.open(t), podsEachMinute(200)
	require.NoError(t, db.Save(t.Context(), pods))
	require.NoError(t, db.Save(t.Context(), pods))
	require.NoError(t, db.Close())
	assert.Equal(t, pods, all(t, d.open(t)))
}

func recordsOnlyAdvance(t *testing.T, d database) {
	db, pod := d.open(t), podsEachMinute(1)[0]
	save := func(stage usage.Stage, cause string) (causes []string) {
		pod.Stage, pod.Cause = stage, cause
		require.NoError(t, db.Save(t.Context(), []*usage.Pod{pod}))
		for _, stored := range all(t, db) {
			causes = append(causes, stored.Cause)
		}
		return causes
	}
	assert.Empty(t, save(usage.Live, "live"), "no report counts a pod that is at work")
	assert.Equal(t, []string{"ended"}, save(usage.Ended, "ended"))
	assert.Equal(t, []string{"ended"}, save(usage.Live, "a slower collector's"))
	unfinished, err := db.Unfinished(t.Context())
	require.NoError(t, err)
	assert.Len(t, unfinished, 1)
	assert.Equal(t, []string{"presumed"}, save(usage.Presumed, "presumed"))
	assert.Equal(t, []string{"final"}, save(usage.Final, "final"))
	assert.Equal(t, []string{"final"}, save(usage.Final, "a later collector's, which measured nothing"))
}

func periodsHaveTheirPods(t *testing.T, d database) {
	db, random := d.open(t), rand.New(rand.NewPCG(3, 4))
	// More start in one second than a page holds.
	var pods []*usage.Pod
	for i := range 4500 {
		pods = append(pods, testkit.RecordedPod(random, minute(i/2100)))
	}
	require.NoError(t, db.Save(t.Context(), pods))
	for period, want := range map[usage.Period]int{
		{}: 4500, {From: minute(1)}: 2400, {Until: minute(1)}: 2100, {From: minute(1), Until: minute(2)}: 2100,
	} {
		found := testkit.PodsOf(t, db.Pods(t.Context(), period))
		assert.Len(t, found, want, period)
		assert.Len(t, slices.CompactFunc(found, func(a, b *usage.Pod) bool { return a.UID == b.UID }), want, period)
	}
}

func badTextIsStored(t *testing.T, d database) {
	db, pods := d.open(t), podsEachMinute(2)
	pods[0].Cause = "a\x00b\xffc"
	require.NoError(t, db.Save(t.Context(), pods))
	assert.Equal(t, "a\ufffdb\ufffdc", all(t, db)[0].Cause)
}

func gapsLieBetweenShifts(t *testing.T, d database) {
	db := d.open(t)
	for id, span := range [][2]int{{0, 10}, {5, 20}, {30, 31}, {50, 60}} {
		require.NoError(
			t,
			db.SaveShift(t.Context(), store.Shift{ID: int64(id), Began: minute(span[0]), LastSeen: minute(span[1])}),
		)
	}
	require.NoError(t, db.SaveShift(t.Context(), store.Shift{ID: 2, Began: minute(30), LastSeen: minute(40)}))
	first := usage.Period{From: minute(20), Until: minute(30)}
	second := usage.Period{From: minute(40), Until: minute(50)}
	for period, want := range map[usage.Period][]usage.Period{
		{}: {first, second}, {Until: minute(25)}: {first}, {From: minute(35)}: {second}, {From: minute(55)}: nil,
	} {
		coverage, err := db.Coverage(t.Context(), period)
		require.NoError(t, err)
		assert.Equal(t, usage.Coverage{CompleteSince: began, Gaps: want, IsFilling: true}, coverage, period)
	}
}

func oldPodsExpire(t *testing.T, d database) {
	db, pods := d.open(t), podsEachMinute(1300)
	pods[0].Stage = usage.Live
	require.NoError(t, db.Save(t.Context(), pods))
	require.NoError(t, db.Expire(t.Context(), minute(1200)))
	assert.Equal(t, pods[1200:], all(t, db))
	coverage, err := db.Coverage(t.Context(), usage.Period{})
	require.NoError(t, err)
	assert.Equal(t, minute(1200), coverage.CompleteSince)
	assert.Equal(t, 1, coverage.Live, "a pod that is still at work stays")
}

func newerFormatIsRefused(t *testing.T, d database) {
	require.NoError(t, d.open(t).Close())
	direct, err := sql.Open(d.driver, d.address)
	require.NoError(t, err)
	defer direct.Close()
	var version int
	require.NoError(t, direct.QueryRow("SELECT MAX(version_id) FROM format_versions").Scan(&version))
	assert.Equal(t, store.Version, version)
	_, err = direct.Exec("INSERT INTO format_versions (version_id, is_applied) VALUES ($1, true)", store.Version+1)
	require.NoError(t, err)
	_, err = d.opener.Open(t.Context(), began)
	assert.ErrorIs(t, err, store.ErrNewer)
}

func backupIsRestored(t *testing.T, d database) {
	db, pods := d.open(t), podsEachMinute(700)
	var backup bytes.Buffer
	require.NoError(t, runsfile.Write(&backup, testkit.SourceOf(pods[:699]...)))
	restore := func() (int, error) {
		file, err := runsfile.Open("backup", bytes.NewReader(backup.Bytes()), 0)
		require.NoError(t, err)
		return db.Restore(t.Context(), file.Pods())
	}
	_, err := restore()
	require.ErrorContains(t, err, "a collector has to prepare the database first")

	// The new record has the last two pods from the ledger, and the backup has only one of those.
	var partial []*usage.Pod
	for _, pod := range pods[698:] {
		rows := pod.Rows[len(pod.Rows)-1:]
		partial = append(
			partial,
			&usage.Pod{UID: store.PartialUID(rows[0]), Rows: rows, IsPartial: true, Stage: usage.Final},
		)
	}
	// The first had finished before the record began, and its node was gone by then.
	unwatched := *pods[0]
	unwatched.NodeLabels, unwatched.Gone = "", began
	require.NoError(t, db.Save(t.Context(), append(partial, &unwatched)))
	require.NoError(t, db.MarkFilled(t.Context()))
	for range 2 {
		count, err := restore()
		require.NoError(t, err)
		assert.Equal(t, 699, count)
	}
	restored := all(t, db)
	require.Len(t, restored, 700)
	assert.Equal(t, pods[:699], restored[:699])
	assert.Equal(t, partial[1].UID, restored[699].UID)

	_, err = db.Restore(t.Context(), testkit.SourceOf(&usage.Pod{Rows: pods[0].Rows}))
	assert.ErrorContains(t, err, "restore a file that the collector exported")
}

func TestAnErrorNeverQuotesThePassword(t *testing.T) {
	for _, address := range []string{
		"postgres://user:hunter2@host:port/db", "postgres://user:hun%ter2@host/db", "postgres://user:12/hunter2@host/db",
		"postgres://user:12#hunter2@host/db", "postgres://user:hun@ter2@host/db", "postgres://user:12?hunter2@host/db", "host=a password='hunter2", "mysql://user:hunter2@host/db",
	} {
		_, err := store.ParsePostgres(address)
		require.Error(t, err, address)
		assert.NotContains(t, err.Error(), "ter2")
	}
}

func podsAreFound(t *testing.T, d database) {
	db, pods := d.open(t), podsEachMinute(8)
	for i, pod := range pods {
		pod.Name = fmt.Sprint("pod-", i)
		pod.URL = fmt.Sprint("https://example.com/", i/2)
		pod.Ending = podlife.EndedFinished
		pod.Created = pod.Started
		for r := range pod.Rows {
			pod.Rows[r].Project, pod.Rows[r].Name = "x'); --", "test"
		}
	}
	// These two names have the same hash.
	pods[0].Name, pods[1].Name = "plumless", "buckeroo"
	pods[2].Ending = podlife.EndedNeverStarted
	pods[3].Stage = usage.Live
	pods[4].Stage, pods[4].Ending = usage.Live, podlife.EndedOOMKilled
	require.NoError(t, db.Save(t.Context(), pods))
	uidsOf := func(found []*usage.Pod, err error) (uids []string) {
		require.NoError(t, err)
		for _, pod := range found {
			uids = append(uids, pod.UID)
		}
		return uids
	}
	assert.Equal(t, []string{pods[3].UID}, uidsOf(db.PodsWithUID(t.Context(), pods[3].UID)))
	assert.Empty(t, uidsOf(db.PodsWithUID(t.Context(), "' OR 1=1 --\x00")))
	assert.Equal(t, []string{pods[0].UID}, uidsOf(db.PodsNamed(t.Context(), "", "plumless")))
	assert.Equal(t, []string{pods[1].UID}, uidsOf(db.PodsNamed(t.Context(), "ci", "buckeroo")))
	assert.Empty(t, uidsOf(db.PodsNamed(t.Context(), "other", "buckeroo")))
	assert.Equal(t, []string{pods[7].UID, pods[6].UID}, uidsOf(db.PodsAt(t.Context(), "https://example.com/3")))
	assert.Equal(t, []string{pods[1].UID, pods[4].UID, pods[5].UID}, uidsOf(db.RunsBefore(t.Context(), pods[6], 3)))
	pods[6].Rows[0].Project = "another"
	assert.Empty(t, uidsOf(db.RunsBefore(t.Context(), pods[6], 3)))

	// Expiry drops only the notes that no pod has any longer.
	require.NoError(t, db.Expire(t.Context(), minute(7)))
	kept, err := db.PodsWithUID(t.Context(), pods[3].UID)
	require.NoError(t, err)
	assert.Equal(t, pods[3].Note, kept[0].Note)
}
