// Command demo shows podtailor at work on a real control plane. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
)

func main() {
	keep := flag.Bool("keep", false, "keep the cluster running until Ctrl-C, and print a kubeconfig")
	flag.Parse()
	// A closed pipe, as in `make demo | head`, must not end us before the clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, *keep)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool) (err error) {
	step("Starting etcd, kube-apiserver, the controller manager and the scheduler on loopback")
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer func() {
		step("Cleaning up")
		err = errors.Join(err, c.Stop())
	}()
	if !c.HasControllers {
		fmt.Println("This control plane has no scheduler or controller manager, so scheduling and volume claims are left out.\nInstall micromamba to see them.")
	}
	for _, act := range []func(context.Context, *cluster.Cluster) error{install, addNodes, applyProfiles, shapePod, refusePod} {
		if err := act(ctx, c); err != nil {
			return err
		}
	}
	if keep {
		step("The cluster is yours until Ctrl-C. In another terminal:")
		fmt.Printf(`export KUBECONFIG=%s PATH=%s:%s:$PATH
kubectl create -f testdata/pods/gitlab-plain.json
kubectl -n ci get pods,pvc -o wide
podtailor explain ci/%s
podtailor list
`, c.Kubeconfig, tools.Path("bin"), c.Binary(""), podName)
		<-ctx.Done()
	}
	return nil
}

func step(title string) { fmt.Printf("\n== %s\n", title) }

func install(ctx context.Context, c *cluster.Cluster) error {
	step("Applying manifests/install.yaml, and starting bin/webhook as its ServiceAccount")
	if err := c.Install(ctx, c.Service.Port()); err != nil {
		return err
	}
	replica, err := c.StartReplica(ctx, tools.Path("bin", "webhook"))
	if err != nil {
		return err
	}
	return errors.Join(c.AwaitReady(ctx, replica), c.AddNamespace(ctx, metav1.ObjectMeta{Name: namespace}))
}

func addNodes(ctx context.Context, c *cluster.Cluster) error {
	step("Adding nodes ci-spot, ci-on-demand and builds-1 (tainted, with two disks). No kubelet runs, so no container starts")
	return errors.Join(
		c.AddNode(ctx, "ci-spot", 8, labels.Set{"pool": "ci", "cloud.google.com/gke-spot": "true"}, "cloud.google.com/gke-spot"),
		c.AddNode(ctx, "ci-on-demand", 8, labels.Set{"pool": "ci"}),
		c.AddNode(ctx, "builds-1", 16, labels.Set{"pool": "builds"}, "builds-only"),
		c.AddVolumes(ctx, "premium-rwo", "builds-1", "100Gi", "300Gi"),
	)
}

func applyProfiles(ctx context.Context, c *cluster.Cluster) error {
	step("Applying the profiles default, spot-first and " + profile + " from manifests/examples")
	for _, name := range []string{"default", "spot-first", profile} {
		if err := c.ApplyFile(ctx, "manifests/examples/"+name+".yaml"); err != nil {
			return err
		}
	}
	stored, err := c.Client.CoreV1().ConfigMaps(cluster.Namespace).Get(ctx, profile, metav1.GetOptions{})
	if err == nil {
		fmt.Print(stored.Data["profiles.yaml"])
	}
	return err
}
