package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/edit"
	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/advice"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type adviseFlags struct {
	profileFlags
	from   recordFlags
	output string
	write  bool
}

type adviceReport struct {
	Changes []advised `json:"changes"`
	Remarks []remark  `json:"remarks"`
	// The savings are over the runs that were read. A negative one is a cost.
	SavedGiBHours  float64  `json:"savedGiBHours"`
	SavedCoreHours float64  `json:"savedCoreHours"`
	Written        []string `json:"written,omitempty"`
}

// advised is one change that advise suggests for a field of a profile.
type advised struct {
	profiles.Position
	Profile  string   `json:"profile"`
	Field    string   `json:"field"`
	Old      string   `json:"old,omitempty"`
	New      string   `json:"new"`
	Evidence []string `json:"evidence"`
	// ByHand says why --write cannot make this change.
	ByHand string `json:"byHand,omitempty"`
}

// remark says why there is no advice for a profile, or for one of its roles.
type remark struct {
	Profile string `json:"profile"`
	Role    string `json:"role,omitempty"`
	Message string `json:"message"`
}

func (a *app) advise() *cobra.Command {
	var f adviseFlags
	command := &cobra.Command{
		Use:   "advise --profiles PATH [--runs FILE]",
		Short: "Suggest better default requests and limits from past runs, and edit the files",
		Example: "  podtailor advise --profiles profiles/\n" +
			"  podtailor advise --profiles profiles/ --runs runs.csv --write",
		Args: cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error { return a.runAdvise(ctx, &f) }),
	}
	f.add(command)
	command.Flags().StringArrayVar(&f.paths, "profiles", nil, "a `PATH` with profiles")
	command.Flags().BoolVar(&f.secret, "secret", false, secretHelp)
	f.from.add(command)
	command.Flags().BoolVar(&f.write, "write", false, "edit the files in place")
	outputFlag(command, &f.output, jsonHelp, asJSON)
	return command
}

func (a *app) runAdvise(ctx context.Context, f *adviseFlags) error {
	if len(f.paths) == 0 || slices.Contains(f.paths, "-") {
		return misusef("give the files or folders that hold the profiles with --profiles")
	}
	set, err := a.read(f.secret, f.paths...)
	if err != nil {
		return err
	}
	if faults := faultsOf(set, f.paths).Errors(); len(faults) > 0 {
		a.stderr.faults(faults)
		return errReported
	}
	recent, err := a.recentRuns(ctx, f)
	if err != nil {
		return err
	}
	wishes, remarks := wishesFor(set.Profiles, recent)
	change := edit.Try(set, wishes, func(texts map[string][]byte) (*files.Set, error) {
		return files.Reader{Secret: f.secret, Edited: texts}.Read(f.paths...)
	})
	report := reportOn(change, remarks)
	if f.write {
		report.Written, err = change.Write()
		if err != nil {
			return err
		}
	}
	if f.output == asJSON {
		err = printJSON(a.stdout, report)
	} else {
		a.stdout.advice(report, f.write)
	}
	if err == nil && f.write && len(change.ByHand) > 0 {
		return fmt.Errorf("%s must be made by hand", count(len(change.ByHand), "change"))
	}
	return err
}

// recentRuns reads the runs that advice rests on: those of a file, or the cluster's for as long as sizing keeps them.
func (a *app) recentRuns(ctx context.Context, f *adviseFlags) (*advice.Recent, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	found, err := a.openRecord(ctx, f.from, &f.clusterFlags, usage.Period{})
	if err != nil {
		return nil, err
	}
	if found.collector != nil {
		found.pods = podsFrom(ctx, *found.collector, usage.Period{From: time.Now().Add(-sizing.KeepFor)})
	}
	recent := &advice.Recent{}
	for pod, err := range found.pods {
		if err != nil {
			return nil, err
		}
		recent.Add(pod)
	}
	a.warnOf(recent.Lacks())
	return recent, nil
}

// wishesFor returns the changes that the runs call for in the profiles, and remarks on where they give no advice.
func wishesFor(catalogue *profiles.Catalogue, recent *advice.Recent) (wishes []advice.Wish, remarks []remark) {
	hasRuns := map[string]bool{}
	for _, pool := range recent.Pools() {
		entry := catalogue.Lookup(pool.Profile)
		if entry == nil || entry.Profile.Abstract {
			if !hasRuns[pool.Profile] {
				remarks = append(remarks, remark{pool.Profile, "", "it has runs, but is not among these profiles"})
			}
		} else {
			list, said := pool.Advise(advice.DefaultsOf(entry.Profile, pool.Role))
			for _, one := range list {
				wishes = append(wishes, advice.WishFor(entry.Profile, pool.Role, one))
			}
			if said != "" {
				remarks = append(remarks, remark{pool.Profile, pool.Role, said})
			}
		}
		hasRuns[pool.Profile] = true
	}
	for _, entry := range catalogue.Entries() {
		if !hasRuns[entry.Name] && !entry.Profile.Abstract {
			remarks = append(remarks, remark{entry.Name, "", "too few runs: it has none"})
		}
	}
	return wishes, remarks
}

// reportOn lists the edits and the changes that must be made by hand, each with its evidence, and sums their savings.
func reportOn(change *edit.Change, remarks []remark) *adviceReport {
	report := &adviceReport{Changes: []advised{}, Remarks: orEmpty(remarks)}
	for _, edit := range change.Edits {
		one := advised{Position: edit.At, Profile: edit.Owner, Field: edit.Path, Old: edit.Old, New: edit.New}
		for _, wish := range edit.For {
			evidence := report.weigh(wish, edit.Value)
			one.Evidence = append(one.Evidence, evidence)
		}
		if len(edit.For) == 0 {
			one.Evidence = []string{edit.Owner + ": keeps what it has now, since its parent's value changes"}
		}
		report.Changes = append(report.Changes, one)
	}
	for _, left := range change.ByHand {
		evidence := report.weigh(left.Wish, left.To)
		one := advised{
			Profile:  left.Profile,
			Field:    left.Path,
			New:      left.Text(left.To),
			Evidence: []string{evidence},
			ByHand:   left.Why.Error(),
		}
		if left.From > 0 {
			one.Old = left.Text(left.From)
		}
		report.Changes = append(report.Changes, one)
	}
	return report
}

// weigh adds the wish's saving to the totals, and returns its evidence.
func (r *adviceReport) weigh(wish advice.Wish, value float64) string {
	saving := wish.Saving(value)
	total, unit := &r.SavedGiBHours, "GiB-hours"
	if wish.Field == advice.CPURequest {
		total, unit = &r.SavedCoreHours, "core-hours"
	}
	*total += saving
	if saving == 0 {
		return wish.Profile + ": " + wish.Evidence
	}
	return wish.Profile + ": " + wish.Evidence + "; " + describeSaving(saving, unit)
}

func describeSaving(saving float64, unit string) string {
	verb := "saves "
	if saving < 0 {
		verb = "costs "
	}
	return verb + report.Amount(math.Abs(saving)) + " " + unit
}

func (p *printer) advice(report *adviceReport, wrote bool) {
	for _, c := range report.Changes {
		fileAndLine := strings.TrimSuffix(c.String(), fmt.Sprint(":", c.Column))
		title := fmt.Sprintf("@@ %s: profile %s", cmp.Or(fileAndLine, "by hand"), c.Profile)
		p.printf("%s\n", p.paint(bold, plain(title)))
		if c.Old != "" && c.Old != c.New {
			p.printf("%s\n", p.paint(red, "- "+c.Field+": "+c.Old))
		}
		p.printf("%s\n", p.paint(green, "+ "+c.Field+": "+c.New))
		for _, line := range c.Evidence {
			p.printf("  %s\n", plain(line))
		}
		if c.ByHand != "" {
			p.printf("  %s\n", p.paint(yellow, plain("--write cannot do this: "+c.ByHand)))
		}
	}
	if len(report.Remarks) > 0 {
		p.heading("No advice")
	}
	for _, r := range report.Remarks {
		p.printf("  %s\n", plain(strings.TrimSuffix(r.Profile+", "+r.Role, ", ")+": "+r.Message))
	}
	if len(report.Changes) == 0 {
		p.printf("\nNothing to change.\n")
		return
	}
	p.printf(
		"\nOver these runs, that %s of memory, and %s of CPU.\n",
		describeSaving(report.SavedGiBHours, "GiB-hours"),
		describeSaving(report.SavedCoreHours, "core-hours"),
	)
	if !wrote {
		p.printf("--write makes these changes.\n")
	} else if len(report.Written) > 0 {
		p.printf("%s\n", plain("Wrote "+strings.Join(report.Written, ", ")+"."))
	}
}
