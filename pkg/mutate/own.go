package mutate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// A default never replaces what the job asked for. This file tells that apart from values that nobody chose.

// ownSlots is a container's request and limit for one resource, as the pod has them.
type ownSlots struct {
	request, limit slot
	// These are set if the value is the job's own.
	hasRequest, hasLimit bool
}

func (s *shaping) ownSlots(c runners.Container, name corev1.ResourceName) ownSlots {
	var own ownSlots
	own.request, own.hasRequest = s.current(c, runners.Slot{Resource: name})
	own.limit, own.hasLimit = s.current(c, runners.Slot{Resource: name, IsLimit: true})
	switch {
	case c.Container == s.sizedByRunner:
		own.hasRequest = false
	case own.hasLimit && !own.request.present:
		// The API server copies a lone limit into the request.
		own.request.value = own.limit.value
		own.request.present = true
		own.hasRequest = true
	}
	return own
}

// current returns the slot as the pod has it, and whether something other than a LimitRange has filled it.
func (s *shaping) current(c runners.Container, which runners.Slot) (slot, bool) {
	value, present := which.Of(&c.Resources)
	isOwn := present && !s.filledByLimitRange(c, which, value)
	return slot{Slot: which, value: amountOf(value), present: present}, isOwn
}

// noteSizedByRunner finds the container that has only its runner's automatic requests, and names it in an annotation,
// so that whoever reads the pod later can tell our requests from the job's.
func (s *shaping) noteSizedByRunner() {
	const key = runners.AutomaticRequestsAnnotation
	s.sizedByRunner = s.findSizedByRunner()
	if s.sizedByRunner == nil || s.Profile == nil || s.pod.Annotations[key] == s.sizedByRunner.Name {
		return
	}
	change := Change{
		Field: "name",
		What:  "annotation " + key,
		Value: s.sizedByRunner.Name,
		Why:   "its requests are the runner's automatic ones, which defaults replace",
	}
	s.record(change, setKey(annotationsPointer, &s.pod.Annotations, key, s.sizedByRunner.Name))
}

// findSizedByRunner returns the container that has exactly the requests which
// its runner gives to one with no resources, and nothing else. It may return nil.
func (s *shaping) findSizedByRunner() *corev1.Container {
	c, automatic := s.Layout.AutomaticRequests()
	if automatic == nil {
		return nil
	}
	for name, value := range automatic {
		if value.Cmp(c.Resources.Requests[name]) != 0 {
			return nil
		}
	}
	for name := range c.Resources.Requests {
		_, isAutomatic := automatic[name]
		if _, isOwn := s.current(c, runners.Slot{Resource: name}); isOwn && !isAutomatic {
			return nil
		}
	}
	for name := range c.Resources.Limits {
		if _, isOwn := s.current(c, runners.Slot{Resource: name, IsLimit: true}); isOwn {
			return nil
		}
	}
	return c.Container
}
