package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Replay says how to replay some pods.
type Replay struct {
	Sizing profiles.Sizing
	// Node, if it has memory, is the size of the nodes to pack the pods onto. Its CPU may be 0.
	Node usage.Room
	// KnowsOwn is set if the rows say which requests were their own.
	KnowsOwn bool
}

// Replayed is what sizing would have made of some runs.
type Replayed struct {
	Sizing      profiles.Sizing `json:"sizing"`
	AsRequested Outcome         `json:"asRequested"`
	// Auto is the outcome under sizing, also if that is tight.
	Auto Outcome `json:"auto"`
	// Sized counts the runs whose request came from earlier ones.
	Sized int `json:"sized"`
	// Assumptions says, in sentences, what the record left open.
	Assumptions []string `json:"assumptions"`
	// Requests holds the memory request of each row, by its Index.
	Requests []int64 `json:"-"`
}

// Outcome is how runs fared under one set of requests and limits.
type Outcome struct {
	Sum
	ReservedOverUsed float64 `json:"reservedOverUsed"`
	// MostOverRequest is the largest peak over its request, and HoursOverRequest the share of the measured working time
	// that went to runs above theirs.
	MostOverRequest  float64 `json:"mostOverRequest"`
	HoursOverRequest float64 `json:"shareOfHoursOverRequest"`
	// Packing is nil unless a node was given.
	*Packing

	measuredSeconds, secondsOver float64
	tenants                      []tenant
}

func (o *Outcome) add(pod *usage.Pod) {
	reserved := pod.Reserved()
	for i, row := range usage.Held(pod.Rows) {
		row.OOMKilled = row.OOMKilled || row.MemLimit > 0 && row.MemPeak > row.MemLimit
		o.Add(&row, reserved[i])
		if row.IsMeasured() {
			o.measuredSeconds += row.Seconds
		}
		if row.MemPeak > row.MemRequest {
			o.secondsOver += row.Seconds
		}
		if row.MemRequest > 0 {
			o.MostOverRequest = max(o.MostOverRequest, float64(row.MemPeak)/float64(row.MemRequest))
		}
	}
	o.tenants = append(o.tenants, tenantOf(pod))
}

func (o *Outcome) finish(node usage.Room) {
	if o.UsedGiBHours > 0 {
		o.ReservedOverUsed = o.MeasuredReservedGiBHours / o.UsedGiBHours
		o.HoursOverRequest = o.secondsOver / o.measuredSeconds
	}
	if node.Memory > 0 {
		o.Packing = pack(o.tenants, node)
	}
}

// Run shapes each pod as admission would, knowing only the runs that had ended when it started.
func (r Replay) Run(recorded []*usage.Pod) (*Replayed, error) {
	pods := podsInTurn(recorded)
	// ending holds every run, with the place of its pod, in the order of their ends.
	type run struct {
		pod int
		row *usage.Row
	}
	var ending []run
	for i, pod := range pods {
		for r := range pod.Rows {
			ending = append(ending, run{i, &pod.Rows[r]})
		}
	}
	slices.SortStableFunc(ending, func(a, b run) int { return a.row.End().Compare(b.row.End()) })

	replayed := &Replayed{Sizing: r.Sizing, Requests: make([]int64, len(ending)), Assumptions: r.assumptions(pods)}
	known := ledger{}
	for i, pod := range pods {
		for len(ending) > 0 && ending[0].pod < i && !ending[0].row.End().After(admittedAt(pod)) {
			known.add(pods[ending[0].pod], *ending[0].row, r.Node)
			ending = ending[1:]
		}
		sized, count, err := r.admit(pod, known)
		if err != nil {
			return nil, err
		}
		replayed.Sized += count
		for _, row := range sized.Rows {
			replayed.Requests[row.Index] = row.MemRequest
		}
		replayed.AsRequested.add(pod)
		replayed.Auto.add(sized)
	}
	replayed.AsRequested.finish(r.Node)
	replayed.Auto.finish(r.Node)
	return replayed, nil
}

// podsInTurn returns the pods in the order of their admission. A guess at which rows shared a pod is kept only for
// Tekton's steps, whose sizes depend on each other.
func podsInTurn(recorded []*usage.Pod) (pods []*usage.Pod) {
	for _, pod := range recorded {
		if pod.UID != "" || pod.Rows[0].IsStep() {
			pods = append(pods, pod)
			continue
		}
		for row := range slices.Chunk(pod.Rows, 1) {
			alone := new(*pod)
			alone.Rows = row
			pods = append(pods, alone)
		}
	}
	slices.SortStableFunc(pods, func(a, b *usage.Pod) int { return admittedAt(a).Compare(admittedAt(b)) })
	return pods
}

func admittedAt(pod *usage.Pod) time.Time {
	first := slices.MinFunc(pod.Rows, func(a, b usage.Row) int { return a.Start.Compare(b.Start) })
	return cmp.Or(pod.Created, first.Start)
}

// ledger holds what the collector would keep of some runs.
type ledger map[usage.Job]*sizing.Recent

// jobAtAdmission leaves out the names that ARC's pods get only afterwards.
func jobAtAdmission(pod *usage.Pod, row usage.Row) usage.Job {
	if pod.Runner == "arc" {
		row.Project, row.Name = "", ""
	}
	return row.Job
}

// add keeps a run. Where its node is not on record, it is taken to have been the one given, if any.
func (l ledger) add(pod *usage.Pod, row usage.Row, node usage.Room) {
	job := jobAtAdmission(pod, row)
	if row.NeverRan {
		return
	}
	if job.Name != row.Name {
		row.Member = usage.MemberOf(row.Project, row.Name)
	}
	row.Room = cmp.Or(row.Room, node)
	l[job] = cmp.Or(l[job], &sizing.Recent{})
	l[job].Add(row.Run)
}

// assumptions says what the replay takes on trust.
func (r Replay) assumptions(pods []*usage.Pod) []string {
	var unsure, unplaced, unnamed, unmeasured, grouped int
	for _, pod := range pods {
		for _, row := range pod.Rows {
			count := func(into *int, holds bool) {
				if holds && !row.NeverRan {
					*into++
				}
			}
			count(&unsure, !r.KnowsOwn || pod.IsPartial)
			count(&unplaced, r.Node.Memory > 0 && row.Room == usage.Room{})
			count(&unnamed, row.Name == "")
			count(&unmeasured, r.Node.Memory > 0 && !row.IsMeasured() && !row.IsInit())
			count(&grouped, r.Node.Memory > 0 && pod.UID == "" && row.Role != "job")
		}
	}
	said := []string{
		"A row's request and limit are taken for its profile's defaults, and the limit for its cap. LimitRanges are not known.",
	}
	for _, one := range []struct {
		runs int
		text string
	}{
		{unsure, "%d runs do not say whether a request was the job's own, and it is assumed that none was. Sizing leaves such a request alone, so it may save less."},
		{unplaced, "%d runs have no node on record, so a raise is taken to have all of the node that was given."},
		{unnamed, "%d runs name no job, and so are not sized down."},
		{unmeasured, "%d runs were not measured, and are assumed to use no memory on their node."},
		{grouped, "%d runs of helpers and the like name no pod, so each is packed as a pod of its own."},
	} {
		if one.runs > 0 {
			said = append(said, fmt.Sprintf(one.text, one.runs))
		}
	}
	return said
}
