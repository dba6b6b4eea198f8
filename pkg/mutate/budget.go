package mutate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// sharing divides a job's request, its budget, among the job containers. The scheduler adds up
// their requests even where they run one at a time, so each cannot have the whole.
type sharing struct {
	resource corev1.ResourceName
	// jobs counts the job containers, and takers those of them that came with no request.
	jobs, takers int
	// taken is the sum of the requests of the job containers that have their own.
	taken amount
}

func (s *shaping) sharingOf(name corev1.ResourceName) sharing {
	jobs := s.Layout.With(runners.Job)
	shared := sharing{resource: name, jobs: len(jobs)}
	for _, c := range jobs {
		own := s.ownSlots(c, name)
		// On a second pass a share looks like the container's own, but its creator did not write it.
		isWritten := s.Owners.Wrote(c, own.request.Slot) || s.Owners.Wrote(c, own.limit.Slot)
		if own.hasRequest && isWritten {
			shared.taken = shared.taken.plus(own.request.value)
		} else {
			shared.takers++
		}
	}
	return shared
}

// even is the budget divided by all the job containers. No taker gets less, however much the others request.
func (sh sharing) even(budget amount) amount {
	return (budget / amount(sh.jobs)).roundDown(stepOf(sh.resource))
}

// share is one taker's part of what the others leave of the budget.
func (sh sharing) share(budget amount) amount {
	left := max(0, budget-sh.taken)
	part := (left / amount(max(1, sh.takers))).roundDown(stepOf(sh.resource))
	return max(part, sh.even(budget))
}

// describe explains to the user how share was computed. written is the budget as text, and noun is what to call the job
// containers.
func (sh sharing) describe(budget amount, written, noun string) string {
	if sh.share(budget) == sh.even(budget) {
		return fmt.Sprintf("%s shared among %d %s", written, sh.jobs, noun)
	}
	left := fmt.Sprintf("what %s with their own requests leave of %s", noun, written)
	if sh.takers == 1 {
		return left
	}
	return fmt.Sprintf("%s, shared among %d", left, sh.takers)
}

// divide turns a request that holds the whole budget into one container's share.
func (sh sharing) divide(request *slot) {
	if sh.jobs < 2 {
		return
	}
	budget := request.value
	request.value = sh.share(budget)
	request.leastUnderPodCap = min(request.leastUnderPodCap, sh.even(budget))
	request.why = sh.describe(budget, request.from.String(), "job containers")
}
