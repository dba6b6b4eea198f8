package mutate

import (
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Why a value differs from the profile's.
const (
	byLimitRange = "fitted to the namespace's LimitRange"
	byPodLevel   = "fitted to the pod's own resources"
	byRequest    = "raised to the container's request"
	byLimit      = "lowered to the container's limit"
)

// fitting moves the open slots of one resource until the API server would accept the pod.
type fitting struct {
	plans []plan
	step  amount
	// each holds the bounds on every single container, and whole those on their sum.
	each, whole bounds
}

// fit adjusts the open slots of one resource to the namespace's LimitRanges, the pod's own resources and the profile's
// cap on the pod. Limits come first, since they bound the requests.
func (s *shaping) fit(plans []plan, res profiles.Resource) {
	name := res.Name
	f := fitting{
		plans: plans,
		step:  stepOf(name),
		each:  s.bounds(corev1.LimitTypeContainer, name),
		whole: s.bounds(corev1.LimitTypePod, name),
	}
	ownRatio := f.each.ratio
	// If each container keeps to the pod's ratio, so does their sum.
	f.each.ratio = f.each.ratio.tighter(f.whole.ratio)
	podLimit := s.podLevel(runners.Slot{Resource: name, IsLimit: true})
	podRequest := min(podLimit, s.podLevel(runners.Slot{Resource: name}))

	for i := range plans {
		f.fitLimit(&plans[i], podLimit)
	}
	f.shrink(limitOf, f.whole.most, f.leastLimit, byLimitRange)
	if f.total(limitOf) > f.whole.most {
		s.withdrawLimits(plans)
	}
	for i := range plans {
		f.fitRequest(&plans[i])
	}
	f.shrink(requestOf, podRequest, f.leastRequest, byPodLevel)
	if ownRatio == 0 {
		// A ratio on the sum alone lets one container request nothing, where that is all that fits.
		f.shrink(requestOf, podRequest, func(*plan) amount { return f.each.least }, byPodLevel)
	}
	f.shrink(requestOf, f.whole.most, f.leastRequest, byLimitRange)
	if _, podCap := res.Caps(s.profile); s.isEnforced(podCap) {
		least := func(p *plan) amount { return max(f.leastRequest(p), p.request.leastUnderPodCap) }
		f.shrink(requestOf, amountOf(podCap.Value()), least, "lowered to fit "+podCap.Field)
	}
	f.reachPodMinimum(min(podLimit, f.each.most))

	// Requests are now settled, and a ratio bounds limits by them.
	for i := range plans {
		greatest := f.each.ratio.greatestLimit(plans[i].request.value, f.step)
		plans[i].limit.atMost(max(greatest, f.each.least), byLimitRange)
	}
	room := f.whole.ratio.greatestLimit(f.total(requestOf), f.step)
	floor := func(p *plan) amount { return max(p.request.value, f.step) }
	f.shrink(limitOf, room, floor, byLimitRange)
}

// withdrawLimits gives up the limits that we were about to add. It is for a pod whose own limits already use up what a
// LimitRange allows it.
func (s *shaping) withdrawLimits(plans []plan) {
	for i := range plans {
		limit := &plans[i].limit
		if _, present := limit.Of(&plans[i].Resources); limit.open && !present {
			s.skipAndWarn(limit.from.Field, "the pod's own limits leave no room under the namespace's LimitRange")
			*limit = slot{Slot: limit.Slot}
		}
	}
}

func (sl *slot) atMost(most amount, why string) {
	if sl.open && sl.value > most {
		sl.value, sl.why = most, why
	}
}

func (sl *slot) atLeast(least amount, why string) {
	if sl.open && sl.value < least {
		sl.value, sl.why = least, why
	}
}

func requestOf(p *plan) *slot { return &p.request }
func limitOf(p *plan) *slot   { return &p.limit }

func (f fitting) fitLimit(p *plan, podLimit amount) {
	p.limit.atMost(f.each.most, byLimitRange)
	p.limit.atLeast(f.each.least, byLimitRange)
	p.limit.atMost(podLimit, byPodLevel)
	if !p.request.open {
		p.limit.atLeast(p.request.value, byRequest)
	}
}

func (f fitting) fitRequest(p *plan) {
	p.request.atMost(f.each.most, byLimitRange)
	p.request.atLeast(f.each.least, byLimitRange)
	if !p.limit.present {
		return
	}
	// A limit that is not ours, beside a request that is, came from a LimitRange.
	why := byLimit
	if !p.limit.open || p.limit.why == byLimitRange {
		why = byLimitRange
	}
	p.request.atMost(p.limit.value, why)
	p.request.atLeast(f.each.ratio.leastRequest(p.limit.value, f.step), byLimitRange)
}

// leastLimit returns how far a limit may be lowered. That is never to 0, which would mean unlimited.
func (f fitting) leastLimit(p *plan) amount {
	if p.request.open {
		return max(f.each.least, f.step)
	}
	return max(f.each.least, f.step, p.request.value)
}

// leastRequest returns how far a request may be lowered.
func (f fitting) leastRequest(p *plan) amount {
	switch {
	case f.each.ratio == 0:
		return f.each.least
	case p.limit.open:
		return max(f.each.least, f.step) // The limit will follow it down.
	}
	return max(f.each.least, f.each.ratio.leastRequest(p.limit.value, f.step))
}

func (f fitting) total(side func(*plan) *slot) amount {
	return f.totalOf(func(p *plan) amount { return side(p).value })
}

// totalOf sums as Kubernetes does: an init container runs beside only the sidecars before it.
func (f fitting) totalOf(value func(*plan) amount) amount {
	var running, peak amount
	for i := range f.plans {
		if p := &f.plans[i]; p.RunsFirst {
			peak = max(peak, running.plus(value(p)))
		} else {
			running = running.plus(value(p))
		}
	}
	return max(running, peak)
}

// shrink lowers the largest open slots to one level: the highest at which the total fits.
func (f fitting) shrink(side func(*plan) *slot, room amount, floor func(*plan) amount, why string) {
	if f.total(side) <= room {
		return
	}
	at := func(level amount) func(*plan) amount {
		return func(p *plan) amount {
			if sl := side(p); sl.open {
				return min(sl.value, max(level, floor(p)))
			}
			return side(p).value
		}
	}
	overflows := func(steps int) bool { return f.totalOf(at(amount(steps)*f.step)) > room }
	tooHigh := sort.Search(int(room/f.step)+1, overflows)
	lowered := at(amount(max(tooHigh-1, 0)) * f.step)
	for i := range f.plans {
		side(&f.plans[i]).atMost(lowered(&f.plans[i]), why)
	}
}

// reachPodMinimum raises open slots until their sum reaches a LimitRange's minimum for the pod. No slot is raised above
// most.
func (f fitting) reachPodMinimum(most amount) {
	if f.whole.least == 0 {
		return
	}
	for _, side := range []func(*plan) *slot{limitOf, requestOf} {
		for i := range f.plans {
			p, sl := &f.plans[i], side(&f.plans[i])
			missing := f.whole.least - f.totalOf(func(p *plan) amount {
				if p.RunsFirst {
					return 0
				}
				return side(p).value
			})
			if p.RunsFirst || f.total(side) >= f.whole.least {
				continue
			}
			sl.atLeast(min(sl.value+missing, most), byLimitRange)
			if p.limit.present {
				p.request.atMost(p.limit.value, byLimitRange)
			}
		}
	}
}
