package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func (a *app) history() *cobra.Command {
	var flags clusterFlags
	var at time.Time
	var output string
	command := &cobra.Command{
		Use:   "history NAME",
		Short: "Show who changed a profile, when and how",
		Example: `  podtailor history gradle-heavy
  podtailor history gradle-heavy --at 2026-03-01T09:00:00Z
  podtailor history gradle-heavy --at 36h -o json`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.running(func(ctx context.Context, args []string) error {
			name := args[0]
			if err := profiles.CheckName(name); err != nil {
				return usagef("%q %w", name, err)
			}
			install, err := flags.connect()
			if err != nil {
				return err
			}
			stored, err := records.Read(ctx, install.Client, install.Namespace, name)
			switch {
			case len(stored) == 0:
				return cmp.Or(err, fmt.Errorf("profile %q has no history in namespace %s; `podtailor list` shows the profiles", name, install.Namespace))
			case !at.IsZero():
				return errors.Join(err, a.printState(stored, at, output))
			}
			return errors.Join(err, a.printRecords(stored, output))
		}),
	}
	flags.add(command)
	command.Flags().Func("at", "print the profile as it stood at this `time`: RFC 3339, a date (00:00 UTC), or an age such as 36h", func(text string) (err error) {
		at, err = parseTime(text)
		return err
	})
	outputFlag(command, &output, jsonUsage, asJSON)
	return command
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	if age, err := profiles.ParseDuration(text); err == nil {
		return time.Now().Add(-time.Duration(age)), nil
	}
	return time.Time{}, errors.New("write a time like 2026-03-01T09:00:00Z, a date like 2026-03-01, or an age like 36h")
}

// Times print with milliseconds and are compared so, so that --at with a printed time gives that record.
const timeLayout = "2006-01-02T15:04:05.000Z07:00"

func (a *app) printRecords(stored []*records.Record, output string) error {
	if output == asJSON {
		for _, record := range stored {
			record.Seals = records.Seals{}
		}
		return printJSON(a.stdout, stored)
	}
	for i, record := range stored {
		if record.Gap || i > 0 && record.Number != stored[i-1].Number+1 {
			a.stdout.printf("%s\n", a.stdout.paint(yellow, "(gap: changes may be missing here)"))
		}
		line := "#" + strconv.FormatInt(record.Number, 10) + "  " + record.Time.Format(timeLayout) + "  " + record.Action + "  by " + record.User
		if record.Cause.Name != "" {
			line += "  in " + record.Cause.Kind + "/" + record.Cause.Name
		}
		if record.Late {
			line += "  (found at start-up)"
		}
		if record.Abridged {
			line += "  (too large to list)"
		}
		if record.Invalid {
			line += "  (invalid: its pods were refused)"
		}
		a.stdout.printf("%s\n", a.stdout.paint(bold, plain(line)))
		for _, change := range record.Changes {
			a.stdout.printf("    %s\n", plain(change.String()))
		}
	}
	return nil
}

func (a *app) printState(stored []*records.Record, at time.Time, output string) error {
	after := slices.IndexFunc(stored, func(r *records.Record) bool { return r.Time.Truncate(time.Millisecond).After(at) })
	if after < 0 {
		after = len(stored)
	}
	when := at.UTC().Format(timeLayout)
	if after == 0 {
		return fmt.Errorf("profile %q has no record as early as %s; the oldest kept is #%d, at %s", stored[0].Profile, when, stored[0].Number, stored[0].Time.Format(timeLayout))
	}
	record := stored[after-1]
	if after < len(stored) && (stored[after].Gap || stored[after].Number != record.Number+1) {
		a.stderr.problem(isWarning, fmt.Sprintf("history has a gap between #%d and #%d, so the profile may have been otherwise at %s", record.Number, stored[after].Number, when))
	}
	switch {
	case record.Abridged && record.State == nil && record.Action != records.Delete && !record.Invalid:
		return fmt.Errorf("profile %q was too large to be kept in record #%d", record.Profile, record.Number)
	case record.Invalid:
		return fmt.Errorf("profile %q was invalid at %s (record #%d)", record.Profile, when, record.Number)
	case record.State == nil:
		return fmt.Errorf("profile %q did not exist at %s: record #%d deleted it", record.Profile, when, record.Number)
	case output == asJSON:
		return printJSON(a.stdout, record.State)
	}
	text, err := record.State.YAML()
	a.stdout.printf("%s", text)
	return err
}
