package cluster

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// meta makes an object's age follow its resource version.
func meta(name, label string, version int) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:              name,
		Labels:            map[string]string{label: "true"},
		ResourceVersion:   strconv.Itoa(version),
		CreationTimestamp: metav1.Unix(int64(version), 0),
	}
}

func source(name string, version int, text string) *object {
	return fromConfigMap(
		&corev1.ConfigMap{
			ObjectMeta: meta(name, profiles.SourceLabel, version),
			Data:       map[string]string{"p.yaml": text},
		},
	)
}

// syncedIndex returns an index that started with the objects, and what its listener hears.
func syncedIndex(objects ...*object) (*index, *[]string) {
	x, heard := newIndex(), new([]string)
	x.OnChange(func(change Change) {
		where := "nowhere"
		if change.Entry != nil {
			where = change.Entry.Source.Name
		}
		*heard = append(*heard, change.Name+" in "+where)
	})
	for _, o := range objects {
		x.put(o)
	}
	_ = x.markSynced(func(*profiles.Catalogue) error { return nil })
	return x, heard
}

func TestTheStoreTellsOfChanges(t *testing.T) {
	t.Run("at the start, only of the winners", func(t *testing.T) {
		_, heard := syncedIndex(source("newer", 2, "name: a"), source("older", 1, "name: a"))
		assert.Equal(t, []string{"a in older"}, *heard)
	})
	t.Run("only for the profiles whose meaning changed", func(t *testing.T) {
		x, heard := syncedIndex(source("c", 1, "[{name: same, max_mem: 1Gi}, {name: edited}, {name: gone}]"))
		*heard = nil
		x.put(source("c", 2, "[{name: same, max_mem: 1024Mi}, {name: edited, max_cpu: 1}, {name: new}]"))
		assert.Equal(t, []string{"edited in c", "gone in nowhere", "new in c"}, *heard)
	})
	t.Run("when a shadowed definition takes over", func(t *testing.T) {
		older := source("older", 1, "name: a")
		x, heard := syncedIndex(older)
		x.put(source("newer", 2, "name: a\nmax_cpu: 1"))
		x.delete(older, true)
		assert.Equal(t, []string{"a in older", "a in newer"}, *heard)
	})
	t.Run("when only a secret's value changed", func(t *testing.T) {
		literal := func(version int, value string) *object {
			return fromSecret(&corev1.Secret{
				ObjectMeta: meta("s", profiles.SourceLabel, version),
				Data: map[string][]byte{
					"p.yaml": []byte("{name: a, allowed_namespaces: [ci], secrets: {A: " + value + "}}"),
				},
			})
		}
		x, heard := syncedIndex(literal(1, "one"))
		x.put(literal(2, "one"))
		x.put(literal(3, "two"))
		assert.Len(t, *heard, 2)
	})
}

func TestSnapshots(t *testing.T) {
	t.Run("never change", func(t *testing.T) {
		x, _ := syncedIndex(source("c", 1, "name: a"))
		before := x.Snapshot()
		assert.Same(t, before, x.Snapshot())
		x.put(source("c", 2, "name: b"))
		assert.NotNil(t, before.Profiles.Lookup("a"))
		assert.Nil(t, x.Snapshot().Profiles.Lookup("a"))
	})
	t.Run("take a global secret from the oldest Secret", func(t *testing.T) {
		globals := func(name string, version int) *object {
			return fromSecret(
				&corev1.Secret{
					ObjectMeta: meta(name, profiles.GlobalSecretsLabel, version),
					Data:       map[string][]byte{"A": []byte(name)},
				},
			)
		}
		x, _ := syncedIndex(globals("newer", 2), globals("older", 1))
		assert.Equal(t, "older", string(x.Snapshot().Globals["A"]))
	})
}

func TestAReplacedRevisionIsKeptForTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, _ := syncedIndex(source("c", 1, "name: a\nmax_cpu: 2"))
		x.put(source("c", 2, "name: a\nmax_cpu: 1"))
		time.Sleep(Grace)
		require.Len(t, x.Earlier("a"), 2)
		assert.Equal(t, "2", x.Earlier("a")[1].Profile.MaxCPU.String())
		time.Sleep(time.Millisecond)
		assert.Len(t, x.Earlier("a"), 1)
	})
}

func TestWhatTheWatchHasYetToDeliver(t *testing.T) {
	id := profiles.SourceID{Kind: profiles.KindConfigMap, Name: "c"}
	for name, c := range map[string]struct {
		listed map[profiles.SourceID]string
		asOf   string
		behind int
	}{
		"nothing":                           {map[profiles.SourceID]string{id: "9"}, "10", 0},
		"an edit":                           {map[profiles.SourceID]string{id: "10"}, "10", 1},
		"a deletion":                        {nil, "10", 1},
		"a new object":                      {map[profiles.SourceID]string{id: "9", {Kind: profiles.KindSecret, Name: "c"}: "3"}, "10", 1},
		"nothing, if the listing is behind": {nil, "8", 0},
	} {
		t.Run(name, func(t *testing.T) {
			x, _ := syncedIndex(source("c", 9, "name: a"))
			assert.Len(t, x.behind(&listing{c.listed, map[string]string{id.Kind: c.asOf}}), c.behind)
		})
	}
}
