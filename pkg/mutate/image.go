package mutate

import (
	"slices"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// image fills a job container's image where it is empty or the placeholder.
// The pull policy stays: the API server's default for the placeholder cannot be told from the runner's choice.
func (s *shaping) image() {
	const field = "default_image"
	image, jobs := s.profile.DefaultImage, s.Layout.With(runners.Job)
	if image != "" && len(jobs) == 0 {
		s.skip(field, "", noJobReason)
	}
	var replaced []string
	var changed []runners.Container
	for _, c := range jobs {
		isPlaceholder := profiles.IsPlaceholderImage(c.Image)
		switch {
		case image == "" && isPlaceholder:
			s.warnf("container %q has the placeholder image, but no default_image applies to this pod, "+
				"so it cannot start; give the job an image", c.Name)
		case image == "":
		case c.Image == image:
			s.alreadySo(field, c.Name)
		case c.Image != "" && !isPlaceholder:
			s.skip(field, c.Name, hasItsOwn)
		default:
			change := Change{Field: field, Container: c.Name, What: "image", Was: c.Image, Value: image}
			s.record(change, set(c.Pointer+"/image", &c.Image, image))
			changed = append(changed, c)
			if isPlaceholder {
				replaced = append(replaced, c.Name)
			}
		}
	}
	s.keepAsJobs(field, changed)
	if len(replaced) > 0 {
		names := strings.Join(replaced, ",")
		change := Change{
			Field: field,
			What:  "annotation " + profiles.DefaultImageAnnotation,
			Value: names,
			Why:   "so that explain can tell this image from a job's own",
		}
		s.record(change, setKey(annotationsPointer, &s.pod.Annotations, profiles.DefaultImageAnnotation, names))
	}
}

// keepAsJobs adds a job to the pod's roles annotation if its new image, such as Docker's, would make a second pass take
// it for dind.
func (s *shaping) keepAsJobs(field string, jobs []runners.Container) {
	if len(jobs) == 0 {
		return
	}
	again, err := runners.Detect(s.pod, s.Owners)
	if err != nil {
		return
	}
	var entries []string
	for _, job := range jobs {
		isSame := func(c runners.Container) bool { return c.Container == job.Container }
		if !slices.ContainsFunc(again.With(runners.Job), isSame) {
			entries = append(entries, job.Name+"=job")
		}
	}
	if len(entries) == 0 {
		return
	}
	roles := strings.TrimPrefix(s.pod.Annotations[runners.RolesAnnotation]+","+strings.Join(entries, ","), ",")
	change := Change{
		Field: field,
		What:  "annotation " + runners.RolesAnnotation,
		Value: roles,
		Why:   "the image would otherwise be taken for dind",
	}
	s.record(change, setKey(annotationsPointer, &s.pod.Annotations, runners.RolesAnnotation, roles))
}

// followArchitecture changes the image of a helper that the runner picked before we chose the node's architecture.
func (s *shaping) followArchitecture(field, arch string) {
	has, needs := s.Layout.HelperImageFor(arch)
	switch {
	case has == needs:
	case needs == "":
		s.warnf("%s puts the pod on %s, but the name of the helper's image, %s, does not tell which image suits that; "+
			"unless it runs there, set the runner's helper_image to one that does", field, arch, has)
	default:
		for _, c := range s.Layout.Containers {
			if c.Image == has {
				change := Change{
					Field:     field,
					Container: c.Name,
					What:      "image",
					Was:       has,
					Value:     needs,
					Why:       "the helper follows the architecture",
				}
				s.record(change, set(c.Pointer+"/image", &c.Image, needs))
			}
		}
	}
}
