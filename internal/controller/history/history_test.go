package history

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// recordOf describes a change to this text, which is read as a Secret's. No text is a deletion.
func recordOf(t *testing.T, text, key string, last *records.Record) *records.Record {
	change, seals := pending{Change: cluster.Change{Name: "p"}}, records.Seals{}
	if text != "" {
		change.Entry = profiles.ReadFile("", []byte("name: p\nallowed_namespaces: [ci]\n"+text), profiles.FileOptions{Secret: true}).Sources[0].Entries[0]
	}
	if change.profile() != nil {
		seals = sealWith([]byte(key), change.profile())
	}
	record, err := describe(change, seals, last)
	require.NoError(t, err)
	return record
}

func TestWhatARecordSays(t *testing.T) {
	const first = "max_cpu: 1\nsecrets: {A: hunter2}"
	created := recordOf(t, first, "key", &records.Record{Action: records.Delete})
	assert.Equal(t, records.Create, created.Action)
	stored, err := created.Object(nil)
	require.NoError(t, err)
	assert.NotContains(t, string(stored.Data.Raw), "hunter2")

	for name, c := range map[string]struct{ text, key, action, summary string }{
		"an edit":               {"max_cpu: 2\nsecrets: {A: hunter2}", "key", records.Update, "max_cpu: 1 -> 2"},
		"a new secret value":    {"max_cpu: 1\nsecrets: {A: other}", "key", records.Update, "secrets[A]: (hidden) -> (hidden)"},
		"a deletion":            {"", "key", records.Delete, "name: p -> (unset)"},
		"an invalid edit":       {"max_cpu: x", "key", records.Update, "max_cpu: 1 -> (unset)"},
		"another spelling":      {"max_cpu: 1000m\nsecrets: {A: hunter2}", "key", "", ""},
		"a new key for sealing": {first, "new key", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			record := recordOf(t, c.text, c.key, created)
			if c.action == "" {
				assert.Nil(t, record)
				return
			}
			assert.Equal(t, c.action, record.Action)
			assert.Contains(t, record.Summary(), c.summary)
			assert.Equal(t, name == "an invalid edit", record.Invalid)
		})
	}
}

func TestARecordIsNeverDatedBeforeTheOneItFollows(t *testing.T) {
	ahead := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) // Another replica's clock is fast.
	record := recordOf(t, "max_cpu: 1", "key", &records.Record{Action: records.Delete, Time: ahead})
	assert.Equal(t, ahead, record.Time)
}

func TestARecordShowsWhatSecretsReferTo(t *testing.T) {
	const before, after = "secrets: {A: {secret: staging, key: k}, B: 'hunter2{{secret:B}}'}", "secrets: {A: {secret: prod, key: k}, B: 'hunter2{{secret:B}}'}"
	stored, err := recordOf(t, before, "key", &records.Record{Action: records.Delete}).Object(nil)
	require.NoError(t, err)
	assert.NotContains(t, string(stored.Data.Raw), "hunter2")
	last, err := records.Decode(stored)
	require.NoError(t, err)
	assert.Equal(t, "(hidden){{secret:B}}", last.Shown().Values()["secrets[B]"])
	for _, key := range []string{"key", "another key"} {
		assert.Equal(
			t,
			"secrets[A]: {secret: staging, key: k} -> {secret: prod, key: k}",
			recordOf(t, after, key, last).Summary(),
		)
	}

	last.Secrets, last.Revision = nil, "" // As the first release wrote it.
	assert.Nil(t, recordOf(t, before, "key", last), "an upgrade invents no change")
	assert.Equal(t, "secrets[A]: (hidden) -> {secret: prod, key: k}", recordOf(t, after, "key", last).Summary())
}

func TestAFullBacklogMergesAProfilesChangesAndMarksTheGap(t *testing.T) {
	b := &backlog{waiting: map[string][]pending{}}
	for _, version := range []string{"1", "2", "3", "4", "5"} {
		b.add(
			pending{
				Change: cluster.Change{
					Name:  "p",
					Size:  maxBacklogSize / 3,
					Cause: cluster.Write{ResourceVersion: version},
				},
				at: time.Now(),
			},
		)
	}
	assert.Equal(t, map[string]string{"p": "5"}, b.report().Newest)
	var order []string
	for change, waiting := b.next("p"); waiting > 0; change, waiting = b.next("p") {
		order = append(order, change.Cause.ResourceVersion+map[bool]string{true: " after a gap"}[change.gap])
		b.done("p")
	}
	assert.Equal(t, []string{"1", "2", "5 after a gap"}, order)
	assert.Zero(t, b.len()+b.size)
}

func TestARecordThatIsTooLargeIsAbridged(t *testing.T) {
	record := recordOf(t, "description: "+strings.Repeat("x", 900_000), "key", &records.Record{Action: records.Delete})
	stored, err := record.Object(nil)
	require.NoError(t, err)
	read, err := records.Decode(stored)
	require.NoError(t, err)
	assert.True(t, read.Abridged)
	assert.Len(t, read.State.Description, 900_000)
}

func TestWhoIsNamedForAWrite(t *testing.T) {
	write := cluster.WriteID{UID: "u", Replaces: "1"}
	for name, c := range map[string]struct {
		saw  func(*Witnesses)
		want []string
	}{
		"the user who was seen":        {func(w *Witnesses) { w.Saw(write, "one") }, []string{"one"}},
		"both of two":                  {func(w *Witnesses) { w.Saw(write, "one"); w.Saw(write, "two") }, []string{"one", "two"}},
		"nobody for another write":     {func(w *Witnesses) { w.Saw(cluster.WriteID{UID: "u", Replaces: "2"}, "one") }, nil},
		"nobody who was seen long ago": {func(w *Witnesses) { w.Saw(write, "one"); time.Sleep(sightingLife + time.Second) }, nil},
		"unknown too, once a sighting was dropped": {
			func(w *Witnesses) { w.Saw(write, "one"); w.Saw(write, strings.Repeat("x", longestUser+1)) }, []string{"one", records.UnknownUser},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var witnesses Witnesses
				c.saw(&witnesses)
				assert.Equal(
					t,
					c.want,
					slices.Sorted(maps.Values(witnesses.of(cluster.Write{WriteID: write, Reviewed: true}))),
				)
				assert.Empty(
					t,
					witnesses.of(cluster.Write{WriteID: write}),
					"the API server sends us no review of an unlabelled object",
				)
			})
		})
	}
}

func TestWhatStartUpFoundIsReportedOnceItHasWaitedLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &backlog{waiting: map[string][]pending{}}
		b.add(pending{Change: cluster.Change{Name: "p", Initial: true}, at: time.Now()})
		assert.True(t, b.report().IsEmpty())
		time.Sleep(records.TooLong + time.Second)
		assert.Equal(t, 1, b.report().Found)
		assert.Empty(t, b.report().Newest)
	})
}

func TestWhichReplicasANewOneWaitsFor(t *testing.T) {
	now := time.Now()
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	recorder, waitingSince := &Recorder{started: ago(30)}, ago(20)
	for name, c := range map[string]struct {
		other records.Backlog
		want  bool
	}{
		"one with a change from before the start":   {records.Backlog{Changes: 1, Started: ago(60), Oldest: ago(40), Seen: now}, true},
		"one that saw a write just after the start": {records.Backlog{Changes: 1, Started: ago(60), Oldest: ago(29), Seen: now}, true},
		"not one with only later changes":           {records.Backlog{Changes: 1, Started: ago(60), Oldest: ago(10), Seen: now}, false},
		"not a younger one, which is waiting too":   {records.Backlog{Changes: 1, Started: ago(29), Oldest: ago(28), Seen: now}, false},
		"not one with no change":                    {records.Backlog{Found: 1, Started: ago(60), Seen: now}, false},
		"not a dead one":                            {records.Backlog{Changes: 1, Started: ago(60), Oldest: ago(40), Seen: ago(40)}, false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, recorder.mustAwait(c.other, waitingSince)) })
	}
}
