package node_test

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
)

func TestTheREADMEsInstallPassesDoctorWhenTypedInOneGo(t *testing.T) {
	e := alone(t)
	// The image is on the node already, under the README's own name.
	install := regexp.MustCompile(`(?s)\nmake image IMAGE=(\S+) [^\n]*\n(helm install .*?podtailor doctor)\n`).
		FindStringSubmatch(string(testkit.Read(t, "README.md")))
	require.NotNil(t, install)
	require.Equal(t, node.Repository+":"+e.version(), install[1])
	require.NoError(t, buildCLI())
	e.restoreAfterwards()
	e.uninstall()
	output := e.shell(tools.Path(), tools.Path("bin"), install[2])
	assert.Contains(t, output, "ok       install: 2 replicas are ready")
	assert.Contains(t, output, `ok       dry run: a pod with profile "default"`)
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
			err := e.Client.CoreV1().
				RESTClient().
				Post().
				Namespace(e.ns).
				Resource("pods").
				Body(template).
				MaxRetries(0).
				Do(e.t.Context()).
				Into(pod)
			l.failures = errors.Join(l.failures, err)
			if err == nil {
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

// The old replica holds the ports of the only node, so a rollout that started the new one first would never end.
// The patch, which starts that rollout, gives the pod a user ID such as OpenShift assigns.
func TestOnTheHostsNetworkARolloutEnds(t *testing.T) {
	e := alone(t)
	e.profile("default_mem_limit: 64Mi")
	e.release("hostNetwork: true\nreplicas: 1\nports: {webhook: 10260, metrics: 10261, probes: 10262}")
	e.shell(
		t.TempDir(),
		"",
		`kubectl -n podtailor-system patch deployment podtailor -p '{"spec": {"template": {"spec": {"securityContext": {"runAsUser": 1000680000, "fsGroup": 1000680000}}}}}'
		kubectl -n podtailor-system rollout status deployment podtailor --timeout 3m`,
	)
	t.Cleanup(func() {
		const undo = `{"spec": {"template": {"spec": {"securityContext": {"runAsUser": null, "fsGroup": null}}}}}`
		_, err := e.Client.AppsV1().
			Deployments(cluster.Namespace).
			Patch(context.Background(), "podtailor", types.MergePatchType, []byte(undo), metav1.PatchOptions{})
		assert.NoError(t, err)
	})
	e.eventually(func(c *assert.CollectT) {
		replicas, pod := e.replicas(), e.pod("containers: [{name: job, image: $IMAGE}]")
		require.Len(c, replicas, 1)
		assert.Equal(c, replicas[0].Status.HostIP, replicas[0].Status.PodIP)
		require.NoError(c, e.Objects.Create(t.Context(), pod, client.DryRunAll))
		assert.Equal(c, "-/- 64Mi/64Mi", testkit.AllSlots(pod)["job"])
	})
}

func TestARollingUpgradeAndReplacingTheCAFailNoCreate(t *testing.T) {
	e := alone(t)
	load := e.startLoad()
	// An old CA stays trusted for a quarter of this, and not for ten minutes.
	e.release("certificates: {caLifetime: 80s}")
	e.eventually(func(c *assert.CollectT) { assert.Len(c, e.replicas(), 2) })
	old := &corev1.Secret{}
	require.NoError(t, e.get(cluster.Namespace, "podtailor-ca", old))

	load.awaitProgress()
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
