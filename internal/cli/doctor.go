package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/doctor"
)

func (a *app) doctor() *cobra.Command {
	var flags clusterFlags
	var podNamespace, output string
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the installation and what its profiles depend on, ending with a dry-run pod",
		Example: "  podtailor doctor\n  podtailor doctor --pod-namespace ci -o json",
		Args:    cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error {
			install, err := flags.connect()
			if err != nil {
				return err
			}
			findings := doctor.Examine(ctx, install, podNamespace)
			if output == asJSON {
				err = printJSON(a.stdout, findings)
			} else {
				a.stdout.findings(doctor.Grouped(findings))
			}
			hasFailed := func(f doctor.Finding) bool { return f.Status == doctor.Error }
			if err == nil && slices.ContainsFunc(findings, hasFailed) {
				return errors.New("some checks failed")
			}
			return err
		}),
	}
	flags.add(command)
	const podNamespaceHelp = "the `namespace` of the dry-run pod (default: one that runs jobs)"
	command.Flags().StringVar(&podNamespace, "pod-namespace", "", podNamespaceHelp)
	outputFlag(command, &output, jsonHelp, asJSON)
	return command
}

func (p *printer) findings(findings []doctor.Finding) {
	colours := map[doctor.Status]string{doctor.OK: green, doctor.Warning: yellow, doctor.Error: red}
	for _, finding := range findings {
		status := p.paint(colours[finding.Status], fmt.Sprintf("%-7s", finding.Status))
		p.printf("%s  %s: %s\n", status, finding.Check, plain(finding.Message))
		if finding.Remedy != "" {
			p.printf("         remedy: %s\n", plain(finding.Remedy))
		}
	}
}
