package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing/fstest"

	"github.com/podtailor/podtailor/e2e/tools"
)

// The images that the node starts with. No registry is reachable, so a pod must name one with its tag.
const (
	// RootImage is busybox, run as root.
	RootImage = "example.com/busybox:1"
	// NonRootImage is busybox, run as user 1000.
	NonRootImage = "example.com/non-root:1"

	pauseImage = "example.com/pause:1"
)

// Image is an image of one layer.
type Image struct {
	Name       string
	Files      fstest.MapFS
	User       string
	Entrypoint []string
}

func (n *Node) importBaseImages(ctx context.Context) error {
	files, err := tools.Busybox(runtime.GOARCH)
	if err == nil {
		err = n.await(ctx, func() error { return tools.Run(n.ctr(ctx, "version")) })
	}
	if err != nil {
		return err
	}
	return errors.Join(
		n.Import(ctx, Image{Name: pauseImage, Files: files, User: "65535", Entrypoint: []string{"sleep", "2147483647"}}),
		n.Import(ctx, Image{Name: RootImage, Files: files}),
		n.Import(ctx, Image{Name: NonRootImage, Files: files, User: "1000"}),
	)
}

// Import puts an image on the node.
func (n *Node) Import(ctx context.Context, image Image) error {
	layer, err := tools.Tar(image.Files)
	if err != nil {
		return err
	}
	entrypoint, _ := json.Marshal(image.Entrypoint) // Strings always encode.
	archive, err := tools.Tar(fstest.MapFS{
		"layer.tar":     {Data: layer},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, image.Name)},
		"config.json": {Data: fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
			"config": {"Env": ["PATH=/bin"], "User": %q, "Entrypoint": %s}}`, runtime.GOARCH, sha256.Sum256(layer), image.User, entrypoint)},
	})
	if err != nil {
		return err
	}
	command := n.ctr(ctx, "images", "import", "-")
	command.Stdin = bytes.NewReader(archive)
	return tools.Run(command)
}

// ImportArchive puts the image of an OCI archive on the node, under this repository, by its tag and by its digest.
func (n *Node) ImportArchive(ctx context.Context, path, repository string) error {
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	command := n.ctr(ctx, "images", "import", "--digests", "--base-name="+repository, "-")
	command.Stdin = archive
	return tools.Run(command)
}

func (n *Node) ctr(ctx context.Context, args ...string) *exec.Cmd {
	return n.sandbox.command(ctx, append([]string{"ctr", "--namespace=k8s.io"}, args...)...)
}
