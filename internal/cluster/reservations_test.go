package cluster

import (
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	theKey   = "secrets: {A: {secret: key, key: k}}"
	theGuard = "allowed_jobs: [{requesters: [a]}]"
)

// version is one state of an object, with what a person would say of it. With no text, the object is deleted.
type version struct {
	text string
	// parent is the name that the parent has, or that the heir extends. It is empty if the profile is broken or gone.
	parent           string
	hasKey, hasGuard bool
	leavesOutTheHeir bool
}

var (
	parentVersions = []version{
		{text: "{name: signing, abstract: true, " + theKey + "}", parent: "signing", hasKey: true},
		{
			text:     "{name: signing, abstract: true, " + theKey + ", " + theGuard + "}",
			parent:   "signing",
			hasKey:   true,
			hasGuard: true,
		},
		{text: "{name: signing, abstract: true, " + theGuard + "}", parent: "signing", hasGuard: true},
		{text: "{name: renamed, abstract: true, " + theKey + "}", parent: "renamed", hasKey: true},
		{text: "{name: signing, abstract: true, max_mem: lots}"},
		{text: "{name: signing, ["},
		{},
	}
	heirVersions = []version{
		{text: "{name: release, extends: signing, " + theGuard + "}", parent: "signing", hasGuard: true},
		{text: "{name: release, extends: signing, " + theKey + "}", parent: "signing", hasKey: true},
		{text: "{name: release, extends: signing}", parent: "signing"},
		{text: "{name: release, extends: renamed, " + theGuard + "}", parent: "renamed", hasGuard: true},
		{text: "{name: release, extends: {signing: true}, " + theGuard + "}"},
		{text: "{name: release, secrets: {}, secrets: {}}"},
		{text: "{nme: release, extends: nothing}"},
		{text: "{name: release, ["},
		{text: "["},
		{text: "{name: other, tolerations: [{name: release}]}"},
		{text: "{name: other}", leavesOutTheHeir: true},
		{leavesOutTheHeir: true},
	}
)

// restartable is a server that can be down, with its objects and its history.
type restartable struct {
	objects map[string]*object
	// running is nil while the server is down.
	running *index
	// lastValid is what history would give back.
	lastValid map[string]*profiles.Profile
}

func (s *restartable) start(t *testing.T) {
	s.running = newIndex()
	s.running.OnChange(func(change Change) {
		if change.Entry == nil {
			delete(s.lastValid, change.Name)
		} else if change.Entry.Profile != nil {
			s.lastValid[change.Name] = change.Entry.Profile
		}
	})
	for _, o := range s.objects {
		s.running.put(o)
	}
	require.NoError(t, s.running.markSynced(func(catalogue *profiles.Catalogue) error {
		catalogue.Recall(slices.Collect(maps.Values(s.lastValid)))
		return nil
	}))
	isGone := func(name string, _ *profiles.Profile) bool { return s.running.Snapshot().Profiles.Lookup(name) == nil }
	maps.DeleteFunc(s.lastValid, isGone)
}

func (s *restartable) write(name, text string, number int, inSecret bool) {
	before, now := s.objects[name], source(name, number, text)
	if inSecret {
		data := map[string][]byte{"p.yaml": []byte(text)}
		now = fromSecret(&corev1.Secret{ObjectMeta: meta(name, profiles.SourceLabel, number), Data: data})
	}
	s.objects[name] = now
	if text == "" {
		delete(s.objects, name)
	}
	switch {
	case s.running == nil:
	case text != "":
		s.running.put(now)
	case before != nil:
		s.running.delete(before, true)
	}
}

func TestRandomEditsEndAReservationOnlyWhenSomeoneMeansTo(t *testing.T) {
	key := profiles.Credential{Kind: profiles.KindSecret, Name: "key"}
	isKey := func(r profiles.Reservation) bool { return r.Credential == key }
	heldWhileInvalid, heldAcrossARestart := 0, 0
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	for seed := range uint64(100) {
		r := testkit.NewRandom(t, seed)
		s := &restartable{objects: map[string]*object{}, lastValid: map[string]*profiles.Profile{}}
		s.start(t)
		var parent version
		heir, heirIsInSecret, isMeant := version{leavesOutTheHeir: true}, r.OneIn(2), false
		for step := 1; step <= 40; step++ {
			var before *profiles.Catalogue
			if s.running != nil {
				before = s.running.Snapshot().Profiles
			}
			switch {
			case r.OneIn(6) && s.running != nil:
				s.running = nil
			case r.OneIn(2) && s.running == nil:
				s.start(t)
			case r.OneIn(2):
				parent = parentVersions[r.IntN(len(parentVersions))]
				s.write("parents", parent.text, step, false)
			default:
				heir = heirVersions[r.IntN(len(heirVersions))]
				s.write("team", heir.text, step, heirIsInSecret)
			}
			if s.running == nil {
				continue
			}

			now := s.running.Snapshot().Profiles
			isReserved := now.IsReserved(key, "ci")
			switch {
			case heir.parent != "" && heir.parent == parent.parent:
				isMeant = (heir.hasKey || parent.hasKey) && (heir.hasGuard || parent.hasGuard)
				require.Equal(t, isMeant, isReserved, "seed %d, step %d: a valid profile decides", seed, step)
			case heir.leavesOutTheHeir:
				isMeant = false
				// A broken parent may have been a guarded profile itself.
				if parent.parent != "" || parent.text == "" {
					parentReserves := parent.hasKey && parent.hasGuard
					require.Equal(t, parentReserves, isReserved, "seed %d, step %d: deleted", seed, step)
				}
			case isMeant:
				require.True(t, isReserved, "seed %d, step %d: %q and %q", seed, step, parent.text, heir.text)
				heldWhileInvalid++
				if before == nil {
					heldAcrossARestart++
				}
			}
			if before != nil {
				begun, ended := now.ReservationsSince(before)
				wasReserved := before.IsReserved(key, "ci")
				if isReserved && !wasReserved {
					require.True(t, slices.ContainsFunc(begun, isKey), "seed %d, step %d", seed, step)
				}
				require.Equal(
					t,
					wasReserved && !isReserved,
					slices.ContainsFunc(ended, isKey),
					"seed %d, step %d",
					seed,
					step,
				)
			}
		}
	}
	assert.Greater(t, heldWhileInvalid, 250)
	assert.Greater(t, heldAcrossARestart, 25)
}
