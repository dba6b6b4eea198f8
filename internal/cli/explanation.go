package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

// explanation prints the outcome of a pod that is admitted.
func (p *printer) explanation(pod *preview.Pod, o *preview.Outcome, world *preview.World) {
	p.printf("%s\n", p.paint(bold, plain(pod.String())))
	summary := [][]string{{"Runner:", o.Runner}, {"Profile:", describeChoice(o)}}
	if o.Profile != nil && len(o.Entry.Extends()) > 0 {
		summary = append(summary, []string{"Extends:", strings.Join(o.Entry.Extends(), ", ")})
	}
	for _, row := range [][]string{{"Deprecated:", o.Deprecated()}, {"Project:", o.Origin.Project}, {"Job:", o.Origin.Job}, {"URL:", o.Origin.URL}} {
		if row[1] != "" {
			summary = append(summary, row)
		}
	}
	if o.Shaped == nil {
		p.table("  ", summary)
		return
	}
	var roles []string
	for _, c := range o.Shaped.Layout.Containers {
		roles = append(roles, c.Name+"="+string(c.Role))
	}
	summary = append(summary, []string{"Roles:", strings.Join(roles, ", ")})
	if o.Profile != nil && pod.Applied != "" && pod.Applied != o.Profile.Name+"@"+o.Profile.Revision() {
		note := "the pod was shaped by " + pod.Applied + ", and this is what it would get now; " +
			"`podtailor history " + pod.Applied + "` shows that revision"
		summary = append(summary, []string{"Note:", note})
	}
	p.table("  ", summary)

	p.heading("Changes")
	p.table("  ", changeRows(o.Shaped, o.Entry))
	var inEffect, notApplied []mutate.Skip
	for _, skip := range skipsOf(o) {
		if skip.InEffect {
			inEffect = append(inEffect, skip)
		} else {
			notApplied = append(notApplied, skip)
		}
	}
	p.section("Already in effect", o.Entry, skipRows(inEffect))
	p.section("Not applied", o.Entry, skipRows(notApplied))
	p.section("Caches", o.Entry, cacheRows(pod, o, world))
	p.section("Checked", o.Entry, checkRows(o, world))
}

// withOrigin adds to a field the ancestor that its value came from, if any did.
func withOrigin(entry *profiles.Entry, field string) string {
	if entry == nil {
		return field
	}
	if ancestors := entry.InheritedFrom(field); len(ancestors) > 0 {
		return field + " (from " + strings.Join(ancestors, ", ") + ")"
	}
	return field
}

// section prints a table under a title, or nothing if there are no rows. Each row begins with a field of the profile,
// to which it adds the ancestor that the value came from.
func (p *printer) section(title string, entry *profiles.Entry, rows [][]string) {
	for _, row := range rows {
		row[0] = withOrigin(entry, row[0])
	}
	if len(rows) > 0 {
		p.heading(title)
		p.table("  ", rows)
	}
}

func describeChoice(o *preview.Outcome) string {
	switch {
	case o.Exempt != "":
		return "none: " + o.Exempt
	case o.Kind == decide.LeftAlone && o.Name != "":
		return "none: gocdnext's pod names a profile that is not here, and is admitted unchanged"
	case o.Kind == decide.LeftAlone:
		return "none: the pod has no " + profiles.ProfileLabel + " label, " +
			"and its namespace is not labelled " + profiles.CILabel
	case o.Profile == nil:
		return "none: the pod names no profile, and there is no profile default for its namespace"
	}
	text := fmt.Sprintf("%s@%s, from %s", o.Profile.Name, o.Profile.Revision(), o.Entry.Position)
	switch o.Kind {
	case decide.Fallback:
		return text + " (resource defaults only, since the pod names no profile)"
	case decide.NamespaceDefault:
		return text + " (the namespace's " + profiles.DefaultProfileAnnotation + ")"
	}
	return text
}

// changeRows groups the changes by container, in the pod's order, with the pod's own last.
func changeRows(shaped *mutate.Result, entry *profiles.Entry) [][]string {
	if len(shaped.Changes) == 0 {
		return [][]string{{"none"}}
	}
	order := func(change mutate.Change) uint {
		isItsContainer := func(c runners.Container) bool { return c.Name == change.Container }
		// A change to the pod itself has the index -1, which as a uint sorts last.
		return uint(slices.IndexFunc(shaped.Layout.Containers, isItsContainer))
	}
	byContainer := func(a, b mutate.Change) int { return cmp.Compare(order(a), order(b)) }
	rows := [][]string{{"WHERE", "WHAT", "VALUE", "BECAUSE OF"}}
	for _, change := range slices.SortedStableFunc(slices.Values(shaped.Changes), byContainer) {
		because := withOrigin(entry, change.Field)
		if change.Why != "" {
			because += ": " + change.Why
		}
		where := cmp.Or(change.Container, "(pod)")
		value := cmp.Or(shortened(change.Value), `""`)
		rows = append(rows, []string{where, change.What, value, because})
	}
	return rows
}

func shortened(value string) string {
	const widest = 60
	if runes := []rune(value); len(runes) > widest {
		return string(runes[:widest-1]) + "…"
	}
	return value
}

func skipsOf(o *preview.Outcome) []mutate.Skip {
	skipped := slices.Clone(o.Shaped.Skipped)
	if o.Profile == nil {
		return skipped
	}
	if o.Kind == decide.Fallback {
		const why = "a pod that names no profile gets resource defaults only"
		skipped = append(skipped, mutate.LeftOut(o.Entry.Profile, o.Profile, why)...)
	}
	if o.Entry.Profile.Config {
		skipped = append(skipped, mutate.Skip{Field: "config", Why: "it has no effect"})
	}
	return skipped
}

// skipRows makes a row for each field and reason, which lists all the containers that were skipped for it.
func skipRows(skipped []mutate.Skip) [][]string {
	var rows [][]string
	rowOf := map[[2]string]int{}
	for _, skip := range skipped {
		key := [2]string{skip.Field, skip.Why}
		if i, found := rowOf[key]; found && skip.Container != "" {
			rows[i][1] += ", " + skip.Container
		} else if !found {
			rowOf[key] = len(rows)
			rows = append(rows, []string{skip.Field, cmp.Or(skip.Container, "(pod)"), skip.Why})
		}
	}
	return rows
}

// cacheRows says from which pool the pod would borrow each cache, or why from none. A stored pod also shows what it
// got.
func cacheRows(pod *preview.Pod, o *preview.Outcome, world *preview.World) (rows [][]string) {
	for _, wish := range o.Shaped.CacheWishes {
		text := describeWish(wish)
		switch {
		case wish.WhyNone != "":
		case world.KnowsCacheScope && !world.CacheNamespaces.Has(pod.Namespace):
			text = "no volume, since " + decide.OutOfCacheScope
		case world.Requester == "":
			text += "; the requester was not checked, so give --requester"
		default:
			text += "; its claims are " + profiles.CachePrefix + wish.Pool.ID() + "-*"
		}
		rows = append(rows, []string{wish.Field, wish.Cache.Name, text})
	}
	if pod.Stored == nil {
		return rows
	}
	for _, loan := range mutate.LoansOf(pod.Stored) {
		if loan.Result != "" {
			rows = append(
				rows,
				[]string{"this pod", loan.Cache, string(loan.Result) + ": " + cmp.Or(loan.Claim, loan.WhyNone)},
			)
		}
	}
	return rows
}

func describeWish(wish mutate.CacheWish) string {
	if wish.WhyNone != "" {
		return "no volume, since " + wish.WhyNone
	}
	return fmt.Sprintf("a volume of %s from the pool for %s", wish.Pool.Size, wish.Pool)
}

// checkRows makes a row for each check that the profile asks for, which says how the admitted pod fared.
func checkRows(o *preview.Outcome, world *preview.World) [][]string {
	var rows [][]string
	values := o.Profile.Values()
	for _, field := range slices.Sorted(maps.Keys(values)) {
		isCap := strings.HasPrefix(field, "max_") && field != "max_duration" ||
			strings.HasPrefix(field, "extended_resources")
		switch {
		case isCap:
			rows = append(rows, []string{field, describeCap(field, values[field], o.Lifted)})
		case field == "enforcement":
			rows = append(rows, []string{field, values[field]})
		case field == "allowed_namespaces":
			rows = append(rows, []string{field, "the pod's namespace is allowed"})
		case field == "allowed_jobs" && world.Requester == "":
			rows = append(rows, []string{field, "the pod's marks match, but " + uncheckedRequester})
		case field == "allowed_jobs":
			rows = append(rows, []string{field, "this job is allowed, as created by " + world.Requester})
		case field == "pod_security":
			rows = append(rows, []string{field, "meets " + values[field]})
		case field == "allow.node_name" || field == "trial.allow.node_name":
			rows = append(rows, []string{field, "the pod may set nodeName"})
		case strings.HasPrefix(field, "allow."):
			rows = append(rows, []string{field, "within " + values[field]})
		case strings.HasPrefix(field, "trial."):
			rows = append(rows, []string{field, describeTrial(field, values[field], o.Trial)})
		}
	}
	switch needed := strings.Join(o.Tags.Needed, ", "); {
	case needed == "":
	case len(o.Tags.Declared) == 0:
		rows = append(rows, []string{"tags", "not checked (" + needed + "), since the runner declares none"})
	default:
		rows = append(rows, []string{"tags", needed + ": declared by " + o.Tags.DeclaredBy})
	}
	if o.Shaped.UsesCopy && (!world.KnowsSettings || world.Globals == nil) {
		const note = "not fully checked: that needs --secret-namespaces and the global Secrets, or a cluster"
		rows = append(rows, []string{"secrets", note})
	}
	return rows
}

// describeCap says whether an admitted pod is within one cap, whose value is most. lifted holds the faults that the pod
// was admitted in spite of.
func describeCap(field, most string, lifted []validate.Fault) string {
	var unlimited []string
	for _, fault := range lifted {
		switch {
		case fault.Field != field:
		case !fault.Missing:
			return "over " + most + ", but admitted"
		case fault.Container != nil:
			unlimited = append(unlimited, fault.Container.Name)
		}
	}
	if len(unlimited) > 0 {
		names := strings.Join(unlimited, ", ")
		return "no limit on " + names + ", but admitted; enforcing the cap of " + most + " would add one"
	}
	return "within " + most
}

func describeTrial(field, setting string, failed []validate.Fault) string {
	fails := func(fault validate.Fault) bool {
		// A guard on tolerations also forbids nodeName, so a fault of nodeName counts against that guard.
		return "trial."+fault.Field == field || fault.Field == "allow.node_name" && field == "trial.allow.tolerations"
	}
	if slices.ContainsFunc(failed, fails) {
		return "fails " + setting + ", so it is admitted with a warning"
	}
	return "passes " + setting
}
