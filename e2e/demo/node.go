package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
)

// job names both the pod and the profile in job.yaml.
const job = "hello"

func onNode(ctx context.Context) error {
	step("Starting a control plane, a kubelet, containerd and kube-proxy, in namespaces of their own")
	n, err := node.Start(ctx)
	if err != nil {
		return err
	}
	install := func(ctx context.Context, _ *cluster.Cluster) error {
		step("Installing podtailor with `make image` and `helm upgrade --install --wait`")
		if err := n.BuildImage(ctx); err != nil {
			return err
		}
		return errors.Join(
			n.AddDisks(ctx, storageClass, slices.Repeat([]string{"1Gi"}, 10)...),
			n.HelmRelease(
				ctx,
				"{usage: {enabled: true}, caches: {namespaces: ['*']}, helpURL: 'https://wiki.example.com/ci'}",
			),
		)
	}
	const commands = "kubectl -n ci get pods,pvc -o wide\nkubectl -n ci logs " + job + "\npodtailor explain ci/" + job
	acts := []act{
		install,
		applyProfiles,
		// GitLab's images cannot be pulled here, so its pod is only a dry run.
		shapePod(metav1.DryRunAll),
		refusePod,
		runJobOn(n),
		showCacheOn(n),
		showKilledJobOn(n),
		handOver(n.Binary(""), commands),
	}
	return perform(ctx, &n.Cluster, n.Stop, acts...)
}

func runJobOn(n *node.Node) act {
	return func(ctx context.Context, api *cluster.Cluster) error {
		step("A real job, e2e/demo/job.yaml, whose pod asks for nothing but this profile")
		if err := api.ApplyFile(ctx, "e2e/demo/job.yaml"); err != nil {
			return err
		}
		if err := printProfile(ctx, api, job); err != nil {
			return err
		}
		pod, err := n.AwaitEnd(ctx, namespace, job)
		if err != nil {
			return err
		}
		step("What the job printed, from inside its container")
		output, err := n.Output(ctx, pod, "job")
		fmt.Print(output)
		if err == nil && pod.Status.Phase != corev1.PodSucceeded {
			err = errors.New("the job failed")
		}
		return errors.Join(err, printClaims(ctx, api))
	}
}
