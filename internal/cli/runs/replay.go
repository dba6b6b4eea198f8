package runs

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/sizing"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Replayed is what sizing: auto would have made of some runs.
type Replayed struct {
	AsRequested Outcome `json:"asRequested"`
	Auto        Outcome `json:"auto"`
	// Sized counts the runs whose request came from earlier ones.
	Sized int `json:"sized"`
	// Requests holds the memory request of each run, in their order.
	Requests []int64 `json:"-"`
}

// Outcome is how runs fared under one set of requests and limits.
type Outcome struct {
	Sum
	ReservedOverUsed float64 `json:"reservedOverUsed"`
}

func (o *Outcome) add(run sizing.Run) {
	run.OOMKilled = run.OOMKilled || run.MemLimit > 0 && run.MemPeak > run.MemLimit
	if o.Add(run); o.UsedGiBHours > 0 {
		o.ReservedOverUsed = o.ReservedGiBHours / o.UsedGiBHours
	}
}

// Replay shapes a pod for each run as admission would, knowing only the runs that had ended when it started.
func Replay(rows []sizing.Row) (*Replayed, error) {
	order := func(when func(sizing.Run) time.Time) []int {
		indexes := make([]int, len(rows))
		for i := range indexes {
			indexes[i] = i
		}
		slices.SortStableFunc(indexes, func(a, b int) int { return when(rows[a].Run).Compare(when(rows[b].Run)) })
		return indexes
	}
	replayed, known := &Replayed{Requests: make([]int64, len(rows))}, Histories{}
	ending, started := order(sizing.Run.End), make([]bool, len(rows))
	for _, i := range order(func(run sizing.Run) time.Time { return run.Start }) {
		row := rows[i]
		for ; len(ending) > 0 && started[ending[0]] && !rows[ending[0]].End().After(row.Start); ending = ending[1:] {
			known.Add(rows[ending[0]])
		}
		sized, isSized, err := admit(row.Run, known.Size(row.Job, row.Start))
		if err != nil {
			return nil, err
		}
		if started[i], replayed.Requests[i] = true, sized.MemRequest; isSized {
			replayed.Sized++
		}
		replayed.AsRequested.add(row.Run)
		replayed.Auto.add(sized)
	}
	return replayed, nil
}

// admit takes the run's request and limit for the profile's defaults, and the limit for its cap.
func admit(run sizing.Run, size sizing.Size) (_ sizing.Run, isSized bool, err error) {
	profile := &profiles.Profile{Name: "replay", Sizing: profiles.Auto}
	for into, bytes := range map[*profiles.Quantity]int64{&profile.MemRequest: run.MemRequest, &profile.MemLimit: run.MemLimit, &profile.MaxMem: run.MemLimit} {
		if bytes > 0 {
			err = errors.Join(err, into.UnmarshalText(strconv.AppendInt(nil, bytes, 10)))
		}
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "job", Image: "job"}}}}
	sizes := sizing.Sizes(func(sizing.Job) (sizing.Size, error) { return size, nil })
	_, shapeErr := mutate.Apply(pod, mutate.Input{Profile: profile, Learn: sizes.Learn("", profile.Name)})
	given := pod.Spec.Containers[0].Resources
	run.MemRequest, run.MemLimit = given.Requests.Memory().Value(), given.Limits.Memory().Value()
	return run, size.MemRequest > 0 && run.MemRequest > 0, cmp.Or(err, shapeErr)
}

// Histories holds what the collector would keep of some runs.
type Histories map[sizing.Job]*sizing.History

// Add takes one run.
func (h Histories) Add(row sizing.Row) {
	if h[row.Job] == nil {
		h[row.Job] = &sizing.History{}
	}
	h[row.Job].Add(row.Run)
}

// Size is zero for a job with no runs.
func (h Histories) Size(job sizing.Job, now time.Time) sizing.Size {
	return cmp.Or(h[job], &sizing.History{}).Size(now)
}
