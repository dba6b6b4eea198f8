package mutate

import (
	"fmt"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// slot is a request or a limit on its way to a value.
type slot struct {
	runners.Slot
	value amount
	// present is set if the slot has a value or is getting one; open, if the value is ours to choose.
	present, open bool
	// from is the setting that fills an open slot.
	from profiles.Setting
	// isDefault tells a profile's default from a cap that stands in for one.
	isDefault bool
	// isLearnt is set if past runs have replaced that default.
	isLearnt bool
	why      string
}

// plan is one container's two slots for one resource.
type plan struct {
	runners.Container
	request, limit slot
}

// resources fills the slots that the job left empty: with the role's default,
// or else with the cap as a limit. The job's own values always stay.
func (s *shaping) resources() {
	jobs := len(s.Layout.With(runners.Job))
	plans := make([]plan, len(s.Layout.Containers))
	learnt := s.learn()
	sized := make([]bool, len(learnt))
	for _, res := range profiles.Resources() {
		if !res.IsGoverned(s.profile) {
			continue
		}
		anyOpen := false
		for i, c := range s.Layout.Containers {
			plans[i] = s.plan(c, res, jobs)
			anyOpen = anyOpen || plans[i].request.open || plans[i].limit.open
		}
		if anyOpen && learnt != nil {
			s.applyLearnt(plans, learnt, res)
			for i := range plans {
				sized[i] = sized[i] || plans[i].request.isLearnt
			}
		}
		if anyOpen {
			s.fit(plans, res.Name)
			for i := range plans {
				s.fill(&plans[i], &plans[i].request)
				s.fill(&plans[i], &plans[i].limit)
			}
		}
		s.skipAbsentRoles(res)
	}
	if learnt != nil {
		s.skipUnsized(learnt, sized)
	}
}

// plan decides which of a container's slots are ours to fill, and what the profile wants there.
func (s *shaping) plan(c runners.Container, res profiles.Resource, jobs int) plan {
	defaultRequest, defaultLimit := res.Defaults(s.profile, string(c.Role))
	most, _ := res.Caps(s.profile)
	capped := most.IsSet() && s.profile.Enforcement != profiles.Warn
	overCap := func(sl slot) bool { return capped && sl.value > amountOf(most.Value()) }

	request, requestIsOwn := s.current(c, runners.Slot{Resource: res.Name})
	limit, limitIsOwn := s.current(c, runners.Slot{Resource: res.Name, IsLimit: true})
	if limitIsOwn && !request.present {
		// The API server copies a lone limit into the request.
		request.value, request.present, requestIsOwn = limit.value, true, true
	}

	lowered := !limitIsOwn && overCap(limit)
	switch {
	case limitIsOwn:
		s.skipOwn(defaultLimit, c)
	case defaultLimit.IsSet():
		limit.want(defaultLimit, true, "")
	case capped && (!limit.present || lowered):
		limit.want(most, false, "the cap stands in for a missing limit")
	}

	switch {
	case requestIsOwn:
		s.skipOwn(defaultRequest, c)
	case defaultRequest.IsSet():
		request.want(defaultRequest, true, "")
		request.share(c.Role, jobs)
	case defaultLimit.IsSet():
		request.want(defaultLimit, true, "with no default request, the default limit is reserved")
		request.share(c.Role, jobs)
	case limit.open && (!request.present || lowered || overCap(request)):
		request.want(most, false, "the least allowed, so that the cap is not reserved")
		request.value = 0
	}
	return plan{c, request, limit}
}

// current returns the slot as the pod has it, and whether the value is the job's own.
func (s *shaping) current(c runners.Container, which runners.Slot) (slot, bool) {
	value, present := which.Of(&c.Resources)
	return slot{Slot: which, value: amountOf(value), present: present}, present && !s.filledByLimitRange(c, which, value)
}

func (sl *slot) want(from profiles.Setting, isDefault bool, why string) {
	*sl = slot{Slot: sl.Slot, value: amountOf(from.Value()), present: true, open: true, from: from, isDefault: isDefault, why: why}
}

// share divides the job's budget, because the scheduler adds up steps that run one at a time.
func (sl *slot) share(role runners.Role, jobs int) {
	if role == runners.Job && jobs > 1 {
		sl.value = (sl.value / amount(jobs)).roundDown(stepOf(sl.Resource))
		sl.why = fmt.Sprintf("%s shared among %d job containers", sl.from.Quantity, jobs)
	}
}

func (s *shaping) skipOwn(setting profiles.Setting, c runners.Container) {
	if setting.IsSet() {
		s.skip(setting.Field, c.Name, hasItsOwn)
	}
}

func (s *shaping) skipAbsentRoles(res profiles.Resource) {
	for _, role := range profiles.Roles() {
		request, limit := res.Defaults(s.profile, role)
		for _, setting := range [...]profiles.Setting{request, limit} {
			if setting.IsSet() && len(s.Layout.With(runners.Role(role))) == 0 {
				s.skip(setting.Field, "", noContainer(role))
			}
		}
	}
}

// fill writes an open slot to the pod.
func (s *shaping) fill(p *plan, sl *slot) {
	if !sl.open {
		return
	}
	value := sl.quantity(p)
	text := value.String()
	if sl.isLearnt {
		sl.from.Field = sizingField
	}
	if now, present := sl.Of(&p.Resources); !present || now.Cmp(value) != 0 {
		s.record(Change{Field: sl.from.Field, Container: p.Name, What: sl.String(), Value: text, Why: sl.why}, setSlot(p.Container, sl.Slot, value))
	} else if sl.isDefault {
		s.skip(sl.from.Field, p.Name, "the namespace's LimitRange has already given it "+text)
	}
	if sl.isDefault && !sl.isLearnt && sl.why == byLimitRange {
		s.Warnings = append(s.Warnings, fmt.Sprintf("container %q: %s is %s, not %s %s, to fit the namespace's LimitRange",
			p.Name, sl.Slot, text, sl.from.Field, sl.from.Quantity))
	}
}

// quantity keeps the spelling of the profile or of the request where the value is theirs.
func (sl *slot) quantity(p *plan) resource.Quantity {
	if wanted := sl.from.Value(); sl.value == amountOf(wanted) {
		return wanted
	}
	if sl.IsLimit && sl.value == p.request.value {
		return p.Resources.Requests[sl.Resource]
	}
	return sl.value.quantity(sl.Resource)
}

func setSlot(c runners.Container, which runners.Slot, value resource.Quantity) jsonpatch.Operation {
	if which.IsLimit {
		return setQuantity(c.Pointer+"/resources/limits", &c.Resources.Limits, which.Resource, value)
	}
	return setQuantity(c.Pointer+"/resources/requests", &c.Resources.Requests, which.Resource, value)
}
