package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/usage/observe"
	"github.com/podtailor/podtailor/internal/usage/why"
	"github.com/podtailor/podtailor/pkg/runners"
)

type whyFlags struct {
	clusterFlags
	collector, output string
}

func (a *app) why() *cobra.Command {
	var f whyFlags
	command := &cobra.Command{
		Use:   "why (POD | NAMESPACE/POD | UID | JOB_URL)",
		Short: "Say why a job waited, was slow or died, and what its author can do",
		Long: "Say why a job waited, was slow or died, and what its author can do.\n\n" +
			"The collector's record answers also for a pod that is gone. Without it, the pod must still exist.",
		Example: `  podtailor why https://gitlab.example.com/shop/web/-/jobs/1234
  podtailor why ci/runner-abc-project-42-concurrent-0 -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.running(
			func(ctx context.Context, args []string) error { return a.runWhy(ctx, &f, args[0]) },
		),
	}
	f.add(command)
	command.Flags().StringVar(&f.collector, "collector", "", collectorHelp)
	outputFlag(command, &f.output, jsonHelp, asJSON)
	return command
}

func (a *app) runWhy(ctx context.Context, f *whyFlags, text string) error {
	reference := why.ParseReference(text)
	if reference == (why.Reference{Namespace: reference.Namespace}) {
		return misusef("name a pod, its UID or its job's URL")
	}
	install, noCluster := f.connect()
	if noCluster != nil && f.collector == "" {
		return noCluster
	}
	answer, err := askCollector(ctx, f.collector, install, reference)
	if err != nil && noCluster == nil {
		answer, err = a.answerFromCluster(ctx, install, reference, err)
	}
	if err != nil {
		return err
	}
	if f.output == asJSON {
		return printJSON(a.stdout, answer)
	}
	a.stdout.answer(answer)
	a.stdout.answerFacts(answer)
	if others := answer.OtherPods; len(others) > 0 {
		const mostShown = 5
		a.stderr.note(fmt.Sprintf("that also names %s, which -o json lists; the newest are %s",
			count(len(others), "other pod"), strings.Join(others[:min(len(others), mostShown)], ", ")))
	}
	return nil
}

func askCollector(
	ctx context.Context,
	url string,
	install cluster.Install,
	reference why.Reference,
) (*why.Answer, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	collector, err := reachCollector(ctx, url, install)
	var answer *why.Answer
	if err == nil {
		answer, err = collector.Why(ctx, reference)
	}
	if err != nil && !errors.Is(err, why.ErrNotFound) {
		err = fmt.Errorf("the collector cannot be read: %w", err)
	}
	return answer, err
}

// answerFromCluster explains a pod that still exists. unrecorded says why the collector has not.
func (a *app) answerFromCluster(
	ctx context.Context,
	install cluster.Install,
	reference why.Reference,
	unrecorded error,
) (*why.Answer, error) {
	live, err := findLivePod(ctx, install, reference)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; and reading the cluster's pods: %w", unrecorded, err)
	case live == nil:
		return nil, fmt.Errorf("the cluster has no such job pod, and %w", unrecorded)
	}
	a.stderr.problem(
		isWarning,
		unrecorded.Error()+"; so this is from the pod alone, with no peaks, earlier runs or cost",
	)
	record := observe.Record(live, time.Now())
	if record.Note == "" {
		// A preview tells which fields gave the pod its sizes. The answer can do without that.
		if outcome, err := a.previewLive(ctx, install, live); err == nil {
			record = recordOf(live, outcome)
		}
	}
	return why.Explain(why.Facts{Pod: record}), nil
}

// findLivePod returns the newest pod that the reference names, or nil. Given no namespace, it looks among job pods.
func findLivePod(ctx context.Context, install cluster.Install, reference why.Reference) (found *corev1.Pod, _ error) {
	if reference.Namespace != "" {
		pod, err := install.Client.CoreV1().Pods(reference.Namespace).Get(ctx, reference.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return pod, err
	}
	_, err := cluster.EachJobPod(ctx, install.Client, metav1.NamespaceAll, func(pod *corev1.Pod) {
		names := []why.Reference{{Name: pod.Name}, {UID: string(pod.UID)}, {URL: runners.OriginOf(pod).URL}}
		if slices.Contains(names, reference) &&
			(found == nil || found.CreationTimestamp.Before(&pod.CreationTimestamp)) {
			found = pod.DeepCopy()
		}
	})
	return found, err
}

// previewLive works out what a pod that exists would get now.
func (a *app) previewLive(ctx context.Context, install cluster.Install, live *corev1.Pod) (*preview.Outcome, error) {
	flags := &previewFlags{clusterFlags: clusterFlags{namespace: install.Namespace}, flags: &pflag.FlagSet{}}
	world, err := a.world(ctx, flags, nil, &install, nil)
	if err != nil {
		return nil, err
	}
	sent, err := preview.AsSubmitted(live)
	if err != nil {
		return nil, err
	}
	return world.Admit(ctx, sent)
}

// answer prints an answer's sentences, each kind on a line of its own.
func (p *printer) answer(a *why.Answer) {
	colour := red
	if a.Trouble == "" {
		colour = bold
	}
	p.printf("%s\n", p.paint(colour, plain(a.Summary)))
	for _, line := range []string{strings.Join(a.Details, " "), a.Remedy} {
		if line != "" {
			p.printf("%s\n", plain(line))
		}
	}
}

func (p *printer) answerFacts(a *why.Answer) {
	rows := [][2]string{{"Pod", a.Namespace + "/" + a.Pod}, {"Job", strings.TrimSpace(a.Project + " " + a.Job)}}
	rows = slices.Concat(rows, a.Overview(), [][2]string{{"Cause", a.Cause}, {"URL", a.URL}, {"Page", a.Page}})
	var facts [][]string
	for _, row := range rows {
		if row[1] != "" {
			facts = append(facts, []string{row[0] + ":", row[1]})
		}
	}
	p.printf("\n")
	p.table("  ", facts)
	containers := [][]string{{"CONTAINER", "MEMORY", "CPU"}}
	for _, c := range a.Containers {
		containers = append(containers, []string{c.Name, c.Memory(), c.CPU()})
	}
	p.printf("\n")
	p.table("  ", containers)
}
