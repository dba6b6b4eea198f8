package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

type podsFlags struct {
	previewFlags
	outdated, failingTrial bool
	output                 string
}

type jobPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Runner    string `json:"runner"`
	Profile   string `json:"profile"`
	// Revision is the one that shaped the pod, if any did.
	Revision string `json:"revision,omitempty"`
	Outdated bool   `json:"outdated"`
	// Trial is what the profile's trial would refuse the pod for.
	Trial string `json:"trial,omitempty"`
	// Deprecated is what the profile says to use in its place.
	Deprecated string `json:"deprecated,omitempty"`
	runners.Origin
}

func (a *app) pods() *cobra.Command {
	var f podsFlags
	command := &cobra.Command{
		Use:   "pods",
		Short: "List the job pods that are running or waiting, with their profile, project, job and URL",
		Example: `  podtailor pods
  podtailor pods --failing-trial
  podtailor pods --outdated --pod-namespace ci -o json`,
		Args: cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error {
			rows, err := a.listPods(ctx, &f)
			if err != nil {
				return err
			}
			if f.output == asJSON {
				return printJSON(a.stdout, orEmpty(rows))
			}
			a.printPods(rows, f.failingTrial)
			return nil
		}),
	}
	f.clusterFlags.add(command)
	f.flags = command.Flags()
	f.flags.StringVar(&f.podNamespace, "pod-namespace", "", "list only the pods of this `namespace`")
	f.flags.BoolVar(
		&f.outdated,
		"outdated",
		false,
		"list only the pods that were not shaped by their profile as it now stands",
	)
	f.flags.BoolVar(
		&f.failingTrial,
		"failing-trial",
		false,
		"list only the pods that their profile's trial would refuse",
	)
	outputFlag(command, &f.output, jsonHelp, asJSON)
	return command
}

func (a *app) listPods(ctx context.Context, f *podsFlags) ([]jobPod, error) {
	install, err := f.connect()
	if err != nil {
		return nil, err
	}
	world, err := a.world(ctx, &f.previewFlags, nil, &install, nil)
	if err != nil {
		return nil, err
	}
	var rows []jobPod
	var unjudged error
	err = cluster.EachLivePod(ctx, install.Client, f.podNamespace, func(pod *corev1.Pod) {
		if unjudged != nil {
			return
		}
		var standing *preview.Outcome
		standing, unjudged = world.Standing(ctx, pod)
		if unjudged != nil || standing.Exempt != "" {
			return
		}
		row := rowOf(pod, standing)
		isFilteredOut := f.outdated && !row.Outdated || f.failingTrial && row.Trial == ""
		if !isFilteredOut {
			rows = append(rows, row)
		}
	})
	err = cmp.Or(err, unjudged)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's pods: %w", err)
	}
	slices.SortFunc(rows, func(a, b jobPod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return rows, nil
}

func rowOf(pod *corev1.Pod, standing *preview.Outcome) jobPod {
	applied := pod.Annotations[profiles.AppliedAnnotation]
	current := ""
	if standing.Profile != nil {
		current = standing.Profile.Name + "@" + standing.Profile.Revision()
	}
	shaper, revision, _ := strings.Cut(applied, "@")
	return jobPod{
		Namespace:  pod.Namespace,
		Name:       pod.Name,
		Runner:     standing.Runner,
		Profile:    cmp.Or(pod.Labels[profiles.ProfileLabel], shaper),
		Revision:   revision,
		Outdated:   applied != current,
		Trial:      standing.TrialReason(),
		Deprecated: standing.Deprecated(),
		Origin:     runners.OriginOf(pod),
	}
}

func (a *app) printPods(rows []jobPod, withTrial bool) {
	if len(rows) == 0 {
		a.stderr.printf("No pods found.\n")
		return
	}
	table := [][]string{{"NAMESPACE", "POD", "PROFILE", "REVISION", "PROJECT", "JOB", "URL"}}
	if withTrial {
		table[0] = append(table[0], "TRIAL")
	}
	for _, row := range rows {
		cells := []string{row.Namespace, row.Name, row.Profile, row.Revision, row.Project, row.Job, row.URL}
		if withTrial {
			cells = append(cells, row.Trial)
		}
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		table = append(table, cells)
	}
	addColumn(table, "DEPRECATED", rows, func(row jobPod) string { return row.Deprecated })
	a.stdout.table("", table)
}
