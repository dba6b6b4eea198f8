package node

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// The image that the README builds and installs.
const (
	Repository = "registry.example.com/podtailor"
	Tag        = "0.2.0"
)

// BuildImage runs `make image`, and puts the result on the node in place of pushing it.
func (n *Node) BuildImage(ctx context.Context) error { return n.BuildImageOf(ctx, tools.Path(), Tag) }

// BuildImageOf does that for the version in another checkout.
func (n *Node) BuildImageOf(ctx context.Context, checkout, version string) error {
	const policy = "--signature-policy=" + configDir + "/image-policy.json"
	image, archive := Repository+":"+version, "/"+runDir+"/tmp/podtailor-"+version+".tar"
	// Inside the sandbox, buildah's storage and caches go away with the node.
	build := exec.CommandContext(ctx, "make", "image", "IMAGE="+image, "VERSION="+version,
		"BUILDER="+n.sandbox.shellPrefix(checkout)+" buildah --storage-driver=vfs", "BUILDER_FLAGS=--isolation=chroot "+policy)
	build.Dir = checkout
	for _, command := range []*exec.Cmd{
		build,
		n.sandbox.command(ctx, "buildah", "--storage-driver=vfs", "push", policy, image, "docker-archive:"+archive+":"+image),
		n.ctr(ctx, "images", "import", archive),
	} {
		if err := tools.Run(command); err != nil {
			return err
		}
	}
	return nil
}

// HelmRelease runs `helm install` or `helm upgrade` of the unchanged chart, and waits for its pods.
func (n *Node) HelmRelease(ctx context.Context, verb, values string) error {
	file := filepath.Join(n.Dir, "values.yaml")
	if err := os.WriteFile(file, []byte(values), 0o644); err != nil {
		return err
	}
	_, err := n.Helm(ctx, verb, kube.AppName, tools.Path("manifests", "chart"), "--create-namespace", "--wait", "--set=image.repository="+Repository, "--values="+file)
	return err
}

// AddDisks creates a StorageClass and a volume of each size. Like a fresh disk, each is writable by root alone, and serves one claim.
func (n *Node) AddDisks(ctx context.Context, class string, sizes ...string) (err error) {
	for i := range sizes {
		err = errors.Join(err, os.MkdirAll(filepath.Join(n.Dir, cluster.DiskPath(class, i)), 0o755))
	}
	return errors.Join(err, n.AddVolumes(ctx, class, Name, sizes...))
}
