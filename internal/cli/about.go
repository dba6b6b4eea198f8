package cli

import (
	"context"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/podtailor/podtailor/internal/cli/schema"
	"github.com/podtailor/podtailor/internal/version"
)

func (a *app) schema() *cobra.Command {
	command := &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of a profile file, for editors",
		Example: "  podtailor schema > profile.schema.json",
		Args:    cobra.NoArgs,
		RunE: a.running(func(context.Context, []string) error {
			file, err := schema.File()
			if err != nil {
				return err
			}
			return printJSON(a.stdout, file)
		}),
	}
	outputFlag(command, new(string), "the `format`, which is always json", asJSON)
	return command
}

func (a *app) version() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  podtailor version -o json",
		Args:    cobra.NoArgs,
		RunE: a.running(func(context.Context, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if output == asJSON {
				build := map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform}
				return printJSON(a.stdout, build)
			}
			a.stdout.printf("podtailor %s (%s, %s)\n", version.String(), runtime.Version(), platform)
			return nil
		}),
	}
	outputFlag(command, &output, jsonHelp, asJSON)
	return command
}
