package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
	"github.com/podtailor/podtailor/pkg/validate"
)

const (
	namespace = "ci"
	profile   = "image-builds"
	podName   = "gitlab-job"
	// storageClass is the one that the profile names.
	storageClass = "premium-rwo"
)

func shapePod(dryRun ...string) act {
	return func(ctx context.Context, api *cluster.Cluster) error {
		pod, err := cluster.Fixture("gitlab-services-dind")
		if err != nil {
			return err
		}
		pod.Name = podName
		pod.Labels[profiles.ProfileLabel] = profile
		step("Before: a pod captured from GitLab Runner, labelled " + profiles.ProfileLabel + "=" + profile)
		show(pod)

		pod, err = api.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: dryRun})
		if err != nil {
			return err
		}
		step("After: as the API server admitted it, shaped by " + pod.Annotations[profiles.AppliedAnnotation])
		show(pod)
		return nil
	}
}

func refusePod(ctx context.Context, api *cluster.Cluster) error {
	step("A job that sets KUBERNETES_MEMORY_LIMIT: 16Gi, under a cap of 8Gi")
	pod, err := cluster.Fixture("gitlab-overrides")
	if err != nil {
		return err
	}
	_, err = api.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err == nil || !strings.Contains(err.Error(), "exceeds profile max_mem") {
		return errors.Join(errors.New("the pod was not refused for its memory"), err)
	}
	fmt.Println("refused:", err)
	return nil
}

func show(pod *corev1.Pod) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CONTAINER\tIMAGE\tCPU REQUEST/LIMIT\tMEMORY REQUEST/LIMIT")
	for _, c := range runners.Containers(pod) {
		slots := func(name corev1.ResourceName) string {
			return amount(c.Resources.Requests, name) + " / " + amount(c.Resources.Limits, name)
		}
		image, _, _ := strings.Cut(c.Image[strings.LastIndex(c.Image, "/")+1:], ":x86")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Name, image, slots(corev1.ResourceCPU), slots(corev1.ResourceMemory))
	}
	table.Flush()

	var tolerations, volumes []string
	for _, toleration := range pod.Spec.Tolerations {
		if !strings.HasPrefix(toleration.Key, "node.kubernetes.io/") {
			tolerations = append(tolerations, toleration.Key)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if size := validate.ClaimSize(&volume); !size.IsZero() {
			volumes = append(volumes, volume.Name+" (claim of "+size.String()+")")
		} else if volume.EmptyDir != nil {
			volumes = append(volumes, volume.Name+" (emptyDir)")
		}
	}
	fmt.Printf("selector:    %s\n", cmp.Or(labels.Set(pod.Spec.NodeSelector).String(), "-"))
	fmt.Printf("tolerations: %s\n", cmp.Or(strings.Join(tolerations, ", "), "-"))
	fmt.Printf("volumes:     %s\n", strings.Join(volumes, ", "))
}

func amount(list corev1.ResourceList, name corev1.ResourceName) string {
	if value, set := list[name]; set {
		return value.String()
	}
	return "-"
}
