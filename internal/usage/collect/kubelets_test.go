package collect

import (
	"context"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/internal/testkit"
)

func TestAKubeletsAddress(t *testing.T) {
	const internal, external = "{type: InternalIP, address: 192.0.2.1}", "{type: ExternalIP, address: 192.0.2.2}"
	const hostname, ipv6 = "{type: Hostname, address: node}", `{type: InternalIP, address: "2001:db8::1"}`
	const ownPort = ", daemonEndpoints: {kubeletEndpoint: {Port: 99}}"
	for name, c := range map[string]struct{ addresses, more, want string }{
		"the internal IP comes first":  {hostname + "," + external + "," + internal, "", "192.0.2.1:10250"},
		"then the external one":        {hostname + "," + external, "", "192.0.2.2:10250"},
		"then the host's name":         {hostname, "", "node:10250"},
		"the node's own port is used":  {internal, ownPort, "192.0.2.1:99"},
		"an IPv6 address has brackets": {ipv6, "", "[2001:db8::1]:10250"},
	} {
		t.Run(name, func(t *testing.T) {
			node := testkit.Object[corev1.Node](t, "status: {addresses: ["+c.addresses+"]"+c.more+"}")
			assert.Equal(t, c.want, kubeletAddress(node))
		})
	}
	assert.Empty(t, kubeletAddress(&corev1.Node{}))
}

func TestALargerFleetIsReadLessOften(t *testing.T) {
	for nodes, want := range map[int64]time.Duration{1: 5 * time.Second, 500: 10 * time.Second, 5000: 15 * time.Second} {
		var k kubelets
		k.nodes.Store(nodes)
		assert.Equal(t, want, k.interval(), "with %d nodes", nodes)
	}
}

func TestReadingAKubelet(t *testing.T) {
	answer := func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/metrics/cadvisor", r.URL.Path)
		assert.Equal(t, "Bearer test-token", r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, sample(rssSeries, "abc", 900, 30))
	}
	redirect := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) }
	garble := func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, rssSeries+`{container="main",pod="job"} lots`+"\n")
	}
	flood := func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat(sample(rssSeries, "abc", 900, 30), maxWanted/80))
	}
	for name, c := range map[string]struct {
		kubelet               http.HandlerFunc
		isTrusted, isInsecure bool
		peak                  int64
		err                   string
	}{
		"a trusted kubelet measures the run":     {kubelet: answer, isTrusted: true, peak: 900},
		"an unknown certificate names a remedy":  {kubelet: answer, err: "set the chart's usage.kubeletInsecureTLS"},
		"and that remedy works":                  {kubelet: answer, isInsecure: true, peak: 900},
		"a redirect is not followed":             {kubelet: redirect, isTrusted: true, err: "it answers with status 302"},
		"an answer that is too large is refused": {kubelet: flood, isTrusted: true, err: "passes the limit of 8 MiB"},
		"an answer that does not parse says why": {kubelet: garble, isTrusted: true, err: `got "lots"`},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewTLSServer(c.kubelet)
			defer server.Close()
			config := &rest.Config{BearerToken: "test-token"}
			if c.isTrusted {
				config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			}
			f := newFleet(t)
			f.see(corev1.PodRunning, running, false)
			k, err := newKubelets(config, c.isInsecure, nil, f.tracker, newProblems())
			require.NoError(t, err)

			err = k.read(t.Context(), "n", server.Listener.Addr().String())
			if c.err == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.err)
			}
			assert.Equal(t, c.peak, f.onlyRun().MemPeak)
		})
	}
}

// inMemory answers requests with no socket, so that a test can run on synctest's clock.
type inMemory http.HandlerFunc

func (handle inMemory) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handle(recorder, request)
	return recorder.Result(), nil
}

func TestANodeIsFollowedThroughAFailureUntilItsLastPodEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, found := newFleet(t), newProblems()
		f.see(corev1.PodRunning, running, false)
		addressOf := func(string) (string, error) { return "127.0.0.1:10250", nil }
		k, err := newKubelets(&rest.Config{}, false, addressOf, f.tracker, found)
		require.NoError(t, err)

		// The kubelet fails once, and the pod ends during the fourth request.
		var problemsSeen []string
		var times []time.Time
		k.http.Transport = inMemory(func(w http.ResponseWriter, _ *http.Request) {
			problemsSeen = append(problemsSeen, found.summary())
			times = append(times, time.Now())
			switch len(times) {
			case 1:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 4:
				f.see(corev1.PodSucceeded, endedAs("Completed"), false)
			default:
				_, _ = io.WriteString(w, sample(rssSeries, "abc", 900, 30))
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		k.follow(ctx, "n")

		const failure = "cannot use the kubelet of node n: it answers with status 503"
		require.Equal(t, []string{"", failure, "", ""}, problemsSeen)
		assert.Equal(t, 15*time.Second, times[3].Sub(times[0]))
		assert.EqualValues(t, 900, f.onlyRun().MemPeak)
	})
}
