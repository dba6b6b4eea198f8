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
		change := Change{
			Field: profiles.DefaultProfileAnnotation,
			What:  "label " + profiles.ProfileLabel,
			Value: s.Profile.Name,
		}
		s.record(change, setKey(labelsPointer, &s.pod.Labels, profiles.ProfileLabel, s.Profile.Name))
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
		change := Change{Field: keyed(field, key), What: noun + key, Value: wanted[key]}
		s.record(change, setKey(pointer, into, key, wanted[key]))
	}
}

// stamp annotates the pod with the profile and revision that shaped it, for people to read. No verdict rests on the
// value, since a client can write it.
func (s *shaping) stamp() {
	if s.Profile == nil {
		return
	}
	if s.Revision == "" {
		s.Revision = s.Profile.Revision()
	}
	applied := s.Profile.Name + "@" + s.Revision
	if s.pod.Annotations[profiles.AppliedAnnotation] != applied {
		change := Change{Field: "name", What: "annotation " + profiles.AppliedAnnotation, Value: applied}
		s.record(change, setKey(annotationsPointer, &s.pod.Annotations, profiles.AppliedAnnotation, applied))
	}
}
