package history

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/cluster/records"
)

func TestOneReplica(t *testing.T) {
	inWorlds(t, map[string]func(*world){
		"records and announces each change in order": func(w *world) {
			r := w.start()
			r.reviews("ann", w.write("p", "max_cpu: 1"))
			r.reviews("bob", w.write("p", "max_cpu: 2"))
			r.reviews("cy", w.remove("p"))
			w.rest()
			assert.Equal(w, []string{"1 create by ann", "2 update by bob", "3 delete by cy"}, w.history("p"))
			assert.ElementsMatch(w, []string{
				"ProfileCreated on ConfigMap: runner_profile.create p by ann: max_cpu: (unset) -> 1, name: (unset) -> p",
				"ProfileUpdated on ConfigMap: runner_profile.update p by bob: max_cpu: 1 -> 2",
				"ProfileDeleted on ConfigMap: runner_profile.delete p by cy: max_cpu: 2 -> (unset), name: p -> (unset)",
			}, w.events())
			assert.Zero(w, r.Backlog())
		},
		"records nothing for a write that changes nothing": func(w *world) {
			r := w.start()
			r.reviews("ann", w.write("p", "max_cpu: 1"))
			r.reviews("bob", w.write("p", "max_cpu: 1000m"))
			w.rest()
			assert.Equal(w, []string{"1 create by ann"}, w.history("p"))
		},
		"records that a secret's value changed": func(w *world) {
			r := w.start()
			r.sees(w.write("p", "allowed_namespaces: [ci], secrets: {A: '{{secret:ONE}}'}"))
			r.sees(w.write("p", "allowed_namespaces: [ci], secrets: {A: '{{secret:TWO}}'}"))
			w.rest()
			stored := w.records("p")
			require.Len(w, stored, 2)
			assert.True(w, sealChanged(stored[0].Seals, stored[1].Seals, "A"))
		},
		"retries a profile that fails, and lets it hold up no other": func(w *world) {
			r := w.start()
			w.archive.refuse("stuck")
			r.reviews("ann", w.write("stuck", "max_cpu: 1"))
			r.reviews("bob", w.write("p", "max_cpu: 1"))
			w.rest()
			assert.Equal(w, []string{"1 create by bob"}, w.history("p"))
			require.Len(w, w.backlogs(), 1)
			assert.Equal(w, map[string]string{"stuck": "1"}, w.backlogs()[0].Newest)

			w.archive.refuse("")
			w.pass(time.Minute)
			assert.Equal(w, []string{"1 create by ann"}, w.history("stuck"))
			assert.Empty(w, w.backlogs())
		},
		"records what is waiting before it stops": func(w *world) {
			r := w.start()
			r.sees(w.write("p", "max_cpu: 1"))
			r.stop()
			assert.Equal(w, []string{"1 create by unknown"}, w.history("p"))
			assert.Len(w, w.events(), 1)
		},
	})
}

func TestTwoReplicas(t *testing.T) {
	inWorlds(t, map[string]func(*world){
		"leave the record to the one that saw the user": func(w *world) {
			blind, witness := w.start(), w.start()
			change := w.write("p", "max_cpu: 1")
			blind.sees(change)
			w.pass(yield / 2)
			assert.Empty(w, w.history("p"))
			witness.reviews("ann", change)
			w.rest()
			assert.Equal(w, []string{"1 create by ann"}, w.history("p"))
			assert.Len(w, w.events(), 1)
		},
		"announce the user that a slow witness added": func(w *world) {
			blind, witness := w.start(), w.start()
			change := w.write("p", "max_cpu: 1")
			blind.sees(change)
			w.pass(yield + settle/2)
			assert.Equal(w, []string{"1 create by unknown"}, w.history("p"))
			witness.reviews("ann", change)
			w.rest()
			assert.Equal(w, []string{"1 create by ann"}, w.history("p"))
			require.Len(w, w.events(), 1)
			assert.Contains(w, w.events()[0], "p by ann:")
		},
		"name nobody if they saw different users": func(w *world) {
			one, other := w.start(), w.start()
			change := w.write("p", "max_cpu: 1")
			one.reviews("ann", change)
			other.reviews("bob", change)
			w.rest()
			assert.Equal(w, []string{"1 create by unknown"}, w.history("p"))
		},
		"store each change once, though one is far behind": func(w *world) {
			fast, slow := w.start(), w.start()
			first, second, third := w.write("p", "max_cpu: 1"), w.write("p", "max_cpu: 2"), w.remove("p")
			fast.sees(first, second, third)
			w.rest()
			slow.sees(first)
			slow.reviews("ann", second)
			slow.sees(third)
			w.rest()
			assert.Equal(w, []string{"1 create by unknown", "2 update by ann", "3 delete by unknown"}, w.history("p"))
		},
		"never put an earlier write after a later one": func(w *world) {
			fast, slow := w.start(), w.start()
			first, second := w.write("p", "max_cpu: 1"), w.write("p", "max_cpu: 2")
			fast.reviews("ann", second)
			w.rest()
			slow.sees(first, second)
			w.rest()
			assert.Equal(w, []string{"1 create by ann"}, w.history("p"))
		},
	})
}

// recordAndStop leaves profile p with one record, and no replica running.
func (w *world) recordAndStop() {
	r := w.start()
	r.reviews("ann", w.write("p", "max_cpu: 1"))
	r.stop()
	w.pass(time.Minute)
}

func TestStartingUp(t *testing.T) {
	inWorlds(t, map[string]func(*world){
		"records a profile with no history as late, but with no gap": func(w *world) {
			w.write("p", "max_cpu: 1")
			w.start()
			assert.Equal(w, []string{"1 create by unknown, late"}, w.history("p"))
		},
		"adds nothing if nothing changed": func(w *world) {
			w.recordAndStop()
			w.start()
			assert.Equal(w, []string{"1 create by ann"}, w.history("p"))
		},
		"finds an edit that no replica saw": func(w *world) {
			w.recordAndStop()
			w.write("p", "max_cpu: 2")
			w.start()
			assert.Equal(w, []string{"1 create by ann", "2 update by unknown, late, gap"}, w.history("p"))
		},
		"finds a deletion that no replica saw": func(w *world) {
			w.recordAndStop()
			w.remove("p")
			w.start()
			assert.Equal(w, []string{"1 create by ann", "2 delete by unknown, late, gap"}, w.history("p"))
			require.Len(w, w.events(), 2)
			assert.Contains(w, w.events()[1], "ProfileDeleted on ControllerRevision")
		},
		"finds that deletion even if the profile is created again at once": func(w *world) {
			w.recordAndStop()
			w.remove("p")
			w.launch().reviews("bob", w.write("p", "max_cpu: 1"))
			w.rest()
			want := []string{"1 create by ann", "2 delete by unknown, late, gap", "3 create by bob"}
			assert.Equal(w, want, w.history("p"))
		},
		"waits for an older replica that has yet to record a change": func(w *world) {
			older := w.start()
			w.archive.refuse("p")
			older.reviews("ann", w.write("p", "max_cpu: 1"))
			older.reviews("bob", w.write("p", "max_cpu: 2"))
			w.pass(time.Minute)
			younger := w.start()
			assert.False(w, younger.caughtUp.Load())
			w.archive.refuse("")
			w.pass(time.Minute)
			assert.Equal(w, []string{"1 create by ann", "2 update by bob"}, w.history("p"))
			assert.Zero(w, younger.Backlog())
		},
		"does not put what it found after a later change to another object": func(w *world) {
			older := w.start()
			older.reviews("ann", w.write("p", "max_cpu: 1"))
			w.rest()
			younger := w.launch()
			w.pass(settle / 2)
			moved := w.move("p", "max_cpu: 2")
			older.reviews("bob", moved)
			younger.sees(moved)
			w.rest()
			assert.Equal(w, []string{"1 create by ann", "2 update by bob"}, w.history("p"))
		},
		"keeps a dead replica's backlog until it has marked the gap": func(w *world) {
			w.recordAndStop()
			w.write("p", "max_cpu: 1")
			w.archive.backlogs["dead"] = records.Backlog{Changes: 1, Newest: map[string]string{"p": "2"}}
			w.archive.refuse("p")
			w.start()
			assert.Len(w, w.backlogs(), 1)
			w.archive.refuse("")
			w.pass(time.Minute)
			assert.Empty(w, w.backlogs())
		},
		"marks once the gap that a dead replica left, though its changes cancel out": func(w *world) {
			w.recordAndStop()
			dying := w.start()
			w.archive.refuse("p")
			dying.sees(w.write("p", "max_cpu: 2"), w.write("p", "max_cpu: 1"))
			dying.stop()
			require.Len(w, w.backlogs(), 1)
			w.archive.refuse("")
			w.pass(time.Minute)

			w.launch()
			w.start()
			assert.Equal(w, []string{"1 create by ann", "2 update by unknown, late, gap"}, w.history("p"))
			assert.Empty(w, w.backlogs())
		},
	})
}

func TestRecordsThatSomeoneTamperedWith(t *testing.T) {
	inWorlds(t, map[string]func(*world){
		"a damaged one keeps its number, and the next marks the gap": func(w *world) {
			r := w.start()
			r.reviews("ann", w.write("p", "max_cpu: 1"))
			r.reviews("bob", w.write("p", "max_cpu: 2"))
			w.rest()
			w.archive.damage("p", 2)
			r.reviews("cy", w.write("p", "max_cpu: 3"))
			w.rest()
			assert.Equal(w, []string{"1 create by ann", "3 update by cy, gap"}, w.history("p"))
		},
		"a deleted one's number is not used again": func(w *world) {
			r := w.start()
			r.reviews("ann", w.write("p", "max_cpu: 1"))
			r.reviews("bob", w.write("p", "max_cpu: 2"))
			w.rest()
			require.NoError(w, w.archive.delete(w.Context(), records.Name("p", 2)))
			r.reviews("cy", w.write("p", "max_cpu: 3"))
			w.rest()
			assert.Equal(w, []string{"1 create by ann", "3 update by cy, gap"}, w.history("p"))
		},
		"a stray object with a far number does not move the numbering": func(w *world) {
			w.recordAndStop()
			w.archive.damage("p", 5000)
			w.start().reviews("bob", w.write("p", "max_cpu: 2"))
			w.rest()
			assert.Equal(w, []string{"1 create by ann", "2 update by bob"}, w.history("p"))
		},
	})
}

func TestRetention(t *testing.T) {
	inWorlds(t, map[string]func(*world){
		"keeps a profile's newest hundred records": func(w *world) {
			r := w.start()
			for cpus := range 103 {
				r.sees(w.write("p", "max_cpu: "+strconv.Itoa(cpus+1)))
			}
			w.rest()
			stored := w.records("p")
			require.Len(w, stored, 100)
			assert.EqualValues(w, 4, stored[0].Number)
			assert.EqualValues(w, 103, stored[99].Number)
		},
		"keeps a deleted profile's records for a year, and a live one's for ever": func(w *world) {
			r := w.start()
			r.sees(w.write("live", "max_cpu: 1"), w.write("gone", "max_cpu: 1"), w.remove("gone"))
			r.stop()

			w.pass(364 * 24 * time.Hour)
			require.NoError(w, r.tidyAll(w.Context()))
			assert.Len(w, w.records("gone"), 2)

			w.pass(2 * 24 * time.Hour)
			require.NoError(w, r.tidyAll(w.Context()))
			assert.Empty(w, w.records("gone"))
			assert.Len(w, w.records("live"), 1)
		},
	})
}
