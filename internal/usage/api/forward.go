package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// Forward opens a port-forward to the collector in the namespace, which lasts until ctx ends.
func Forward(ctx context.Context, config *rest.Config, client kubernetes.Interface, namespace string) (Client, error) {
	pod, err := runningCollector(ctx, client, namespace)
	if err != nil {
		return Client{}, err
	}
	address := client.CoreV1().
		RESTClient().
		Post().
		Namespace(namespace).
		Resource("pods").
		Name(pod.Name).
		SubResource("portforward").
		URL()
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return Client{}, err
	}
	// As kubectl does, try WebSockets first: some proxies pass only those, and old API servers only SPDY.
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialer(address, config)
	if err != nil {
		return Client{}, err
	}
	overSPDY := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	dialer := portforward.NewFallbackDialer(overWebSocket, overSPDY, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})

	ready, failed := make(chan struct{}), make(chan error, 1)
	ports := []string{"0:" + portOf(pod)}
	forwarder, err := portforward.NewOnAddresses(
		dialer,
		[]string{"127.0.0.1"},
		ports,
		ctx.Done(),
		ready,
		io.Discard,
		io.Discard,
	)
	if err != nil {
		return Client{}, err
	}
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case err := <-failed:
		return Client{}, fmt.Errorf("the port-forward to pod %s failed: %w", pod.Name, cmp.Or(err, ctx.Err()))
	case <-ready:
	}
	forwarded, err := forwarder.GetPorts()
	if err != nil {
		return Client{}, err
	}
	return Client{fmt.Sprintf("http://127.0.0.1:%d", forwarded[0].Local)}, nil
}

func runningCollector(ctx context.Context, client kubernetes.Interface, namespace string) (*corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + kube.CollectorName}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	isRunning := func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	}
	if i := slices.IndexFunc(pods.Items, isRunning); i >= 0 {
		return &pods.Items[i], nil
	}
	return nil, errors.New("no collector's pod is running in namespace " + namespace)
}

// portOf returns the port on which the collector's pod serves the API.
func portOf(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		for _, argument := range container.Args {
			if strings.HasPrefix(argument, "--api-bind-address=") {
				return argument[strings.LastIndex(argument, ":")+1:]
			}
		}
	}
	return strconv.Itoa(Port)
}
