package e2e_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"

	"github.com/podtailor/podtailor/internal/testkit"
)

// steadyValues is the chart with the profile that steady load uses.
const steadyValues = "runnerProfiles: [{name: steady, default_mem_limit: 1Gi, max_mem: 2Gi}]\n"

const roundsPerSecond = 15

// load is steady pod creation: each round is two pods that fit and one over its cap.
type load struct {
	e        *env
	admitted atomic.Int64
	stop     context.CancelFunc
	done     sync.WaitGroup

	mu       sync.Mutex
	failures []error
}

// startLoad fails the test if a pod is ever admitted unshaped or over its cap. Other failures are kept for the test to
// judge.
func (e *env) startLoad() *load {
	ctx, stop := context.WithTimeout(e.t.Context(), 5*time.Minute)
	l := &load{e: e, stop: stop}
	e.t.Cleanup(l.done.Wait)
	l.done.Go(func() {
		for pace := rate.NewLimiter(roundsPerSecond, 1); pace.Wait(ctx) == nil; {
			var round sync.WaitGroup
			round.Go(l.fitting)
			round.Go(l.fitting)
			round.Go(l.greedy)
			round.Wait()
			// An open connection would hide a certificate that is not trusted.
			e.Service.HangUp()
		}
	})
	l.awaitProgress()
	return l
}

func (l *load) fitting() {
	pod, err := l.e.try(l.e.pod("steady", ""))
	if err != nil {
		l.fail(err)
		return
	}
	assert.Equal(l.e.t, "-/- 1Gi/1Gi", testkit.AllSlots(pod)["job"])
	l.admitted.Add(1)
}

func (l *load) greedy() {
	_, err := l.e.try(l.e.asking("steady", "{limits: {memory: 64Gi}}"))
	if assert.Error(l.e.t, err, "a pod over its cap was admitted") &&
		!strings.Contains(err.Error(), "exceeds profile max_mem") {
		l.fail(err)
	}
}

func (l *load) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = append(l.failures, err)
}

func (l *load) awaitProgress() {
	l.e.t.Helper()
	l.awaitMore(10)
}

func (l *load) awaitMore(pods int64) {
	l.e.t.Helper()
	goal := l.admitted.Load() + pods
	l.e.eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, l.admitted.Load(), goal) })
}

// finish returns the creates that failed.
func (l *load) finish() error {
	l.e.t.Helper()
	l.awaitProgress()
	l.stop()
	l.done.Wait()
	l.e.t.Logf(
		"%d pods admitted, %d creates failed, %d connections so far",
		l.admitted.Load(),
		len(l.failures),
		l.e.Service.Accepted(),
	)
	return errors.Join(l.failures...)
}
