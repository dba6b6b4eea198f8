// Package node runs a cluster in which containers really start: a control plane, a kubelet, containerd,
// runc, a bridge network and kube-proxy. A second node, a provisioner and Docker can be added.
//
// All of it lives in namespaces of its own, with no network link to the host.
// The only way in is a loopback port that is forwarded to the API server.
package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
)

// Name is the name of the first Node.
const Name = "ci-node"

// patience bounds each wait for the node. It is no measure of speed.
const patience = 3 * time.Minute

// Node is a running cluster, of one node at first.
type Node struct {
	// Cluster gives an admin's access to the API server. It is only connected, and has no control plane of its own.
	cluster.Cluster
	programs *programs
	sandbox  *sandbox
}

// Unavailable says why this machine cannot run the node, or returns nil if it can.
func Unavailable() error {
	if err := canIsolate(); err != nil {
		return err
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("it takes containerd from Debian's packages, and there is no apt-get")
	}
	dir, err := tools.ControlPlane()
	if errors.Is(err, tools.ErrNoConda) {
		return fmt.Errorf("it takes the kubelet from conda-forge, and %w", err)
	}
	// A failed download is no reason to leave the node out: Start reports it.
	if _, missing := os.Stat(filepath.Join(dir, "kubelet")); err == nil && missing != nil {
		return fmt.Errorf("there is no kubelet in %s", dir)
	}
	return nil
}

// Start returns once the node is ready to run pods. On failure it leaves nothing behind.
func Start(ctx context.Context) (_ *Node, err error) {
	n := &Node{}
	n.programs, err = fetchPrograms()
	if err != nil {
		return nil, err
	}
	n.sandbox, err = startSandbox(n.programs.environment())
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, errors.New(n.LogTails()), n.Stop())
		}
	}()
	n.Dir = n.sandbox.dir
	steps := []func(context.Context) error{
		n.writeConfiguration,
		n.startControlPlane,
		n.importBaseImages,
		n.startNodeAgents,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// Stop ends every process, and removes the node's mounts, links, cgroups and files.
func (n *Node) Stop() error { return n.sandbox.stop() }

// Binary returns the path of one of Kubernetes' programs, such as kubectl.
func (n *Node) Binary(name string) string { return filepath.Join(n.programs.kubernetes, name) }

// await polls until check returns nil. It gives up early if one of the node's programs has ended.
func (n *Node) await(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(n.sandbox.alive, cancel)
	defer stopWatching()
	return cluster.Await(ctx, patience, check)
}

// AwaitEnd waits for a pod to succeed or fail, and returns it as it ended.
func (n *Node) AwaitEnd(ctx context.Context, namespace, name string) (pod *corev1.Pod, err error) {
	err = n.await(ctx, func() error {
		pod, err = n.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			return fmt.Errorf("pod %s has not ended: %v", name, &pod.Status)
		}
		return err
	})
	return pod, err
}

// Output returns what a container has printed.
func (n *Node) Output(ctx context.Context, pod *corev1.Pod, container string) (string, error) {
	options := &corev1.PodLogOptions{Container: container}
	text, err := n.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
	return string(text), err
}

// LogTails returns the end of each program's log, to explain a failure.
func (n *Node) LogTails() string {
	const tail = 1500
	paths, _ := filepath.Glob(filepath.Join(n.sandbox.dir, logDir, "*.log")) // The pattern is well formed.
	var all strings.Builder
	for _, path := range paths {
		text, _ := os.ReadFile(path) // After Stop there is none.
		fmt.Fprintf(&all, "--- the end of %s\n%s", filepath.Base(path), text[max(0, len(text)-tail):])
	}
	return all.String()
}
