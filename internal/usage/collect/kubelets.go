package collect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// kubelets reads each node that has job pods, in a goroutine of its own, so that a dead one delays no other.
type kubelets struct {
	// addressOf returns the host and port of a node's kubelet.
	addressOf func(node string) (string, error)
	http      *http.Client
	tracker   *tracker
	problems  *problems
	// nodes counts the nodes that are being followed.
	nodes atomic.Int64
}

func newKubelets(
	config *rest.Config,
	insecure bool,
	addressOf func(node string) (string, error),
	pods *tracker,
	found *problems,
) (*kubelets, error) {
	config = rest.CopyConfig(config)
	config.ServerName = ""
	// An HTTP/2 connection would buffer megabytes for each node.
	config.NextProtos = []string{"http/1.1"}
	if insecure {
		config.Insecure = true
		config.CAFile, config.CAData = "", nil
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	const timeout = 10 * time.Second
	return &kubelets{
		addressOf: addressOf,
		tracker:   pods,
		problems:  found,
		http: &http.Client{
			Transport: transport,
			Timeout:   timeout,
			// A redirect would take our token with it.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// interval returns the time between two readings of a node. It is short in a small fleet, since what a job does after
// the last reading is lost.
func (k *kubelets) interval() time.Duration {
	const perNode, shortest, longest = 20 * time.Millisecond, 5 * time.Second, 15 * time.Second
	return min(max(time.Duration(k.nodes.Load())*perNode, shortest), longest)
}

// follow reads a node's kubelet at intervals, until the node has no job pod left or ctx ends.
func (k *kubelets) follow(ctx context.Context, node string) {
	k.nodes.Add(1)
	defer k.nodes.Add(-1)
	subject := "the kubelet of node " + node
	defer k.problems.set(subject, nil)
	wait := rand.N(k.interval())
	for kube.Sleep(ctx, wait) {
		isReleased := k.tracker.release(node)
		if isReleased {
			return
		}
		start := time.Now()
		address, err := k.addressOf(node)
		if err == nil {
			err = k.read(ctx, node, address)
		}
		k.problems.set(subject, err)
		wait = max(time.Second, k.interval()-time.Since(start))
	}
}

// read fetches cAdvisor's series from a kubelet once, and gives the readings to the tracker.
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
	readings, err := readingsIn(response.Body, k.tracker.containersOn(node))
	k.tracker.read(node, readings)
	return err
}
