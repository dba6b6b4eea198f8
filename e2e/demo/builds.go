package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// builds is the profile in builds.yaml.
const builds = "builds"

func showCacheOn(n *node.Node) act {
	return func(ctx context.Context, api *cluster.Cluster) error {
		step("A warm cache: two jobs of this profile each list /cache, and leave a file there")
		if err := errors.Join(api.ApplyFile(ctx, "e2e/demo/builds.yaml"), printProfile(ctx, api, builds)); err != nil {
			return err
		}
		var pools string
		for _, name := range []string{"first", "second"} {
			script := `echo "the ` + name + ` job found: [$(ls /cache)]"; touch /cache/left-by-` + name
			err := runBuild(ctx, n, name, script)
			if err != nil {
				return err
			}
			// A job that came before the volume is back would get a new one.
			pools, err = awaitCLI(ctx, api, "idle", "caches")
			if err != nil {
				return err
			}
		}
		fmt.Print("\n$ podtailor caches\n", pools)
		return nil
	}
}

func showKilledJobOn(n *node.Node) act {
	return func(ctx context.Context, api *cluster.Cluster) error {
		step("A job that takes 200 MiB under that profile's limit of 64Mi, and the answer that its author gets")
		const name = "greedy"
		if err := runBuild(ctx, n, name, "sleep 3; exec dd if=/dev/zero of=/dev/null bs=200M count=1"); err != nil {
			return err
		}
		answer, err := awaitCLI(ctx, api, "Killed", "why", namespace+"/"+name)
		fmt.Printf("$ podtailor why %s/%s\n%s", namespace, name, answer)
		return err
	}
}

// runBuild runs a job to its end, and prints its log.
func runBuild(ctx context.Context, n *node.Node, name, script string) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      name,
			Labels:    map[string]string{profiles.ProfileLabel: builds},
		},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{
				{Name: "job", Image: node.NonRootImage, Command: []string{"sh", "-ec", script}},
			},
		},
	}
	if err := n.Objects.Create(ctx, pod); err != nil {
		return err
	}
	if _, err := n.AwaitEnd(ctx, namespace, name); err != nil {
		return err
	}
	output, err := n.Output(ctx, pod, "job")
	fmt.Print(output)
	return err
}

// awaitCLI runs podtailor until what it prints has this word, and returns that.
func awaitCLI(ctx context.Context, api *cluster.Cluster, word string, args ...string) (printed string, err error) {
	err = cluster.Await(ctx, time.Minute, func() error {
		command := exec.CommandContext(ctx, tools.Path("bin", "podtailor"), args...)
		command.Env = api.Environment()
		output, err := command.CombinedOutput()
		printed = string(output)
		if err == nil && !strings.Contains(printed, word) {
			err = fmt.Errorf("podtailor %s does not say %q: %s", args[0], word, printed)
		}
		return err
	})
	return printed, err
}
