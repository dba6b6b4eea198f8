package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/decide"
)

// Grouped gives a finding that several profiles share once, where the first of them stood, with all their names.
// The result is for people: it has no Profile.
func Grouped(findings []Finding) (grouped []Finding) {
	// shape is a finding without its profile's name.
	type shape struct {
		check, before, after, remedy string
		status                       Status
	}
	indexOf := map[shape]int{}
	namesOf := map[shape][]string{}
	for _, f := range findings {
		before, after, isNamed := strings.Cut(cmp.Or(f.unplaced, f.Message), fmt.Sprintf("profile %q", f.Profile))
		name := f.Profile
		f.Profile, f.unplaced = "", ""
		if !isNamed {
			grouped = append(grouped, f)
			continue
		}
		key := shape{f.Check, before, after, f.Remedy, f.Status}
		if _, isKnown := indexOf[key]; !isKnown {
			indexOf[key] = len(grouped)
			grouped = append(grouped, f)
		}
		if !slices.Contains(namesOf[key], name) {
			namesOf[key] = append(namesOf[key], name)
		}
	}
	for key, names := range namesOf {
		if len(names) > 1 {
			subject := fmt.Sprintf("each of %d profiles (%s)", len(names), decide.ListOf(names))
			grouped[indexOf[key]].Message = key.before + subject + key.after
		}
	}
	return grouped
}
