package advice

import (
	"fmt"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/podtailor/podtailor/internal/usage"
)

// mostRuns bounds the runs that advice rests on, and so its memory.
const mostRuns = 100_000

// Recent keeps the runs that advice rests on. Past a bound, the profile that has the most loses its oldest.
type Recent struct {
	byProfile map[string]*profileRuns
	runs      int
	shapes    shapes
}

// profileRuns holds the runs of one profile's pods, a list for each pod.
type profileRuns struct {
	pods [][]usage.Row
	runs int
	// since is set once older pods have been dropped, to the start of the oldest that is left.
	since time.Time
	// isARCs is set if some of the pods are of ARC, whose jobs choose a profile by naming a scale set.
	isARCs bool
}

// Add keeps the runs of one pod.
func (r *Recent) Add(pod *usage.Pod) {
	r.shapes.add(pod)
	var rows []usage.Row
	for _, row := range pod.Rows {
		if !row.NeverRan {
			rows = append(rows, slim(row))
		}
	}
	if len(rows) == 0 {
		return
	}
	if r.byProfile == nil {
		r.byProfile = map[string]*profileRuns{}
	}
	profile := rows[0].Profile
	if r.byProfile[profile] == nil {
		r.byProfile[profile] = &profileRuns{}
	}
	r.byProfile[profile].isARCs = r.byProfile[profile].isARCs || pod.Runner == "arc"
	if kept := r.byProfile[profile]; !rows[0].Start.Before(kept.since) {
		kept.pods = append(kept.pods, slices.Clip(rows))
		kept.runs += len(rows)
		r.runs += len(rows)
	}
	if r.runs > mostRuns {
		r.makeRoom()
	}
}

// slim keeps what advice reads of a row, and shares its names with the other rows that have them.
func slim(row usage.Row) usage.Row {
	shared := func(text string) string { return unique.Make(text).Value() }
	return usage.Row{
		Job:        unique.Make(row.Job).Value(),
		Role:       shared(row.Role),
		Run:        row.Run,
		OwnsMemory: row.OwnsMemory,
		OwnsCPU:    row.OwnsCPU,
		RunsDaemon: row.RunsDaemon,
	}
}

// makeRoom drops the oldest quarter of the largest profile's pods, until a tenth of the room is free.
func (r *Recent) makeRoom() {
	all := slices.Collect(maps.Values(r.byProfile))
	for r.runs > mostRuns*9/10 {
		largest := slices.MaxFunc(all, func(a, b *profileRuns) int { return a.runs - b.runs })
		largest.sort()
		dropped := (len(largest.pods) + 3) / 4
		for _, pod := range largest.pods[:dropped] {
			largest.runs -= len(pod)
			r.runs -= len(pod)
			largest.since = pod[0].Start
		}
		largest.pods = slices.Delete(largest.pods, 0, dropped)
	}
}

func (p *profileRuns) sort() {
	slices.SortStableFunc(p.pods, func(a, b []usage.Row) int { return a[0].Start.Compare(b[0].Start) })
}

// Lacks names each profile whose older runs were left out.
func (r *Recent) Lacks() (lacks []string) {
	for _, name := range slices.Sorted(maps.Keys(r.byProfile)) {
		if kept := r.byProfile[name]; !kept.since.IsZero() {
			const newest = "advice for profile %q rests on its newest %d runs, since %s"
			lacks = append(lacks, fmt.Sprintf(newest, name, kept.runs, kept.since.Format(time.DateOnly)))
		}
	}
	if r.shapes.isFull() {
		lacks = append(lacks, fmt.Sprintf("advice is tried on only the first %d kinds of pod", mostShapes))
	}
	return lacks
}
