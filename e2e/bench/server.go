package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/tools"
)

// server is a webhook's process, and a client that calls it as the API server does.
type server struct {
	*cluster.Process
	address string
	client  *http.Client
}

// trusting returns a client that verifies a webhook's certificate against the bundle.
func trusting(bundle []byte) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: serviceName}, MaxIdleConnsPerHost: clients,
	}}
}

// startPodtailor runs bin/webhook as shipped, and waits until it is ready.
func startPodtailor(ctx context.Context, c *cluster.Cluster, args ...string) (*server, *cluster.Replica, error) {
	replica, err := c.StartReplica(ctx, tools.Path("bin", "webhook"), args...)
	if err == nil {
		err = c.AwaitReady(ctx, replica)
	}
	if err != nil {
		return nil, nil, err
	}
	configurations := c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := configurations.Get(ctx, podtailor, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	bundle := configuration.Webhooks[0].ClientConfig.CABundle
	return &server{Process: replica.Process, address: replica.WebhookAddress, client: trusting(bundle)}, replica, nil
}

func (s *server) post(ctx context.Context, path string, review []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+s.address+path, bytes.NewReader(review))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// admit replays both of a pod's reviews.
func (s *server) admit(ctx context.Context, pod *sample) error {
	for _, path := range []string{mutatePath, validatePath} {
		answer, err := s.post(ctx, path, pod.reviews[path])
		if err != nil {
			return err
		}
		isAllowed := bytes.Contains(answer, []byte(`"allowed":true`))
		if !isAllowed || path == mutatePath && !bytes.Contains(answer, []byte(`"patch"`)) {
			return fmt.Errorf("%s answered %.300s", path, answer)
		}
	}
	return nil
}

// cpuPerPod admits the pod count times, and returns the process's mean CPU time for each, in microseconds.
func (s *server) cpuPerPod(ctx context.Context, pod *sample, count int) (float64, error) {
	before, err := s.cpuTime()
	if err == nil {
		err = repeat(1, count, func(int) error { return s.admit(ctx, pod) })
	}
	after, afterErr := s.cpuTime()
	return float64((after - before).Microseconds()) / float64(count), errors.Join(err, afterErr)
}

// cpuTime returns the CPU time that the process has used. It sums the scheduler's own count for each thread, which is
// exact, unlike the ticks of /proc/PID/stat.
func (s *server) cpuTime() (total time.Duration, err error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.Pid))
	for _, thread := range threads {
		var nanoseconds int64
		text, readErr := os.ReadFile(thread)
		_, scanErr := fmt.Sscan(string(text), &nanoseconds)
		total += time.Duration(nanoseconds)
		err = errors.Join(err, readErr, scanErr)
	}
	if total == 0 {
		err = errors.Join(err, errors.New("/proc gives no CPU time here"))
	}
	return total, err
}

// peakMemory returns the most resident memory that the process has had, in MiB. That includes its code.
func (s *server) peakMemory() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(err, errors.New("/proc gives no peak memory here"))
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes / 1024, err
}
