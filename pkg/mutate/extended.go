package mutate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/runners"
)

// extendedResources gives the first job container each resource that no container asks for yet.
func (s *shaping) extendedResources() {
	for _, key := range sortedKeys(s.profile.ExtendedResources) {
		field, name, jobs := keyed("extended_resources", key), corev1.ResourceName(key), s.Layout.With(runners.Job)
		request, limit := runners.Slot{Resource: name}, runners.Slot{Resource: name, IsLimit: true}
		switch asker := s.asker(request, limit); {
		case asker != "":
			s.skip(field, asker, hasItsOwn)
		case len(jobs) == 0:
			s.skip(field, "", noJobReason)
		default:
			count := s.profile.ExtendedResources[key]
			s.record(
				Change{Field: field, Container: jobs[0].Name, What: key + " request and limit", Value: count.String()},
				setSlot(jobs[0], request, count.Value()),
				setSlot(jobs[0], limit, count.Value()),
			)
		}
	}
}

// asker returns the first container that has one of the slots, or "". A LimitRange's default of 0 is not asking.
func (s *shaping) asker(slots ...runners.Slot) string {
	for _, c := range s.Layout.Containers {
		for _, which := range slots {
			if value, present := which.Of(
				&c.Resources,
			); present &&
				(!value.IsZero() || !s.filledByLimitRange(c, which, value)) {
				return c.Name
			}
		}
	}
	return ""
}
