package node

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Repository is the image repository that the README's commands build and install from.
const Repository = "registry.example.com/podtailor"

// BuildImage runs `make image`, and puts the result on the node in place of pushing it.
func (n *Node) BuildImage(ctx context.Context) error {
	version, err := tools.Version()
	if err != nil {
		return err
	}
	return n.BuildImageOf(ctx, tools.Path(), version)
}

// BuildImageOf is like BuildImage, for any checkout and its version.
func (n *Node) BuildImageOf(ctx context.Context, checkout, version string) error {
	const policy = "--signature-policy=" + configDir + "/image-policy.json"
	image := Repository + ":" + version
	archive := "/" + runDir + "/tmp/podtailor-" + version + ".tar"
	// Inside the sandbox, buildah's storage and caches go away with the node.
	builder := n.sandbox.shellPrefix(checkout) + " buildah --storage-driver=vfs"
	build := exec.CommandContext(ctx, "make", "image",
		"IMAGE="+image,
		"VERSION="+version,
		// Other nodes may be building the image at the same time.
		"IMAGE_DIR="+filepath.Join(n.Dir, "image"),
		"BUILDER="+builder,
		"BUILDER_FLAGS=--isolation=chroot "+policy,
	)
	build.Dir = checkout
	destination := "docker-archive:" + archive + ":" + image
	push := n.sandbox.command(ctx, "buildah", "--storage-driver=vfs", "push", policy, image, destination)
	load := n.ctr(ctx, "images", "import", archive)
	for _, command := range []*exec.Cmd{build, push, load} {
		if err := tools.Run(command); err != nil {
			return err
		}
	}
	return nil
}

// HelmRelease installs or upgrades the unchanged chart, and waits until the API server can reach it.
func (n *Node) HelmRelease(ctx context.Context, values string) error {
	file := filepath.Join(n.Dir, "values.yaml")
	if err := os.WriteFile(file, []byte(values), 0o644); err != nil {
		return err
	}
	flags := []string{"--create-namespace", "--wait", "--set=image.repository=" + Repository, "--values=" + file}
	args := append([]string{"upgrade", "--install", kube.AppName, tools.Path("manifests", "chart")}, flags...)
	_, err := n.Helm(ctx, args...)
	if err != nil {
		return err
	}
	// The Service lags Helm's --wait by a moment.
	return n.await(ctx, func() error { return n.reachWebhook(ctx) })
}

// reachWebhook checks that the API server can call podtailor. It creates, as a dry run, a pod whose profile does not
// exist: only podtailor would name that profile in a refusal.
func (n *Node) reachWebhook(ctx context.Context) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault,
			Name:      "probe",
			Labels:    labels.Set{profiles.ProfileLabel: "no-such-profile"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "job", Image: RootImage}}},
	}
	err := n.Objects.Create(ctx, pod, client.DryRunAll)
	if err != nil && strings.Contains(err.Error(), "no-such-profile") {
		return nil
	}
	return errors.Join(errors.New("podtailor did not answer"), err)
}

// AddDisks creates a StorageClass and a volume of each size. Like a fresh disk, each is writable by root alone, and
// serves one claim.
func (n *Node) AddDisks(ctx context.Context, class string, sizes ...string) (err error) {
	for i := range sizes {
		err = errors.Join(err, os.MkdirAll(filepath.Join(n.Dir, cluster.DiskPath(class, i)), 0o755))
	}
	return errors.Join(err, n.AddVolumes(ctx, class, Name, sizes...))
}
