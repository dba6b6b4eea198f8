package testkit

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
)

// awkwardNames are texts that a query, a CSV file or a spreadsheet could take for more than text.
var awkwardNames = []string{
	"test", "acme/app", "a,b", `say "x"`, "a;=1+1;b", "=SUM(A1)", "'=quoted", "x'); DROP TABLE pods; --", "$1", "50%",
	"ci.yml / test (1, é)", "a\tb", "two\nlines",
}

// RecordedPod returns the final record of a pod that started at the time, with every field drawn at random.
func RecordedPod(random *rand.Rand, start time.Time) *usage.Pod {
	name := func() string { return awkwardNames[random.IntN(len(awkwardNames))] }
	sometimes := func() bool { return random.IntN(3) == 0 }
	thousandths := func(below int) float64 { return float64(random.IntN(below*1000)) / 1000 }
	seconds := func(count int) time.Duration { return time.Duration(count) * time.Second }
	wait, work := 2+random.IntN(60), 1+random.IntN(3000)
	pod := &usage.Pod{
		UID:         fmt.Sprintf("%016x", random.Uint64()),
		Name:        "pod-" + fmt.Sprint(random.IntN(1000)),
		Revision:    "0a1b2c3d",
		Runner:      "gitlab",
		URL:         "https://git.example.com/jobs/1?a=b,c",
		Node:        "node",
		NodeLabels:  usage.PairsOf(map[string]string{"pool": fmt.Sprint(random.IntN(3)), "zone": "a"}),
		Created:     start.Add(-seconds(wait)),
		Scheduled:   start.Add(-time.Second),
		Started:     start,
		Stopped:     start.Add(seconds(work)),
		Gone:        start.Add(seconds(work + 30)),
		WaitSeconds: float64(wait),
		HeldSeconds: float64(work + 31),
		KnowsHeld:   true,
		Outcome:     podlife.Outcome{Ending: podlife.Endings()[random.IntN(len(podlife.Endings()))], Cause: name()},
		Waited:      name(),
		Note:        usage.Pairs(fmt.Sprintf("help=https://example.com/?a=b,c max_mem=%dGi", 1+random.IntN(3))),
		Stage:       usage.Final,
	}
	job := usage.Job{Namespace: "ci", Profile: fmt.Sprint("p", random.IntN(3)), Project: name(), Name: name()}
	for i, role := range []string{"job", "helper", "init"}[:1+random.IntN(3)] {
		job.Container = role
		row := usage.Row{Job: job, Role: role, PodContainer: fmt.Sprint("c", i), Throttled: thousandths(1)}
		row.Serial = usage.SerialOf(pod.UID, row.PodContainer)
		row.Start, row.Seconds = start, float64(work)
		row.MemRequest, row.MemLimit = random.Int64N(1<<33), random.Int64N(1<<34)
		row.MemPeak = 1<<20 + random.Int64N(1<<33)
		row.CPURequest, row.CPULimit, row.CPUSeconds = thousandths(4), thousandths(8), thousandths(5000)
		row.OOMKilled, row.OwnsMemory, row.OwnsCPU = sometimes(), sometimes(), sometimes()
		row.RunsDaemon, row.Room = sometimes(), usage.Room{Memory: 30 << 30, CPU: 7.75}
		if sometimes() {
			row.Extended = "nvidia.com/gpu=2"
		}
		pod.MemRequest += row.MemRequest
		pod.Rows = append(pod.Rows, row)
	}
	return pod
}

// SourceOf yields the pods.
func SourceOf(pods ...*usage.Pod) usage.Source {
	return func(yield func(*usage.Pod, error) bool) {
		for _, pod := range pods {
			if !yield(pod, nil) {
				return
			}
		}
	}
}

// PodsOf reads a source to its end.
func PodsOf(t testing.TB, source usage.Source) (pods []*usage.Pod) {
	t.Helper()
	for pod, err := range source {
		require.NoError(t, err)
		pods = append(pods, pod)
	}
	return pods
}
