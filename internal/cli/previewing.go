package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// previewFlags are shared by the commands that admit pods without the server.
type previewFlags struct {
	clusterFlags
	settings     decide.Settings
	podPaths     []string
	podNamespace string
	requester    string
	secret       bool
	minor        int
	flags        *pflag.FlagSet
}

func (p *previewFlags) add(command *cobra.Command) {
	p.clusterFlags.add(command)
	p.flags = command.Flags()
	p.settings.AddFlags(p.flags)
	p.flags.StringArrayVarP(
		&p.podPaths,
		"filename",
		"f",
		nil,
		"a `PATH` with pods, or with Jobs or other objects that have a pod template",
	)
	p.flags.StringVar(&p.podNamespace, "pod-namespace", "", "put the pods from files in this `namespace`")
	p.flags.StringVar(
		&p.requester,
		"requester",
		"",
		"the `user` that creates the pods, for allowed_jobs, such as system:serviceaccount:ci:gitlab-runner (default: not checked)",
	)
	p.flags.BoolVar(&p.secret, "secret", false, secretHelp)
	const versionHelp = "default pod-level resources as this Kubernetes `version` does " +
		"(default: the cluster's, or else 1.34)"
	p.flags.Func("kube-version", versionHelp, func(text string) (err error) {
		p.minor, err = minorOf(text)
		return err
	})
}

const uncheckedRequester = "the requester was not checked against allowed_jobs; give --requester"

const hidesWhatWasSent = "was shaped by podtailor and has no managedFields, " +
	"so what its runner sent cannot be told from what was added; " +
	"save a pod with `kubectl get pod NAME -o yaml --show-managed-fields`"

func minorOf(text string) (int, error) {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return 0, errors.New("write a version like 1.37")
	}
	return int(parsed.Minor()), nil
}

// readPods returns the pods of -f, and the manifests beside them.
func (a *app) readPods(p *previewFlags) ([]*preview.Pod, []profiles.Manifest, error) {
	if len(p.podPaths) == 0 {
		return nil, nil, nil
	}
	set, err := files.Reader{Stdin: a.stdin, OnlyManifests: true}.Read(p.podPaths...)
	if err != nil {
		return nil, nil, misuseError{err}
	}
	if faults := set.Faults.Errors(); len(faults) > 0 {
		return nil, nil, errors.New(faults.String())
	}
	pods, err := preview.PodsIn(set.Manifests)
	if err == nil && len(pods) == 0 {
		const expected = "a Pod, or a Job or another object with a pod template, with its apiVersion and kind"
		err = fmt.Errorf("found no pod in %s; expected %s", strings.Join(p.podPaths, ", "), expected)
	}
	for _, pod := range pods {
		pod.Namespace = cmp.Or(p.podNamespace, pod.Namespace)
	}
	return pods, set.Manifests, err
}

// world gathers what a preview needs to know, from the files in set, the cluster and the manifests beside the pods. One
// of set and install may be nil. The profiles are those of set, or without it, the cluster's.
func (a *app) world(
	ctx context.Context,
	p *previewFlags,
	set *files.Set,
	install *cluster.Install,
	beside []profiles.Manifest,
) (*preview.World, error) {
	known := preview.Surroundings{
		Settings:        p.settings,
		KnowsSettings:   p.flags.Changed("secret-namespaces"),
		KnowsCacheScope: p.flags.Changed("cache-namespaces"),
		OwnNamespace:    p.namespace,
		KubernetesMinor: p.minor,
		Requester:       p.requester,
	}
	if install != nil {
		known.Client = install.Client
		a.adoptSettings(ctx, p, &known, *install)
		if known.Usage {
			known.Sizes = ledger.Live(ctx, install.Client, install.Namespace)
		}
		if known.KubernetesMinor == 0 {
			info, err := install.Client.Discovery().ServerVersion()
			if err == nil {
				known.KubernetesMinor, err = minorOf(info.GitVersion)
			}
			if err != nil {
				return nil, fmt.Errorf("reading the cluster's version, which --kube-version can give: %w", err)
			}
		}
	}
	if set != nil {
		known.Profiles, known.Globals = set.Profiles, set.Globals()
		return preview.NewWorld(known, slices.Concat(beside, set.Manifests))
	}
	snapshot, err := a.snapshot(ctx, *install)
	if err != nil {
		return nil, err
	}
	known.Profiles, known.Globals = snapshot.Profiles, snapshot.Globals
	return preview.NewWorld(known, beside)
}

// adoptSettings takes the server's value of each flag that the user did not give.
func (a *app) adoptSettings(
	ctx context.Context,
	p *previewFlags,
	known *preview.Surroundings,
	install cluster.Install,
) {
	deployment, err := install.Deployment(ctx)
	var server decide.Settings
	if err == nil {
		server, err = cluster.SettingsOf(deployment)
	}
	if err != nil {
		a.stderr.problem(isWarning, "the server's flags, such as the fleet baseline, are not known: "+err.Error())
		return
	}
	if !p.flags.Changed("job-node-selector") {
		known.Baseline.NodeSelector = server.Baseline.NodeSelector
	}
	if !p.flags.Changed("job-tolerations") {
		known.Baseline.Tolerations = server.Baseline.Tolerations
	}
	if !p.flags.Changed("prune") {
		known.Prune = server.Prune
	}
	if !p.flags.Changed("usage") {
		known.Usage = server.Usage
	}
	if !p.flags.Changed("run-first") {
		known.RunFirst = server.RunFirst
	}
	if !p.flags.Changed("help-url") {
		known.HelpURL = server.HelpURL
	}
	if !p.flags.Changed("job-page-url") {
		known.JobPageURL = server.JobPageURL
	}
	if !known.KnowsCacheScope {
		known.CacheNamespaces = server.CacheNamespaces
		known.KnowsCacheScope = true
	}
	if !known.KnowsSettings {
		known.SecretNamespaces = server.SecretNamespaces
		known.KnowsSettings = true
	}
}
