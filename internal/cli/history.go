package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func (a *app) history() *cobra.Command {
	var flags clusterFlags
	var at time.Time
	var revision, output string
	command := &cobra.Command{
		Use:   "history NAME[@REVISION]",
		Short: "Show who changed a profile, when and how",
		Example: `  podtailor history gradle-heavy
  podtailor history gradle-heavy@94f5441139
  podtailor history gradle-heavy --at 2026-03-01T09:00:00Z
  podtailor history gradle-heavy --at 36h -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.running(func(ctx context.Context, args []string) error {
			name, pinned, isPinned := strings.Cut(args[0], "@")
			if isPinned && (!revisionShape.MatchString(pinned) || !at.IsZero() || revision != "") {
				return misusef(
					"write NAME@REVISION as explain prints it, such as gradle-heavy@94f5441139, and without --at",
				)
			}
			revision = cmp.Or(revision, pinned)
			if err := profiles.CheckName(name); err != nil {
				return misusef("%q %w", name, err)
			}
			install, err := flags.connect()
			if err != nil {
				return err
			}
			stored, err := records.Read(ctx, install.Client, install.Namespace, name)
			switch {
			case len(stored) == 0 && err != nil:
				return err
			case len(stored) == 0:
				return fmt.Errorf(
					"profile %q has no history in namespace %s; `podtailor list` shows the profiles",
					name,
					install.Namespace,
				)
			case revision != "":
				return errors.Join(err, a.printRevision(stored, revision, output))
			case !at.IsZero():
				return errors.Join(err, a.printState(stored, at, output))
			}
			return errors.Join(err, a.printRecords(stored, output))
		}),
	}
	flags.add(command)
	const atHelp = "print the profile as it stood at this `time`: " +
		"RFC 3339, a date (00:00 UTC), an age such as 36h, or a revision"
	command.Flags().Func("at", atHelp, func(text string) (err error) {
		if revisionShape.MatchString(text) {
			revision = text
		} else {
			at, err = parseTime(text)
		}
		return err
	})
	outputFlag(command, &output, jsonHelp, asJSON)
	return command
}

var revisionShape = regexp.MustCompile(`^[0-9a-f]{10}$`)

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	if age, err := profiles.ParseDuration(text); err == nil {
		return time.Now().Add(-time.Duration(age)), nil
	}
	return time.Time{}, errors.New(
		"write a time like 2026-03-01T09:00:00Z, a date like 2026-03-01, an age like 36h, or a revision like 94f5441139",
	)
}

// timeLayout prints times to the millisecond. --at compares them at the same precision, so that giving it a printed
// time finds that record.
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
		line := "#" + strconv.FormatInt(record.Number, 10) + "  " + record.Time.Format(timeLayout)
		if record.Revision != "" {
			line += "  " + record.Profile + "@" + record.Revision
		}
		line += "  " + record.Action + "  by " + record.User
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

// printState prints the profile as it stood at a time.
func (a *app) printState(stored []*records.Record, at time.Time, output string) error {
	isLater := func(r *records.Record) bool { return r.Time.Truncate(time.Millisecond).After(at) }
	after := slices.IndexFunc(stored, isLater)
	if after < 0 {
		after = len(stored)
	}
	when := at.UTC().Format(timeLayout)
	if after == 0 {
		return fmt.Errorf(
			"profile %q has no record as early as %s; the oldest kept is #%d, at %s",
			stored[0].Profile,
			when,
			stored[0].Number,
			stored[0].Time.Format(timeLayout),
		)
	}
	record := stored[after-1]
	if after < len(stored) && (stored[after].Gap || stored[after].Number != record.Number+1) {
		warning := fmt.Sprintf(
			"history has a gap between #%d and #%d, so the profile may have been otherwise at %s",
			record.Number,
			stored[after].Number,
			when,
		)
		a.stderr.problem(isWarning, warning)
	}
	switch {
	case record.Invalid:
		return fmt.Errorf("profile %q was invalid at %s (record #%d)", record.Profile, when, record.Number)
	case record.Action == records.Delete:
		return fmt.Errorf("profile %q did not exist at %s: record #%d deleted it", record.Profile, when, record.Number)
	}
	return a.printStateOf(record, output)
}

func (a *app) printRevision(stored []*records.Record, revision, output string) error {
	for _, record := range slices.Backward(stored) {
		if record.Revision == revision {
			when := record.Time.Format(timeLayout)
			line := fmt.Sprintf("Revision %s is record #%d, at %s, by %s.", revision, record.Number, when, record.User)
			a.stderr.printf("%s\n", plain(line))
			return a.printStateOf(record, output)
		}
	}
	return fmt.Errorf(
		"none of the %s of profile %q shows revision %s; `podtailor history %[2]s` lists them",
		count(len(stored), "kept record"),
		stored[0].Profile,
		revision,
	)
}

func (a *app) printStateOf(record *records.Record, output string) error {
	state := record.Shown()
	switch {
	case state == nil:
		return fmt.Errorf("profile %q was too large to be kept in record #%d", record.Profile, record.Number)
	case output != asJSON:
		text, err := state.YAML()
		a.stdout.yaml(text)
		return err
	}
	// Each secret prints as a string, because scripts rely on that.
	secrets := map[string]string{}
	for name, secret := range state.Secrets {
		secrets[name] = secret.Describe()
	}
	return printJSON(a.stdout, struct {
		*profiles.Profile
		Secrets map[string]string `json:"secrets,omitempty"`
	}{state, secrets})
}
