package sizing

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Sizes looks up a job's size, which is zero for a job that is not known. An error says why the records cannot be used.
type Sizes func(usage.Job) (Size, error)

// Learn returns the function by which mutate looks up the size of each container, for a pod of this namespace and
// profile. It goes in mutate.Input.Learn, and is nil if sizes is.
func (sizes Sizes) Learn(namespace, profile string) func(*runners.Layout) []mutate.Learnt {
	if sizes == nil {
		return nil
	}
	return func(layout *runners.Layout) []mutate.Learnt {
		jobs := usage.JobsOf(namespace, profile, layout)
		learnt := make([]mutate.Learnt, len(jobs))
		for i, job := range jobs {
			if size, err := sizes(job); err != nil {
				learnt[i].Evidence = err.Error() + ", so the profile's defaults apply"
			} else {
				learnt[i] = size.learnt()
			}
		}
		return learnt
	}
}

// learnt converts the size to quantities, and words the evidence that is shown with them.
func (s Size) learnt() mutate.Learnt {
	learnt := mutate.Learnt{
		MemRequest: *resource.NewQuantity(s.MemRequest, resource.BinarySI),
		MemLimit:   *resource.NewQuantity(s.MemLimit, resource.BinarySI),
		CPURequest: *resource.NewMilliQuantity(s.MilliCPU, resource.DecimalSI),
		IsNew:      s.Seen < MinRuns,
		Evidence:   fmt.Sprintf("10%% above the 95th percentile of its last %d measured runs", s.Runs),
	}
	if s.Runs < MinRuns {
		learnt.Evidence = fmt.Sprintf(
			"it has %d of the %d measured runs that it takes, so the profile's defaults apply",
			s.Runs,
			MinRuns,
		)
	}
	if s.KilledAt > 0 {
		limit := resource.NewQuantity(s.KilledAt, resource.BinarySI)
		learnt.KillEvidence = "it was OOM-killed at a limit of " + limit.String()
	}
	return learnt
}
