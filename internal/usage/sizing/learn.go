package sizing

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Sizes looks up a job's size, which is zero for a job that is not known. An error says why the records cannot be used.
type Sizes func(usage.Job) (Size, error)

// Learn returns the function by which mutate looks up the size of each container, for a pod of this namespace and
// profile. It goes in mutate.Input.Learn, and is nil if sizes is.
func (sizes Sizes) Learn(namespace string, profile *profiles.Profile) func(*runners.Layout) []mutate.Learnt {
	if sizes == nil || profile == nil {
		return nil
	}
	return func(layout *runners.Layout) []mutate.Learnt {
		jobs := usage.JobsOf(namespace, profile.Name, layout)
		learnt := make([]mutate.Learnt, len(jobs))
		for i, job := range jobs {
			if size, err := sizes(job); err != nil {
				learnt[i].Evidence = err.Error() + ", so the profile's defaults apply"
			} else {
				learnt[i] = size.Learnt(job, profile.Sizing)
			}
		}
		return learnt
	}
}

// Learnt converts the size to quantities, and words the evidence that is shown with them.
func (s Size) Learnt(job usage.Job, sizing profiles.Sizing) mutate.Learnt {
	rule, requests := Auto, s.Requests
	if sizing == profiles.Tight {
		rule, requests = Tight, s.Tight
	}
	if s.IsStranded {
		requests = Requests{}
	}
	learnt := mutate.Learnt{
		MemRequest:  *resource.NewQuantity(requests.MemRequest, resource.BinarySI),
		MemLimit:    *resource.NewQuantity(s.MemLimit, resource.BinarySI),
		CPURequest:  *resource.NewMilliQuantity(requests.MilliCPU, resource.DecimalSI),
		MemRoom:     *resource.NewQuantity(s.Room.Memory, resource.BinarySI),
		CPURoom:     *resource.NewMilliQuantity(int64(math.Round(s.Room.CPU*1000)), resource.DecimalSI),
		IsNew:       s.Seen < MinRuns,
		MustNotGrow: s.IsStranded,
		Evidence:    s.evidence(rule),
	}
	if job.Name == "" && s.Named < MinRuns {
		learnt.WhyNotLower = "not lowered, since its pods name no job, and so may be of jobs of any size"
	}
	if s.KilledAt > 0 {
		limit := resource.NewQuantity(s.KilledAt, resource.BinarySI)
		learnt.KillEvidence = "it was OOM-killed at a limit of " + limit.String()
	}
	return learnt
}

func (s Size) evidence(rule Rule) string {
	const byDefault = ", so the profile's defaults apply"
	runs := fmt.Sprintf("its last %d measured runs", s.Runs)
	switch {
	case s.IsStranded:
		return "a pod of this job found no node once its requests were raised" + byDefault
	case s.Runs < MinRuns:
		return fmt.Sprintf("it has %d of the %d measured runs that it takes", s.Runs, MinRuns) + byDefault
	case s.Named > 0:
		runs = "the largest of the jobs that such pods have run"
	}
	return fmt.Sprintf("%.0f%% above the %.0fth percentile of %s", 100*(rule.Headroom-1), 100*rule.Percentile, runs)
}
