package node

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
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

// Program reads an executable, for an image.
func Program(path string) (*fstest.MapFile, error) {
	data, err := os.ReadFile(path)
	return &fstest.MapFile{Data: data, Mode: 0o755}, err
}

func (n *Node) importBaseImages(ctx context.Context) error {
	files, err := n.busybox(ctx)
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

func (n *Node) busybox(ctx context.Context) (fstest.MapFS, error) {
	// Debian has moved it from one folder to the other.
	path := filepath.Join(n.programs.debian, "usr/bin/busybox")
	if _, err := os.Stat(path); err != nil {
		path = filepath.Join(n.programs.debian, "bin/busybox")
	}
	applets, err := exec.CommandContext(ctx, path, "--list").Output()
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{"tmp": {Mode: fs.ModeDir | fs.ModeSticky | 0o777}}
	for applet := range strings.FieldsSeq(string(applets)) {
		files["bin/"+applet] = &fstest.MapFile{Data: []byte("busybox"), Mode: fs.ModeSymlink | 0o777}
	}
	files["bin/busybox"], err = Program(path)
	return files, err
}

// Import puts an image on the node.
func (n *Node) Import(ctx context.Context, image Image) error {
	layer, err := pack(image.Files)
	if err != nil {
		return err
	}
	entrypoint, _ := json.Marshal(image.Entrypoint) // Strings always encode.
	archive, err := pack(fstest.MapFS{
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

// Tag gives an image a second name.
func (n *Node) Tag(ctx context.Context, image, name string) error {
	return tools.Run(n.ctr(ctx, "images", "tag", "--force", image, name))
}

func (n *Node) ctr(ctx context.Context, args ...string) *exec.Cmd {
	return n.sandbox.command(ctx, append([]string{"ctr", "--namespace=k8s.io"}, args...)...)
}

func pack(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	err := errors.Join(writer.AddFS(files), writer.Close())
	return packed.Bytes(), err
}
