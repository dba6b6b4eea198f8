package webhook

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/podtailor/podtailor/internal/decide"
)

const (
	// large is the size of a review or patch above which it must wait its turn. No runner's usual pod comes near it.
	large = 128 << 10
	// laneSize is the most bytes of large work in a lane at once. Anything larger goes alone.
	laneSize = 1 << 20
	// turnDeadline ends all of a review's waiting, and leaves time to answer before the webhook's own timeout.
	turnDeadline = 3 * time.Second
)

// lane bounds the memory of one kind of large work, so that one kind never waits for another.
type lane struct{ bytes *semaphore.Weighted }

func newLane() lane { return lane{semaphore.NewWeighted(laneSize)} }

var errBusy = fmt.Errorf("%w: it is busy with other very large reviews", decide.ErrUndecided)

// enter waits for room, which the outcome holds until its answer is sent.
func (l lane) enter(ctx context.Context, size int64, holder *outcome) error {
	if size <= large {
		return nil
	}
	size = min(size, laneSize)
	ctx, cancel := context.WithDeadline(ctx, holder.turnsEnd)
	defer cancel()
	if l.bytes.Acquire(ctx, size) != nil {
		return errBusy
	}
	holder.held = append(holder.held, func() { l.bytes.Release(size) })
	return nil
}
