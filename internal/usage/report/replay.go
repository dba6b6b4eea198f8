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

func (o *Outcome) add(run usage.Run) {
	run.OOMKilled = run.OOMKilled || run.MemLimit > 0 && run.MemPeak > run.MemLimit
	o.Add(run)
	if o.UsedGiBHours > 0 {
		o.ReservedOverUsed = o.ReservedGiBHours / o.UsedGiBHours
	}
}

// Replay shapes a pod for each run as admission would, knowing only the runs that had ended when it started. Tekton's steps share one.
func Replay(rows []usage.Row) (*Replayed, error) {
	var pods [][]int
	for _, pod := range usage.Pods(rows) {
		if rows[pod[0]].IsStep() {
			pods = append(pods, pod)
		} else {
			pods = slices.AppendSeq(pods, slices.Chunk(pod, 1))
		}
	}
	slices.SortStableFunc(pods, func(a, b []int) int { return rows[a[0]].Start.Compare(rows[b[0]].Start) })
	ending := slices.Concat(pods...)
	slices.SortStableFunc(ending, func(a, b int) int { return rows[a].End().Compare(rows[b].End()) })

	replayed, known, started := &Replayed{Requests: make([]int64, len(rows))}, recentRuns{}, make([]bool, len(rows))
	for _, indexes := range pods {
		pod := usage.Pick(rows, indexes)
		for ; len(ending) > 0 && started[ending[0]] && !rows[ending[0]].End().After(pod[0].Start); ending = ending[1:] {
			known.add(rows[ending[0]])
		}
		sized, isSized, err := admit(pod, known)
		if err != nil {
			return nil, err
		}
		asRequested, auto := usage.Held(pod), usage.Held(sized)
		for i, index := range indexes {
			started[index], replayed.Requests[index] = true, sized[i].MemRequest
			if isSized {
				replayed.Sized++
			}
			replayed.AsRequested.add(asRequested[i].Run)
			replayed.Auto.add(auto[i].Run)
		}
	}
	return replayed, nil
}

// admit takes the runs' request and limit for the profile's defaults, and the limit for its cap.
func admit(runs []usage.Row, known recentRuns) (sized []usage.Row, isSized bool, err error) {
	pod, first := &corev1.Pod{}, usage.Held(runs)[0]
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
		sizeOf[name], first.MemLimit = cmp.Or(known[run.Job], &sizing.Recent{}).
			Size(first.Start),
			max(
				first.MemLimit,
				run.MemLimit,
			)
	}
	profile := &profiles.Profile{Name: "replay", Sizing: profiles.Auto}
	for into, bytes := range map[*profiles.Quantity]int64{&profile.MemRequest: first.MemRequest, &profile.MemLimit: first.MemLimit, &profile.MaxMem: first.MemLimit} {
		if bytes > 0 {
			err = errors.Join(err, into.UnmarshalText(strconv.AppendInt(nil, bytes, 10)))
		}
	}
	sizes := sizing.Sizes(func(job usage.Job) (sizing.Size, error) { return sizeOf[job.Container], nil })
	result, shapeErr := mutate.Apply(pod, mutate.Input{Profile: profile, Learn: sizes.Learn("", profile.Name)})
	err = cmp.Or(err, shapeErr)
	if err != nil {
		return nil, false, err
	}
	sized = slices.Clone(runs)
	for i, c := range pod.Spec.Containers {
		sized[i].MemRequest, sized[i].MemLimit = c.Resources.Requests.Memory().
			Value(),
			c.Resources.Limits.Memory().
				Value()
	}
	return sized, slices.ContainsFunc(
		result.Changes,
		func(change mutate.Change) bool { return change.Field == "sizing" },
	), nil
}

// recentRuns holds what the collector would keep of some runs.
type recentRuns map[usage.Job]*sizing.Recent

func (h recentRuns) add(row usage.Row) {
	if h[row.Job] == nil {
		h[row.Job] = &sizing.Recent{}
	}
	h[row.Job].Add(row.Run)
}
