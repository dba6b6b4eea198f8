// Package cluster runs a real control plane on loopback, with podtailor in
// front of it, for the tests, the demo and the benchmark. There is no kubelet.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/podtailor/podtailor/e2e/tools"
)

// Options vary the control plane.
type Options struct {
	// APIServerOnly leaves out the controller manager and the scheduler.
	APIServerOnly bool
	// APIServerFlags are added to the API server's, without dashes.
	APIServerFlags map[string]string
}

// Cluster is a running control plane.
type Cluster struct {
	Config *rest.Config
	Client kubernetes.Interface
	// Objects is a client for any kind.
	Objects    client.Client
	Kubeconfig string
	// Dir is a scratch folder that goes when the cluster stops.
	Dir string
	// HasControllers is set if the controller manager and the scheduler run.
	HasControllers bool
	// Service stands in for podtailor's Service.
	Service *Balancer

	env      *envtest.Environment
	binaries string

	mu        sync.Mutex
	processes []*Process
	isStopped bool
}

// controllers are those that the controller manager runs. The node lifecycle controller is left out, since it would
// taint nodes that have no kubelet.
var controllers = []string{
	"ephemeral-volume",
	"garbage-collector",
	"persistentvolume-binder",
	"persistentvolumeclaim-protection",
	"persistentvolume-protection",
	"serviceaccount",
	"resourcequota",
	"namespace",
	"job",
	"deployment",
	"replicaset",
	"statefulset",
	"daemonset",
	"root-ca-certificate-publisher",
}

func init() { ctrllog.SetLogger(logr.Discard()) }

// Start starts a control plane. On failure it leaves nothing running.
func Start(ctx context.Context, options Options) (_ *Cluster, err error) {
	c := &Cluster{
		env: &envtest.Environment{
			UseExistingCluster:       new(false),
			ControlPlaneStartTimeout: 3 * time.Minute,
			ControlPlaneStopTimeout:  time.Minute,
		},
	}
	c.Dir, err = os.MkdirTemp("", "podtailor-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()
	err = c.configure(options)
	if err != nil {
		return nil, err
	}
	c.Config, err = c.env.Start()
	if err != nil {
		return nil, fmt.Errorf("starting etcd and kube-apiserver: %w", err)
	}
	c.binaries = filepath.Dir(c.env.ControlPlane.APIServer.Path)
	c.Kubeconfig = filepath.Join(c.Dir, "kubeconfig")
	err = c.Connect(c.Config)
	if err != nil {
		return nil, err
	}
	c.Service, err = NewBalancer()
	if err != nil {
		return nil, err
	}
	err = os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600)
	if err == nil && !options.APIServerOnly {
		err = c.startControllers()
	}
	if err == nil {
		err = c.guardServices(ctx)
	}
	return c, err
}

func (c *Cluster) configure(options Options) error {
	dir, err := tools.ControlPlane()
	if errors.Is(err, tools.ErrNoConda) {
		dir = filepath.Join(tools.CacheDir(), "envtest")
		c.env.DownloadBinaryAssets = true
		c.env.DownloadBinaryAssetsVersion = "v" + tools.KubernetesVersion() + ".0"
	} else if err != nil {
		return err
	}
	c.env.BinaryAssetsDirectory = dir

	server := c.env.ControlPlane.GetAPIServer()
	// A folder of our own keeps the certificates across a restart.
	server.CertDir = c.Dir
	flags := server.Configure()
	// ServiceAccount admission, which envtest turns off, decides whether a pod has volumes at all.
	flags.Disable("disable-admission-plugins")
	flags.Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s")
	for name, value := range options.APIServerFlags {
		flags.Set(name, value)
	}
	return nil
}

func (c *Cluster) startControllers() error {
	_, noScheduler := exec.LookPath(c.Binary("kube-scheduler"))
	_, noManager := exec.LookPath(c.Binary("kube-controller-manager"))
	c.HasControllers = noScheduler == nil && noManager == nil
	if !c.HasControllers {
		if tools.InCI() {
			return fmt.Errorf(
				"%s lacks kube-scheduler or kube-controller-manager, and with CI=true no step may be left out; install micromamba",
				c.binaries,
			)
		}
		return nil
	}
	common := []string{
		"--kubeconfig=" + c.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=200",
		"--kube-api-burst=400",
	}
	if _, err := c.Run(c.Binary("kube-scheduler"), common...); err != nil {
		return err
	}
	managerFlags := []string{
		"--use-service-account-credentials",
		"--flex-volume-plugin-dir=" + filepath.Join(c.Dir, "flex"),
		"--pvclaimbinder-sync-period=1s",
		"--controllers=" + strings.Join(controllers, "-controller,") + "-controller",
	}
	_, err := c.Run(c.Binary("kube-controller-manager"), append(common, managerFlags...)...)
	return err
}

// Binary returns the path of one of the control plane's programs, such as kubectl.
func (c *Cluster) Binary(name string) string { return filepath.Join(c.binaries, name) }

// RestartAPIServer stops the API server, calls whileDown, and starts it again on the same port.
func (c *Cluster) RestartAPIServer(whileDown func()) error {
	server := c.env.ControlPlane.GetAPIServer()
	if err := server.Stop(); err != nil {
		return err
	}
	whileDown()
	return c.unlessStopped(server.Start)
}

// unlessStopped calls start under the lock, unless the cluster has been stopped. This keeps a test that is still
// running after Ctrl-C from starting a process that nothing would end.
func (c *Cluster) unlessStopped(start func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isStopped {
		return errors.New("the cluster has been stopped")
	}
	return start()
}

// Stop ends every process and removes Dir. A second call waits for the first, and does nothing.
func (c *Cluster) Stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isStopped {
		return nil
	}
	c.isStopped = true
	for _, p := range c.processes {
		p.End(os.Kill)
	}
	if c.Service != nil {
		c.Service.Close()
	}
	var err error
	if c.Config != nil {
		err = c.env.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.Dir))
}

// Await polls until check returns nil. If patience runs out or ctx ends first, it reports check's last error.
func Await(ctx context.Context, patience time.Duration, check func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("gave up waiting: %w", errors.Join(ctx.Err(), last))
	}
	return nil
}
