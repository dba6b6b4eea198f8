package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/gitlab"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func (a *app) importer() *cobra.Command {
	var namespace, output string
	fromGitLab := &cobra.Command{
		Use:   "gitlab CONFIG",
		Short: "Turn each [runners.kubernetes] section of GitLab Runner's configuration into a profile ConfigMap",
		Long: `Turn each [runners.kubernetes] section of GitLab Runner's configuration into a profile ConfigMap.

CONFIG is a config.toml, the runner chart's values, a Flux HelmRelease, or the output of helm template.
The ConfigMaps go to standard output. Standard error lists what to remove from the configuration, and what to keep.
Tokens, and variables that look like credentials, are never copied.`,
		Example: "  podtailor import gitlab config.toml > profiles.yaml\n" +
			"  podtailor import gitlab values.yaml > profiles.yaml",
		Args: cobra.ExactArgs(1),
		RunE: a.running(func(_ context.Context, args []string) error {
			data, err := a.readAll(args[0])
			if err != nil {
				return misuseError{err}
			}
			imported, err := gitlab.Import(data)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return a.printImported(imported, namespace, output)
		}),
	}
	flags := fromGitLab.Flags()
	flags.StringVarP(&namespace, "namespace", "n", kube.DefaultNamespace, "the `namespace` where profiles live")
	outputFlag(fromGitLab, &output, "print in this `format`: yaml (the default) or json", asJSON, "yaml")

	command := &cobra.Command{
		Use:     "import",
		Short:   "Make profiles from a runner's own configuration",
		Example: fromGitLab.Example,
		RunE: func(*cobra.Command, []string) error {
			return misusef("name the runner: podtailor import gitlab CONFIG")
		},
	}
	command.AddCommand(fromGitLab)
	return command
}

func (a *app) readAll(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(a.stdin)
	}
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return io.ReadAll(file)
}

func (a *app) printImported(imported []gitlab.Runner, namespace, output string) error {
	list := corev1.ConfigMapList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	for _, runner := range imported {
		for _, left := range runner.Left {
			a.stderr.printf("%s: not carried over: %s\n", runner.Name, plain(left))
		}
		if runner.Profile == nil {
			continue
		}
		for _, note := range runner.Notes {
			a.stderr.printf("%s: note: %s\n", runner.Name, note)
		}
		if len(runner.Moved) > 0 {
			a.stderr.printf("%s: carried over: %s\n", runner.Name, plain(strings.Join(runner.Moved, ", ")))
		}
		text, err := runner.Profile.YAML()
		if err != nil {
			return err
		}
		list.Items = append(list.Items, corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: profiles.KindConfigMap},
			ObjectMeta: metav1.ObjectMeta{
				Name:      "profile-" + runner.Name,
				Namespace: namespace,
				Labels:    map[string]string{profiles.SourceLabel: "true"},
			},
			Data: map[string]string{"profile.yaml": string(text)},
		})
	}
	a.stderr.printf("Read the env before you commit it: a credential can look like anything.\n"+
		"Then set %q to the profile's name under each [runners.kubernetes.pod_labels].\n"+
		"Once pods carry that label, remove what was carried over from the config, since a pod's own values beat a profile's defaults.\n",
		profiles.ProfileLabel)
	if output == asJSON {
		return printJSON(a.stdout, list)
	}
	for _, configMap := range list.Items {
		text, err := yaml.Marshal(configMap)
		if err != nil {
			return err
		}
		a.stdout.printf("---\n%s", text)
	}
	return nil
}
