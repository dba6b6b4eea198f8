package cli

import (
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// markRenames pairs each removed profile with the added one that is most like it, if they differ in at most a quarter
// of
// their fields. Of several pairs the closest come first.
func markRenames(diffs []profileDiff, before, after *profiles.Catalogue) {
	type side struct {
		*profileDiff
		profile *profiles.Profile
		values  map[string]string
	}
	var gone, come []side
	for i := range diffs {
		switch diff := &diffs[i]; {
		case diff.Change == removed && before.Lookup(diff.Name).Profile != nil:
			profile := before.Lookup(diff.Name).Profile
			gone = append(gone, side{diff, profile, profile.Values()})
		case diff.Change == added:
			profile := after.Lookup(diff.Name).Profile
			come = append(come, side{diff, profile, profile.Values()})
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
			if differing, all := compareValues(was.values, is.values); differing*4 <= all {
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

// compareValues counts the fields in which two profiles differ, and all that either has. The name is left out of both.
func compareValues(a, b map[string]string) (differing, all int) {
	for field, value := range a {
		if other, isSet := b[field]; field != "name" {
			all++
			if !isSet || other != value {
				differing++
			}
		}
	}
	for field := range b {
		if _, isSet := a[field]; !isSet {
			all++
			differing++
		}
	}
	return differing, all
}
