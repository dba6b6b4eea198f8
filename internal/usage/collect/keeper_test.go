package collect

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store"
)

// keeperFor returns a keeper of the fleet's pods, on a new file.
func keeperFor(t *testing.T, f *fleet) *keeper {
	k := &keeper{
		database:  store.SQLite(filepath.Join(t.TempDir(), "record.db")),
		retention: time.Since(start) + time.Hour,
		problems:  newProblems(),
		pods:      f.tracker,
		shifts:    &shifts{},
		isListed:  func() bool { return true },
		fill:      func(context.Context, *store.DB) error { return nil },
		pending:   map[string]*usage.Pod{},
	}
	k.shifts.Listed()
	f.onChange = func(pod *tracked) { k.put(pod.record(usage.Live, f.now)) }
	f.onEnd = func(pod *tracked) { k.put(pod.record(usage.Final, f.now)) }
	t.Cleanup(func() { k.close((*store.DB).Close) })
	return k
}

func (k *keeper) stepAndRead(t *testing.T) []*usage.Pod {
	require.NoError(t, k.step(t.Context()))
	return testkit.PodsOf(t, k.Pods(t.Context(), usage.Period{}))
}

func TestARecordThatReplacesADamagedOneHasThePodsThatStillExist(t *testing.T) {
	f := newFleet(t)
	k := keeperFor(t, f)
	k.recordFinished = func() { f.change(nil, f.last, false) }
	f.see(corev1.PodSucceeded, endedAs("Completed"), false)
	require.Len(t, k.stepAndRead(t), 1)
	k.close((*store.DB).SetAside)
	assert.Len(t, k.stepAndRead(t), 1)
	assert.Len(t, k.database.(store.SQLite).Damaged(), 1)
}

func TestAPodWhoseLastSaveWasLostIsClosed(t *testing.T) {
	f := newFleet(t)
	k := keeperFor(t, f)
	f.see(corev1.PodRunning, running, false)
	require.Empty(t, k.stepAndRead(t))
	require.NoError(t, k.closeForgotten(t.Context(), k.db.Load()))
	require.Empty(t, k.stepAndRead(t), "it is still followed")

	f.onEnd = func(*tracked) {}
	f.seePod(f.last, true)
	require.NoError(t, k.closeForgotten(t.Context(), k.db.Load()))
	closed := k.stepAndRead(t)
	require.Len(t, closed, 1)
	assert.Equal(t, usage.Presumed, closed[0].Stage)
}
