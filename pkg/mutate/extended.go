package mutate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// extendedResources gives the first job container each resource that no container asks for yet.
func (s *shaping) extendedResources() {
	for _, key := range sortedKeys(s.profile.ExtendedResources) {
		field := keyed("extended_resources", key)
		name := corev1.ResourceName(key)
		jobs := s.Layout.With(runners.Job)
		request, limit := runners.Slot{Resource: name}, runners.Slot{Resource: name, IsLimit: true}
		switch asker := s.asker(request, limit); {
		case asker != "":
			s.skip(field, asker, hasItsOwn)
		case len(jobs) == 0:
			s.skip(field, "", noJobReason)
		default:
			count := s.profile.ExtendedResources[key]
			job := jobs[0]
			change := Change{Field: field, Container: job.Name, What: key + " request and limit", Value: count.String()}
			requestOperation := setSlot(job, request, count.Value())
			limitOperation := setSlot(job, limit, count.Value())
			s.record(change, requestOperation, limitOperation)
		}
	}
}

// asker returns the name of the first container that has one of the slots, or "". A 0 that is only a LimitRange's
// default does not count.
func (s *shaping) asker(slots ...runners.Slot) string {
	for _, c := range s.Layout.Containers {
		for _, which := range slots {
			value, present := which.Of(&c.Resources)
			if present && (!value.IsZero() || !s.filledByLimitRange(c, which, value)) {
				return c.Name
			}
		}
	}
	return ""
}
