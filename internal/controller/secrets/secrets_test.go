package secrets

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func originalsWith(t *testing.T, globals decide.Globals) *originals {
	return originalsOf(&cluster.Snapshot{Globals: globals, Profiles: testkit.Catalogue(t, `
- {name: copied, allowed_namespaces: [ci], secrets: {A: "a-{{secret:A}}", B: "{{secret:B}}", C: {secret: s, key: k}}}
- {name: plain}`)})
}

func TestWhatACopyHolds(t *testing.T) {
	t.Run("only the values whose global secrets exist", func(t *testing.T) {
		originals := originalsWith(t, decide.Globals{"A": []byte("1")})
		require.Len(t, originals.valid, 1)
		assert.Equal(t, map[string][]byte{"A": []byte("a-1")}, originals.valid[0].copyIn("ci").Data)
	})
	t.Run("with none of them there is no copy", func(t *testing.T) { assert.Empty(t, originalsWith(t, nil).valid) })
	t.Run("nor if they would not fit a Secret", func(t *testing.T) {
		assert.Empty(t, originalsWith(t, decide.Globals{"A": make([]byte, 600_000), "B": make([]byte, 600_000)}).valid)
	})
}

func TestThePlanForANamespace(t *testing.T) {
	originals := originalsWith(t, decide.Globals{"A": []byte("1")})
	for name, c := range map[string]struct {
		namespace string
		// tamper changes the copy that is there. If it is nil, none is.
		tamper                 func(*corev1.Secret)
		create, update, remove int
	}{
		"missing":                   {"ci", nil, 1, 0, 0},
		"current":                   {"ci", func(s *corev1.Secret) { s.Labels["theirs"] = "kept" }, 0, 0, 0},
		"edited":                    {"ci", func(s *corev1.Secret) { s.Data = nil }, 0, 1, 0},
		"unlabelled":                {"ci", func(s *corev1.Secret) { s.Labels = nil }, 0, 1, 0},
		"edited and made immutable": {"ci", func(s *corev1.Secret) { s.Data, s.Immutable = nil, new(true) }, 0, 0, 1},
		"no longer allowed":         {"other", func(*corev1.Secret) {}, 0, 0, 1},
		"someone's own duplicate":   {"other", func(s *corev1.Secret) { s.Name = "mine" }, 0, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var have []*corev1.Secret
			if c.tamper != nil {
				have = append(have, originals.valid[0].copyIn(c.namespace))
				c.tamper(have[0])
			}
			todo := planFor(c.namespace, originals, have)
			assert.Equal(
				t,
				[]int{c.create, c.update, c.remove},
				[]int{len(todo.create), len(todo.update), len(todo.remove)},
			)
		})
	}
}

func TestWhenACopyIsSpared(t *testing.T) {
	const source, other = "p", "other"
	for name, c := range map[string]struct {
		object, text string
		// older is set for a copy that an earlier release made, which does not say where it came from.
		older, stays bool
	}{
		"its profile is invalid":            {source, "{name: copied, max_mem: lots}", false, true},
		"its source cannot be read":         {source, "[", false, true},
		"its name is mistyped":              {source, "{nam: copied}", false, true},
		"its profile is gone":               {source, "{name: another}", false, false},
		"swallowed by an invalid neighbour": {source, "{name: another, tolerations: [{name: copied}]}", false, true},
		"its permission is gone":            {source, "[{name: copied, allowed_namespaces: [x], secrets: {A: b}}, 1]", false, false},
		"another source cannot be read":     {other, "[", false, false},
		"any source, for an older copy":     {other, "[", true, true},
		"an older copy with nothing wrong":  {other, "{name: another}", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			held := originalsWith(t, decide.Globals{"A": nil}).valid[0].copyIn("ci")
			held.Annotations[sourceAnnotation] = "Secret/" + source
			if c.older {
				held.Annotations = nil
			}
			secret := testkit.Object[corev1.Secret](
				t,
				`metadata: {name: `+c.object+`, labels: {gocdnext.io/runner-profiles: "true"}}`,
			)
			secret.Data = map[string][]byte{"p.yaml": []byte(c.text)}
			snapshot := &cluster.Snapshot{Profiles: &profiles.Catalogue{}, Globals: decide.Globals{}}
			snapshot.Profiles.Put(profiles.FromSecret(secret))
			assert.Equal(
				t,
				c.stays && c.older,
				len(planFor("ci", originalsOf(snapshot), []*corev1.Secret{held}).remove) == 0,
				"once its global secret is gone",
			)
			snapshot.Globals["A"] = nil
			assert.Equal(t, c.stays, len(planFor("ci", originalsOf(snapshot), []*corev1.Secret{held}).remove) == 0)
		})
	}
}

func TestAnInvalidHeirKeepsNoValueThatItsAncestorHasWithdrawn(t *testing.T) {
	const parent, orphan = `{name: parent, abstract: true, allowed_namespaces: [ci], secrets: {A: "{{secret:A}}"}}`, "{name: heir, extends: [parent, missing]}"
	originalsIn := func(text string) *originals {
		catalogue := &profiles.Catalogue{}
		catalogue.Put(profiles.ReadFile("", []byte(text), profiles.FileOptions{}).Sources[0])
		return originalsOf(&cluster.Snapshot{Profiles: catalogue, Globals: decide.Globals{"A": nil}})
	}
	valid := originalsIn("[" + parent + ", {name: heir, extends: parent}]").valid
	require.Len(t, valid, 1, "an abstract profile has no copy")
	for now, stays := range map[string]bool{
		parent: true, strings.Replace(parent, "abstract: true", "max_mem: lots", 1): true,
		strings.Replace(parent, "[ci]", "[other]", 1): false, strings.Replace(parent, "{A:", "{B:", 1): false, "{name: another}": false,
	} {
		assert.Equal(
			t,
			stays,
			len(
				planFor("ci", originalsIn("["+now+", "+orphan+"]"), []*corev1.Secret{valid[0].copyIn("ci")}).remove,
			) == 0,
			now,
		)
	}
}

func TestWhichNamespacesGetCopies(t *testing.T) {
	for metadata, want := range map[string]bool{"name: ci": true, "name: own": false, "name: kube-system": false, "name: ci, deletionTimestamp: '2026-01-01T00:00:00Z'": false} {
		t.Run(
			metadata,
			func(t *testing.T) { assert.Equal(t, want, runsJobs(testkit.Namespace(t, "{"+metadata+"}"), "own")) },
		)
	}
}

// onQueue runs a test on a fake clock. lead starts a term of work on namespaces ok and broken, and passes counts their
// visits.
func onQueue(t *testing.T, test func(t *testing.T, q queue, lead func(context.Context), passes func() map[string]int)) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		q, passes := newQueue(), map[string]int{}
		t.Cleanup(q.keys.ShutDown)
		reconcile := func(_ context.Context, namespace string) error {
			mu.Lock()
			defer mu.Unlock()
			passes[namespace]++
			return map[string]error{"broken": errors.New("forbidden")}[namespace]
		}
		lead := func(ctx context.Context) {
			go q.work(ctx, func() []string { return []string{"ok", "broken"} }, reconcile)
		}
		test(t, q, lead, func() map[string]int {
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(passes)
		})
	})
}

func TestTheQueue(t *testing.T) {
	t.Run("retries only the namespace that fails, ever more slowly", func(t *testing.T) {
		onQueue(t, func(t *testing.T, _ queue, lead func(context.Context), passes func() map[string]int) {
			lead(t.Context())
			time.Sleep(time.Minute)
			// At 0, 0.1, 0.3, 0.7, 1.5, 3.1, 6.3 and 12.7 s, and then every 10 s.
			assert.Equal(t, map[string]int{"ok": 1, "broken": 12}, passes())
			time.Sleep(resync)
			assert.Equal(t, 2, passes()["ok"])
		})
	})
	t.Run("gathers a burst of events", func(t *testing.T) {
		onQueue(t, func(t *testing.T, q queue, lead func(context.Context), passes func() map[string]int) {
			lead(t.Context())
			for range 100 {
				q.add("busy")
			}
			time.Sleep(time.Second)
			assert.Equal(t, 1, passes()["busy"])
		})
	})
	t.Run("rests between terms as leader, and then visits all", func(t *testing.T) {
		onQueue(t, func(t *testing.T, q queue, lead func(context.Context), passes func() map[string]int) {
			first, end := context.WithCancel(t.Context())
			lead(first)
			before := passes()
			end()
			q.add("ok")
			time.Sleep(time.Minute)
			assert.Equal(t, before, passes())
			lead(t.Context())
			assert.Greater(t, passes()["ok"], before["ok"])
		})
	})
}
