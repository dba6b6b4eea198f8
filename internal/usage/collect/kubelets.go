package collect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// kubelets reads each node that has job pods, in a goroutine of its own, so that a dead one delays no other.
type kubelets struct {
	client   kubernetes.Interface
	http     *http.Client
	tracker  *tracker
	problems *problems
	nodes    atomic.Int64
	// parsing bounds memory. It is never held while waiting for a kubelet.
	parsing *semaphore.Weighted
}

func newKubelets(
	config *rest.Config,
	insecure bool,
	client kubernetes.Interface,
	pods *tracker,
	found *problems,
) (*kubelets, error) {
	config = rest.CopyConfig(config)
	// An HTTP/2 connection would buffer megabytes for each node.
	config.ServerName, config.NextProtos = "", []string{"http/1.1"}
	if insecure {
		config.Insecure, config.CAFile, config.CAData = true, "", nil
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	const timeout, parsers = 10 * time.Second, 2
	return &kubelets{
		client:   client,
		tracker:  pods,
		problems: found,
		parsing:  semaphore.NewWeighted(parsers),
		http: &http.Client{
			Transport: transport, Timeout: timeout,
			// A redirect would take our token with it.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// interval is short in a small fleet, since what a job does after the last reading is lost.
func (k *kubelets) interval() time.Duration {
	const perNode, shortest, longest = 20 * time.Millisecond, 5 * time.Second, 15 * time.Second
	return min(max(time.Duration(k.nodes.Load())*perNode, shortest), longest)
}

// follow returns once the node has no job pod left.
func (k *kubelets) follow(ctx context.Context, node string) {
	k.nodes.Add(1)
	defer k.nodes.Add(-1)
	subject, address := "the kubelet of node "+node, ""
	defer k.problems.set(subject, nil)
	for wait := rand.N(k.interval()); kube.Sleep(ctx, wait) && !k.tracker.release(node); {
		start := time.Now()
		var err error
		if address == "" {
			address, err = k.addressOf(ctx, node)
		}
		if err == nil {
			err = k.read(ctx, node, address)
		}
		k.problems.set(subject, err)
		if err != nil {
			address = ""
		}
		wait = max(time.Second, k.interval()-time.Since(start))
	}
}

func (k *kubelets) addressOf(ctx context.Context, name string) (string, error) {
	node, err := k.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{ResourceVersion: "0"})
	if err != nil {
		return "", err
	}
	const usualPort = 10250
	port := strconv.Itoa(int(cmp.Or(node.Status.DaemonEndpoints.KubeletEndpoint.Port, usualPort)))
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeHostName} {
		if i := slices.IndexFunc(
			node.Status.Addresses,
			func(a corev1.NodeAddress) bool { return a.Type == kind },
		); i >= 0 {
			return net.JoinHostPort(node.Status.Addresses[i].Address, port), nil
		}
	}
	return "", errors.New("the node has no address")
}

func (k *kubelets) read(ctx context.Context, node, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/metrics/cadvisor", nil)
	if err != nil {
		return err
	}
	response, err := k.http.Do(request)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf(
			"%w; have the cluster's CA sign the kubelets' certificates, or set the chart's usage.kubeletInsecureTLS",
			err,
		)
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	lines, err := wantedLines(response.Body, k.tracker.podsOn(node))
	if err == nil {
		err = k.parsing.Acquire(ctx, 1)
	}
	if err != nil {
		return err
	}
	defer k.parsing.Release(1)
	readings, err := parseReadings(lines)
	k.tracker.read(node, readings)
	return err
}
