package collect

import (
	"slices"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage/ledger"
)

// health notices what makes the record poorer, though nothing fails.
type health struct {
	mu                             sync.Mutex
	unmeasured, peakless, cutShort recently
}

// recently remembers whether something held of each of the last few pods.
type recently []bool

func (r *recently) add(holds bool) {
	const remembered = 20
	*r = append((*r)[max(0, len(*r)-remembered+1):], holds)
}

// mostly reports whether it held of more than half of them.
func (r recently) mostly() bool {
	return 2*len(slices.DeleteFunc(slices.Clone(r), func(holds bool) bool { return !holds })) > len(r)
}

// observe takes in a pod that has ended and been measured. It passes over one that was not watched for long.
func (h *health) observe(pod *tracked) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if pod.Facts.Runner == "gitlab" && pod.Facts.Ending == podlife.EndedFinished && !pod.Facts.Stopped.IsZero() {
		h.cutShort.add(pod.isCutShort)
	}
	for i, row := range pod.rows(pod.Facts.Gone) {
		watched := row.End().Sub(latest(row.Start, pod.firstSeen))
		if row.Role != "job" || row.NeverRan || watched < surelyRead {
			continue
		}
		h.unmeasured.add(!row.IsMeasured())
		if row.IsMeasured() {
			h.peakless.add(!pod.meters[i].last.hasPeak)
		}
	}
}

// A run that lasts for surelyRead has had a reading, if its series exist.
const surelyRead = 75 * time.Second

func (h *health) notices() (notices []ledger.Notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.unmeasured.mostly() {
		notices = append(notices, ledger.Notice{
			Message: "the memory of most recent runs was not measured, since there is no " + usageSeries + " or " + rssSeries + " for their containers",
			Remedy:  "have Prometheus keep cAdvisor's container_memory_* series; gVisor and Kata report none for a container",
		})
	}
	if h.peakless.mostly() {
		notices = append(notices, ledger.Notice{
			Message: "most recent runs have no " + maxUsageSeries + ", so a spike between two readings is missed",
			Remedy:  "have Prometheus keep it, " + faultsSeries + " and " + oomSeries,
		})
	}
	if h.cutShort.mostly() {
		notices = append(notices, ledger.Notice{
			Message: "most of GitLab's recent pods were deleted with a grace period of 0, so their OOM kills are not seen",
			Remedy:  "set the runner's cleanup_grace_period_seconds and pod_termination_grace_period_seconds to at least 1",
		})
	}
	return notices
}
