package usage

import (
	"slices"
	"time"

	"github.com/podtailor/podtailor/pkg/runners"
)

// IsStep reports whether the run is one of several steps of a pod, which work in turn.
func (r Row) IsStep() bool { return runners.IsStep(runners.Role(r.Role), r.Container) }

// Held returns a copy of one pod's runs, with the requests that the pod held for each. A step gets the sum of all the
// steps' requests, since the pod holds them all while one step works.
func Held(pod []Row) []Row {
	var total Run
	for _, row := range pod {
		if row.IsStep() {
			total.MemRequest += row.MemRequest
			total.CPURequest += row.CPURequest
		}
	}
	pod = slices.Clone(pod)
	for i := range pod {
		if pod[i].IsStep() {
			pod[i].MemRequest, pod[i].CPURequest = total.MemRequest, total.CPURequest
		}
	}
	return pod
}

// GuessPods works out which runs seem to have shared a pod. It returns each pod as indexes into rows, in the order of
// their
// starts. Only job containers are grouped; any other run stands alone. A run does not name its pod, so it joins the
// oldest pod of its job that lacks its container and was still at work.
func GuessPods(rows []Row) (pods [][]int) {
	// longestGap allows for a step's start-up. mostOpen bounds the search: it limits both the open pods of a job, and
	// the containers of a pod.
	const longestGap, mostOpen = time.Minute, 200
	type openPod struct {
		index int
		end   time.Time
	}
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return rows[a].Start.Compare(rows[b].Start) })
	open := map[Job][]openPod{}
	for _, i := range order {
		row, job := rows[i], rows[i].Job
		job.Container = ""
		if row.Role != "job" || row.Container == "" {
			pods = append(pods, []int{i})
			continue
		}
		isOver := func(pod openPod) bool { return row.Start.Sub(pod.end) > longestGap }
		isSameContainer := func(other int) bool { return rows[other].Container == row.Container }
		lacksContainer := func(pod openPod) bool { return !slices.ContainsFunc(pods[pod.index], isSameContainer) }
		list := slices.DeleteFunc(open[job], isOver)
		at := slices.IndexFunc(list, lacksContainer)
		if at < 0 {
			list = append(list[max(0, len(list)-mostOpen):], openPod{index: len(pods)})
			pods = append(pods, nil)
			at = len(list) - 1
		}
		pods[list[at].index] = append(pods[list[at].index], i)
		if row.End().After(list[at].end) {
			list[at].end = row.End()
		}
		// No pod has more containers than this, and the search must stay short.
		if len(pods[list[at].index]) == mostOpen {
			list = slices.Delete(list, at, at+1)
		}
		open[job] = list
	}
	return pods
}

// Pick returns the rows at those indexes.
func Pick(rows []Row, indexes []int) []Row {
	picked := make([]Row, len(indexes))
	for i, index := range indexes {
		picked[i] = rows[index]
	}
	return picked
}
