package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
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

// Image is an image to put on a node.
type Image struct {
	Name string
	// Base is an optional folder that becomes the layer beneath Files.
	Base       string
	Files      fstest.MapFS
	User       string
	Entrypoint []string
}

// runtimeSocket is the address of one node's containerd, inside the sandbox.
type runtimeSocket string

const (
	firstRuntime  runtimeSocket = "/run/containerd/containerd.sock"
	secondRuntime               = secondRoot + firstRuntime
)

func (n *Node) importBaseImages(ctx context.Context) error {
	return n.importBaseImagesInto(ctx, firstRuntime)
}

func (n *Node) importBaseImagesInto(ctx context.Context, socket runtimeSocket) error {
	files, err := tools.Busybox(runtime.GOARCH)
	if err == nil {
		err = n.await(ctx, func() error { return tools.Run(n.ctrOf(ctx, socket, "version")) })
	}
	images := []Image{
		{Name: pauseImage, Files: files, User: "65535", Entrypoint: []string{"sleep", "2147483647"}},
		{Name: RootImage, Files: files},
		{Name: NonRootImage, Files: files, User: "1000"},
	}
	for _, image := range images {
		if err == nil {
			err = n.importInto(ctx, socket, image)
		}
	}
	return err
}

// Import puts an image on the first node.
func (n *Node) Import(ctx context.Context, image Image) error {
	return n.importInto(ctx, firstRuntime, image)
}

func (n *Node) importInto(ctx context.Context, socket runtimeSocket, image Image) error {
	archive, err := image.archive()
	if err != nil {
		return err
	}
	command := n.ctrOf(ctx, socket, "images", "import", "-")
	command.Stdin = bytes.NewReader(archive)
	return tools.Run(command)
}

// archive returns the image as `docker save` would.
func (i Image) archive() ([]byte, error) {
	layers, err := i.layers()
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	var names, digests []string
	for _, layer := range layers {
		sum := fmt.Sprintf("%x", sha256.Sum256(layer))
		names = append(names, sum+".tar")
		digests = append(digests, "sha256:"+sum)
		files[sum+".tar"] = &fstest.MapFile{Data: layer}
	}
	files["manifest.json"] = &fstest.MapFile{Data: fmt.Appendf(nil,
		`[{"Config": "config.json", "RepoTags": [%q], "Layers": %s}]`, i.Name, jsonList(names))}
	files["config.json"] = &fstest.MapFile{Data: fmt.Appendf(nil,
		`{"os": "linux", "architecture": %q, "rootfs": {"type": "layers", "diff_ids": %s},
		"config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "User": %q, "Entrypoint": %s}}`,
		runtime.GOARCH, jsonList(digests), i.User, jsonList(i.Entrypoint))}
	return tools.Tar(files)
}

func (i Image) layers() ([][]byte, error) {
	top, err := tools.Tar(i.Files)
	if err != nil || i.Base == "" {
		return [][]byte{top}, err
	}
	base, err := exec.Command("tar", "--create", "--directory", i.Base,
		"--exclude=./usr/share/doc", "--exclude=./usr/share/locale", "--exclude=./usr/share/man", ".").Output()
	return [][]byte{base, top}, err
}

func jsonList(texts []string) []byte {
	encoded, _ := json.Marshal(texts) // Strings always encode.
	return encoded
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
	return n.ctrOf(ctx, firstRuntime, args...)
}

func (n *Node) ctrOf(ctx context.Context, socket runtimeSocket, args ...string) *exec.Cmd {
	words := append([]string{"ctr", "--address=" + string(socket), "--namespace=k8s.io"}, args...)
	return n.sandbox.command(ctx, words...)
}
