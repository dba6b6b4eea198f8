package node

import (
	"context"
	"io/fs"
	"testing/fstest"

	"github.com/podtailor/podtailor/e2e/tools"
)

// DockerImage has Debian's Docker and git. Like Docker's own dind image, it starts the daemon unless given a command.
// The daemon listens on DockerHost.
const (
	DockerImage = "example.com/docker:20.10-dind"
	DockerHost  = "unix:///run/daemon/docker.sock"
)

// startDaemon is the image's entrypoint, which starts dockerd so that it cannot change the host. /proc/sys is made
// read-only, since the daemon would raise the kernel's limit on keys. It makes no network rules, since a build's steps
// can use the pod's network.
const startDaemon = `#!/bin/sh
set -e
busybox mount --bind /proc/sys /proc/sys
busybox mount -o remount,bind,ro /proc/sys
mkdir -p /run/daemon
exec dockerd --host=` + DockerHost + ` --bridge=none --iptables=false --ip-forward=false "$@"
`

// ImportDocker puts DockerImage on the first node.
func (n *Node) ImportDocker(ctx context.Context) error {
	root, err := tools.DebianRoot("base-files", "busybox-static", "coreutils", "dash", "docker.io", "git")
	if err != nil {
		return err
	}
	return n.Import(ctx, Image{
		Name: DockerImage, Base: root, Entrypoint: []string{"start-daemon"},
		Files: fstest.MapFS{
			"usr/local/bin/start-daemon": {Data: []byte(startDaemon), Mode: 0o755},
			"tmp":                        {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
		},
	})
}
