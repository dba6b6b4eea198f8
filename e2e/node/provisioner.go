package node

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"testing/fstest"

	"github.com/podtailor/podtailor/e2e/tools"
)

// ProvisionedClass is the StorageClass whose volumes are made on demand, on the node of their first pod.
const ProvisionedClass = "local-path"

const provisionerImage = "example.com/local-path-provisioner:1"

// provisionerSettings make each volume like a new ext4 disk: only root can write to it, and it holds lost+found.
// The volumes are of the kind local, since the default kind, hostPath, ignores fsGroup.
const provisionerSettings = `
apiVersion: v1
kind: ConfigMap
metadata: {name: local-path-config, namespace: local-path-storage}
data:
  config.json: '{"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/var/lib/local-path"]}]}'
  setup: mkdir -p -m 755 "$VOL_DIR" && mkdir -p -m 700 "$VOL_DIR/lost+found"
  teardown: rm -rf "$VOL_DIR"
  helperPod.yaml: '{apiVersion: v1, kind: Pod, metadata: {name: helper}, spec: {containers: [{name: helper, image: "` + RootImage + `"}]}}'
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: ` + ProvisionedClass + `, annotations: {defaultVolumeType: local}}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
`

var (
	upstreamImage = regexp.MustCompile(`\S+/local-path-provisioner:\S+`)
	// The provisioner's own manifest ends with the two objects that provisionerSettings replace.
	upstreamSettings = regexp.MustCompile(`(?s)apiVersion: storage\.k8s\.io/v1\nkind: StorageClass.*`)
)

// InstallProvisioner builds local-path-provisioner, and runs it from its own manifest.
func (n *Node) InstallProvisioner(ctx context.Context) error {
	const module = tools.ToolModule("localpath")
	const name = "local-path-provisioner"
	built := filepath.Join(tools.CacheDir(), string(module))
	if err := module.Build(built); err != nil {
		return err
	}
	program, err := tools.Program(filepath.Join(built, name))
	if err != nil {
		return err
	}
	if err := n.Import(ctx, Image{Name: provisionerImage, Files: fstest.MapFS{"bin/" + name: program}}); err != nil {
		return err
	}
	source, err := module.Source("github.com/rancher/" + name)
	if err != nil {
		return err
	}
	manifest, err := os.ReadFile(filepath.Join(source, "deploy", "local-path-storage.yaml"))
	if err != nil {
		return err
	}
	text := upstreamImage.ReplaceAllLiteralString(string(manifest), provisionerImage)
	return n.Apply(ctx, upstreamSettings.ReplaceAllLiteralString(text, provisionerSettings))
}
