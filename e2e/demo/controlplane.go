package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
)

func onControlPlane(ctx context.Context) error {
	step("Starting etcd, kube-apiserver, the controller manager and the scheduler on loopback")
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	scheduling := awaitScheduling
	if !c.HasControllers {
		fmt.Println(
			"This control plane has no scheduler or controller manager, so scheduling and volume claims are left out.\nInstall micromamba to see them.",
		)
		scheduling = func(context.Context, *cluster.Cluster) error { return nil }
	}
	const commands = "kubectl create -f testdata/pods/gitlab-plain.json\n" +
		"kubectl -n ci get pods,pvc -o wide\n" +
		"podtailor explain ci/" + podName
	acts := []act{
		addNodes,
		installOn(c),
		applyProfiles,
		shapePod(),
		scheduling,
		refusePod,
		handOver(c.Binary(""), commands),
	}
	return perform(ctx, c, c.Stop, acts...)
}

func addNodes(ctx context.Context, api *cluster.Cluster) error {
	step(
		"Adding nodes ci-spot, ci-on-demand and builds-1 (tainted, with two disks). No kubelet runs, so no container starts",
	)
	const spot = "cloud.google.com/gke-spot"
	return errors.Join(
		api.AddNode(ctx, "ci-spot", 8, labels.Set{"pool": "ci", spot: "true"}, spot),
		api.AddNode(ctx, "ci-on-demand", 8, labels.Set{"pool": "ci"}),
		api.AddNode(ctx, "builds-1", 16, labels.Set{"pool": "builds"}, "builds-only"),
		api.AddVolumes(ctx, storageClass, "builds-1", "100Gi", "300Gi"),
	)
}

func installOn(c *cluster.Cluster) act {
	return func(ctx context.Context, _ *cluster.Cluster) error {
		step("Applying manifests/install.yaml, and starting bin/webhook twice as its ServiceAccount")
		if err := c.Install(ctx, c.Service.Port()); err != nil {
			return err
		}
		const replicas = 2
		for range replicas {
			replica, err := c.StartReplica(ctx, tools.Path("bin", "webhook"))
			if err == nil {
				err = c.AwaitReady(ctx, replica)
			}
			if err != nil {
				return err
			}
		}
		return c.ReportReady(ctx, replicas)
	}
}

func awaitScheduling(ctx context.Context, api *cluster.Cluster) error {
	step("Waiting for the scheduler and the controller manager")
	err := cluster.Await(ctx, 2*time.Minute, func() error {
		pod, err := api.Client.CoreV1().Pods(namespace).Get(ctx, podName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if pod.Spec.NodeName == "" {
			return errors.New("the pod is not scheduled")
		}
		fmt.Println("scheduled to node", pod.Spec.NodeName)
		return nil
	})
	if err != nil {
		return err
	}
	return printClaims(ctx, api)
}

func printClaims(ctx context.Context, api *cluster.Cluster) error {
	claims, err := api.Client.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
	for _, claim := range claims.Items {
		size := claim.Spec.Resources.Requests.Storage()
		fmt.Printf("claim %s (%s) is %s to %s\n", claim.Name, size, claim.Status.Phase, claim.Spec.VolumeName)
	}
	return err
}
