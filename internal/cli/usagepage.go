package cli

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/report/pages"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// writeUsagePage prints the page of the pods that the query asks for. Its advice rests on the same runs as that of
// advise, whatever the period.
func (a *app) writeUsagePage(ctx context.Context, f *usageFlags, found *record, query report.Query) error {
	catalogue, manifests, err := a.profilesForAdvice(ctx, f)
	if err != nil {
		return err
	}
	page := pages.Usage{Basis: found.basis, Gaps: found.lacks}
	if found.unreached != nil {
		page.Gaps = []string{"the collector cannot be read, so this has only each job's last 100 runs"}
	}
	var recent *advice.Recent
	if catalogue != nil {
		recent = &advice.Recent{}
	}
	page.Overview, err = found.survey(ctx, query, recent)
	if err != nil {
		return err
	}
	a.warnOf(page.Lacks)
	if catalogue != nil {
		a.warnOf(recent.Lacks())
		page.Advice, err = f.advice(ctx, recent, catalogue, manifests)
	}
	if err != nil {
		return err
	}
	return pages.WriteUsage(a.stdout, page)
}

// survey sums up the pods for the page, and adds those that advice rests on to recent, unless that is nil.
func (r *record) survey(ctx context.Context, query report.Query, recent *advice.Recent) (*report.Overview, error) {
	if r.collector != nil {
		overview, err := r.collector.Overview(ctx, query)
		if err == nil && recent != nil {
			err = r.eachRecent(ctx, recent.Add)
		}
		return overview, err
	}
	// Standard input can be read only once.
	both := func(yield func(*usage.Pod, error) bool) {
		for pod, err := range r.all {
			if err == nil && recent != nil {
				recent.Add(pod)
			}
			if !yield(pod, err) {
				return
			}
		}
	}
	return report.Survey(query.Only(both), query)
}

// profilesForAdvice returns those of --profiles or, unless the runs come from a file, the cluster's. It returns nil if
// there are none to read, since the page has its facts to show all the same.
func (a *app) profilesForAdvice(ctx context.Context, f *usageFlags) (*profiles.Catalogue, []profiles.Manifest, error) {
	if len(f.paths) > 0 {
		set, err := a.readValid(&f.profileFlags)
		if err != nil {
			return nil, nil, err
		}
		return set.Profiles, set.Manifests, nil
	}
	if f.from.runs != "" {
		return nil, nil, nil
	}
	catalogue, _, err := a.catalogue(ctx, &f.profileFlags)
	if err != nil {
		a.stderr.problem(isWarning, "the page has no advice, since the profiles cannot be read: "+err.Error())
	}
	return catalogue, nil, nil
}

func (f *usageFlags) advice(
	ctx context.Context,
	recent *advice.Recent,
	catalogue *profiles.Catalogue,
	manifests []profiles.Manifest,
) (*pages.Advice, error) {
	shape, err := shaperFor(ctx, &f.clusterFlags, f.from, manifests)
	if err != nil {
		return nil, err
	}
	counsel, err := recent.Advise(catalogue, shape)
	if err != nil {
		return nil, err
	}
	isFixed := func(_, _ string) bool { return false }
	given := &pages.Advice{
		Edits:   advice.PlanFor(catalogue, counsel.Wishes, isFixed).Edits,
		Remarks: counsel.Remarks,
		Moves:   counsel.Moves,
		Basis: fmt.Sprintf(
			"The advice is that of podtailor advise, on the last %.0f days.",
			sizing.KeepFor.Hours()/24,
		),
	}
	if f.from.runs != "" {
		given.Basis = "The advice is that of podtailor advise, on the whole runs file."
	}
	given.Command, given.Where = f.adviseCommand()
	return given, nil
}

// adviseCommand returns the command that makes the page's changes, and says where it is to be run.
func (f *usageFlags) adviseCommand() (command, where string) {
	paths, where := f.paths, "in the folder where this page was made"
	if len(paths) == 0 || slices.Contains(paths, "-") {
		paths, where = []string{"."}, "in the folder that holds the profiles' files"
	}
	words := []string{"podtailor", "advise", "--write"}
	add := func(flag, value string) {
		if value != "" {
			words = append(words, flag, value)
		}
	}
	for _, path := range paths {
		add("--profiles", path)
	}
	if f.secret {
		words = append(words, "--secret")
	}
	add("--runs", f.from.runs)
	if f.from.runs == "-" {
		where += ", with the runs file on standard input"
	}
	add("--collector", withoutPassword(f.from.collector))
	add("--kubeconfig", f.kubeconfig)
	add("--context", f.context)
	if f.namespace != kube.DefaultNamespace {
		add("--namespace", f.namespace)
	}
	return shellescape.QuoteCommand(words), where
}

// withoutPassword returns a URL without its user and password, or "" for text that is no URL.
func withoutPassword(text string) string {
	address, err := url.Parse(text)
	if err != nil {
		return ""
	}
	address.User = nil
	return address.String()
}
