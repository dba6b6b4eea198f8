package node

import (
	"context"
	"path/filepath"
)

// The second node has a kubelet, a containerd, a bridge and disks of its own. config/second/start.sh sets them up.
const (
	// SecondName is the name of its Node.
	SecondName = "ci-node-2"
	// SecondPool is the value of its label and of its NoSchedule taint, which both have the key "pool".
	SecondPool = "second"

	secondIP = "10.200.0.2"
	// secondRoot holds the folders that it has in place of the first node's.
	secondRoot = "/" + runDir + "/second"
)

// StartSecond adds the second node. It has only the base images.
func (n *Node) StartSecond(ctx context.Context) error {
	err := n.startAll(`unshare --mount --propagation=slave sh second/start.sh ` + secondRoot + ` ` + secondIP + `
		--hostname-override=` + SecondName + ` --node-labels=pool=` + SecondPool + `
		--register-with-taints=pool=` + SecondPool + `:NoSchedule`)
	if err != nil {
		return err
	}
	if err := n.importBaseImagesInto(ctx, secondRuntime); err != nil {
		return err
	}
	return n.awaitReady(ctx, SecondName)
}

// HostPath returns where the test finds a path under /var/lib of either node.
func (n *Node) HostPath(nodeName, path string) string {
	if nodeName == SecondName {
		return filepath.Join(n.Dir, secondRoot, path)
	}
	return filepath.Join(n.Dir, path)
}
