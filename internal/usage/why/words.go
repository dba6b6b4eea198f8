package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/report"
)

// led makes a sentence of a finding whose summary is only a clause, such as "Killed after 4m: " and the clause.
func (f finding) led(lead string) finding {
	f.summary = lead + ": " + f.summary + "."
	return f
}

func (q *inquiry) waited() string { return report.Duration(q.Pod.WaitSeconds) }

// workedUntil returns how long the pod had worked when the container ended or, given nil, when its last one did.
func (q *inquiry) workedUntil(last *usage.Row) time.Duration {
	if last != nil && last.IsInit() {
		return last.End().Sub(last.Start)
	}
	var start, end time.Time
	for i := range q.Pod.Rows {
		row := &q.Pod.Rows[i]
		if row.NeverRan || row.IsInit() {
			continue
		}
		if start.IsZero() || row.Start.Before(start) {
			start = row.Start
		}
		if row.End().After(end) && (last == nil || row == last) {
			end = row.End()
		}
	}
	return max(0, end.Sub(start))
}

// after returns, for example, "Killed after 4m12s". last is as for workedUntil.
func (q *inquiry) after(verb string, last *usage.Row) string {
	if q.rowWhere(func(row *usage.Row) bool { return !row.NeverRan }) == nil {
		return verb + " before it started"
	}
	return verb + " after " + report.Duration(q.workedUntil(last).Seconds())
}

// ofProfile returns, for example, "max_mem of profile small".
func (q *inquiry) ofProfile(field string) string {
	return field + " of profile " + q.Pod.Rows[0].Profile
}

// aside puts text in brackets, after a space. It returns "" for none.
func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// pastPeaks says what the container needed in the job's earlier runs. It returns no sentence if there were none.
func (q *inquiry) pastPeaks(row *usage.Row) []string {
	runs := q.earlierRuns(row)
	if len(runs) == 0 {
		return nil
	}
	least, most, kills := runs[0].MemPeak, runs[0].MemPeak, 0
	for _, run := range runs {
		least, most = min(least, run.MemPeak), max(most, run.MemPeak)
		if run.OOMKilled {
			kills++
		}
	}
	peaks := report.RoughSize(most)
	if lowest := report.RoughSize(least); lowest != peaks {
		peaks = lowest + " to " + peaks
	}
	switch {
	case len(runs) == 1 && kills == 1:
		return []string{"Its last run was killed at " + peaks + "."}
	case len(runs) == 1:
		return []string{"Its last run peaked at " + peaks + "."}
	case kills == 0:
		return []string{fmt.Sprintf("Its last %d runs peaked at %s.", len(runs), peaks)}
	}
	return []string{
		fmt.Sprintf("Its last %d runs peaked at %s, and %d of them ended in a kill.", len(runs), peaks, kills),
	}
}

// spotLabels holds how Karpenter, EKS, GKE and AKS mark a node that the cloud may take back.
var spotLabels = map[string]string{
	"karpenter.sh/capacity-type":            "spot",
	"eks.amazonaws.com/capacityType":        "SPOT",
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"kubernetes.azure.com/scalesetpriority": "spot",
	"kubernetes.azure.com/priority":         "spot",
}

func (q *inquiry) isOnSpot() bool {
	for key, value := range q.Pod.NodeLabels.All() {
		if wanted, isMark := spotLabels[key]; isMark && value == wanted {
			return true
		}
	}
	return false
}

// nodeKind returns, for example, "m7i.2xlarge, spot, eu-west-1a".
func (q *inquiry) nodeKind() string {
	labels := maps.Collect(q.Pod.NodeLabels.All())
	parts := []string{cmp.Or(labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelArchStable])}
	if q.isOnSpot() {
		parts = append(parts, "spot")
	}
	parts = append(parts, labels[corev1.LabelTopologyZone])
	return strings.Join(strings.Fields(strings.Join(parts, " ")), ", ")
}

var cacheResults = map[string]string{
	"hit":     "hit: it had what an earlier job left",
	"miss":    "miss: it began with an empty volume, which the next job gets",
	"without": "without: no volume was to be had, so nothing is kept",
}

// Overview returns the facts that every view of an answer lists, each as a label and its text.
func (a *Answer) Overview() (rows [][2]string) {
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, [2]string{label, text})
		}
	}
	add("Profile", a.Profile)
	if !a.Created.IsZero() {
		add("Created", a.Created.UTC().Format("2006-01-02 15:04:05 UTC"))
		waited := report.Duration(a.NodeWaitSeconds) + " for a node"
		if a.SetupWaitSeconds > 0 {
			waited += ", then " + report.Duration(a.SetupWaitSeconds) + " for images, volumes and init containers"
		}
		add("Waited", waited)
	}
	if a.WorkSeconds > 0 {
		add("Worked", report.Duration(a.WorkSeconds))
	}
	add("Ending", string(a.Ending))
	add("Node", a.NodeKind)
	for _, name := range slices.Sorted(maps.Keys(a.Caches)) {
		add("Cache "+name, cacheResults[a.Caches[name]])
	}
	cost := strings.Join(a.CostLacks, "; ")
	if a.Cost != nil {
		cost = strings.TrimSpace(report.Money(*a.Cost)+" "+a.Currency) + aside(cost)
	}
	add("Cost", cost)
	return rows
}

// Memory says how near the container came to its memory limit.
func (c Container) Memory() string {
	limit := "no limit"
	if c.MemLimit > 0 {
		limit = "a limit of " + report.Size(c.MemLimit)
	}
	switch {
	case c.Start.IsZero():
		return "did not run; " + limit
	case c.OOMKilled:
		return "killed, with " + limit
	case c.MemPeak == 0:
		return "not measured; " + limit
	case c.MemLimit == 0:
		return "peak " + report.RoughSize(c.MemPeak) + "; no limit"
	}
	share := float64(c.MemPeak) / float64(c.MemLimit)
	return fmt.Sprintf("peak %s, %.0f%% of %s", report.RoughSize(c.MemPeak), 100*share, limit)
}

// CPU says how near the container came to its CPU limit.
func (c Container) CPU() string {
	text := "not measured"
	if c.Start.IsZero() {
		text = "did not run"
	} else if c.CPUAverage > 0 {
		text = report.Amount(c.CPUAverage) + " cores on average"
	}
	limit := usage.Cores(c.CPULimit).String()
	switch {
	case c.CPULimit == 0:
		return text + "; no limit"
	case c.Throttled < 0.01:
		return text + "; a limit of " + limit
	}
	return fmt.Sprintf("%s; held back %.0f%% of the time by a limit of %s", text, 100*c.Throttled, limit)
}

// Sources says where the container's limits came from, as far as that is known.
func (c Container) Sources() string {
	var sources []string
	if c.MemLimitFrom != "" {
		sources = append(sources, "memory: "+c.MemLimitFrom)
	}
	if c.CPULimitFrom != "" {
		sources = append(sources, "CPU: "+c.CPULimitFrom)
	}
	return strings.Join(sources, "; ")
}

// HasRun reports whether the container that the answer is about has run in this pod.
func (a *Answer) HasRun() bool {
	return slices.ContainsFunc(
		a.Containers,
		func(c Container) bool { return c.Name == a.Container && !c.Start.IsZero() },
	)
}
