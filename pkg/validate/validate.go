// Package validate judges a pod against a profile, by one ordered list of checks. It does
// not assume that the pod was mutated: a later webhook may have added the label.
package validate

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Input is what is judged.
type Input struct {
	Pod *corev1.Pod
	// Before is set on an update, to the pod as it was. Only what the update makes worse is then a fault.
	Before *corev1.Pod
	// Profile and Namespace may be nil.
	Profile   *profiles.Profile
	Namespace *corev1.Namespace

	// The rest is optional.

	// ShapedBy is set if the pod was shaped by another profile, or another revision. What that one gives is allowed
	// too.
	ShapedBy *profiles.Profile
	// Catalogue says which Secrets and ServiceAccounts are reserved.
	Catalogue *profiles.Catalogue
	// Job says where the pod runs and who creates it, which decides the caches that it may have. Its Pod is not read.
	Job profiles.Job
	// Baseline holds the tolerations that the whole fleet gets.
	Baseline []corev1.Toleration
	// Classes reads the cluster's classes. It is called only if the verdict rests on them.
	Classes func() Classes
}

// Result is what the checks found.
type Result struct {
	// Faults are in the order of the checks, and within a check in the order of the pod.
	Faults []Fault
	// Warnings are about mistakes that this pod does not depend on.
	Warnings []string
	Tags     TagCheck
}

// Fault is one reason to refuse a pod.
type Fault struct {
	// Message says what is wrong. For a cap it names the value, the cap and the profile.
	Message string
	// Field is the profile field that the pod fails, such as max_mem.
	Field string
	// Remedy is what the job's author can do about it.
	Remedy string
	// IsCap is set for a fault that enforcement: warn lifts.
	IsCap bool
	// IsAboutRunner is set if the job is on the wrong runner, which no change to the pod would mend.
	IsAboutRunner bool
	// MayBeMended is set if a webhook that is called later could still mend the pod.
	MayBeMended bool
	// RestsOnOthers is set if the fault comes from what another profile says.
	RestsOnOthers bool
	// Credential is set if the pod refers to one that is reserved. ReservedBy names the profile that reserves it, which
	// is not for the job's author to see.
	Credential profiles.Credential
	ReservedBy string

	// Container and Slot say where the value is, if it is one container's.
	Container *runners.Container
	Slot      runners.Slot
	// Volume names the volume, if the value is its claim.
	Volume string
	// Missing is set if the fault is a limit that is absent.
	Missing bool
}

// check is one rule that a pod can break, with all that callers need to know of it.
type check struct {
	// judge reads the input, and records each fault that it finds.
	judge func(*judging)
	// onUpdate is set if an update can make a pod fail it.
	onUpdate bool
	// Each of its faults gets these, as the fields of Fault that have the same names.
	isCap, isAboutRunner, mayBeMended, restsOnOthers bool
}

var checks = []check{
	{judge: (*judging).containerCaps, onUpdate: true, isCap: true},
	{judge: (*judging).podCaps, onUpdate: true, isCap: true},
	{judge: (*judging).volumeCap, isCap: true},
	{judge: (*judging).tags, isAboutRunner: true},
	{judge: (*judging).reserved, onUpdate: true, restsOnOthers: true},
	{judge: (*judging).cacheClaims},
	{judge: (*judging).podSecurity, onUpdate: true, mayBeMended: true},
	{judge: (*judging).privileged, onUpdate: true},
	{judge: (*judging).tolerations, onUpdate: true},
	{judge: (*judging).closedPlacement},
	{judge: (*judging).extendedResources},
	{judge: (*judging).serviceAccount},
	{judge: (*judging).priorityClass},
	{judge: (*judging).requiredAffinity},
}

func (c check) run(j *judging) {
	earlier := len(j.Faults)
	c.judge(j)
	for i := earlier; i < len(j.Faults); i++ {
		fault := &j.Faults[i]
		fault.IsCap = c.isCap
		fault.IsAboutRunner = c.isAboutRunner
		fault.MayBeMended = c.mayBeMended
		fault.RestsOnOthers = c.restsOnOthers
	}
}

// judging is the state of one Check. Its Profile, Namespace and Classes are never nil.
type judging struct {
	Input
	Result
	owners func() runners.Owners
}

// shaper is the profile whose additions the pod must have.
func (j *judging) shaper() *profiles.Profile { return cmp.Or(j.ShapedBy, j.Profile) }

// givers are the profiles whose own additions to the pod are always allowed.
func (j *judging) givers() []*profiles.Profile {
	return slices.Compact([]*profiles.Profile{j.Profile, j.shaper()})
}

func (j *judging) isGiven(gives func(*profiles.Profile) bool) bool {
	return slices.ContainsFunc(j.givers(), gives)
}

// Check runs every check.
func Check(input Input) Result {
	j := &judging{Input: input, owners: sync.OnceValue(func() runners.Owners { return runners.OwnersOf(input.Pod) })}
	j.Profile, j.Namespace = cmp.Or(j.Profile, &profiles.Profile{}), cmp.Or(j.Namespace, &corev1.Namespace{})
	if j.Classes == nil {
		j.Classes = func() Classes { return Classes{} }
	}
	for _, c := range checks {
		if j.Before == nil || c.onUpdate {
			c.run(j)
		}
	}
	return j.Result
}

// Caps returns every value that is over a cap, in the order of the pod. Equal to a cap passes.
// A request that equals its limit is one fault with it, since the API server copies a lone limit into the request.
func Caps(pod *corev1.Pod, profile *profiles.Profile) []Fault {
	return onlyCaps(Check(Input{Pod: pod, Profile: profile}))
}

// Resize is Caps for the values that grew, so a pod may shrink under a tightened cap.
func Resize(before, after *corev1.Pod, profile *profiles.Profile) []Fault {
	return onlyCaps(Check(Input{Pod: after, Before: before, Profile: profile}))
}

func onlyCaps(result Result) []Fault {
	return slices.DeleteFunc(result.Faults, func(f Fault) bool { return !f.IsCap })
}
