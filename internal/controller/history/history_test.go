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

func TestLiveChangesGoFirstButEachProfileKeepsItsOrder(t *testing.T) {
	change := func(name string, initial bool) pending {
		return pending{Change: cluster.Change{Name: name, Initial: initial}}
	}
	r := &Recorder{found: map[string]pending{"a": change("a", true), "b": change("b", true)}, live: []pending{change("c", false), change("b", false)}}
	var order []pending
	for next, found := r.next(); found; next, found = r.next() {
		order = append(order, next)
	}
	assert.Equal(t, []pending{change("c", false), change("b", true), change("b", false), change("a", true)}, order)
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
				assert.Equal(t, c.want, slices.Sorted(maps.Values(witnesses.of(cluster.Write{WriteID: write, Reviewed: true}))))
				assert.Empty(t, witnesses.of(cluster.Write{WriteID: write}), "the API server sends us no review of an unlabelled object")
			})
		})
	}
}
