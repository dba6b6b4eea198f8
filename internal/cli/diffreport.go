package cli

import (
	"slices"
	"strings"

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
		if diff.WasInvalid {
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
	for _, diff := range pods {
		tally[diff.Change]++
		switch {
		case diff.Trial != "":
			warned++
			p.podDiff(diff, ", and would be warned")
		case diff.Change == unchanged || diff.Change == notJudged:
		case diff.Change == changed && len(diff.Warnings) == 0 && !slices.ContainsFunc(diff.causes, isUnshared):
			following = append(following, diff.Pod)
		default:
			p.podDiff(diff, "")
		}
	}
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

func (p *printer) podDiff(diff podDiff, more string) {
	p.heading(diff.Pod + ": " + diff.Change + more)
	isEmpty := func(part string) bool { return part == "" }
	origin := slices.DeleteFunc([]string{diff.Project, diff.Job, diff.URL}, isEmpty)
	if len(origin) > 0 {
		p.printf("  from %s\n", plain(strings.Join(origin, ", ")))
	}
	p.differences(diff.Fields)
	for line := range strings.Lines(diff.Refusal) {
		p.printf("  %s\n", p.paint(red, plain(strings.TrimSuffix(line, "\n"))))
	}
	for _, warning := range diff.Warnings {
		p.printf("  %s\n", p.paint(yellow, plain("warning: "+warning)))
	}
	if diff.Trial != "" {
		p.printf("  %s\n", p.paint(yellow, plain("trial: "+diff.Trial)))
	}
}
