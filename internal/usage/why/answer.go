// Package why tells a job's author why the job waited, was slow or died, and what to do about it. The command why,
// the job's page and the pod's events all take their words from here.
package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// Facts is all that an answer rests on.
type Facts struct {
	Pod *usage.Pod
	// Earlier holds the last few runs of the same job, oldest first.
	Earlier []*usage.Pod
	// Costs may be nil.
	Costs *report.Costs
}

// Trouble says what is most wrong with a pod. It is empty if nothing is.
type Trouble string

// The troubles.
const (
	Memory     Trouble = "memory"
	CPU        Trouble = "cpu"
	Disk       Trouble = "disk"
	Scheduling Trouble = "scheduling"
	Image      Trouble = "image"
	Setup      Trouble = "setup"
	Time       Trouble = "time"
	Node       Trouble = "node"
	Exit       Trouble = "exit"
)

// Answer explains one pod.
type Answer struct {
	// Summary is one sentence. Remedy says what the author can do, and ends with where to ask for help.
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"`
	Remedy  string   `json:"remedy,omitempty"`
	Trouble Trouble  `json:"trouble,omitempty"`
	// Container is the one that the summary is about, or else the job's. Field is the profile's that bears on it.
	Container string `json:"container"`
	Field     string `json:"field,omitempty"`

	// Ending is empty while the pod waits or works.
	Ending podlife.Ending `json:"ending,omitempty"`
	// Cause is in Kubernetes' own words. Those can name a Secret, so the job's page leaves them out.
	Cause string `json:"cause,omitempty"`

	Pod       string `json:"pod"`
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Profile   string `json:"profile"`
	Runner    string `json:"runner"`
	Project   string `json:"project,omitempty"`
	Job       string `json:"job,omitempty"`
	URL       string `json:"url,omitempty"`
	Page      string `json:"page,omitempty"`
	HelpURL   string `json:"helpURL,omitempty"`
	NodeKind  string `json:"nodeKind,omitempty"`

	// Caches has hit, miss or without for each of the profile's caches, by name.
	Caches map[string]string `json:"caches,omitempty"`

	Created time.Time `json:"created,omitzero"`
	// The pod waits first for a node, and then for its images, volumes and init containers.
	NodeWaitSeconds  float64 `json:"nodeWaitSeconds"`
	SetupWaitSeconds float64 `json:"setupWaitSeconds"`
	WorkSeconds      float64 `json:"workSeconds"`
	// Cost is nil if the pod has no price.
	Cost      *float64 `json:"cost,omitempty"`
	Currency  string   `json:"currency,omitempty"`
	CostLacks []string `json:"costLacks,omitempty"`

	Containers []Container `json:"containers"`
	// Runs holds what Container needed in the job's recent runs. The last is this one, if it ran.
	Runs []Run `json:"runs,omitempty"`
	// OtherPods has the UIDs of the pods that have the same name or URL.
	OtherPods []string `json:"otherPods,omitempty"`
}

// Container says how near one came to its limits. Memory is in bytes and CPU in cores, and 0 is not set or not known.
type Container struct {
	Name string `json:"name"`
	Role string `json:"role"`
	Run
	MemLimitFrom string  `json:"memLimitFrom,omitempty"`
	CPURequest   float64 `json:"cpuRequest,omitempty"`
	CPULimit     float64 `json:"cpuLimit,omitempty"`
	CPULimitFrom string  `json:"cpuLimitFrom,omitempty"`
	CPUAverage   float64 `json:"cpuAverage,omitempty"`
	Throttled    float64 `json:"throttled,omitempty"`
}

// Run is the memory of one run of a container. The peak of one that was killed is its limit.
type Run struct {
	Start      time.Time `json:"start,omitzero"`
	MemRequest int64     `json:"memRequest,omitempty"`
	MemLimit   int64     `json:"memLimit,omitempty"`
	MemPeak    int64     `json:"memPeak,omitempty"`
	OOMKilled  bool      `json:"oomKilled,omitempty"`
}

// finding is one thing that there is to say of a pod.
type finding struct {
	trouble Trouble
	summary string
	details []string
	remedy  string
	// row is the container that it is about, or nil. field is the profile's that bears on it, or "".
	row   *usage.Row
	field string
}

// inquiry is the state of one answer.
type inquiry struct {
	Facts
	note usage.Note
}

func inquireInto(facts Facts) *inquiry { return &inquiry{facts, usage.NoteOf(facts.Pod.Note)} }

// Explain answers for a pod, whether it is waiting, at work or gone.
func Explain(facts Facts) *Answer {
	q := inquireInto(facts)
	found := q.diagnose()
	q.addOtherKills(&found)
	if q.Pod.Waited != "" {
		waited := q.obstacle(q.Pod.Waited)
		found.details = append(found.details, "It waited "+q.waited()+" to start: "+waited.summary+".")
	}
	return q.answer(found)
}

// diagnose finds what is most wrong with the pod. It returns whole sentences.
func (q *inquiry) diagnose() finding {
	if q.Pod.Cause == podlife.Unseen {
		return finding{summary: "How it ended is not known, since it went while no collector was watching."}
	}
	switch q.Pod.Ending {
	case podlife.EndedOOMKilled:
		return q.killed()
	case podlife.EndedEvicted:
		return q.evicted()
	case podlife.EndedPreempted:
		return q.preempted()
	case podlife.EndedNodeLost:
		return q.lostItsNode()
	case podlife.EndedDeadline:
		return q.outOfTime()
	case podlife.EndedRejected:
		return q.rejected()
	case podlife.EndedNeverStarted:
		return q.notStarted()
	case podlife.EndedFailed:
		return q.failed()
	}
	return q.ranOn()
}

func (q *inquiry) answer(found finding) *Answer {
	pod, focus := q.Pod, cmp.Or(found.row, q.jobRow())
	a := &Answer{
		Summary:   found.summary,
		Details:   found.details,
		Remedy:    found.remedy,
		Trouble:   found.trouble,
		Container: nameOf(focus),
		Field:     found.field,

		Pod:       pod.Name,
		UID:       pod.UID,
		Namespace: focus.Namespace,
		Profile:   focus.Profile,
		Runner:    pod.Runner,
		Project:   focus.Project,
		Job:       focus.Name,
		URL:       pod.URL,
		HelpURL:   q.note[usage.HelpKey],
		NodeKind:  q.nodeKind(),
		Caches:    q.note.Under(usage.CachesKey),

		Created:         pod.Created,
		NodeWaitSeconds: pod.WaitSeconds,
		WorkSeconds:     q.workedUntil(nil).Seconds(),
		Runs:            q.earlierRuns(focus),
	}
	if a.Remedy != "" && a.HelpURL != "" {
		a.Remedy += " For help, see " + a.HelpURL
	}
	if base := q.note[usage.PageKey]; base != "" {
		a.Page = base + "/jobs/" + pod.UID
	}
	if q.hasEnded() {
		a.Ending = pod.Ending
	}
	if a.Trouble != "" {
		a.Cause = pod.Cause
	}
	if !pod.Scheduled.IsZero() {
		a.NodeWaitSeconds = min(pod.WaitSeconds, max(0, pod.Scheduled.Sub(pod.Created).Seconds()))
		a.SetupWaitSeconds = pod.WaitSeconds - a.NodeWaitSeconds
	}
	a.Cost, a.CostLacks = q.Costs.CostOf(pod)
	if a.Cost != nil {
		a.Currency = q.Costs.Currency
	}
	if !focus.NeverRan {
		a.Runs = append(a.Runs, runOf(focus))
	}
	for i := range pod.Rows {
		a.Containers = append(a.Containers, q.containerOf(&pod.Rows[i]))
	}
	return a
}

// hasEnded reports whether the pod's ending has come. A pod that is live has the one that it would have if it were
// deleted now.
func (q *inquiry) hasEnded() bool {
	isSoFar := q.Pod.Ending == podlife.EndedFinished || q.Pod.Ending == podlife.EndedNeverStarted
	return q.Pod.Stage != usage.Live || !isSoFar
}

func (q *inquiry) containerOf(row *usage.Row) Container {
	return Container{
		Name:         nameOf(row),
		Role:         row.Role,
		Run:          runOf(row),
		MemLimitFrom: q.limitOf(row, memory).origin,
		CPURequest:   row.CPURequest,
		CPULimit:     row.CPULimit,
		CPULimitFrom: q.limitOf(row, cpu).origin,
		CPUAverage:   row.Cores(),
		Throttled:    row.Throttled,
	}
}

func runOf(row *usage.Row) Run {
	run := Run{MemRequest: row.MemRequest, MemLimit: row.MemLimit, MemPeak: row.MemNeed(), OOMKilled: row.OOMKilled}
	if !row.NeverRan {
		run.Start = row.Start
	}
	return run
}

// earlierRuns returns the same container's runs in the job's earlier pods, as far as their memory is known.
func (q *inquiry) earlierRuns(row *usage.Row) (runs []Run) {
	for _, pod := range q.Earlier {
		isSame := func(other usage.Row) bool { return other.Container == row.Container && other.MemNeed() > 0 }
		if i := slices.IndexFunc(pod.Rows, isSame); i >= 0 {
			runs = append(runs, runOf(&pod.Rows[i]))
		}
	}
	return runs
}

// rowWhere returns the first container that passes the test, or nil.
func (q *inquiry) rowWhere(test func(*usage.Row) bool) *usage.Row {
	for i := range q.Pod.Rows {
		if test(&q.Pod.Rows[i]) {
			return &q.Pod.Rows[i]
		}
	}
	return nil
}

func (q *inquiry) rowNamed(container string) *usage.Row {
	return q.rowWhere(func(row *usage.Row) bool { return nameOf(row) == container })
}

// jobRow returns the job container that needed the most memory, or the first container if there is none.
func (q *inquiry) jobRow() *usage.Row {
	largest := cmp.Or(q.rowWhere(func(row *usage.Row) bool { return row.Role == "job" }), &q.Pod.Rows[0])
	for i := range q.Pod.Rows {
		if row := &q.Pod.Rows[i]; row.Role == "job" && row.MemNeed() > largest.MemNeed() {
			largest = row
		}
	}
	return largest
}

func nameOf(row *usage.Row) string { return cmp.Or(row.PodContainer, row.Container, row.Role) }

// Text returns the answer as one paragraph.
func (a *Answer) Text() string {
	return strings.TrimSpace(strings.Join(slices.Concat([]string{a.Summary}, a.Details, []string{a.Remedy}), " "))
}
