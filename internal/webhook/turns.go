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

// lane bounds the memory that large reviews or patches take at once. Each kind of work has its own lane, so that one
// kind never waits for another.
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
	if err := l.bytes.Acquire(ctx, size); err != nil {
		return errBusy
	}
	holder.held = append(holder.held, func() { l.bytes.Release(size) })
	return nil
}
