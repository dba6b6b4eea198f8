// Package cli holds the podtailor commands.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/version"
)

// The exit codes.
const (
	exitFailed = 1
	exitMisuse = 2
)

// errReported ends a command with exit 1 after it has printed the reasons itself.
var errReported = errors.New("reported")

// misuseError ends a command with exit 2.
type misuseError struct{ error }

func misusef(format string, args ...any) error { return misuseError{fmt.Errorf(format, args...)} }

// app is what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr *printer
	// started is set once a command's work begins. An error before that is cobra's complaint about the arguments.
	started bool
}

// Run runs the command line, whose first word is the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: newPrinter(stdout), stderr: newPrinter(stderr)}
	root := a.root()
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(args[1:])
	switch program := filepath.Base(args[0]); {
	case strings.HasPrefix(program, "kubectl-"):
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl podtailor"}
	case strings.HasPrefix(program, "kubectl_complete-"):
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}

	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil && a.stdout.err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFailed
	}
	a.stderr.problem(isError, cmp.Or(err, a.stdout.err).Error())
	if a.started && !errors.As(err, new(misuseError)) {
		return exitFailed
	}
	a.stderr.printf("Run '%s --help' for usage.\n", command.CommandPath())
	return exitMisuse
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "podtailor",
		Short: "Check, explain and inspect the runner profiles that shape CI pods",
		Long: "Check, explain and inspect the runner profiles that shape CI pods.\n\n" +
			"Exit codes: 0 fine; 1 an invalid profile, a refused pod or a failed check; 2 wrong usage.",
		Example:       "  podtailor lint profiles/\n  podtailor explain --profiles profiles/ -f pod.yaml",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(*cobra.Command, []string) error {
			return misusef("name a command, such as lint or explain")
		},
	}
	root.AddCommand(
		a.lint(),
		a.explain(),
		a.why(),
		a.show(),
		a.diff(),
		a.list(),
		a.pods(),
		a.history(),
		a.usage(),
		a.advise(),
		a.replay(),
		a.caches(),
		a.prune(),
		a.doctor(),
		a.importer(),
		a.schema(),
		a.version(),
	)
	return root
}

// running turns a command's work into cobra's RunE, and notes that the work has started.
func (a *app) running(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		return work(command.Context(), args)
	}
}

// read loads the profiles in the paths. A path that cannot be read counts as a misuse of the command.
func (a *app) read(secret bool, paths ...string) (*files.Set, error) {
	set, err := files.Reader{Stdin: a.stdin, Secret: secret}.Read(paths...)
	if err != nil {
		return nil, misuseError{err}
	}
	return set, nil
}

// oneStdin refuses a command line that would read standard input twice.
func oneStdin(paths ...[]string) error {
	all := slices.Concat(paths...)
	if first := slices.Index(all, "-"); first >= 0 && slices.Contains(all[first+1:], "-") {
		return misusef("only one path can be -, since standard input is read once")
	}
	return nil
}

// outputFlag adds -o, which takes text or one of the formats.
func outputFlag(command *cobra.Command, into *string, help string, formats ...string) {
	formats = append(formats, "text")
	command.Flags().FuncP("output", "o", help, func(format string) error {
		if !slices.Contains(formats, format) {
			return fmt.Errorf("the formats are %s", strings.Join(formats, ", "))
		}
		*into = strings.TrimSuffix(format, "text")
		return nil
	})
	complete := cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)
	// This fails only for a flag that does not exist, or that already has a completion.
	_ = command.RegisterFlagCompletionFunc("output", complete)
}

const (
	asJSON     = "json"
	jsonHelp   = "print as `json`"
	secretHelp = "read bare profile files as if stored in a Secret: literals are allowed, and no value is quoted"
)
