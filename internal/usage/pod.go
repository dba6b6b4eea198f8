package usage

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
)

// Pod is the record of one job pod. A record that comes from a runs file may have little but its Rows.
type Pod struct {
	UID, Name             string
	Revision, Runner, URL string
	Node                  string
	NodeLabels            Pairs

	// A time is zero if it has not come, or is not known. Stopped is when the pod's deletion was asked for, and Gone
	// when it finished or was deleted, whichever came first.
	Created, Scheduled, Started, Stopped, Gone time.Time
	// WaitSeconds runs from its creation to its start, and HeldSeconds from its scheduling until it was gone. Where
	// KnowsHeld is false, each container is taken to hold its requests for as long as it worked.
	WaitSeconds, HeldSeconds float64
	KnowsHeld                bool
	podlife.Outcome
	// Waited is what last kept it from starting, as a Cause would say it. It is kept only if the wait was long.
	Waited string
	// Note is admission's Note, or "" if the pod has none.
	Note Pairs

	// MemRequest and CPURequest are the whole pod's, as the scheduler counts them. They are 0 where not known.
	MemRequest int64
	CPURequest float64
	// Rows has one for each container, and is never empty. They all have the pod's namespace, profile, project and job.
	Rows []Row

	// IsPartial is set for a pod that was pieced together from the ledger, which keeps only some runs and few facts.
	IsPartial bool
	Stage     Stage
}

// Stage says how final a record is. One of a later stage replaces one of an earlier.
type Stage int

// The stages. They are stored by number.
const (
	// Live is a pod that is waiting or working. No report counts it.
	Live Stage = iota
	// Ended is a pod whose work is over, but that is still stopping or has yet to be measured.
	Ended
	// Presumed is a pod that went while no collector was watching.
	Presumed
	// Final never changes.
	Final
)

// Start is the time by which the pod belongs to a period: its start or, if it had none, its creation.
func (p *Pod) Start() time.Time {
	return cmp.Or(p.Started, p.Created, p.Rows[0].Start)
}

// SetDurations works out how long the pod waited and held its node. One that is not gone yet has done so until now.
func (p *Pod) SetDurations(now time.Time) {
	between := func(from, until time.Time) float64 { return float64(max(0, until.Unix()-from.Unix())) }
	until := cmp.Or(p.Gone, now)
	if !p.Created.IsZero() {
		p.WaitSeconds = between(p.Created, cmp.Or(p.Started, p.Stopped, until))
	}
	if !p.Scheduled.IsZero() {
		p.HeldSeconds = between(p.Scheduled, until)
	}
}

// LongWait is how long a pod may wait to start before that is worth telling.
const LongWait = time.Minute

// Source yields pods, and ends at the first error.
type Source = iter.Seq2[*Pod, error]

// Period is a span of time that includes From, but not Until. An end that is zero is open.
type Period struct {
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Has reports whether the time lies in the period.
func (p Period) Has(at time.Time) bool {
	return !at.Before(p.From) && (p.Until.IsZero() || at.Before(p.Until))
}

// Only returns the pods of the source that start in the period.
func (p Period) Only(pods Source) Source {
	return func(yield func(*Pod, error) bool) {
		for pod, err := range pods {
			if (err != nil || p.Has(pod.Start())) && !yield(pod, err) {
				return
			}
		}
	}
}

// Pairs is a small map written as text, such as "a=1 b=2". Neither labels nor resource names can hold a space.
type Pairs string

// PairsOf writes a map, sorted by key.
func PairsOf(values map[string]string) Pairs {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, key+"="+values[key])
	}
	return Pairs(strings.Join(parts, " "))
}

// All yields each key with its value.
func (p Pairs) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for part := range strings.FieldsSeq(string(p)) {
			if key, value, _ := strings.Cut(part, "="); !yield(key, value) {
				return
			}
		}
	}
}
