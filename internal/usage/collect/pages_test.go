package collect

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

func runAt(serial uint32, start time.Time) ended {
	run := usage.Run{Serial: serial, Start: start, Seconds: 60}
	return ended{Row: usage.Row{Job: usage.Job{Name: "test"}, Role: "job", Run: run}}
}

// storedPage returns the ConfigMap of a page that exists, and has these runs.
func storedPage(runs ...ended) *corev1.ConfigMap {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}
	page, _ := addRuns(nil, runs, time.Time{})
	page.Encode(object)
	return object
}

func serialsIn(t *testing.T, object *corev1.ConfigMap) (serials []uint32) {
	page, err := ledger.Decode(object)
	require.NoError(t, err)
	for _, entry := range page {
		for _, run := range entry.Runs {
			serials = append(serials, run.Serial)
		}
	}
	return serials
}

func TestUpdatingAPage(t *testing.T) {
	first, second := runAt(1, start), runAt(2, start)
	old := runAt(3, start.Add(-sizing.KeepFor-time.Hour))
	damaged := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}
	for name, c := range map[string]struct {
		object      *corev1.ConfigMap
		runs, added []ended
		serials     []uint32
	}{
		"the first run makes the page":     {&corev1.ConfigMap{}, []ended{first}, []ended{first}, []uint32{1}},
		"a known run is not added again":   {storedPage(first), []ended{first, second}, []ended{second}, []uint32{1, 2}},
		"even with another start":          {storedPage(first), []ended{runAt(1, after(2))}, nil, []uint32{1}},
		"a run that is too old is dropped": {storedPage(first), []ended{old}, nil, []uint32{1}},
		"with no runs, it is only trimmed": {storedPage(old, first), nil, nil, []uint32{1}},
		"a damaged page starts afresh":     {damaged, []ended{second}, []ended{second}, []uint32{2}},
	} {
		t.Run(name, func(t *testing.T) {
			update, err := updatePage(c.object, c.runs, after(60))
			require.NoError(t, err)
			assert.True(t, update.shouldWrite)
			var added []ended
			for _, run := range update.added {
				added = append(added, run.ended)
			}
			assert.Equal(t, c.added, added)
			assert.Equal(t, c.serials, serialsIn(t, c.object))
		})
	}
	t.Run("no page is made just to be trimmed", func(t *testing.T) {
		update, err := updatePage(&corev1.ConfigMap{}, nil, after(60))
		require.NoError(t, err)
		assert.False(t, update.shouldWrite)
	})
	t.Run("a newer release's page is left alone", func(t *testing.T) {
		var data bytes.Buffer
		zipped := gzip.NewWriter(&data)
		_, err := zipped.Write([]byte(`{"version":2}`))
		require.NoError(t, errors.Join(err, zipped.Close()))
		object := storedPage()
		object.BinaryData["runs.jsonl.gz"] = data.Bytes()

		update, err := updatePage(object, []ended{first}, after(60))
		assert.ErrorIs(t, err, ledger.ErrNewer)
		assert.False(t, update.shouldWrite)
	})
}

func TestAStoppingWriterWhoseFirstWriteFails(t *testing.T) {
	conflict := apierrors.NewConflict(corev1.Resource("configmaps"), "runs-007", errors.New("changed"))
	const subject = "cannot use ConfigMap runs-007: "
	for name, c := range map[string]struct {
		err error
		// problems has what was reported as each attempt began, and at the end.
		problems []string
		recorded int
	}{
		"tries again, and reports the failure until then": {errors.New("down"), []string{"", subject + "down", ""}, 1},
		"does not report a race with another collector":   {conflict, []string{"", "", ""}, 1},
		"gives up on a newer release's page":              {ledger.ErrNewer, []string{"", subject + ledger.ErrNewer.Error()}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var seen []string
				recorded := 0
				w := &writer{problems: newProblems(), onRecord: func(news) { recorded++ }}
				w.save = func(_ context.Context, _ string, change func(*corev1.ConfigMap) (bool, error)) error {
					seen = append(seen, w.problems.summary())
					_, err := change(storedPage())
					if len(seen) == 1 {
						return c.err
					}
					return err
				}
				w.add(7, runAt(1, time.Now()))
				stopped, stop := context.WithCancel(t.Context())
				stop()
				w.run(t.Context(), stopped)

				assert.Equal(t, c.problems, append(seen, w.problems.summary()))
				assert.Equal(t, c.recorded, recorded)
			})
		})
	}
}

func TestAKilledJobsPageIsWrittenSoon(t *testing.T) {
	var w writer
	for page := range 4 {
		w.add(page, ended{})
	}
	w.add(3, ended{Row: usage.Row{Run: usage.Run{OOMKilled: true}}})
	w.add(1, make([]ended, 2*maxWaiting)...)
	assert.Equal(t, []int{0, 3, 1, 2}, w.due)
	assert.Equal(t, maxWaiting+4, w.backlog())
}

func TestTheStatusSaysHowLongTheRecordsHoldAndWhatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := &corev1.ConfigMap{}
		save := func(_ context.Context, name string, change func(*corev1.ConfigMap) (bool, error)) error {
			assert.Equal(t, ledger.StatusName, name)
			shouldWrite, err := change(object)
			assert.True(t, shouldWrite)
			return err
		}
		c := &Collector{writer: &writer{save: save}, keeper: &keeper{}, problems: newProblems()}
		c.problems.set("node b", errors.New("refused"))
		c.problems.set("node a", errors.New("timed out"))
		c.report(t.Context(), time.Minute)

		status := ledger.DecodeStatus(object)
		assert.Equal(t, time.Minute, time.Until(status.ValidUntil))
		assert.Equal(t, "cannot use node a: timed out (and 1 more)", status.Problem)
	})
}
