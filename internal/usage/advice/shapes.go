package advice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/usage"
)

// shapes keeps one pod of each shape on record: the same containers, with the same requests of their own. A change to
// a profile does the same to all the pods of a shape.
type shapes struct {
	whole map[string]*shape
	// pieces holds, by job, every container that it has had in rows that name no pod. They are taken to share one.
	pieces map[usage.Job]*shape
	// largest holds, by profile, the most that one pod has requested or needed.
	largest map[string]usage.Room
}

type shape struct {
	rows []usage.Row
	// room is what all the nodes of such pods have.
	room usage.Room
}

// mostShapes bounds their memory, and the time that trying a change takes.
const mostShapes = 20_000

func (s *shapes) add(pod *usage.Pod) {
	if s.whole == nil {
		s.whole, s.pieces = map[string]*shape{}, map[usage.Job]*shape{}
		s.largest = map[string]usage.Room{}
	}
	if pod.UID != "" && !pod.IsPartial {
		s.addWhole(pod.Rows, pod.Rows[0].Room)
		s.noteSize(pod)
		return
	}
	job := pod.Rows[0].Job
	job.Container = ""
	if s.pieces[job] == nil && len(s.pieces) < mostShapes {
		s.pieces[slim(usage.Row{Job: job}).Job] = &shape{}
	}
	const mostContainers = 50
	for _, row := range pod.Rows {
		known := s.pieces[job]
		isSame := func(other usage.Row) bool { return other.Role == row.Role && other.Container == row.Container }
		if known == nil || len(known.rows) == mostContainers {
			return
		}
		known.rows = append(slices.DeleteFunc(known.rows, isSame), slim(row))
		known.room = known.room.Least(row.Room)
	}
}

func (s *shapes) noteSize(pod *usage.Pod) {
	needy := usage.Pod{Rows: slices.Clone(pod.Rows)}
	for i := range needy.Rows {
		row := &needy.Rows[i]
		row.MemRequest, row.CPURequest = max(row.MemRequest, row.MemNeed()), max(row.CPURequest, row.Cores())
	}
	size, profile := needy.Requested(), pod.Rows[0].Profile
	known := s.largest[profile]
	s.largest[strings.Clone(profile)] = usage.Room{
		Memory: max(known.Memory, size.Memory),
		CPU:    max(known.CPU, size.CPU),
	}
}

func (s *shapes) addWhole(rows []usage.Row, room usage.Room) {
	key := rows[0].Profile + "/" + rows[0].Namespace
	for _, row := range rows {
		key += "/" + row.Role
		if row.IsStep() {
			key += " step"
		}
		if row.OwnsMemory || row.OwnsCPU {
			key += fmt.Sprint(
				" ",
				row.OwnsMemory,
				row.MemRequest,
				row.MemLimit,
				row.OwnsCPU,
				row.CPURequest,
				row.CPULimit,
			)
		}
	}
	if s.whole[key] == nil && len(s.whole) < mostShapes {
		s.whole[key] = &shape{}
		for _, row := range rows {
			s.whole[key].rows = append(s.whole[key].rows, slim(row))
		}
	}
	if known := s.whole[key]; known != nil {
		known.room = known.room.Least(room)
	}
}

// isFull reports whether some shapes may have been left out.
func (s *shapes) isFull() bool { return max(len(s.whole), len(s.pieces)) == mostShapes }

// byProfile returns the shapes of each profile's pods.
func (s *shapes) byProfile() map[string][]*shape {
	for _, pieced := range s.pieces {
		slices.SortFunc(pieced.rows, func(a, b usage.Row) int {
			return cmp.Or(strings.Compare(a.Role, b.Role), strings.Compare(a.Container, b.Container))
		})
		s.addWhole(pieced.rows, pieced.room)
	}
	found := map[string][]*shape{}
	for _, key := range slices.Sorted(maps.Keys(s.whole)) {
		profile := s.whole[key].rows[0].Profile
		found[profile] = append(found[profile], s.whole[key].readings()...)
	}
	return found
}

// readings returns the pods that the shape may stand for. The record says which requests were a pod's own, but not
// whether their limits were too.
func (s *shape) readings() []*shape {
	if !slices.ContainsFunc(s.rows, func(row usage.Row) bool { return row.OwnsMemory || row.OwnsCPU }) {
		return []*shape{s}
	}
	unlimited := &shape{slices.Clone(s.rows), s.room}
	for i := range unlimited.rows {
		unlimited.rows[i].MemLimit, unlimited.rows[i].CPULimit = 0, 0
	}
	return []*shape{s, unlimited}
}
