package cli

import (
	"context"

	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// killsBy finds the jobs on record whose peaks are above a limit that the change lowers. Under --strict they are
// errors.
func (a *app) killsBy(ctx context.Context, f *diffFlags, c change, diffs []profileDiff) (profiles.Faults, error) {
	if !f.usage {
		return nil, nil
	}
	kills := &advice.Kills{}
	for _, diff := range diffs {
		before, after := c.before.Profiles.Lookup(diff.Name), c.after.Profiles.Lookup(diff.Name)
		if diff.RenamedTo != "" {
			after = c.after.Profiles.Lookup(diff.RenamedTo)
		}
		if before != nil && after != nil {
			kills.Watch(diff.Name, before.Profile, after.Profile)
		}
	}
	var faults profiles.Faults
	if err := a.eachRecentPod(ctx, f.from, &f.clusterFlags, kills.Add); err != nil && f.from.runs != "" {
		return nil, err
	} else if err != nil {
		faults = append(
			faults,
			profiles.Fault{Message: "the recorded peaks were not checked: " + err.Error(), Warning: !f.strict},
		)
	}
	if doubt := kills.Doubt(); doubt != "" {
		a.stderr.note(doubt)
	}
	for _, sentence := range kills.Sentences() {
		faults = append(faults, profiles.Fault{Message: sentence, Warning: !f.strict})
	}
	return faults, nil
}
