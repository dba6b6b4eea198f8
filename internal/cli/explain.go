package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

type explainFlags struct {
	previewFlags
	profilePaths []string
	label        string
	output       string
}

func (a *app) explain() *cobra.Command {
	var f explainFlags
	command := &cobra.Command{
		Use:   "explain (-f POD | NAMESPACE/POD) [--profiles PATH]",
		Short: "Show what a pod gets from its profile, and why",
		Long: `Show each change to a pod with the profile field that caused it, and each setting that did not apply.

With --profiles and -f, no cluster is needed: Namespace and LimitRange objects in those
paths describe the pod's namespace. Otherwise the rest is read from the cluster.`,
		Example: `  podtailor explain --profiles profiles/ -f pod.yaml
  podtailor explain --profiles values.yaml -f job.yaml --profile gradle-heavy -o yaml
  podtailor explain ci/runner-abc-project-42-concurrent-0`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.running(func(ctx context.Context, args []string) error { return a.runExplain(ctx, &f, args) }),
	}
	f.add(command)
	command.Flags().StringArrayVar(&f.profilePaths, "profiles", nil, "a `PATH` with profiles (default: the cluster's)")
	command.Flags().StringVar(&f.label, "profile", "", "explain as if the pod's label named this `profile`")
	outputFlag(command, &f.output, "print only the patched pod, in this `format`: json or yaml", asJSON, "yaml")
	return command
}

func (a *app) runExplain(ctx context.Context, f *explainFlags, args []string) error {
	if (len(args) == 1) == (len(f.podPaths) > 0) {
		return misusef("give one of -f POD and NAMESPACE/POD")
	}
	if err := oneStdin(f.profilePaths, f.podPaths); err != nil {
		return err
	}
	pods, beside, err := a.readPods(&f.previewFlags)
	if err != nil {
		return err
	}
	var set *files.Set
	var faults profiles.Faults
	if len(f.profilePaths) > 0 {
		set, err = a.read(f.secret, f.profilePaths...)
		if err != nil {
			return err
		}
		faults = faultsOf(set, f.profilePaths).Errors()
		a.stderr.faults(faults)
	}
	var install *cluster.Install
	if set == nil || len(args) == 1 {
		connected, err := f.connect()
		if err != nil {
			return err
		}
		install = &connected
	}
	if len(args) == 1 {
		pod, err := livePod(ctx, install, args[0], f.podNamespace)
		if err != nil {
			return err
		}
		pods = append(pods, pod)
	}
	world, err := a.world(ctx, &f.previewFlags, set, install, beside)
	if err != nil {
		return err
	}

	// The collector is asked only of a pod that was named in its cluster.
	var recorder *cluster.Install
	if len(args) == 1 && world.Usage {
		recorder = install
	}
	failed := len(faults) > 0
	for i, pod := range pods {
		refused, err := a.explainPod(ctx, f, world, pod, i, recorder)
		if err != nil {
			return err
		}
		failed = failed || refused
	}
	if failed {
		return errReported
	}
	return nil
}

func livePod(ctx context.Context, install *cluster.Install, reference, namespace string) (*preview.Pod, error) {
	name := reference
	if before, after, found := strings.Cut(reference, "/"); found {
		namespace, name = before, after
	}
	if namespace == "" || name == "" {
		return nil, misusef(
			"write the pod as NAMESPACE/POD, or give a file with -f; --namespace is where profiles live",
		)
	}
	live, err := install.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the pod in namespace %s: %w", namespace, err)
	}
	pod, err := preview.AsSubmitted(live)
	if err == nil {
		pod.Stored = live
	}
	return pod, err
}

// explainPod previews one pod and prints the result. index is the pod's place in the output, where each pod after the
// first needs a separator. recorder is as for troubleOf.
func (a *app) explainPod(
	ctx context.Context,
	f *explainFlags,
	world *preview.World,
	pod *preview.Pod,
	index int,
	recorder *cluster.Install,
) (refused bool, err error) {
	if f.flags.Changed("profile") {
		if err := pod.Merge(metav1.ObjectMeta{Labels: map[string]string{profiles.ProfileLabel: f.label}}); err != nil {
			return false, err
		}
	}
	pod.Namespace = world.NamespaceOf(pod)
	outcome, err := world.Admit(ctx, pod)
	if err != nil {
		return false, err
	}
	forPeople := a.stderr
	if f.output == "" {
		forPeople = a.stdout
		forPeople.printf("%s", strings.Repeat("\n", min(index, 1)))
	}
	if answer := troubleOf(ctx, pod.Stored, outcome, recorder); answer != nil {
		forPeople.trouble(answer, pod.Stored, outcome.Entry)
	}
	if pod.HidesWhatWasSent {
		a.stderr.problem(isWarning, fmt.Sprintf("%s %s", pod, hidesWhatWasSent))
	}
	for _, warning := range slices.Concat(outcome.Warnings, outcome.Unchecked) {
		a.stderr.problem(isWarning, warning)
	}
	if !world.RunFirst {
		a.warnOfLateKeys(outcome)
	}
	if outcome.Refusal != nil {
		a.stderr.problem(isError, fmt.Sprintf("%s would be refused: %s", pod, outcome.Refusal))
		if reservers := outcome.Reservers(); len(reservers) > 0 {
			a.stderr.note("it is reserved by profile " + strings.Join(reservers, ", "))
		}
		return true, nil // A refusal is a result, not a failure to explain.
	}
	if f.output != "" && f.requester == "" && outcome.RestsOnRequester() {
		a.stderr.problem(isWarning, uncheckedRequester)
	}
	switch f.output {
	case asJSON:
		return false, printJSON(a.stdout, json.RawMessage(outcome.JSON))
	case "yaml":
		text, err := yaml.JSONToYAML(outcome.JSON)
		a.stdout.printf("%s%s", strings.Repeat("---\n", min(index, 1)), text)
		return false, err
	}
	a.stdout.explanation(pod, outcome, world)
	return false, nil
}

// warnOfLateKeys warns of each label or annotation that the profile added, and that works only if podtailor is called
// before other webhooks. A key that the pod brought itself is there in time, so it gets no warning.
func (a *app) warnOfLateKeys(outcome *preview.Outcome) {
	if outcome.Entry == nil || outcome.Shaped == nil {
		return
	}
	for _, late := range outcome.Entry.LateKeys() {
		isItsChange := func(change mutate.Change) bool { return change.Field == late.Field }
		if slices.ContainsFunc(outcome.Shaped.Changes, isItsChange) {
			a.stderr.problem(isWarning, late.Text())
		}
	}
}
