package mutate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Sizing must do no harm: a pod that the defaults would get admitted and scheduled must be so when it is sized, with no
// limit lower. These compare a pod's sized plans with its plans by the defaults, both already fitted.

// isHarmless reports whether the sized plans keep that promise. room is the most that their requests may add up to.
func (s *shaping) isHarmless(sized, defaults []plan, res profiles.Resource, room amount) bool {
	most, _ := res.Caps(s.profile)
	each, whole := s.bounds(corev1.LimitTypeContainer, res.Name), s.bounds(corev1.LimitTypePod, res.Name)
	for i := range sized {
		is, was := &sized[i], &defaults[i]
		passesCap := most.IsSet() && is.request.value > max(was.request.value, amountOf(most.Value()))
		switch {
		case is.limit.present != was.limit.present, is.limit.value < was.limit.value:
			return false
		case is.request.value < was.request.value && s.Layout.IsPrivilegedDaemon(is.Container):
			return false
		case is.limit.value > 0 && is.request.value > is.limit.value:
			return false
		case passesCap || !each.allows(is.request.value, is.limit.value):
			return false
		}
	}
	f := fitting{plans: sized}
	return f.total(requestOf) <= room && whole.allows(f.total(requestOf), f.total(limitOf))
}

// allows reports whether a LimitRange would accept a request and a limit, which is 0 for none.
func (b bounds) allows(request, limit amount) bool {
	keepsRatio := limit == 0 || b.ratio.allows(request, limit)
	return keepsRatio && request >= b.least && max(request, limit) <= b.most
}

// roomFor returns the most that the pod's requests for a resource may add up to, and why. That is never less than
// they do by the defaults.
func (s *shaping) roomFor(defaults []plan, learnt []Learnt, res profiles.Resource) (room amount, why string) {
	byDefault := fitting{plans: defaults}.total(requestOf)
	room = unbounded
	for i := range learnt {
		if known := learnt[i].room(res.Name); known > 0 {
			room = min(room, known)
		}
	}
	switch _, podCap := res.Caps(s.profile); {
	case podCap.IsSet():
		return byDefault, onlyLoweredUnder(podCap)
	case s.pod.Spec.NodeName != "":
		return byDefault, "past runs used more, but the pod names its node, which may have no more room"
	case slices.ContainsFunc(learnt, func(l Learnt) bool { return l.MustNotGrow }):
		return byDefault, "past runs used more, but a larger pod found no node"
	// A job uses all the CPU that its node has spare, so its use says nothing of what a node can give.
	case room == unbounded && res.Name == corev1.ResourceCPU:
		return byDefault, "past runs used more, but its nodes are not on record"
	case room != unbounded:
		room -= amountOf(s.pod.Spec.Overhead[res.Name])
	}
	room = min(
		room,
		s.podLevel(runners.Slot{Resource: res.Name}),
		s.podLevel(runners.Slot{Resource: res.Name, IsLimit: true}),
	)
	return max(room, byDefault), "past runs used more, but this is what fits the nodes on which it has run"
}

func onlyLoweredUnder(podCap profiles.Setting) string {
	return "past runs used more, but under " + podCap.Field + " a request is only ever lowered"
}
