package kube

import (
	"context"
	"time"

	"k8s.io/client-go/tools/cache"
)

// Signal wakes a loop. Wake-ups that arrive while it works merge into one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise wakes the loop, now or at its next Wait. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// RaiseOn raises the signal at every event of the informer.
func (s Signal) RaiseOn(informer cache.SharedIndexInformer) {
	OnEvent(informer, func(cache.ObjectName) { s.Raise() })
}

// Wait returns true once the signal is raised or the time is up, and false once ctx ends.
// A nil Signal is never raised, so it only sleeps.
func (s Signal) Wait(ctx context.Context, atMost time.Duration) bool {
	timer := time.NewTimer(atMost)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-s:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

// Sleep waits for the length of time, and returns false if ctx ends first.
func Sleep(ctx context.Context, length time.Duration) bool { return Signal(nil).Wait(ctx, length) }
