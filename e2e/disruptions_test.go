package e2e_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
)

// The tests under load do not run in parallel: starved of CPU, any server would time out.
func TestDisruptionsUnderLoad(t *testing.T) {
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", steadyValues)
	e.serve(2)

	e.run("a rolling restart fails no create", func(t *testing.T, e *env) {
		load := e.startLoad()
		for _, old := range e.replicas[:2] {
			e.serve(1)
			require.NoError(t, old.Signal(syscall.SIGTERM))
			e.eventually(func(c *assert.CollectT) { assert.ErrorContains(c, old.Probe("/readyz"), "500") })
			assert.True(
				t,
				e.post(old, "/validate-pods", `{"request": {"uid": "x", "operation": "DELETE"}}`).Allowed,
				"it takes new connections while it drains",
			)
			<-old.Done()
		}
		require.NoError(t, load.finish())
	})

	e.run("a stream of edits fails no create", func(t *testing.T, e *env) {
		load := e.startLoad()
		for i := range 60 {
			require.NoError(
				t,
				e.patch(
					configMap("podtailor-profiles", ""),
					fmt.Sprintf(
						`{"data": {"profiles.yaml": "{name: steady, default_mem_limit: 1Gi, max_mem: %dGi}"}}`,
						9-i%8,
					),
				),
			)
			load.awaitMore(1)
		}
		require.NoError(t, load.finish())
	})

	e.run("a replica that cannot list profiles is not ready, and admits nothing", func(t *testing.T, e *env) {
		release := make(chan struct{})
		kubeconfig := e.slowAPIServer(func(r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/configmaps") {
				select {
				case <-release:
				case <-r.Context().Done():
				}
			}
		})
		load := e.startLoad()
		slow, err := e.StartReplica(t.Context(), filepath.Join(binaries, "webhook"), "--kubeconfig="+kubeconfig)
		require.NoError(t, err)
		defer slow.End(os.Kill)
		e.eventually(func(c *assert.CollectT) {
			_, err := e.served(slow)
			assert.NoError(c, err)
		})
		review := `{"request": {"uid": "x", "operation": "CREATE", "namespace": "ci", "object": ` + toJSON(
			t,
			e.pod("steady", ""),
		) + `}}`
		for _, path := range []string{"/mutate-pods", "/validate-pods"} {
			status := e.post(slow, path, review).Result
			assert.EqualValues(t, http.StatusServiceUnavailable, status.Code)
			assert.Equal(t, &metav1.StatusDetails{RetryAfterSeconds: 2}, status.Details)
		}
		require.NoError(t, slow.Probe("/healthz"))
		require.Error(t, slow.Probe("/readyz"))
		close(release)
		require.NoError(t, e.AwaitReady(t.Context(), slow))
		assert.NotEmpty(t, e.post(slow, "/mutate-pods", review).Patch)
		require.NoError(t, load.finish())
	})

	// These two may fail creates. The load itself checks that none is admitted wrongly, and that they recover.
	e.run("a killed replica", func(t *testing.T, e *env) {
		load := e.startLoad()
		e.replicas[2].End(os.Kill)
		t.Log(load.finish())
	})

	e.run("an API server that is away for longer than the lease", func(t *testing.T, e *env) {
		load := e.startLoad()
		e.eventually(func(c *assert.CollectT) { assert.Contains(c, e.replicas[3].Log(), `"msg":"leading"`) })
		require.NoError(t, e.RestartAPIServer(func() {
			e.eventually(
				func(c *assert.CollectT) { assert.Contains(c, e.replicas[3].Log(), `"msg":"no longer leading"`) },
			)
		}))
		load.awaitProgress()
		assert.Error(t, load.finish())
		assert.False(t, isClosed(e.replicas[3].Done()), "losing the lease must not end the server")
		profile := e.profile("max_mem: 1Gi")
		e.admitted(e.pod(profile, ""))
		e.awaitRecords(profile, 1)
		e.putProfile(profile, "max_mem: 512Mi")
		assert.Equal(t, "-/- 0/512Mi", testkit.AllSlots(e.admitted(e.pod(profile, "")))["job"], "the watch is back")
	})
}

// slowAPIServer returns a kubeconfig whose requests first pass through delay.
func (e *env) slowAPIServer(delay func(*http.Request)) string {
	e.t.Helper()
	target, err := url.Parse(e.Config.Host)
	require.NoError(e.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(e.Config)
	require.NoError(e.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		delay(r)
		proxy.ServeHTTP(w, r)
	}))
	e.t.Cleanup(server.Close)
	path := filepath.Join(e.t.TempDir(), "kubeconfig")
	require.NoError(e.t, os.WriteFile(path, fmt.Appendf(
		nil,
		"{apiVersion: v1, kind: Config, current-context: x, contexts: [{name: x, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}",
		server.URL,
	), 0o600))
	return path
}
