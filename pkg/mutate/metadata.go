package mutate

import "github.com/podtailor/podtailor/pkg/profiles"

const (
	labelsPointer      = "/metadata/labels"
	annotationsPointer = "/metadata/annotations"
)

// metadata adds labels and annotations where absent. It never changes one:
// GitLab watches its pod by all the labels that it set.
func (s *shaping) metadata() {
	if _, labelled := s.pod.Labels[profiles.ProfileLabel]; s.AddLabel && !labelled && s.Profile != nil {
		s.record(
			Change{
				Field: profiles.DefaultProfileAnnotation,
				What:  "label " + profiles.ProfileLabel,
				Value: s.Profile.Name,
			},
			setKey(labelsPointer, &s.pod.Labels, profiles.ProfileLabel, s.Profile.Name),
		)
	}
	s.addAbsent("labels", "label ", labelsPointer, &s.pod.Labels, s.profile.Labels)
	s.addAbsent("annotations", "annotation ", annotationsPointer, &s.pod.Annotations, s.profile.Annotations)
}

func (s *shaping) addAbsent(field, noun, pointer string, into *map[string]string, wanted map[string]string) {
	for _, key := range sortedKeys(wanted) {
		if _, present := (*into)[key]; present {
			s.skip(keyed(field, key), "", "the pod has its own")
			continue
		}
		s.record(
			Change{Field: keyed(field, key), What: noun + key, Value: wanted[key]},
			setKey(pointer, into, key, wanted[key]),
		)
	}
}

// stamp shows people which revision shaped the pod. No decision reads it, since a client can write it.
func (s *shaping) stamp() {
	if s.Profile == nil {
		return
	}
	if s.Revision == "" {
		s.Revision = s.Profile.Revision()
	}
	if applied := s.Profile.Name + "@" + s.Revision; s.pod.Annotations[profiles.AppliedAnnotation] != applied {
		s.record(Change{Field: "name", What: "annotation " + profiles.AppliedAnnotation, Value: applied},
			setKey(annotationsPointer, &s.pod.Annotations, profiles.AppliedAnnotation, applied))
	}
}
