// Command demo shows podtailor at work: on a real node where the machine
// allows, and otherwise on a real control plane. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
)

var (
	keep   = flag.Bool("keep", false, "keep the cluster running until Ctrl-C, and print a kubeconfig")
	noNode = flag.Bool("no-node", false, "run only a control plane, even where a real node could run")
)

func main() {
	flag.Parse()
	// A closed pipe, as in `make demo | head`, must not end us before the clean-up.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	demo := choose()
	err := demo(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// choose returns the demo on a real node if one is wanted and can run, and otherwise the one on a control plane.
func choose() func(context.Context) error {
	if *noNode {
		return onControlPlane
	}
	if why := node.Unavailable(); why != nil {
		fmt.Printf("The real node is left out, so no job runs, and no cache or kill is shown: %v.\n", why)
		return onControlPlane
	}
	return onNode
}

func step(title string) { fmt.Printf("\n== %s\n", title) }

// act is one part of the demo.
type act func(context.Context, *cluster.Cluster) error

// perform runs the acts on a cluster that has been started, and then stops it.
func perform(ctx context.Context, api *cluster.Cluster, stop func() error, acts ...act) (err error) {
	for i := 0; err == nil && i < len(acts); i++ {
		err = acts[i](ctx, api)
	}
	if ctx.Err() != nil {
		err = nil // Ctrl-C is no fault.
	}
	step("Cleaning up")
	return errors.Join(err, stop())
}

// handOver suggests the commands, and waits for Ctrl-C, if the cluster is to be kept.
func handOver(kubectlDir, commands string) act {
	return func(ctx context.Context, api *cluster.Cluster) error {
		if *keep {
			step("The cluster is yours until Ctrl-C. In another terminal:")
			path := tools.Path("bin") + ":" + kubectlDir
			if helm, err := tools.Find("helm"); err == nil {
				path += ":" + filepath.Dir(helm)
			}
			fmt.Printf("export KUBECONFIG=%s PATH=%s:$PATH\n", api.Kubeconfig, path)
			fmt.Printf("%s\npodtailor list\npodtailor doctor\n", commands)
			<-ctx.Done()
		}
		return nil
	}
}

func applyProfiles(ctx context.Context, api *cluster.Cluster) error {
	step("Applying the profiles default, spot-first and " + profile + " from manifests/examples")
	for _, name := range []string{"default", "spot-first", profile} {
		if err := api.ApplyFile(ctx, "manifests/examples/"+name+".yaml"); err != nil {
			return err
		}
	}
	return errors.Join(printProfile(ctx, api, profile), api.AddNamespace(ctx, metav1.ObjectMeta{Name: namespace}))
}

func printProfile(ctx context.Context, api *cluster.Cluster, name string) error {
	stored, err := api.Client.CoreV1().ConfigMaps(cluster.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		fmt.Print(stored.Data["profiles.yaml"])
	}
	return err
}
