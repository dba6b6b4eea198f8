package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/tools"
)

// programs says where the node's programs are.
type programs struct {
	// kubernetes is the folder of the programs from conda-forge.
	kubernetes string
	// debian is the root under which Debian's packages are unpacked.
	debian string
}

func fetchPrograms() (*programs, error) {
	kubernetes, err := tools.ControlPlane()
	if err != nil {
		return nil, err
	}
	debian, err := tools.Debian(
		"containerd",
		"runc",
		"containernetworking-plugins",
		"iptables",
		"conntrack",
		"iproute2",
		"buildah",
		"prometheus",
	)
	return &programs{kubernetes, debian}, err
}

// environment returns the sandbox's variables, which let Debian's programs run from where they are unpacked.
func (p *programs) environment() []string {
	under := func(patterns ...string) string {
		var dirs []string
		for _, pattern := range patterns {
			found, _ := filepath.Glob(filepath.Join(p.debian, pattern)) // The patterns are well formed.
			dirs = append(dirs, found...)
		}
		return strings.Join(dirs, ":")
	}
	path := []string{configDir + "/bin", p.kubernetes, under("usr/*bin", "*bin"), "/usr/sbin:/usr/bin:/sbin:/bin"}
	return []string{
		"PATH=" + strings.Join(path, ":"),
		"LD_LIBRARY_PATH=" + under("usr/lib/*-linux-gnu*", "lib/*-linux-gnu*"),
		"XTABLES_LIBDIR=" + under("usr/lib/*/xtables"),
		"TMPDIR=/" + runDir + "/tmp",
		"HOME=/" + runDir + "/tmp",
		"CONTAINERS_CONF=" + configDir + "/containers.conf",
	}
}

// link makes the iptables links that installing the package would have made, and gives the CNI plugins a fixed path.
func (p *programs) link(config string) error {
	err := errors.Join(
		os.Mkdir(filepath.Join(config, "bin"), 0o755),
		os.Symlink(filepath.Join(p.debian, "usr/lib/cni"), filepath.Join(config, "cni-plugins")),
	)
	xtables := filepath.Join(p.debian, "usr/sbin/xtables-nft-multi")
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore"} {
		err = errors.Join(err, os.Symlink(xtables, filepath.Join(config, "bin", name)))
	}
	return err
}

// startAll starts a program in the sandbox for each command line. Paths in them are relative to configDir.
func (n *Node) startAll(commands ...string) (err error) {
	for _, command := range commands {
		err = errors.Join(err, n.sandbox.start(strings.Fields(command)...))
	}
	return err
}

func (n *Node) startControlPlane(ctx context.Context) error {
	err := n.startAll(
		`containerd --config=containerd.toml`,
		`etcd --data-dir=/var/lib/etcd --unsafe-no-fsync
			--listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379`,
		`kube-apiserver --etcd-servers=http://127.0.0.1:2379
			--advertise-address=`+nodeIP+` --service-cluster-ip-range=`+serviceRange+`
			--tls-cert-file=node.crt --tls-private-key-file=node.key
			--token-auth-file=tokens.csv --authorization-mode=RBAC --allow-privileged
			--service-account-key-file=node.key --service-account-signing-key-file=node.key
			--service-account-issuer=https://kubernetes.default.svc
			--kubelet-client-certificate=node.crt --kubelet-client-key=node.key
			--kubelet-preferred-address-types=InternalIP`,
	)
	if err != nil {
		return err
	}
	err = n.await(ctx, func() error {
		return n.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	const common = " --leader-elect=false --secure-port=0 --kube-api-qps=200 --kube-api-burst=400"
	return n.startAll(
		`kube-scheduler --kubeconfig=admin.kubeconfig`+common,
		`kube-controller-manager --kubeconfig=controller-manager.kubeconfig
			--use-service-account-credentials --root-ca-file=node.crt --service-account-private-key-file=node.key
			--flex-volume-plugin-dir=/run/flex --pvclaimbinder-sync-period=1s`+common,
	)
}

func (n *Node) startNodeAgents(ctx context.Context) error {
	err := n.startAll(
		`kubelet --config=kubelet.yaml --kubeconfig=admin.kubeconfig --node-ip=`+nodeIP,
		`kube-proxy --config=kube-proxy.yaml`,
	)
	if err != nil {
		return err
	}
	return n.awaitReady(ctx, Name)
}

func (n *Node) awaitReady(ctx context.Context, name string) error {
	return n.await(ctx, func() error {
		node, err := n.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		isReady := func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}
		isTrouble := func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") }
		if !slices.ContainsFunc(node.Status.Conditions, isReady) || slices.ContainsFunc(node.Spec.Taints, isTrouble) {
			return fmt.Errorf("the node is not ready: %v %v", node.Status.Conditions, node.Spec.Taints)
		}
		return nil
	})
}

// StartPrometheus runs Debian's Prometheus, scraping the kubelet, and returns the URL at which pods reach it.
func (n *Node) StartPrometheus() (url string, err error) {
	const address = nodeIP + ":9090"
	err = n.startAll(`prometheus --config.file=prometheus.yaml --storage.tsdb.path=/var/lib/prometheus
		--web.listen-address=` + address)
	return "http://" + address, err
}
