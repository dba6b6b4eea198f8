package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	goImage   = "example.com/go:1"
	goProfile = `
name: go
env: {GOCACHE: /cache/go, CGO_ENABLED: "0", HOME: /tmp}
caches: [{name: go, path: /cache, size: 2Gi, storage_class: ` + node.ProvisionedClass + `, jobs: [{requesters: ["**"]}]}]`
)

// warmBuild times two runs of one Go build on the real node. The second has the first one's cache.
func warmBuild(ctx context.Context) (err error) {
	if why := node.Unavailable(); why != nil {
		fmt.Printf("\nThe Go build is left out, since it needs the real node: %v\n", why)
		return nil
	}
	n, err := node.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Stop()) }()
	if err := errors.Join(n.InstallProvisioner(ctx), n.BuildImage(ctx), importGo(ctx, n)); err != nil {
		return err
	}
	err = errors.Join(
		n.AddNamespace(ctx, metav1.ObjectMeta{Name: podtailor}),
		n.HelmRelease(ctx, "caches: {namespaces: ["+podtailor+"]}"),
		n.Objects.Create(ctx, profileObject("go", goProfile)),
	)
	if err != nil {
		return err
	}
	cold, err := timeBuild(ctx, n, "cold")
	if err != nil {
		return err
	}
	warm, err := timeBuild(ctx, n, "warm")
	if err != nil {
		return err
	}
	fmt.Printf(
		"\nBuilding the go command on the node, from the pod's creation to its end: %.1f s, and then %.1f s\n",
		cold,
		warm,
	)
	atLeast("first run / second", cold/warm, 4)
	return nil
}

// importGo puts an image on the node that has this machine's Go, and runs as user 1000.
func importGo(ctx context.Context, n *node.Node) error {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	base := filepath.Join(n.Dir, "go-image")
	files, err := tools.Busybox(runtime.GOARCH)
	err = errors.Join(err, os.CopyFS(filepath.Join(base, "go"), os.DirFS(strings.TrimSpace(string(root)))))
	if err != nil {
		return err
	}
	return n.Import(ctx, node.Image{Name: goImage, Base: base, Files: files, User: "1000"})
}

// timeBuild returns the seconds from the creation of a build's pod to its end. It then waits for its cache to come
// back.
func timeBuild(ctx context.Context, n *node.Node, name string) (float64, error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: podtailor,
			Name:      name,
			Labels:    map[string]string{profiles.ProfileLabel: "go"},
		},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{
				{Name: "job", Image: goImage, Command: []string{"/go/bin/go", "build", "-o", "/tmp/built", "cmd/go"}},
			},
		},
	}
	start := time.Now()
	if err := n.Objects.Create(ctx, pod); err != nil {
		return 0, err
	}
	ended, err := n.AwaitEnd(ctx, podtailor, name)
	if err != nil {
		return 0, err
	}
	seconds := time.Since(start).Seconds()
	if ended.Status.Phase != corev1.PodSucceeded {
		output, err := n.Output(ctx, ended, "job")
		return 0, errors.Join(fmt.Errorf("the %s build failed: %s", name, output), err)
	}
	return seconds, awaitIdle(ctx, &n.Cluster, ended)
}
