package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkUsage checks that the collector is at work and that its records can be read. It only warns, since pods get the
// profile's defaults whatever is wrong here.
func (e *exam) checkUsage(ctx context.Context) (string, error) {
	if e.settings == nil {
		return "", errors.New("the server's Deployment could not be read")
	}
	if !e.settings.Usage {
		e.judgeWithoutCollector()
		return "it is not collected", nil
	}
	pages, status, err := ledger.Fetch(ctx, e.Client, e.Namespace)
	if err != nil {
		return "", err
	}
	e.judgeLedger(status, pages.Unreadable(), time.Now())
	collector, err := e.Client.AppsV1().Deployments(e.Namespace).Get(ctx, kube.CollectorName, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	e.judgeDatabase(&collector.Spec.Template.Spec)
	jobs, stranded := 0, map[string]bool{}
	for entry := range pages.Entries() {
		jobs++
		if entry.Size(time.Now()).IsStranded {
			stranded[fmt.Sprintf("%q of profile %q", strings.TrimSpace(entry.Project+" "+entry.Name), entry.Profile)] = true
		}
	}
	if len(stranded) > 0 {
		const message = "%d jobs are back on their defaults, since a raised pod found no node, such as %s"
		first := slices.Sorted(maps.Keys(stranded))[0]
		e.report(Warning, fmt.Sprintf(message, len(stranded), first), "add larger nodes, or lower max_cpu or max_mem")
	}
	return fmt.Sprintf("the collector is at work, and knows %d jobs", jobs), nil
}

// judgeDatabase warns if the collector's pod has neither a file nor a PostgreSQL to keep the record in.
func (e *exam) judgeDatabase(collector *corev1.PodSpec) {
	isFile := func(argument string) bool { return strings.HasPrefix(argument, "--database") }
	isPostgres := func(variable corev1.EnvVar) bool { return variable.Name == "PODTAILOR_POSTGRES_URL" }
	keepsIt := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Args, isFile) || slices.ContainsFunc(c.Env, isPostgres)
	}
	if !slices.ContainsFunc(collector.Containers, keepsIt) {
		const message = "the record of pods and their costs is in a temporary file, and is lost whenever the collector restarts"
		e.report(Warning, message, "set the chart's usage.persistence.enabled, or usage.postgres.secret")
	}
}

// judgeWithoutCollector warns of the first profile with sizing: auto, which needs the collector.
func (e *exam) judgeWithoutCollector() {
	for _, profile := range e.validProfiles() {
		if profile.Sizing != "" {
			e.reportProblem(Warning, profiles.Within(fmt.Sprintf("profile %q: ", profile.Name), decide.NoCollector))
			return
		}
	}
}

// judgeLedger warns of a collector that has stopped or is in trouble, and of records that cannot be read.
func (e *exam) judgeLedger(status ledger.Status, unreadable []error, now time.Time) {
	readLog := fmt.Sprintf("kubectl -n %s logs deployment/podtailor-usage", e.Namespace)
	if stale := status.Check(now); stale != nil {
		e.report(Warning, stale.Error()+", so sizing: auto gives the profiles' defaults", readLog)
	} else if status.Problem != "" {
		e.report(Warning, "the collector "+status.Problem, readLog)
	}
	for _, notice := range status.Notices {
		e.report(Warning, notice.Message, notice.Remedy)
	}
	for _, err := range unreadable {
		message := err.Error() + ", so its jobs get the profiles' defaults"
		e.report(Warning, message, "delete it, and they are learnt afresh")
	}
}
