package report

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// admit returns the pod with the requests and limits that admission would have given it, and how many of its runs
// sizing set a request for.
func (r Replay) admit(recorded *usage.Pod, known ledger) (sized *usage.Pod, count int, err error) {
	profile, err := r.profileOf(recorded.Rows)
	if err != nil {
		return nil, 0, err
	}
	rowOf := map[string]int{}
	for i := range recorded.Rows {
		rowOf[usage.ContainerName(recorded.Rows, i)] = i
	}
	learn := func(layout *runners.Layout) (learnt []mutate.Learnt) {
		for _, c := range layout.Containers {
			job := jobAtAdmission(recorded, recorded.Rows[rowOf[c.Name]])
			size := cmp.Or(known[job], &sizing.Recent{}).Size(admittedAt(recorded))
			learnt = append(learnt, size.Learnt(job, r.Sizing))
		}
		return learnt
	}
	pod := usage.Resend(recorded.Rows)
	result, err := mutate.Apply(pod, mutate.Input{Profile: profile, Revision: "replay", Learn: learn})
	if err != nil {
		return nil, 0, err
	}
	sized = new(*recorded)
	sized.Rows = slices.Clone(recorded.Rows)
	for _, c := range result.Layout.Containers {
		row := &sized.Rows[rowOf[c.Name]]
		if takeSized(row, c, result.Changes) && !row.NeverRan {
			count++
		}
	}
	// What the pod as a whole requested stays only if that was more than its containers did.
	containers := recorded.Requested()
	if sized.MemRequest <= containers.Memory {
		sized.MemRequest = 0
	}
	if sized.CPURequest <= containers.CPU+0.0005 {
		sized.CPURequest = 0
	}
	return sized, count, nil
}

// takeSized copies to the row the values that sizing gave its container, and reports whether there were any.
func takeSized(row *usage.Row, c runners.Container, changes []mutate.Change) (isSized bool) {
	wasSized := func(slot runners.Slot) bool {
		found := slices.ContainsFunc(changes, func(change mutate.Change) bool {
			return change.Field == "sizing" && change.Container == c.Name && change.What == slot.String()
		})
		isSized = isSized || found
		return found
	}
	if wasSized(runners.Slot{Resource: corev1.ResourceMemory}) {
		row.MemRequest = c.Resources.Requests.Memory().Value()
	}
	if wasSized(runners.Slot{Resource: corev1.ResourceMemory, IsLimit: true}) {
		row.MemLimit = c.Resources.Limits.Memory().Value()
	}
	if wasSized(runners.Slot{Resource: corev1.ResourceCPU}) {
		row.CPURequest = float64(c.Resources.Requests.Cpu().MilliValue()) / 1000
	}
	return isSized
}

// profileOf stands in for the profile that a pod had. What its rows did not ask for themselves are the defaults, and
// the highest memory limit is the cap. A row with no request shows that its role has no default.
func (r Replay) profileOf(rows []usage.Row) (profile *profiles.Profile, err error) {
	profile = &profiles.Profile{Name: "replay", Sizing: r.Sizing}
	set := func(field *profiles.Quantity, value *resource.Quantity) {
		if present := field.Value(); value.Cmp(present) > 0 {
			err = errors.Join(err, field.UnmarshalText([]byte(value.String())))
		}
	}
	// The job's default request is a budget for all its containers.
	var budget usage.Room
	for _, row := range rows {
		if row.Role == "job" {
			budget = usage.Room{Memory: budget.Memory + row.MemRequest, CPU: budget.CPU + row.CPURequest}
		}
	}
	for _, row := range rows {
		defaults := &profile.Containers.For(row.Role).Defaults
		request := usage.Room{Memory: row.MemRequest, CPU: row.CPURequest}
		if row.Role == "job" {
			request = budget
		}
		if row.MemRequest > 0 && !row.OwnsMemory {
			set(&defaults.MemRequest, usage.Bytes(request.Memory))
			set(&defaults.MemLimit, usage.Bytes(row.MemLimit))
		}
		if row.CPURequest > 0 && !row.OwnsCPU {
			set(&defaults.CPURequest, usage.Cores(request.CPU))
			set(&defaults.CPULimit, usage.Cores(row.CPULimit))
		}
	}
	isUnlimited := func(row usage.Row) bool { return row.MemLimit == 0 }
	if !slices.ContainsFunc(rows, isUnlimited) {
		for _, row := range rows {
			set(&profile.MaxMem, usage.Bytes(row.MemLimit))
		}
	}
	return profile, err
}
