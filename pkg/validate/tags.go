package validate

import (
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
// The profile may be nil. An error names a malformed annotation.
func Tags(pod *corev1.Pod, namespace *corev1.Namespace, profile *profiles.Profile) (TagCheck, error) {
	needed, err := ParseTags(pod.Annotations[profiles.RequireTagsAnnotation])
	if err != nil {
		return TagCheck{}, fmt.Errorf("annotation %s: %w", profiles.RequireTagsAnnotation, err)
	}
	if profile != nil {
		needed = sorted(append(needed, profile.Tags...))
	}
	check := TagCheck{Needed: needed}
	if list, annotated := namespace.Annotations[profiles.TagsAnnotation]; annotated {
		check.DeclaredBy = fmt.Sprintf("annotation %s of namespace %q", profiles.TagsAnnotation, namespace.Name)
		if check.Declared, err = ParseTags(list); err != nil {
			return check, fmt.Errorf("%s: %w", check.DeclaredBy, err)
		}
	} else {
		check.DeclaredBy = "the pod's " + profiles.TagLabelPrefix + "<tag> labels"
		for key, value := range pod.Labels {
			if tag, found := strings.CutPrefix(key, profiles.TagLabelPrefix); found && value == "true" {
				check.Declared = append(check.Declared, tag)
			}
		}
		slices.Sort(check.Declared)
	}
	for _, tag := range needed {
		if len(check.Declared) > 0 && !slices.Contains(check.Declared, tag) {
			check.Missing = append(check.Missing, tag)
		}
	}
	return check, nil
}

// ParseTags reads a comma-separated list of tags.
func ParseTags(list string) ([]string, error) {
	var tags []string
	for tag := range strings.SplitSeq(list, ",") {
		if tag = strings.TrimSpace(tag); tag == "" {
			continue
		}
		if profiles.CheckTag(tag) != nil {
			return nil, fmt.Errorf("%.80q is not a tag; separate tags with commas, as in linux,docker", tag)
		}
		tags = append(tags, tag)
	}
	return sorted(tags), nil
}

func sorted(tags []string) []string {
	slices.Sort(tags)
	return slices.Compact(tags)
}
