package cli

import (
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

func (p *printer) differences(differences []profiles.Difference) {
	for _, difference := range differences {
		p.printf("  %s\n", plain(difference.String()))
	}
}

func (p *printer) profileDiffs(shared []sharedDiff, rest []profileDiff) {
	if len(shared)+len(rest) == 0 {
		p.printf("No profile changes.\n")
	}
	for _, diff := range shared {
		p.printf("%s\n", p.paint(bold, diff.title()))
		p.differences(diff.Fields)
	}
	for _, diff := range rest {
		switch {
		case diff.RenamedFrom != "":
			continue
		case diff.RenamedTo != "":
			diff.Change, diff.Fields = "renamed to "+diff.RenamedTo, diff.besideName
		case diff.WasInvalid:
			diff.Change = "was invalid, and is now valid"
		}
		p.printf("%s\n", p.paint(bold, "profile "+diff.Name+": "+diff.Change))
		p.differences(diff.Fields)
	}
}

// podDiffs prints what the change does to each pod, and then the totals. A pod that only takes on the values of the
// shared changes is just named, since those have been printed already.
func (p *printer) podDiffs(pods []podDiff, shared []sharedDiff) {
	isShared := map[string]bool{}
	for _, diff := range shared {
		for _, field := range diff.Fields {
			isShared[field.String()] = true
		}
	}
	isUnshared := func(d profiles.Difference) bool { return !isShared[d.String()] }
	tally := map[string]int{}
	warned := 0
	var following []string
	var shown []podDiff
	for _, diff := range pods {
		tally[diff.Change]++
		switch {
		case diff.Trial != "":
			warned++
			shown = append(shown, diff)
		case diff.Change == unchanged || diff.Change == notJudged:
		case diff.Change == changed && len(diff.Warnings) == 0 && !slices.ContainsFunc(diff.causes, isUnshared):
			following = append(following, diff.Pod)
		default:
			shown = append(shown, diff)
		}
	}
	p.podGroups(groupAlike(shown))
	if len(following) > 0 {
		p.printf(
			"\n%s would get those values, and no other change: %s\n",
			count(len(following), "pod"),
			plain(firstOf(following)),
		)
	}
	if judged := len(pods) - tally[notJudged]; judged > 0 {
		p.printf(
			"\n%s: %d would change, %d would now be refused, %d would now be admitted, %d as before\n",
			count(judged, "pod"),
			tally[changed],
			tally[nowRefused],
			tally[nowAdmitted],
			tally[unchanged]+tally[stillRefused],
		)
	}
	if warned > 0 {
		p.printf("%s would be warned by a trial\n", count(warned, "pod"))
	}
	if tally[notJudged] > 0 {
		p.printf("%s could not be judged\n", count(tally[notJudged], "pod"))
	}
}
