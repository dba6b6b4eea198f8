package mutate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// These add what lets a job's author find out why the job waited or died.

const (
	uidVariable  = "PODTAILOR_JOB_UID"
	linkVariable = "PODTAILOR_JOB_URL"
)

// jobPage gives job containers the link to their page. The pod has no UID yet, so the kubelet fills that in.
func (s *shaping) jobPage() {
	if s.JobPageURL == "" {
		return
	}
	const field = "--job-page-url"
	uid := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.uid"}}
	link := escapeExpansion(strings.TrimSuffix(s.JobPageURL, "/")) + "/jobs/$(" + uidVariable + ")"
	variables := []variable{
		{
			EnvVar: corev1.EnvVar{Name: uidVariable, ValueFrom: uid},
			change: Change{Field: field, What: "env " + uidVariable, Value: "the pod's UID"},
		},
		{
			EnvVar: corev1.EnvVar{Name: linkVariable, Value: link},
			change: Change{Field: field, What: "env " + linkVariable, Value: link},
		},
	}
	for _, job := range s.Layout.With(runners.Job) {
		s.prepend(job, variables)
	}
}

// note annotates the pod with what Input.Note returns, unless that would make the annotations too large.
func (s *shaping) note() {
	if s.Note == nil {
		return
	}
	const field, key, longest = "--usage", profiles.NoteAnnotation, 16 << 10
	note := s.Note(s.Result)
	if note == s.pod.Annotations[key] {
		return
	}
	size := len(key) + len(note)
	for otherKey, value := range s.pod.Annotations {
		size += len(otherKey) + len(value)
	}
	if len(note) > longest || size > apivalidation.TotalAnnotationSizeLimitB {
		s.skip(field, "", "the pod is too large to note where its sizes came from")
		return
	}
	change := Change{Field: field, What: "annotation " + key, Value: note, Why: "it serves reports only"}
	s.record(change, setKey(annotationsPointer, &s.pod.Annotations, key, note))
}
