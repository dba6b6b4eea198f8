package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// listed is one row of the list: one definition of a profile.
type listed struct {
	Name    string   `json:"name"`
	Source  string   `json:"source"`
	Extends []string `json:"extends,omitempty"`
	// State is ok, abstract, invalid, or shadowed by an older object.
	State string `json:"state"`
	// Deprecated says what to use in its place.
	Deprecated string            `json:"deprecated,omitempty"`
	Revision   string            `json:"revision,omitempty"`
	Bounds     map[string]string `json:"bounds,omitempty"`
	LastUse    time.Time         `json:"lastUse,omitzero"`
	Faults     profiles.Faults   `json:"faults,omitempty"`

	// idleSince is the start of the time in which it is known to have had no use.
	idleSince time.Time
}

// ageFlag adds a flag that takes 90m, 24h or 7d.
func ageFlag(command *cobra.Command, into *time.Duration, name, help string) {
	command.Flags().Func(name, help, func(text string) error {
		age, err := profiles.ParseDuration(text)
		*into = time.Duration(age)
		return err
	})
}

func (a *app) list() *cobra.Command {
	var flags clusterFlags
	var unused time.Duration
	var output string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the cluster's profiles with their source, bounds, state and last use",
		Example: "  podtailor list\n  podtailor list --unused 90d",
		Args:    cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error {
			rows, err := a.listProfiles(ctx, &flags)
			if err != nil {
				return err
			}
			if unused > 0 {
				rows = a.onlyUnused(rows, unused)
			}
			if output == asJSON {
				return printJSON(a.stdout, orEmpty(rows))
			}
			a.printList(rows)
			return nil
		}),
	}
	flags.add(command)
	ageFlag(command, &unused, "unused", "list only the profiles that have had no use for this `age`, such as 90d")
	outputFlag(command, &output, jsonHelp, asJSON)
	return command
}

func (a *app) listProfiles(ctx context.Context, flags *clusterFlags) ([]listed, error) {
	install, err := flags.connect()
	if err != nil {
		return nil, err
	}
	snapshot, err := a.snapshot(ctx, install)
	if err != nil {
		return nil, err
	}
	uses, err := cluster.ReadLastUse(ctx, install.State())
	if err != nil {
		return nil, err
	}
	for _, source := range snapshot.Profiles.Sources() {
		for _, fault := range source.Faults.Errors() {
			a.stderr.problem(isWarning, fault.String())
		}
	}
	// A profile is in use while any that inherits from it is.
	lastUse := maps.Clone(uses.Profiles)
	heirsIdleSince := map[string]time.Time{}
	for _, heir := range snapshot.Profiles.Entries() {
		for _, ancestor := range heir.Ancestors() {
			if used := uses.Profiles[heir.Name]; used.After(lastUse[ancestor]) {
				lastUse[ancestor] = used
			}
			heirsIdleSince[ancestor] = later(heirsIdleSince[ancestor], uses.IdleSince(heir.Name, heir.Source.Created))
		}
	}
	var rows []listed
	for _, winner := range snapshot.Profiles.Entries() {
		for _, entry := range snapshot.Profiles.Definitions(winner.Name) {
			row := listed{
				Name:    entry.Name,
				Source:  entry.Source.String(),
				Extends: entry.Extends(),
				State:   "invalid",
				LastUse: lastUse[entry.Name],
				Faults:  entry.Faults,
			}
			row.idleSince = later(heirsIdleSince[entry.Name], uses.IdleSince(entry.Name, entry.Source.Created))
			if entry.Profile != nil {
				row.State = "ok"
				row.Deprecated = strings.TrimSpace(entry.Profile.Deprecated)
				row.Revision = entry.Profile.Revision()
				row.Bounds = boundsOf(entry.Profile)
			}
			if entry.Profile != nil && entry.Profile.Abstract {
				row.State = "abstract"
			}
			if entry != winner {
				row.State = "shadowed"
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// boundsOf returns the profile's max_ and default_ fields, apart from the default image.
func boundsOf(profile *profiles.Profile) map[string]string {
	values := profile.Values()
	maps.DeleteFunc(values, func(field, _ string) bool {
		isBound := strings.HasPrefix(field, "max_") || strings.HasPrefix(field, "default_")
		return !isBound || field == "default_image"
	})
	return values
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (a *app) onlyUnused(rows []listed, age time.Duration) []listed {
	var tooNew []string
	rows = slices.DeleteFunc(rows, func(row listed) bool {
		recent := time.Since(row.idleSince) < age
		if recent && row.LastUse.IsZero() {
			tooNew = append(tooNew, row.Name)
		}
		return recent
	})
	if len(tooNew) > 0 {
		a.stderr.printf(
			"Never used, but not tracked for %s yet: %s\n",
			profiles.Duration(age),
			strings.Join(tooNew, ", "),
		)
	}
	return rows
}

func (a *app) printList(rows []listed) {
	if len(rows) == 0 {
		a.stderr.printf("No profiles found.\n")
		return
	}
	table := [][]string{{"NAME", "SOURCE", "CPU REQ/LIMIT/MAX", "MEMORY REQ/LIMIT/MAX", "STATE", "LAST USE"}}
	for _, row := range rows {
		bounds := func(of string) string {
			request := cmp.Or(row.Bounds["default_"+of+"_request"], "-")
			limit := cmp.Or(row.Bounds["default_"+of+"_limit"], "-")
			most := cmp.Or(row.Bounds["max_"+of], "-")
			return request + "/" + limit + "/" + most
		}
		lastUse := "never"
		if !row.LastUse.IsZero() {
			lastUse = duration.HumanDuration(max(0, time.Since(row.LastUse))) + " ago"
		}
		table = append(table, []string{row.Name, row.Source, bounds("cpu"), bounds("mem"), row.State, lastUse})
	}
	addColumn(table, "EXTENDS", rows, func(row listed) string { return strings.Join(row.Extends, ",") })
	addColumn(table, "DEPRECATED", rows, func(row listed) string { return row.Deprecated })
	a.stdout.table("", table)
}
