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
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// kubelets reads each node that has job pods, in a goroutine of its own, so that a dead one delays no other.
type kubelets struct {
	getNode  nodeGetter
	http     *http.Client
	tracker  *tracker
	problems *problems
	// nodes counts the nodes that are being followed.
	nodes atomic.Int64
	// parsing limits how many answers are parsed at once, to bound memory. It is never held while waiting for a
	// kubelet.
	parsing *semaphore.Weighted
}

func newKubelets(
	config *rest.Config,
	insecure bool,
	getNode nodeGetter,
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
	const timeout, parsers = 10 * time.Second, 2
	return &kubelets{
		getNode:  getNode,
		tracker:  pods,
		problems: found,
		parsing:  semaphore.NewWeighted(parsers),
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
	address := ""
	wait := rand.N(k.interval())
	for kube.Sleep(ctx, wait) {
		isReleased := k.tracker.release(node)
		if isReleased {
			return
		}
		start := time.Now()
		var err error
		if address == "" {
			address, err = k.lookUp(ctx, node)
		}
		if err == nil {
			err = k.read(ctx, node, address)
		}
		k.problems.set(subject, err)
		if err != nil {
			address = "" // It may have changed, so it is looked up again.
		}
		wait = max(time.Second, k.interval()-time.Since(start))
	}
}

// lookUp asks the API server where a node's kubelet listens.
func (k *kubelets) lookUp(ctx context.Context, name string) (address string, err error) {
	node, err := k.getNode(ctx, name)
	if err != nil {
		return "", err
	}
	return kubeletAddress(node)
}

// kubeletAddress returns the host and port of a node's kubelet. It prefers the node's internal IP.
func kubeletAddress(node *corev1.Node) (string, error) {
	const usualPort = 10250
	port := strconv.Itoa(int(cmp.Or(node.Status.DaemonEndpoints.KubeletEndpoint.Port, usualPort)))
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeHostName} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind {
				return net.JoinHostPort(address.Address, port), nil
			}
		}
	}
	return "", errors.New("the node has no address")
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
	lines, err := wantedLines(response.Body, k.tracker.podsOn(node))
	if err != nil {
		return err
	}
	if err := k.parsing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer k.parsing.Release(1)
	readings, err := parseReadings(lines)
	k.tracker.read(node, readings)
	return err
}
