package cli

import (
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// markRenames pairs each removed profile with the added one that is most like it, if they differ in at most a quarter
// of their fields. Of several pairs the closest come first.
func markRenames(diffs []profileDiff, before, after *profiles.Catalogue) {
	var gone, come []side
	for i := range diffs {
		switch diff := &diffs[i]; {
		case diff.Change == removed && before.Lookup(diff.Name).Profile != nil:
			gone = append(gone, sideOf(diff, before))
		case diff.Change == added:
			come = append(come, sideOf(diff, after))
		}
	}
	const mostPairs = 250_000
	if len(gone)*len(come) > mostPairs {
		return
	}
	type pair struct {
		was, is  side
		distance int
	}
	var pairs []pair
	for _, was := range gone {
		for _, is := range come {
			if differing, all := compareFields(was, is); differing*4 <= all {
				pairs = append(pairs, pair{was, is, differing})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return a.distance - b.distance })
	for _, p := range pairs {
		if p.was.RenamedTo == "" && p.is.RenamedFrom == "" {
			p.was.RenamedTo, p.is.RenamedFrom = p.is.Name, p.was.Name
			isName := func(d profiles.Difference) bool { return d.Field == "name" }
			p.was.besideName = slices.DeleteFunc(profiles.Diff(p.was.profile, p.is.profile), isName)
		}
	}
}

// side is a profile that was removed or added.
type side struct {
	*profileDiff
	profile *profiles.Profile
	values  map[string]string
	// isInherited marks the fields that it does not write itself.
	isInherited map[string]bool
}

func sideOf(diff *profileDiff, catalogue *profiles.Catalogue) side {
	entry := catalogue.Lookup(diff.Name)
	s := side{diff, entry.Profile, entry.Profile.Values(), map[string]bool{}}
	delete(s.values, "name")
	for field := range s.values {
		s.isInherited[field] = len(entry.InheritedFrom(field)) > 0
	}
	return s
}

// compareFields counts the fields in which two profiles differ, and all that count. What both inherit alike does not,
// since any two heirs of one parent share that.
func compareFields(a, b side) (differing, all int) {
	for field, value := range a.values {
		if other, isSet := b.values[field]; !isSet || other != value {
			differing++
		} else if !a.isInherited[field] || !b.isInherited[field] {
			all++
		}
	}
	for field := range b.values {
		if _, isSet := a.values[field]; !isSet {
			differing++
		}
	}
	return differing, all + differing
}
