package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// sharedDiff is what changed in the same way in several profiles.
type sharedDiff struct {
	// From is the one of them that all the others inherit from, if there is one.
	From     string                `json:"from,omitempty"`
	Profiles []string              `json:"profiles"`
	Fields   []profiles.Difference `json:"fields"`
}

// reach is one difference, and the profiles that have it.
type reach struct {
	profiles.Difference
	names []string
}

// splitShared takes out of the changed profiles each difference that several have. A profile with no other is left out of the rest.
func splitShared(diffs []profileDiff, before, after *profiles.Catalogue) (shared []sharedDiff, rest []profileDiff) {
	reaches := map[string]*reach{}
	var order []*reach
	for _, diff := range diffs {
		for _, field := range diff.Fields {
			if diff.Change != changed {
				break
			}
			delta := deltaOf(field)
			found := reaches[delta.String()]
			if found == nil {
				found = &reach{Difference: field}
				reaches[delta.String()], order = found, append(order, found)
			} else if found.String() != field.String() {
				found.Difference = delta
			}
			found.names = append(found.names, diff.Name)
		}
	}
	groupOf := map[string]int{}
	for _, found := range slices.DeleteFunc(order, func(r *reach) bool { return len(r.names) < 2 }) {
		names := strings.Join(found.names, " ")
		if _, known := groupOf[names]; !known {
			groupOf[names], shared = len(
				shared,
			), append(
				shared,
				sharedDiff{Profiles: found.names, From: commonAncestor(found.names, before, after)},
			)
		}
		shared[groupOf[names]].Fields = append(shared[groupOf[names]].Fields, found.Difference)
	}
	for _, diff := range diffs {
		if diff.Change == changed {
			diff.Fields = slices.DeleteFunc(
				slices.Clone(diff.Fields),
				func(d profiles.Difference) bool { return len(reaches[deltaOf(d).String()].names) > 1 },
			)
		}
		if diff.Change != changed || diff.WasInvalid || len(diff.Fields) > 0 {
			rest = append(rest, diff)
		}
	}
	return shared, rest
}

// deltaOf cuts a list's difference down to the items that go and come, which are the same in heirs that add items of their own.
func deltaOf(d profiles.Difference) profiles.Difference {
	var was, is []json.RawMessage
	if strings.Contains(d.Field, "[") || json.Unmarshal([]byte(ptr.Deref(d.Old, "[]")), &was) != nil ||
		json.Unmarshal([]byte(ptr.Deref(d.New, "[]")), &is) != nil {
		return d
	}
	only := func(list, other []json.RawMessage) *string {
		has := map[string]bool{}
		for _, item := range other {
			has[string(item)] = true
		}
		text, _ := json.Marshal(
			orEmpty(
				slices.DeleteFunc(slices.Clone(list), func(item json.RawMessage) bool { return has[string(item)] }),
			),
		) // It was just decoded.
		return new(string(text))
	}
	gone, come := only(was, is), only(is, was)
	// A guard's list that comes or goes as a whole closes or opens something.
	if *gone == *come || strings.Contains(d.Field, "allow") && (d.Old == nil || d.New == nil) {
		return d
	}
	return profiles.Difference{Field: d.Field + ", in part", Old: gone, New: come}
}

// commonAncestor takes sorted names.
func commonAncestor(names []string, catalogues ...*profiles.Catalogue) string {
	var roots []string
	isChanged := func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	}
	for _, name := range names {
		if !slices.ContainsFunc(
			catalogues,
			func(c *profiles.Catalogue) bool { return slices.ContainsFunc(c.Lookup(name).Ancestors(), isChanged) },
		) {
			roots = append(roots, name)
		}
	}
	if len(roots) != 1 {
		return ""
	}
	return roots[0]
}

func (s sharedDiff) title() string {
	if s.From == "" {
		return fmt.Sprintf("%d profiles changed alike: %s", len(s.Profiles), firstOf(s.Profiles))
	}
	heirs := slices.DeleteFunc(slices.Clone(s.Profiles), func(name string) bool { return name == s.From })
	return fmt.Sprintf(
		"profile %s: changed, which reaches %s: %s",
		s.From,
		count(len(heirs), "profile"),
		firstOf(heirs),
	)
}

func firstOf(names []string) string {
	if most := 20; len(names) > most {
		return fmt.Sprintf("%s and %d more, which -o json lists", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
