package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// clusterFlags say which cluster a command reads.
type clusterFlags struct{ kubeconfig, context, namespace string }

func (c *clusterFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig `file`, as for kubectl")
	flags.StringVar(&c.context, "context", "", "the kubeconfig `context`")
	flags.StringVarP(&c.namespace, "namespace", "n", kube.DefaultNamespace, "the `namespace` where profiles live")
}

func (c *clusterFlags) connect() (cluster.Install, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return cluster.Install{}, misusef(
			"this needs a cluster, and no kubeconfig was found; give --kubeconfig or set KUBECONFIG",
		)
	}
	if err != nil {
		return cluster.Install{}, misuseError{fmt.Errorf("reading the kubeconfig: %w", err)}
	}
	config.QPS, config.Burst = 100, 200
	config.Timeout = 30 * time.Second
	config.WarningHandler = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	return cluster.Install{Client: client, Namespace: c.namespace, Config: config}, err
}

// snapshot reads the cluster's profiles, and warns of what the user may not read. Without Secrets, Globals is nil.
func (a *app) snapshot(ctx context.Context, install cluster.Install) (*cluster.Snapshot, error) {
	snapshot, blind, err := install.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if blind.Secrets {
		const leftOut = "you may not list Secrets in %s, so profiles stored in them are left out"
		a.stderr.problem(isWarning, fmt.Sprintf(leftOut, install.Namespace))
		snapshot.Globals = nil
	}
	if blind.History {
		const unknown = "you may not list ControllerRevisions in %s, so an invalid profile may reserve more than is shown"
		a.stderr.problem(isWarning, fmt.Sprintf(unknown, install.Namespace))
	}
	return snapshot, nil
}
