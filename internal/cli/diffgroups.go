package cli

import (
	"fmt"
	"slices"
	"strings"
)

// podGroup is pods that change alike.
type podGroup []podDiff

// groupAlike returns the groups with those that would now be refused first, and then the largest.
func groupAlike(pods []podDiff) (groups []podGroup) {
	indexOf := map[string]int{}
	for _, diff := range pods {
		key := fmt.Sprintf(
			"%q",
			[]string{diff.Change, diff.Refusal, diff.Trial, fmt.Sprint(diff.Fields, diff.Warnings)},
		)
		if _, known := indexOf[key]; !known {
			indexOf[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[indexOf[key]] = append(groups[indexOf[key]], diff)
	}
	weight := func(g podGroup) int {
		if g[0].Change == nowRefused {
			return len(pods) + len(g)
		}
		return len(g)
	}
	slices.SortStableFunc(groups, func(a, b podGroup) int { return weight(b) - weight(a) })
	return groups
}

func (p *printer) podGroups(groups []podGroup) {
	const most = 20
	for _, group := range groups[:min(len(groups), most)] {
		p.podGroup(group)
	}
	if rest := slices.Concat(groups[min(len(groups), most):]...); len(rest) > 0 {
		p.printf("\n%s would fare in other ways, which -o json lists\n", count(len(rest), "more pod"))
	}
}

func (p *printer) podGroup(group podGroup) {
	diff := group[0]
	change := diff.Change
	if diff.Trial != "" {
		change += ", and would be warned"
	}
	if len(group) == 1 {
		p.heading(diff.Pod + ": " + change)
	} else {
		p.heading(count(len(group), "pod") + ": " + change)
		p.printf("  %s\n", plain(firstOf(group.names())))
	}
	if origins := group.origins(); len(origins) > 0 {
		p.printf("  from %s\n", plain(firstOf(origins)))
	}
	p.differences(diff.Fields)
	for line := range strings.Lines(diff.Refusal) {
		p.printf("  %s\n", p.paint(red, plain(strings.TrimSuffix(line, "\n"))))
	}
	if len(diff.ReservedBy) > 0 {
		p.printf("  it is reserved by profile %s\n", plain(strings.Join(diff.ReservedBy, ", ")))
	}
	for _, warning := range diff.Warnings {
		p.printf("  %s\n", p.paint(yellow, plain("warning: "+warning)))
	}
	if diff.Trial != "" {
		p.printf("  %s\n", p.paint(yellow, plain("trial: "+diff.Trial)))
	}
}

func (g podGroup) names() (names []string) {
	for _, diff := range g {
		names = append(names, diff.Pod)
	}
	return names
}

// origins returns the project, job and URL of a lone pod, or the projects of several.
func (g podGroup) origins() []string {
	origins := []string{g[0].Project, g[0].Job, g[0].URL}
	if len(g) > 1 {
		origins = nil
		for _, diff := range g {
			origins = append(origins, diff.Project)
		}
		slices.Sort(origins)
	}
	return slices.DeleteFunc(slices.Compact(origins), func(part string) bool { return part == "" })
}
