package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkUsage checks that the collector is at work and that its records can be read. It only warns, since pods get the
// profile's defaults whatever is wrong here.
func (e *exam) checkUsage(ctx context.Context) (string, error) {
	if e.settings == nil || !e.settings.Usage {
		e.judgeWithoutCollector()
		return "it is not collected", nil
	}
	jobs := 0
	found, err := ledger.Each(ctx, e.Client, e.Namespace, func(*ledger.Entry) { jobs++ })
	if err != nil {
		return "", err
	}
	e.judgeLedger(found, time.Now())
	return fmt.Sprintf("the collector is at work, and knows %d jobs", jobs), nil
}

// judgeWithoutCollector warns of the first profile with sizing: auto, which needs the collector. It says nothing if
// the server's settings are unknown.
func (e *exam) judgeWithoutCollector() {
	if e.settings == nil {
		return
	}
	for _, profile := range e.validProfiles() {
		if profile.Sizing == profiles.Auto {
			e.reportProblem(Warning, profiles.Within(fmt.Sprintf("profile %q: ", profile.Name), decide.NoCollector))
			return
		}
	}
}

// judgeLedger warns of a collector that has stopped or is in trouble, and of records that cannot be read.
func (e *exam) judgeLedger(found ledger.Contents, now time.Time) {
	readLog := fmt.Sprintf("kubectl -n %s logs deployment/podtailor-usage", e.Namespace)
	if stale := found.Status.Check(now); stale != nil {
		e.report(Warning, stale.Error()+", so sizing: auto gives the profiles' defaults", readLog)
	} else if found.Status.Problem != "" {
		e.report(Warning, "the collector "+found.Status.Problem, readLog)
	}
	for _, unreadable := range found.Unreadable {
		message := unreadable.Error() + ", so its jobs get the profiles' defaults"
		e.report(Warning, message, "delete it, and they are learnt afresh")
	}
}
