package store

import (
	"cmp"
	"math"
	"time"

	"github.com/goccy/go-json"

	"github.com/podtailor/podtailor/internal/usage"
)

// container is the stored form of a row, in the column containers. It leaves out what is usual, to save room.
type container struct {
	Name string `json:"name,omitempty"`
	// RecursAs is the name that it has in each of its job's runs, if that is another.
	RecursAs string `json:"recurs_as,omitempty"`
	Role     string `json:"role"`
	// After is how many seconds after the pod's start it began its work. It is negative for an init container.
	After      int64       `json:"after,omitempty"`
	Seconds    float64     `json:"seconds,omitempty"`
	MemRequest int64       `json:"mem_request,omitempty"`
	MemLimit   int64       `json:"mem_limit,omitempty"`
	MemPeak    int64       `json:"mem_peak,omitempty"`
	CPURequest float64     `json:"cpu_request,omitempty"`
	CPULimit   float64     `json:"cpu_limit,omitempty"`
	CPUSeconds float64     `json:"cpu_seconds,omitempty"`
	Throttled  float64     `json:"throttled,omitempty"`
	Extended   usage.Pairs `json:"extended,omitempty"`
	OOMKilled  bool        `json:"oom_killed,omitempty"`
	OwnsMemory bool        `json:"own_memory,omitempty"`
	OwnsCPU    bool        `json:"own_cpu,omitempty"`
	RunsDaemon bool        `json:"daemon,omitempty"`
	NeverRan   bool        `json:"never_ran,omitempty"`
	IsRunning  bool        `json:"running,omitempty"`
}

func encodeContainers(pod *usage.Pod) (string, error) {
	thousandths := func(value float64) float64 { return math.Round(value*1000) / 1000 }
	list := make([]container, len(pod.Rows))
	for i, row := range pod.Rows {
		list[i] = container{
			Name:       row.PodContainer,
			Role:       row.Role,
			After:      row.Start.Unix() - pod.Start().Unix(),
			Seconds:    thousandths(row.Seconds),
			MemRequest: row.MemRequest,
			MemLimit:   row.MemLimit,
			MemPeak:    row.MemPeak,
			CPURequest: thousandths(row.CPURequest),
			CPULimit:   thousandths(row.CPULimit),
			CPUSeconds: thousandths(row.CPUSeconds),
			Throttled:  thousandths(row.Throttled),
			Extended:   row.Extended,
			OOMKilled:  row.OOMKilled,
			OwnsMemory: row.OwnsMemory,
			OwnsCPU:    row.OwnsCPU,
			RunsDaemon: row.RunsDaemon,
			NeverRan:   row.NeverRan,
			IsRunning:  row.IsRunning,
		}
		if row.Container != row.PodContainer {
			list[i].RecursAs = row.Container
		}
	}
	text, err := json.Marshal(list)
	return string(text), err
}

// decodeContainers returns the rows of a pod of this job and start. It uses goccy's decoder, since a year's report
// spends most of its time here.
func decodeContainers(text []byte, uid string, job usage.Job, start int64) ([]usage.Row, error) {
	var list []container
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, err
	}
	rows := make([]usage.Row, len(list))
	for i, c := range list {
		job.Container = cmp.Or(c.RecursAs, c.Name)
		rows[i] = usage.Row{
			Job:  job,
			Role: c.Role,
			Run: usage.Run{
				Serial:     usage.SerialOf(uid, c.Name),
				Start:      time.Unix(start+c.After, 0).UTC(),
				Seconds:    c.Seconds,
				MemRequest: c.MemRequest,
				MemLimit:   c.MemLimit,
				MemPeak:    c.MemPeak,
				CPURequest: c.CPURequest,
				CPULimit:   c.CPULimit,
				CPUSeconds: c.CPUSeconds,
				OOMKilled:  c.OOMKilled,
			},
			PodContainer: c.Name,
			Extended:     c.Extended,
			Throttled:    c.Throttled,
			OwnsMemory:   c.OwnsMemory,
			OwnsCPU:      c.OwnsCPU,
			RunsDaemon:   c.RunsDaemon,
			NeverRan:     c.NeverRan,
			IsRunning:    c.IsRunning,
		}
	}
	return rows, nil
}
