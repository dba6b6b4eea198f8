package mutate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Learnt is what a container's past runs say that it needs. A quantity is zero where they say nothing.
type Learnt struct {
	CPURequest, MemRequest resource.Quantity
	// MemLimit is set after an OOM kill.
	MemLimit resource.Quantity
	// Evidence says what the requests rest on, or why there are none. KillEvidence says the same of MemLimit.
	Evidence, KillEvidence string
	// IsNew is set if the container has run too seldom to be sized. It is not set for one whose runs are all too short
	// to measure.
	IsNew bool

	// CPURoom and MemRoom are what the nodes on which it has run have for a pod, beside their DaemonSets.
	CPURoom, MemRoom resource.Quantity
	// MustNotGrow is set if a pod with raised requests has found no node.
	MustNotGrow bool
	// WhyNotLower, if set, keeps the requests at least at their defaults, and says why.
	WhyNotLower string
}

func (l *Learnt) room(name corev1.ResourceName) amount {
	if name == corev1.ResourceCPU {
		return amountOf(l.CPURoom)
	}
	return amountOf(l.MemRoom)
}

func (l *Learnt) request(name corev1.ResourceName) amount {
	switch name {
	case corev1.ResourceCPU:
		return amountOf(l.CPURequest)
	case corev1.ResourceMemory:
		return amountOf(l.MemRequest)
	}
	return 0
}

const sizingField = "sizing"

// learn returns what past runs say that each container needs. It returns nil if the profile has no sizing, or if
// no records are at hand.
func (s *shaping) learn() []Learnt {
	if s.profile.Sizing == "" {
		return nil
	}
	if s.Learn == nil {
		s.skip(sizingField, "", "no records of past runs are at hand, so the profile's defaults apply")
		return nil
	}
	learnt := s.Learn(s.Layout)
	if !s.Layout.RunsInTurn() {
		return learnt
	}
	// Steps that run in turn share what the largest needs. A new step may be the largest, so then none is sized.
	for i, step := range s.Layout.Containers {
		if step.Role == runners.Job && learnt[i].IsNew {
			s.forgetSteps(learnt, step.Name)
			break
		}
	}
	return learnt
}

// forgetSteps clears the learnt requests of the steps that are not new, and gives the new step as the reason.
func (s *shaping) forgetSteps(learnt []Learnt, newStep string) {
	for i, step := range s.Layout.Containers {
		if step.Role == runners.Job && !learnt[i].IsNew {
			learnt[i].CPURequest = resource.Quantity{}
			learnt[i].MemRequest = resource.Quantity{}
			learnt[i].Evidence = newStep + " has too few runs, so the profile's defaults apply to all the steps"
		}
	}
}

// size returns the plans for one resource with what past runs needed in place of the defaults, fitted. wanted holds the
// plans by the defaults before they were fitted, and defaults after. What would do harm gives way, a raised limit
// first.
func (s *shaping) size(wanted, defaults []plan, learnt []Learnt, res profiles.Resource, shared sharing) []plan {
	room, whyNoMore := s.roomFor(defaults, learnt, res)
	for _, raisesLimits := range []bool{true, false} {
		plans := slices.Clone(wanted)
		if raisesLimits && res.Name == corev1.ResourceMemory {
			s.raiseLimits(plans, defaults, learnt, res)
		}
		s.learnRequests(plans, defaults, learnt, res, shared)
		notBelowDefault := func(p *plan) amount { return p.request.byDefault }
		fitting{plans: plans, step: stepOf(res.Name)}.shrink(requestOf, room, notBelowDefault, whyNoMore)
		s.fit(plans, res)
		if s.isHarmless(plans, defaults, res, room) {
			s.skipUnraised(plans, defaults, learnt, res)
			s.noteRaise(plans, defaults, res.Name)
			return plans
		}
	}
	s.skip(
		sizingField,
		"",
		"what past runs call for in "+string(res.Name)+" would not fit, so the profile's defaults apply",
	)
	return defaults
}

// learnRequests puts what past runs needed in the requests that a default was about to fill.
func (s *shaping) learnRequests(plans, defaults []plan, learnt []Learnt, res profiles.Resource, shared sharing) {
	most, podCap := res.Caps(s.profile)
	budget, why := s.budget(plans, learnt, shared)
	for i := range plans {
		request := &plans[i].request
		request.byDefault = defaults[i].request.value
		value, evidence := learnt[i].request(res.Name), learnt[i].Evidence
		if plans[i].Role == runners.Job && budget > 0 {
			value, evidence = budget, why
		}
		if value == 0 || !request.open || !request.isDefault {
			continue
		}
		request.value, request.why, request.isLearnt = value, evidence, true
		if whyNot := s.whyNotLower(plans[i].Container, &learnt[i]); whyNot != "" {
			request.atLeast(request.byDefault, whyNot)
		}
		if most.IsSet() {
			request.atMost(amountOf(most.Value()), "lowered to "+most.Field)
		}
		// A LimitRange or an injected sidecar may yet add to the pod, so under its cap nothing may grow.
		if podCap.IsSet() {
			request.atMost(request.byDefault, onlyLoweredUnder(podCap))
		}
		// Room for more than the limit would only be taken from the other containers.
		if plans[i].limit.present && plans[i].limit.value > 0 {
			request.atMost(plans[i].limit.value, byLimit)
		}
	}
}

func (s *shaping) whyNotLower(c runners.Container, learnt *Learnt) string {
	// Such a daemon's containers can leave the pod's cgroup, so its request is all that reserves room for them.
	if s.Layout.IsPrivilegedDaemon(c) {
		return "not lowered, since it reserves room for the Docker daemon's containers, which may not be measured"
	}
	return learnt.WhyNotLower
}

// raiseLimits raises default memory limits after an OOM kill, up to max_mem and as far as a LimitRange has room.
func (s *shaping) raiseLimits(plans, defaults []plan, learnt []Learnt, res profiles.Resource) {
	most, _ := res.Caps(s.profile)
	spare := s.bounds(corev1.LimitTypePod, res.Name).most - fitting{plans: defaults}.total(limitOf)
	for i := range plans {
		limit, was := &plans[i].limit, defaults[i].limit.value
		raised := min(amountOf(learnt[i].MemLimit), amountOf(most.Value()), was+spare)
		if limit.open && limit.isDefault && raised > limit.value {
			limit.value, limit.why, limit.isLearnt = raised, learnt[i].KillEvidence, true
			spare -= raised - was
		}
	}
}

// skipUnraised says why a default limit at which a job was killed has stayed as it was.
func (s *shaping) skipUnraised(plans, defaults []plan, learnt []Learnt, res profiles.Resource) {
	most, _ := res.Caps(s.profile)
	for i := range plans {
		limit := defaults[i].limit
		isWanted := res.Name == corev1.ResourceMemory && limit.isDefault && amountOf(learnt[i].MemLimit) > limit.value
		switch {
		case !isWanted || plans[i].limit.value > limit.value:
		case amountOf(most.Value()) <= limit.value:
			s.skip(sizingField, plans[i].Name, learnt[i].KillEvidence+", but a limit is raised only up to max_mem")
		default:
			s.skip(sizingField, plans[i].Name, learnt[i].KillEvidence+", but the pod would not fit with a higher one")
		}
	}
}

// noteRaise marks a pod whose requests have grown, so that the collector can tell if that leaves it with no node.
func (s *shaping) noteRaise(plans, defaults []plan, name corev1.ResourceName) {
	const key = profiles.RaisedAnnotation
	raised := strings.Fields(s.pod.Annotations[key])
	hasGrown := fitting{plans: plans}.total(requestOf) > fitting{plans: defaults}.total(requestOf)
	if hasGrown && !slices.Contains(raised, string(name)) {
		value := strings.Join(append(raised, string(name)), " ")
		change := Change{Field: sizingField, What: "annotation " + key, Value: value}
		s.record(change, setKey(annotationsPointer, &s.pod.Annotations, key, value))
	}
}

// budget returns each step's share of what the largest needs, where steps run in turn. It returns 0 for any other pod.
func (s *shaping) budget(plans []plan, learnt []Learnt, shared sharing) (share amount, why string) {
	if !s.Layout.RunsInTurn() || shared.jobs < 2 {
		return 0, ""
	}
	name := shared.resource
	var largest amount
	for i := range plans {
		need := learnt[i].request(name)
		if plans[i].limit.present && plans[i].limit.value > 0 {
			need = min(need, plans[i].limit.value)
		}
		if plans[i].Role == runners.Job && need > largest {
			largest = need
			written := need.quantity(name)
			why = fmt.Sprintf("%s, as the largest, %s, needs: %s",
				shared.describe(need, written.String(), "steps"), plans[i].Name, learnt[i].Evidence)
		}
	}
	if largest == 0 {
		return 0, ""
	}
	return max(stepOf(name), shared.share(largest)), why
}

// skipUnsized records why past runs did not set a container's requests. sized marks the containers where they did.
func (s *shaping) skipUnsized(learnt []Learnt, sized []bool) {
	for i, c := range s.Layout.Containers {
		switch {
		case sized[i]:
		case learnt[i].MemRequest.IsZero() && learnt[i].CPURequest.IsZero():
			s.skip(sizingField, c.Name, learnt[i].Evidence)
		default:
			s.skip(sizingField, c.Name, "no default of the profile fills its requests")
		}
	}
}
