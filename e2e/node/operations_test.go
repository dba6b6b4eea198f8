package node_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
)

func TestTheREADMEsInstallPassesDoctorWhenTypedInOneGo(t *testing.T) {
	e := alone(t)
	e.restoreAfterwards()
	_, err := e.Helm(t.Context(), "uninstall", "podtailor", "--wait")
	require.NoError(t, err)
	require.NoError(t, e.Client.CoreV1().Secrets(cluster.Namespace).Delete(t.Context(), "podtailor-ca", metav1.DeleteOptions{}))
	e.eventually(func(c *assert.CollectT) { assert.Empty(c, e.replicas()) })

	// The image is on the node already, under the README's own name.
	install := regexp.MustCompile(`(?s)\nmake image IMAGE=(\S+) [^\n]*\n(helm install .*?podtailor doctor)\n`).FindStringSubmatch(string(testkit.Read(t, "README.md")))
	require.NotNil(t, install)
	require.Equal(t, node.Repository+":"+node.Tag, install[1])
	require.NoError(t, buildCLI())
	shell := exec.Command("sh", "-ec", install[2])
	shell.Dir = tools.Path()
	shell.Env = append(e.Environment(), "PATH="+strings.Join([]string{tools.Path("bin"), filepath.Dir(testkit.Tool(t, "helm")), e.Binary(""), os.Getenv("PATH")}, ":"))
	output, err := shell.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Contains(t, string(output), "ok       install: 2 replicas are ready")
	assert.Contains(t, string(output), `ok       dry run: a pod with profile "default"`)
}

// load is steady creation of pods. A gate keeps them off the node, which has no room for so many.
type load struct {
	e       *env
	created atomic.Int64
	stop    context.CancelFunc
	done    sync.WaitGroup
	// failures may be read once done.
	failures error
}

func (e *env) startLoad() *load {
	e.profile("default_mem_limit: 64Mi")
	template := e.pod("{schedulingGates: [{name: example.com/hold}], containers: [{name: job, image: $IMAGE}]}")
	ctx, stop := context.WithTimeout(e.t.Context(), 2*patience)
	l := &load{e: e, stop: stop}
	e.t.Cleanup(l.done.Wait)
	l.done.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			// With no retries, a "could not decide" is a failure too.
			pod := &corev1.Pod{}
			err := e.Client.CoreV1().RESTClient().Post().Namespace(e.ns).Resource("pods").Body(template).MaxRetries(0).Do(e.t.Context()).Into(pod)
			if l.failures = errors.Join(l.failures, err); err == nil {
				assert.Equal(e.t, "-/- 64Mi/64Mi", testkit.AllSlots(pod)["job"])
				assert.NoError(e.t, e.Objects.Delete(e.t.Context(), pod))
				l.created.Add(1)
			}
		}, 50*time.Millisecond)
	})
	l.awaitProgress()
	return l
}

func (l *load) awaitProgress() {
	l.e.t.Helper()
	goal := l.created.Load() + 20
	l.e.eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, l.created.Load(), goal) })
}

func (l *load) requireNoFailure() {
	l.e.t.Helper()
	l.awaitProgress()
	l.stop()
	l.done.Wait()
	l.e.t.Logf("%d pods created", l.created.Load())
	require.NoError(l.e.t, l.failures)
}

func TestARollingUpgradeFailsNoCreate(t *testing.T) {
	e := alone(t)
	require.NoError(t, e.Tag(t.Context(), node.Repository+":"+node.Tag, node.Repository+":next"))
	load := e.startLoad()
	e.release("image: {tag: next}")
	e.eventually(func(c *assert.CollectT) {
		replicas := e.replicas()
		require.Len(c, replicas, 2)
		for _, replica := range replicas {
			assert.Equal(c, node.Repository+":next", replica.Spec.Containers[0].Image)
		}
	})
	load.requireNoFailure()
}

func TestReplacingTheCAFailsNoCreate(t *testing.T) {
	e := alone(t)
	// An old CA stays trusted for a quarter of this, and not for ten minutes.
	e.release("certificates: {caLifetime: 80s}")
	e.eventually(func(c *assert.CollectT) { assert.Len(c, e.replicas(), 2) })
	old := &corev1.Secret{}
	require.NoError(t, e.get(cluster.Namespace, "podtailor-ca", old))

	load := e.startLoad()
	require.NoError(t, e.Objects.Delete(t.Context(), old))
	// With each new bundle the API server makes new connections, so the creates after this prove the new certificates.
	e.eventually(func(c *assert.CollectT) {
		mutating, validating := &registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}
		require.NoError(c, errors.Join(e.get("", "podtailor", mutating), e.get("", "podtailor", validating)))
		for _, bundle := range [][]byte{mutating.Webhooks[0].ClientConfig.CABundle, validating.Webhooks[0].ClientConfig.CABundle} {
			assert.False(c, bytes.Contains(bundle, old.Data[corev1.TLSCertKey]), "the old CA is dropped")
		}
	})
	load.requireNoFailure()
}
