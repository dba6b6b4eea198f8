package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkUsage only warns, since pods get the profile's defaults whatever is wrong here.
func (e *exam) checkUsage(ctx context.Context) (string, error) {
	if e.settings == nil || !e.settings.Usage {
		valid := e.validProfiles()
		if i := slices.IndexFunc(
			valid,
			func(p *profiles.Profile) bool { return p.Sizing == profiles.Auto },
		); i >= 0 &&
			e.settings != nil {
			e.reportProblem(Warning, profiles.Within(fmt.Sprintf("profile %q: ", valid[i].Name), decide.NoCollector))
		}
		return "it is not collected", nil
	}
	jobs := 0
	found, err := ledger.Each(ctx, e.Client, e.Namespace, func(*ledger.Entry) { jobs++ })
	if err != nil {
		return "", err
	}
	readLog := fmt.Sprintf("kubectl -n %s logs deployment/podtailor-usage", e.Namespace)
	if stale := found.Status.Check(time.Now()); stale != nil {
		e.report(Warning, stale.Error()+", so sizing: auto gives the profiles' defaults", readLog)
	} else if found.Status.Problem != "" {
		e.report(Warning, "the collector "+found.Status.Problem, readLog)
	}
	for _, unreadable := range found.Unreadable {
		e.report(
			Warning,
			unreadable.Error()+", so its jobs get the profiles' defaults",
			"delete it, and they are learnt afresh",
		)
	}
	return fmt.Sprintf("the collector is at work, and knows %d jobs", jobs), nil
}
