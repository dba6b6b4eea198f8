package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// TagCheck compares what a job needs with what its runner declares.
type TagCheck struct {
	// Needed unites the profile's tags and the job's.
	Needed []string
	// Declared is empty if the runner declares none, and then nothing is Missing.
	Declared []string
	// DeclaredBy says where Declared came from.
	DeclaredBy string
	Missing    []string
}

// Tags checks the pod's tags. The namespace's annotation, when present,
// overrides the pod's labels, which a job's author may be able to write.
// The profile may be nil. An error is a profiles.Problem, and names a malformed annotation.
func Tags(pod *corev1.Pod, namespace *corev1.Namespace, profile *profiles.Profile) (TagCheck, error) {
	needed, err := ParseTags(pod.Annotations[profiles.RequireTagsAnnotation])
	if err != nil {
		return TagCheck{}, profiles.Within("annotation "+profiles.RequireTagsAnnotation+": ", err)
	}
	if profile != nil {
		needed = sorted(append(needed, profile.Tags...))
	}
	result := TagCheck{Needed: needed}
	if list, annotated := namespace.Annotations[profiles.TagsAnnotation]; annotated {
		result.DeclaredBy = fmt.Sprintf("annotation %s of namespace %q", profiles.TagsAnnotation, namespace.Name)
		result.Declared, err = ParseTags(list)
		if err != nil {
			return result, profiles.Within(result.DeclaredBy+": ", err)
		}
	} else {
		result.DeclaredBy = "the pod's " + profiles.TagLabelPrefix + "<tag> labels"
		for key, value := range pod.Labels {
			if tag, found := strings.CutPrefix(key, profiles.TagLabelPrefix); found && value == "true" {
				result.Declared = append(result.Declared, tag)
			}
		}
		slices.Sort(result.Declared)
	}
	for _, tag := range needed {
		if _, declared := slices.BinarySearch(result.Declared, tag); len(result.Declared) > 0 && !declared {
			result.Missing = append(result.Missing, tag)
		}
	}
	return result, nil
}

func (j *judging) tags() {
	var err error
	j.Tags, err = Tags(j.Pod, j.Namespace, j.Profile)
	var malformed profiles.Problem
	switch {
	case err != nil && j.Tags.DeclaredBy != "" && len(j.Tags.Needed) == 0:
		// The namespace's list is malformed, but this pod needs no tag from it.
		j.Warnings = append(j.Warnings, err.Error())
	case errors.As(err, &malformed):
		j.Faults = append(j.Faults, Fault{Field: "tags", Message: malformed.Cause, Remedy: malformed.Remedy})
	case len(j.Tags.Missing) > 0:
		j.Faults = append(j.Faults, Fault{
			Field: "tags", Remedy: "send the job to a runner that has them",
			Message: fmt.Sprintf("the runner lacks the tags %s: it declares %s, by %s",
				strings.Join(j.Tags.Missing, ", "), strings.Join(j.Tags.Declared, ", "), j.Tags.DeclaredBy),
		})
	}
}

// ParseTags reads a comma-separated list of tags. Its error is a profiles.Problem.
func ParseTags(list string) ([]string, error) {
	var tags []string
	for tag := range strings.SplitSeq(list, ",") {
		tag = strings.TrimSpace(tag)
		if tag == "" {
			continue
		}
		if profiles.CheckTag(tag) != nil {
			return nil, profiles.Problem{
				Cause:  fmt.Sprintf("%.80q is not a tag", tag),
				Remedy: "separate tags with commas, as in linux,docker",
			}
		}
		tags = append(tags, tag)
	}
	return sorted(tags), nil
}

func sorted(tags []string) []string {
	slices.Sort(tags)
	return slices.Compact(tags)
}
