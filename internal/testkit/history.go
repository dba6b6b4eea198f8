package testkit

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/store/runsfile"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Room returns that of a random node.
func (r *Random) Room() usage.Room {
	return usage.Room{Memory: 1 << (30 + r.IntN(7)), CPU: float64(int(1) << r.IntN(6))}
}

// Runs returns some recent runs of one container, of any size, on nodes with this room. Some were OOM-killed.
func (r *Random) Runs(count int, room usage.Room) (runs []usage.Run) {
	peak, cores := int64(1)<<(22+r.IntN(14)), float64(int(1)<<r.IntN(12))/100
	for i := range count {
		run := usage.Run{
			Serial:  uint32(i),
			Start:   time.Now().Add(-time.Duration(2+count-i) * time.Hour).Truncate(time.Second),
			Seconds: float64(20 + r.IntN(3000)),
			MemPeak: peak + r.Int64N(peak),
			Room:    room,
		}
		run.CPUSeconds = cores * run.Seconds
		if r.OneIn(12) {
			run.MemLimit, run.OOMKilled = run.MemPeak, true
		}
		runs = append(runs, run)
	}
	return runs
}

// RunsFileOf returns a runs file with a dozen pods like this one, which was sent and then admitted so.
func (r *Random) RunsFileOf(sent, pod *corev1.Pod, profile string, room usage.Room) string {
	layout, err := runners.Detect(pod, runners.OwnersOf(pod))
	require.NoError(r.t, err)
	pods := make([]*usage.Pod, 12)
	for i := range pods {
		pods[i] = &usage.Pod{UID: fmt.Sprint(i)}
	}
	for _, c := range layout.Containers {
		isIt := func(other runners.Container) bool { return other.Name == c.Name }
		own := runners.Containers(sent)[slices.IndexFunc(runners.Containers(sent), isIt)].Resources
		requests, limits := c.Resources.Requests, c.Resources.Limits
		for i, run := range r.Runs(len(pods), room) {
			run.MemRequest, run.MemLimit = requests.Memory().Value(), limits.Memory().Value()
			run.CPURequest, run.CPULimit = requests.Cpu().AsApproximateFloat64(), limits.Cpu().AsApproximateFloat64()
			row := usage.Row{
				Job:  usage.Job{Namespace: pod.Namespace, Profile: profile, Name: "test", Container: c.Name},
				Role: string(c.Role),
				Run:  run,
			}
			row.OwnsMemory = !own.Requests.Memory().IsZero() || !own.Limits.Memory().IsZero()
			row.OwnsCPU = !own.Requests.Cpu().IsZero() || !own.Limits.Cpu().IsZero()
			pods[i].Rows = append(pods[i].Rows, row)
		}
	}
	var text bytes.Buffer
	require.NoError(r.t, runsfile.Write(&text, SourceOf(pods...)))
	return text.String()
}

// Harm says how a pod is worse off than it was before, on nodes with this room, or returns "". Both were admitted.
func Harm(before, after *corev1.Pod, room usage.Room) string {
	were := runners.Containers(before)
	for i, c := range runners.Containers(after) {
		for name, limit := range c.Resources.Limits {
			if was, hadOne := were[i].Resources.Limits[name]; !hadOne || limit.Cmp(was) < 0 {
				return "container " + c.Name + " has a lower limit of " + string(name)
			}
		}
	}
	fits := func(pod *corev1.Pod) bool {
		requests := helpers.PodRequests(pod, helpers.PodResourcesOptions{})
		return requests.Memory().Value() <= room.Memory && requests.Cpu().MilliValue() <= int64(room.CPU*1000)
	}
	if fits(before) && !fits(after) {
		return "it no longer fits its node"
	}
	return ""
}

// SizedProfileText returns a profile that may also cap the whole pod. sizing: auto, or tight, can be appended to it.
func (r *Random) SizedProfileText(name string) string {
	text := r.ProfileText(name) + "\n"
	for _, podCap := range []string{"max_pod_cpu: 16\n", "max_pod_mem: 32Gi\n"} {
		if r.OneIn(4) {
			text += podCap
		}
	}
	return text
}
