package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// Replica is one running bin/webhook.
type Replica struct {
	*Process
	// A replica of the server has a WebhookAddress, and a collector an APIAddress and a PageAddress.
	WebhookAddress string
	APIAddress     string
	PageAddress    string
	metricsAddress string
	probeAddress   string
}

// StartReplica does the kubelet's part: it runs the binary with the Deployment's
// own arguments, as the Deployment's ServiceAccount, and keeps it in the
// Service while it is ready. Later arguments override earlier ones.
func (c *Cluster) StartReplica(ctx context.Context, binary string, extraArgs ...string) (*Replica, error) {
	r := &Replica{}
	listeners := map[string]*string{"webhook": &r.WebhookAddress}
	if err := c.startPod(ctx, kube.AppName, binary, r, listeners, extraArgs); err != nil {
		return nil, err
	}
	go r.followReadiness(c.Service)
	return r, nil
}

// StartCollector runs the usage collector, with its own Deployment's arguments and ServiceAccount.
func (c *Cluster) StartCollector(ctx context.Context, binary string, extraArgs ...string) (*Replica, error) {
	r := &Replica{}
	listeners := map[string]*string{"api": &r.APIAddress, "page": &r.PageAddress}
	err := c.startPod(ctx, kube.AppName+"-usage", binary, r, listeners, extraArgs)
	return r, err
}

// startPod runs the binary as the pod of the named Deployment. It gives each of the listeners, the metrics and the
// probes a free loopback address, unless extraArgs sets one. listeners says where to store each address, by the
// prefix of its flag.
func (c *Cluster) startPod(
	ctx context.Context,
	name, binary string,
	r *Replica,
	listeners map[string]*string,
	extraArgs []string,
) error {
	deployment, err := c.Client.AppsV1().Deployments(Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := deployment.Spec.Template.Spec
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, pod.ServiceAccountName, c.Config.Host)
	if err != nil {
		return err
	}
	args := append(slices.Clone(pod.Containers[0].Args), "--kubeconfig="+kubeconfig)
	listeners["metrics"] = &r.metricsAddress
	listeners["health-probe"] = &r.probeAddress
	for flag, address := range listeners {
		*address, err = FreeAddress()
		if err != nil {
			return err
		}
		prefix := "--" + flag + "-bind-address="
		given := slices.IndexFunc(extraArgs, func(arg string) bool { return strings.HasPrefix(arg, prefix) })
		if given >= 0 {
			_, *address, _ = strings.Cut(extraArgs[given], "=")
		}
		args = append(args, prefix+*address)
	}
	variables, err := c.secretVariables(ctx, pod.Containers[0])
	if err != nil {
		return err
	}
	r.Process, err = c.RunWith(variables, binary, append(args, extraArgs...)...)
	return err
}

// secretVariables returns those of the container's variables that come from Secrets, as NAME=value.
func (c *Cluster) secretVariables(ctx context.Context, container corev1.Container) (variables []string, _ error) {
	for _, variable := range container.Env {
		if variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil {
			continue
		}
		from := variable.ValueFrom.SecretKeyRef
		secret, err := c.Client.CoreV1().Secrets(Namespace).Get(ctx, from.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		variables = append(variables, variable.Name+"="+string(secret.Data[from.Key]))
	}
	return variables, nil
}

// followReadiness keeps the replica in the Service while it is ready, until it ends. It lags a little, as endpoints do:
// a ready replica is probed only once a second.
func (r *Replica) followReadiness(service *Balancer) {
	for {
		ready := r.Probe("/readyz") == nil
		service.Set(r.WebhookAddress, ready)
		pause := 50 * time.Millisecond
		if ready {
			pause = time.Second
		}
		select {
		case <-r.Done():
			service.Set(r.WebhookAddress, false)
			return
		case <-time.After(pause):
		}
	}
}

// AwaitReady waits until the replica is in the Service. It must not add the replica itself:
// a slow probe of followReadiness, begun earlier, would take it out again.
func (c *Cluster) AwaitReady(ctx context.Context, r *Replica) error {
	err := Await(ctx, 2*time.Minute, func() error {
		if !c.Service.has(r.WebhookAddress) {
			return errors.New("the replica is not in the Service")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", errors.Join(err, r.Probe("/readyz")), r.Log())
	}
	return nil
}

// ReportReady makes the Deployment's status count this many replicas as ready, since no kubelet is there to say so.
func (c *Cluster) ReportReady(ctx context.Context, count int32) error {
	deployments := c.Client.AppsV1().Deployments(Namespace)
	if !c.HasControllers {
		status := fmt.Appendf(nil, `{"status": {"replicas": %d, "readyReplicas": %[1]d}}`, count)
		_, err := deployments.Patch(ctx, kube.AppName, types.MergePatchType, status, metav1.PatchOptions{}, "status")
		return err
	}
	// The controller manager would overwrite the Deployment's status, so mark as ready the pods that it counts.
	running := []byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
	pods := c.Client.CoreV1().Pods(Namespace)
	return Await(ctx, time.Minute, func() error {
		list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
		for i := 0; err == nil && i < min(int(count), len(list.Items)); i++ {
			name := list.Items[i].Name
			_, err = pods.Patch(ctx, name, types.StrategicMergePatchType, running, metav1.PatchOptions{}, "status")
		}
		deployment, unread := deployments.Get(ctx, kube.AppName, metav1.GetOptions{})
		err = errors.Join(err, unread)
		if err == nil && deployment.Status.ReadyReplicas != count {
			err = fmt.Errorf("%d replicas count as ready", deployment.Status.ReadyReplicas)
		}
		return err
	})
}

// ServiceAccountKubeconfig writes a kubeconfig for a ServiceAccount of podtailor's namespace, and returns its path.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, name, host string) (string, error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))},
	}
	token, err := c.Client.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(c.Dir, name)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	err = WriteKubeconfig(path, host, c.Config.CAData, token.Status.Token)
	return path, err
}

// Probe returns nil if /healthz or /readyz passes.
func (r *Replica) Probe(path string) error {
	_, err := get(r.probeAddress, path)
	return err
}

// Metrics returns the text that the replica serves at /metrics.
func (r *Replica) Metrics() (string, error) { return get(r.metricsAddress, "/metrics") }

// Page returns what a collector serves at that path of its port for jobs' pages.
func (r *Replica) Page(path string) (string, error) { return get(r.PageAddress, path) }

func get(address, path string) (string, error) {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get("http://" + address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}
