package mutate

import (
	"fmt"
	"strings"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// image fills a job container's image where it is empty or the placeholder.
func (s *shaping) image() {
	const field = "default_image"
	image, jobs := s.profile.DefaultImage, s.Layout.With(runners.Job)
	if image != "" && len(jobs) == 0 {
		s.skip(field, "", noJobReason)
	}
	for _, c := range jobs {
		isPlaceholder := strings.TrimSuffix(c.Image, ":latest") == profiles.PlaceholderImage
		switch {
		case image != "" && (c.Image == "" || isPlaceholder):
			s.record(Change{Field: field, Container: c.Name, What: "image", Value: image}, set(c.Pointer+"/image", &c.Image, image))
		case image != "":
			s.skip(field, c.Name, hasItsOwn)
		case isPlaceholder:
			s.Warnings = append(s.Warnings, fmt.Sprintf(
				"container %q has the placeholder image, but no default_image applies to this pod, so it cannot start; give the job an image", c.Name))
		}
	}
}
