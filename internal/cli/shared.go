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

// splitShared separates the differences that several changed profiles have in common from the rest, so that each is
// printed once. A profile whose differences are all shared is left out of rest.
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
				reaches[delta.String()] = found
				order = append(order, found)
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
			groupOf[names] = len(shared)
			from := commonAncestor(found.names, before, after)
			shared = append(shared, sharedDiff{Profiles: found.names, From: from})
		}
		shared[groupOf[names]].Fields = append(shared[groupOf[names]].Fields, found.Difference)
	}
	isShared := func(d profiles.Difference) bool { return len(reaches[deltaOf(d).String()].names) > 1 }
	for _, diff := range diffs {
		if diff.Change == changed {
			diff.Fields = slices.DeleteFunc(slices.Clone(diff.Fields), isShared)
		}
		if diff.Change != changed || diff.WasInvalid || len(diff.Fields) > 0 {
			rest = append(rest, diff)
		}
	}
	return shared, rest
}

// deltaOf reduces a difference in a list to the items that were removed and added. Those are the same in every heir,
// even one that adds items of its own. Any other difference is returned as it is.
func deltaOf(d profiles.Difference) profiles.Difference {
	if strings.Contains(d.Field, "[") {
		return d
	}
	var was, is []json.RawMessage
	if err := json.Unmarshal([]byte(ptr.Deref(d.Old, "[]")), &was); err != nil {
		return d
	}
	if err := json.Unmarshal([]byte(ptr.Deref(d.New, "[]")), &is); err != nil {
		return d
	}
	only := func(list, other []json.RawMessage) *string {
		has := map[string]bool{}
		for _, item := range other {
			has[string(item)] = true
		}
		items := slices.DeleteFunc(slices.Clone(list), func(item json.RawMessage) bool { return has[string(item)] })
		text, _ := json.Marshal(orEmpty(items)) // The items were just decoded, so they encode.
		return new(string(text))
	}
	gone, come := only(was, is), only(is, was)
	// Adding or removing a guard's whole list turns the guard on or off, which its items alone would not show.
	togglesGuard := strings.Contains(d.Field, "allow") && (d.Old == nil || d.New == nil)
	if *gone == *come || togglesGuard {
		return d
	}
	return profiles.Difference{Field: d.Field + ", in part", Old: gone, New: come}
}

// commonAncestor returns the one of the named profiles that all the others inherit from, or "" if there is none. The
// names must be sorted.
func commonAncestor(names []string, catalogues ...*profiles.Catalogue) string {
	var roots []string
	isChanged := func(name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	}
	for _, name := range names {
		hasChangedAncestor := func(c *profiles.Catalogue) bool {
			return slices.ContainsFunc(c.Lookup(name).Ancestors(), isChanged)
		}
		if !slices.ContainsFunc(catalogues, hasChangedAncestor) {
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
	reached := count(len(heirs), "profile")
	return fmt.Sprintf("profile %s: changed, which reaches %s: %s", s.From, reached, firstOf(heirs))
}

// firstOf joins the first 20 names, and says how many more there are.
func firstOf(names []string) string {
	if most := 20; len(names) > most {
		return fmt.Sprintf("%s and %d more, which -o json lists", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
