package testkit

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/internal/usage"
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
