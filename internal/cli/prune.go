package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type pruneReport struct {
	Pods    []stalePod        `json:"pods"`
	Storage resource.Quantity `json:"storage"`
}

type stalePod struct {
	Namespace string              `json:"namespace"`
	Name      string              `json:"name"`
	Reason    podlife.PruneReason `json:"reason"`
	Since     time.Time           `json:"since"`
	Storage   resource.Quantity   `json:"storage"`
}

func (a *app) prune() *cobra.Command {
	var flags clusterFlags
	var dryRun bool
	var age time.Duration
	var output string
	command := &cobra.Command{
		Use:   "prune --dry-run [NAMESPACE...]",
		Short: "List the job pods that pruning would delete, and the storage it would free",
		Long: "List the job pods that pruning would delete. Only the server deletes them.\n\n" +
			"Each namespace's " + profiles.PruneAfterAnnotation +
			" gives the age. --after tries another, also where none is set.",
		Example:           "  podtailor prune --dry-run\n  podtailor prune --dry-run --after 24h ci",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.running(func(ctx context.Context, names []string) error {
			if !dryRun {
				return misusef(
					"give --dry-run: this command only lists; the chart's prune.enabled has the server delete",
				)
			}
			install, err := flags.connect()
			if err != nil {
				return err
			}
			ages, malformed, err := a.pruneAges(ctx, install.Client, names, age)
			if err != nil {
				return err
			}
			report, err := findStale(ctx, install.Client, names, ages)
			if err == nil {
				err = a.printStale(report, output)
			}
			if err == nil && malformed {
				return errReported
			}
			return err
		}),
	}
	flags.add(command)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "list, and delete nothing (required)")
	ageFlag(command, &age, "after", "use this `age`, such as 24h, in place of each namespace's own")
	outputFlag(command, &output, jsonHelp, asJSON)
	return command
}

// pruneAges returns the age at which pods are pruned in each of the named namespaces, or in all if none is named.
// malformed is set if it has reported an annotation that it could not read.
func (a *app) pruneAges(
	ctx context.Context,
	client kubernetes.Interface,
	names []string,
	override time.Duration,
) (ages map[string]time.Duration, malformed bool, err error) {
	list, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, false, err
	}
	ages = map[string]time.Duration{}
	for i := range list.Items {
		namespace := &list.Items[i]
		if len(names) > 0 && !slices.Contains(names, namespace.Name) {
			continue
		}
		own, err := podlife.PruneAge(namespace)
		if err != nil && override == 0 {
			a.stderr.problem(isError, err.Error())
			malformed = true
		}
		ages[namespace.Name] = cmp.Or(override, own)
	}
	for _, name := range names {
		if _, exists := ages[name]; !exists {
			return nil, false, fmt.Errorf("there is no namespace %q", name)
		}
	}
	isSet := func(age time.Duration) bool { return age > 0 }
	if !malformed && !slices.ContainsFunc(slices.Collect(maps.Values(ages)), isSet) {
		a.stderr.printf("No namespace here is annotated %s; try an age with --after.\n", profiles.PruneAfterAnnotation)
	}
	return ages, malformed, nil
}

func findStale(
	ctx context.Context,
	client kubernetes.Interface,
	names []string,
	ages map[string]time.Duration,
) (*pruneReport, error) {
	report := &pruneReport{Pods: []stalePod{}}
	now := time.Now()
	if len(names) == 0 {
		names = []string{metav1.NamespaceAll}
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(names))) {
		_, err := cluster.EachJobPod(ctx, client, namespace, func(pod *corev1.Pod) {
			if stale := podlife.StalenessOf(pod); stale.IsDue(ages[pod.Namespace], now) {
				due := stalePod{pod.Namespace, pod.Name, stale.Reason, stale.Since, stale.Storage}
				report.Pods = append(report.Pods, due)
				report.Storage.Add(stale.Storage)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}

func (a *app) printStale(report *pruneReport, output string) error {
	if output == asJSON {
		return printJSON(a.stdout, report)
	}
	rows := [][]string{{"NAMESPACE", "POD", "STATE", "FOR", "CLAIMS"}}
	for _, pod := range report.Pods {
		age := duration.HumanDuration(time.Since(pod.Since))
		rows = append(rows, []string{pod.Namespace, pod.Name, string(pod.Reason), age, pod.Storage.String()})
	}
	if len(report.Pods) > 0 {
		a.stdout.table("", rows)
	}
	a.stdout.printf(
		"%s would be deleted, freeing %s of ephemeral claims.\n",
		count(len(report.Pods), "pod"),
		report.Storage.String(),
	)
	return nil
}
