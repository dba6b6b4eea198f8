package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func (a *app) lint() *cobra.Command {
	var strict, secret, runFirst bool
	var output string
	command := &cobra.Command{
		Use:   "lint PATH...",
		Short: "Find every mistake in profiles, with no cluster",
		Long: "Find every mistake in profiles, with no cluster.\n\n" +
			"A PATH is a file, a folder or -, holding bare profiles, Helm values or Kubernetes manifests.",
		Example: `  podtailor lint profiles/
  podtailor lint --strict -o github values.yaml
  kustomize build overlays/prod | podtailor lint -`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.running(func(_ context.Context, paths []string) error {
			set, err := a.read(secret, paths...)
			if err != nil {
				return err
			}
			faults := append(faultsOf(set, paths).ForPullRequest(), namespaceFaults(set)...)
			if runFirst {
				faults = faults.WhenRunFirst()
			}
			errs, warnings := len(faults.Errors()), len(faults.Warnings())
			var notes []string
			if errs == 0 {
				notes = decide.PullSecretNotices(set.Profiles)
			}
			switch output {
			case asJSON:
				err = printJSON(a.stdout, lintReport{set.Count, errs, warnings, orEmpty(faults), notes})
			case "github":
				a.annotate(faults)
			}
			a.stderr.faults(faults)
			for _, note := range notes {
				a.stderr.note(note)
			}
			if output == "" {
				a.stdout.printf(
					"%s: %s, %s\n",
					count(set.Count, "profile"),
					count(errs, "error"),
					count(warnings, "warning"),
				)
			}
			if err == nil && (errs > 0 || strict && warnings > 0) {
				return errReported
			}
			return err
		}),
	}
	command.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	command.Flags().BoolVar(&secret, "secret", false, secretHelp)
	command.Flags().BoolVar(&runFirst, "run-first", false, decide.RunFirstHelp)
	const outputHelp = "also print the faults in this `format`: json, or github for workflow annotations"
	outputFlag(command, &output, outputHelp, asJSON, "github")
	return command
}

type lintReport struct {
	Profiles int             `json:"profiles"`
	Errors   int             `json:"errors"`
	Warnings int             `json:"warnings"`
	Faults   profiles.Faults `json:"faults"`
	Notes    []string        `json:"notes,omitempty"`
}

// faultsOf returns the faults of the files that were read. Finding no profile is a fault too, so that a wrong path
// cannot pass a pull request.
func faultsOf(set *files.Set, paths []string) profiles.Faults {
	if set.Count > 0 || len(set.Faults.Errors()) > 0 {
		return set.Faults
	}
	return append(set.Faults, profiles.Fault{Message: fmt.Sprintf(
		`found no profile in %s; expected profiles, Helm values with runnerProfiles, or a ConfigMap or Secret labelled %s: "true"`,
		strings.Join(paths, ", "),
		profiles.SourceLabel,
	)})
}

func namespaceFaults(set *files.Set) profiles.Faults {
	namespaces, faults := files.OfKind[corev1.Namespace](set.Manifests, "Namespace")
	for _, found := range namespaces {
		for _, fault := range decide.CheckNamespace(found.Object, set.Profiles) {
			located := profiles.Fault{Position: found.Position, Message: fault.Error(), Warning: fault.Warning}
			faults = append(faults, located)
		}
	}
	return faults
}

// GitHub's escapes keep a profile's text from being read as a workflow command.
var (
	githubMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotate prints the faults as annotations for a GitHub workflow.
func (a *app) annotate(faults profiles.Faults) {
	for _, fault := range faults {
		command := "error"
		if fault.Warning {
			command = "warning"
		}
		if fault.File != "" {
			command += " file=" + plain(githubProperty.Replace(strings.TrimPrefix(fault.File, "./")))
		}
		if fault.Line > 0 {
			command += fmt.Sprintf(",line=%d,col=%d", fault.Line, fault.Column)
		}
		a.stdout.printf("::%s::%s\n", command, plain(githubMessage.Replace(fault.Text())))
	}
}
