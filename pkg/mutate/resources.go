package mutate

import (
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// slot is a container's request or limit for one resource, while its value is being worked out.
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
	// byDefault is what a request that is being sized would otherwise be.
	byDefault amount
	// leastUnderPodCap is how far an open request may be lowered to keep the pod within max_pod_cpu or max_pod_mem.
	leastUnderPodCap amount
	why              string
}

// plan is one container's two slots for one resource.
type plan struct {
	runners.Container
	request, limit slot
}

// resources fills the slots that the job left empty: with the role's default,
// or else with the cap as a limit. The job's own values always stay.
func (s *shaping) resources() {
	s.noteSizedByRunner()
	plans := make([]plan, len(s.Layout.Containers))
	learnt := s.learn()
	sized := make([]bool, len(plans))
	for _, res := range profiles.Resources() {
		if !res.IsGoverned(s.profile) {
			continue
		}
		shared, asked := s.sharingOf(res.Name), s.askedForPod(res.Name)
		anyOpen := false
		for i, c := range s.Layout.Containers {
			plans[i] = s.plan(c, res, shared, asked)
			anyOpen = anyOpen || plans[i].request.open || plans[i].limit.open
		}
		if anyOpen {
			plans = s.settle(plans, learnt, res, shared)
			for i := range plans {
				sized[i] = sized[i] || plans[i].request.isLearnt
				s.fill(&plans[i], &plans[i].request)
				s.fill(&plans[i], &plans[i].limit)
			}
		}
		s.skipAbsentRoles(res)
	}
	if learnt != nil {
		s.skipUnsized(learnt, sized)
	}
	s.warnOfUnscheduledRequests()
}

// settle fits the plans to the pod's bounds and, if there are past runs, sizes them.
func (s *shaping) settle(plans []plan, learnt []Learnt, res profiles.Resource, shared sharing) []plan {
	if learnt == nil || res.Name == corev1.ResourceEphemeralStorage {
		s.fit(plans, res)
		return plans
	}
	wanted := slices.Clone(plans)
	s.fit(plans, res)
	return s.size(wanted, plans, learnt, res, shared)
}

// plan decides which of a container's slots are ours to fill, and what the profile wants there.
func (s *shaping) plan(c runners.Container, res profiles.Resource, shared sharing, askedForPod amount) plan {
	defaultRequest, defaultLimit := res.Defaults(s.profile, string(c.Role))
	most, _ := res.Caps(s.profile)
	capped := s.isEnforced(most)
	overCap := func(value amount) bool { return capped && value > amountOf(most.Value()) }

	own := s.ownSlots(c, res.Name)
	request, limit := own.request, own.limit

	lowered := !own.hasLimit && overCap(limit.value)
	switch {
	case own.hasLimit:
		s.skipOwn(defaultLimit, c)
	case defaultLimit.IsSet():
		limit.want(defaultLimit, true, "")
		// A default is for a job that did not say. The daemon counts too, as it runs the job's builds.
		if (c.Role == runners.Job || c.Role == runners.Dind) && !overCap(askedForPod) {
			limit.atLeast(askedForPod, "raised to the pod's own resources")
		}
	case capped && (!limit.present || lowered):
		limit.want(most, false, "the cap stands in for a missing limit")
	}

	switch {
	case own.hasRequest:
		s.skipOwn(defaultRequest, c)
	case defaultRequest.IsSet():
		request.want(defaultRequest, true, "")
	case defaultLimit.IsSet():
		request.want(defaultLimit, true, "with no default request, the default limit is reserved")
	case limit.open && (!request.present || lowered || overCap(request.value)):
		request.want(most, false, "the least allowed, so that the cap is not reserved")
		request.value = 0
	}
	if request.isDefault && c.Container == s.sizedByRunner && own.request.present {
		request.leastUnderPodCap = own.request.value
	}
	// A guess at the roles must not be what gets a pod refused.
	isJobOrService := c.Role == runners.Job || c.Role == runners.Service
	if request.isDefault && isJobOrService && s.Layout.HasGuessedService() {
		request.leastUnderPodCap = 0
	}
	if request.isDefault && c.Role == runners.Job {
		shared.divide(&request)
	}
	return plan{c, request, limit}
}

func (s *shaping) isEnforced(most profiles.Setting) bool {
	return most.IsSet() && s.profile.Enforcement != profiles.Warn
}

// want opens the slot, and starts it at the setting's value.
func (sl *slot) want(from profiles.Setting, isDefault bool, why string) {
	*sl = slot{
		Slot: sl.Slot, value: amountOf(from.Value()), present: true, open: true,
		from: from, isDefault: isDefault, leastUnderPodCap: unbounded, why: why,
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
	switch now, present := sl.Of(&p.Resources); {
	case !present || now.Cmp(value) != 0:
		change := Change{Field: sl.from.Field, Container: p.Name, What: sl.String(), Value: text, Why: sl.why}
		if present {
			change.Was = now.String()
		}
		s.record(change, setSlot(p.Container, sl.Slot, value))
		s.reservesMore = s.reservesMore || !sl.IsLimit && value.Cmp(now) > 0
	case !sl.isDefault:
	case p.Container.Container == s.sizedByRunner && !sl.IsLimit:
		s.alreadySo(sl.from.Field, p.Name)
	default:
		s.skip(sl.from.Field, p.Name, "the namespace's LimitRange has already given it "+text)
	}
	if sl.isDefault && !sl.isLearnt && sl.why == byLimitRange {
		s.warnf("container %q: %s is %s, not %s %s, to fit the namespace's LimitRange",
			p.Name, sl.Slot, text, sl.from.Field, sl.from.Quantity)
	}
}

// warnOfUnscheduledRequests warns if we added to the requests of a pod that names its node, as ARC's workflow pods do.
// No scheduler checks that such a pod fits.
func (s *shaping) warnOfUnscheduledRequests() {
	if s.reservesMore && s.pod.Spec.NodeName != "" {
		s.warnf("the pod skips the scheduler, so its node may have no room for the requests of profile %q, "+
			"and would then reject it; reserve the room on the runner's pod, "+
			"and give this one a profile with caps but no defaults", s.profile.Name)
	}
}

// quantity returns the slot's value as a Quantity. If it equals the profile's setting, or for a limit the container's
// request, it is spelt as that is.
func (sl *slot) quantity(p *plan) resource.Quantity {
	if wanted := sl.from.Value(); sl.value == amountOf(wanted) {
		return wanted
	}
	if sl.IsLimit && p.request.present && sl.value == p.request.value {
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
