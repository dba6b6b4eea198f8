package mutate

import (
	"fmt"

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

// learn returns what past runs say that each container needs. It returns nil if the profile lacks sizing: auto, or if
// no records are at hand.
func (s *shaping) learn() []Learnt {
	if s.profile.Sizing != profiles.Auto {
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

// applyLearnt replaces the profile's defaults for one resource with what past runs needed. It changes only slots that a
// default was about to fill.
func (s *shaping) applyLearnt(plans []plan, learnt []Learnt, res profiles.Resource, shared sharing) {
	most, podMost := res.Caps(s.profile)
	for i := range plans {
		if res.Name == corev1.ResourceMemory {
			s.raiseLimit(&plans[i], &learnt[i], most)
		}
	}
	budget, why := s.budget(plans, learnt, shared)
	for i := range plans {
		request := &plans[i].request
		value, evidence := learnt[i].request(res.Name), learnt[i].Evidence
		if plans[i].Role == runners.Job && budget > 0 {
			value, evidence = budget, why
		}
		if value == 0 || !request.open || !request.isDefault {
			continue
		}
		byDefault := request.value
		request.value = value
		request.why = evidence
		request.isLearnt = true
		if most.IsSet() {
			request.atMost(amountOf(most.Value()), "lowered to "+most.Field)
		}
		// A LimitRange or an injected sidecar may yet add to the pod, so under its cap nothing may grow.
		if podMost.IsSet() {
			request.atMost(byDefault, "past runs used more, but under "+podMost.Field+" a request is only ever lowered")
		}
	}
}

// raiseLimit raises a default memory limit after an OOM kill, but only up to max_mem.
func (s *shaping) raiseLimit(p *plan, learnt *Learnt, most profiles.Setting) {
	switch wanted := amountOf(learnt.MemLimit); {
	case !p.limit.open || !p.limit.isDefault || wanted <= p.limit.value:
	case amountOf(most.Value()) <= p.limit.value:
		s.skip(sizingField, p.Name, learnt.KillEvidence+", but a limit is raised only up to max_mem")
	default:
		p.limit.value = min(wanted, amountOf(most.Value()))
		p.limit.why = learnt.KillEvidence
		p.limit.isLearnt = true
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
