package lastuse

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/cluster"
)

// storedText is a State in memory.
type storedText struct {
	text   string
	writes int
	err    error
}

func (s *storedText) Update(_ context.Context, _ string, change func(string) (string, error)) error {
	text, err := change(s.text)
	err = errors.Join(err, s.err)
	if err == nil {
		s.text, s.writes = text, s.writes+1
	}
	return err
}

func (s *storedText) uses(t *testing.T) map[string]time.Time {
	record, err := cluster.ParseLastUse(s.text)
	require.NoError(t, err)
	return record.Profiles
}

func TestTheTracker(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *Tracker, *storedText){
		"writes a profile in constant use once in five minutes": func(t *testing.T, tracker *Tracker, state *storedText) {
			for range 10 * 60 {
				tracker.Used("busy")
				tracker.flush(t.Context())
				time.Sleep(time.Second)
			}
			assert.Equal(t, 2, state.writes)
		},
		"keeps a use that it failed to write": func(t *testing.T, tracker *Tracker, state *storedText) {
			tracker.Used("a")
			state.err = errors.New("away")
			assert.False(t, tracker.flush(t.Context()))
			state.err = nil
			assert.True(t, tracker.flush(t.Context()))
			assert.Contains(t, state.uses(t), "a")
		},
		"writes once more when it stops": func(t *testing.T, tracker *Tracker, state *storedText) {
			ctx, stop := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, func() { tracker.Used("a"); stop() })
			tracker.Run(ctx)
			assert.Contains(t, state.uses(t), "a")
		},
		// The fake clock starts in the year 2000.
		"keeps another replica's later use, and forgets only profiles that are long gone": func(t *testing.T, tracker *Tracker, state *storedText) {
			state.text = `{"version":1,"since":"1990-01-01T00:00:00Z","profiles":{"a":"2001-01-01T00:00:00Z","exists":"1990-01-01T00:00:00Z","gone":"1990-01-01T00:00:00Z"}}`
			tracker.Used("a")
			tracker.flush(t.Context())
			assert.JSONEq(t, `{"version":1,"since":"1990-01-01T00:00:00Z","profiles":{"a":"2001-01-01T00:00:00Z","exists":"1990-01-01T00:00:00Z"}}`, state.text)
		},
		"leaves a later version's record alone": func(t *testing.T, tracker *Tracker, state *storedText) {
			state.text = `{"version":2}`
			assert.False(t, tracker.flush(t.Context()))
			assert.Zero(t, state.writes)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				state := &storedText{}
				test(t, NewTracker(state, func(name string) bool { return name == "exists" }), state)
			})
		})
	}
}
