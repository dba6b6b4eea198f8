package report

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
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

func (o *Outcome) add(row usage.Row) {
	row.OOMKilled = row.OOMKilled || row.MemLimit > 0 && row.MemPeak > row.MemLimit
	o.Add(&row, usage.Amount{Memory: float64(row.MemRequest) * row.Seconds, CPU: row.CPURequest * row.Seconds})
	if o.UsedGiBHours > 0 {
		o.ReservedOverUsed = o.MeasuredReservedGiBHours / o.UsedGiBHours
	}
}

// Replay works out what sizing: auto would have requested for the runs. It shapes a pod for each run as admission
// would, knowing only the runs that had ended when it started. Tekton's steps share one pod.
func Replay(rows []usage.Row) (*Replayed, error) {
	var pods [][]int
	for _, pod := range usage.GuessPods(rows) {
		if rows[pod[0]].IsStep() {
			pods = append(pods, pod)
		} else {
			pods = slices.AppendSeq(pods, slices.Chunk(pod, 1))
		}
	}
	slices.SortStableFunc(pods, func(a, b []int) int { return rows[a[0]].Start.Compare(rows[b[0]].Start) })
	ending := slices.Concat(pods...)
	slices.SortStableFunc(ending, func(a, b int) int { return rows[a].End().Compare(rows[b].End()) })

	replayed := &Replayed{Requests: make([]int64, len(rows))}
	known := recentRuns{}
	started := make([]bool, len(rows))
	for _, indexes := range pods {
		pod := usage.Pick(rows, indexes)
		hasEnded := func(index int) bool { return started[index] && !rows[index].End().After(pod[0].Start) }
		for len(ending) > 0 && hasEnded(ending[0]) {
			if !rows[ending[0]].NeverRan {
				known.add(rows[ending[0]])
			}
			ending = ending[1:]
		}
		sized, isSized, err := admit(pod, known)
		if err != nil {
			return nil, err
		}
		asRequested, auto := usage.Held(pod), usage.Held(sized)
		for i, index := range indexes {
			started[index] = true
			replayed.Requests[index] = sized[i].MemRequest
			if isSized && !rows[index].NeverRan {
				replayed.Sized++
			}
			replayed.AsRequested.add(asRequested[i])
			replayed.Auto.add(auto[i])
		}
	}
	return replayed, nil
}

// admit returns one pod's runs with the memory requests and limits that admission would have given them. isSized
// reports whether sizing: auto set any of those.
func admit(runs []usage.Row, known recentRuns) (sized []usage.Row, isSized bool, err error) {
	pod := &corev1.Pod{}
	first := usage.Held(runs)[0]
	limit := first.MemLimit
	if len(runs) > 1 {
		pod.Labels = map[string]string{"tekton.dev/taskRun": "replay"}
	}
	sizeOf := map[string]sizing.Size{}
	for _, run := range runs {
		name := "job"
		if len(runs) > 1 {
			name = run.Container
		}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "job"})
		recent := cmp.Or(known[run.Job], &sizing.Recent{})
		sizeOf[name] = recent.Size(first.Start)
		limit = max(limit, run.MemLimit)
	}
	profile, err := autoProfile(first.MemRequest, limit)
	if err != nil {
		return nil, false, err
	}
	sizes := sizing.Sizes(func(job usage.Job) (sizing.Size, error) { return sizeOf[job.Container], nil })
	result, err := mutate.Apply(pod, mutate.Input{Profile: profile, Learn: sizes.Learn("", profile.Name)})
	if err != nil {
		return nil, false, err
	}
	sized = slices.Clone(runs)
	for i, c := range pod.Spec.Containers {
		sized[i].MemRequest = c.Resources.Requests.Memory().Value()
		sized[i].MemLimit = c.Resources.Limits.Memory().Value()
	}
	isSized = slices.ContainsFunc(result.Changes, func(change mutate.Change) bool { return change.Field == "sizing" })
	return sized, isSized, nil
}

// autoProfile stands in for the profile that some runs had, with sizing: auto. Their memory request and limit are its
// defaults, and the limit is also its cap.
func autoProfile(request, limit int64) (profile *profiles.Profile, err error) {
	profile = &profiles.Profile{Name: "replay", Sizing: profiles.Auto}
	set := func(field *profiles.Quantity, bytes int64) {
		if bytes > 0 {
			err = errors.Join(err, field.UnmarshalText(strconv.AppendInt(nil, bytes, 10)))
		}
	}
	set(&profile.MemRequest, request)
	set(&profile.MemLimit, limit)
	set(&profile.MaxMem, limit)
	return profile, err
}

// recentRuns holds what the collector would keep of some runs.
type recentRuns map[usage.Job]*sizing.Recent

func (r recentRuns) add(row usage.Row) {
	if r[row.Job] == nil {
		r[row.Job] = &sizing.Recent{}
	}
	r[row.Job].Add(row.Run)
}
