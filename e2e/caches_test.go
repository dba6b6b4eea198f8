package e2e_test

import (
	"encoding/json"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
)

func TestAJobBorrowsWhatTheLastJobOfItsPoolLeft(t *testing.T) {
	testkit.InTurn(t)
	e := withCaches(t, cluster.Options{})
	e.needsControllers()
	profile := e.putProfile("cached", "max_mem: 1Gi\n"+cacheOf("volumes: 2"))

	e.run("a dry run, explain and a refused pod take nothing", func(t *testing.T, e *env) {
		assert.Empty(t, claimOf(e.admitted(e.gitlabJob(profile, 1, "main"))))
		assert.Contains(
			t,
			e.mustCLI("explain", "-f", e.file(toJSON(t, e.gitlabJob(profile, 1, "main")))),
			"project team/1",
		)
		greedy := e.gitlabJob(profile, 1, "main")
		greedy.Spec.Containers[0].Resources = *testkit.Object[corev1.ResourceRequirements](t, "limits: {memory: 2Gi}")
		_, _, err := e.submit(greedy)
		e.isRefusal(err, "exceeds profile max_mem")
		assert.Empty(t, e.claims())
	})

	first, second := e.started(e.gitlabJob(profile, 1, "main")), e.started(e.gitlabJob(profile, 1, "main"))
	assert.Equal(t, mutate.Miss, resultOf(first))
	assert.NotEqual(t, claimOf(first), claimOf(second))
	third, heard, err := e.submit(e.gitlabJob(profile, 1, "main"))
	require.NoError(t, err)
	assert.Equal(t, mutate.Without, resultOf(third))
	assert.Contains(t, heard, `the job goes without cache "go", since all the volumes of its pool are in use`)
	assert.Regexp(t, claimOf(first)+` +1Gi +\S+ +0 +lent for \S+ +`+first.Name, e.mustCLI("caches"))

	e.finish(second)
	e.finish(first)
	next := e.started(e.gitlabJob(profile, 1, "main"))
	assert.Equal(t, claimOf(first), claimOf(next), "the one that was used last")
	assert.Contains(t, e.mustCLI("explain", e.ns+"/"+next.Name), "hit: "+claimOf(next))
	for result, want := range map[string]float64{"hit": 1, "miss": 2, "without": 1} {
		assert.Equal(
			t,
			want,
			e.metric(`podtailor_cache_requests_total\{cache="go",profile="cached",result="`+result+`"`),
			result,
		)
	}

	e.run("another project or branch has volumes of its own", func(t *testing.T, e *env) {
		for _, pod := range []*corev1.Pod{e.gitlabJob(profile, 2, "main"), e.gitlabJob(profile, 1, "feature")} {
			pod = e.started(pod)
			assert.Equal(t, mutate.Miss, resultOf(pod))
			e.finish(pod)
		}
		var listed []struct{ Project string }
		require.NoError(t, json.Unmarshal([]byte(e.mustCLI("caches", "--project", "team/1", "-o", "json")), &listed))
		assert.Len(t, listed, 2)
	})

	e.run("clearing spares a running job's volume until it ends", func(t *testing.T, e *env) {
		assert.Equal(
			t,
			"Deleted 2 idle volumes.\nMarked 1 lent volume. The server deletes each when its job has ended.\n",
			e.mustCLI("caches", "clear", "--project", "1"),
		)
		// Finished pods still name the others, and would keep them for ever.
		e.eventually(func(c *assert.CollectT) { assert.Len(c, e.claims(), 2) })
		assert.Nil(t, e.claims()[claimOf(next)].DeletionTimestamp)
		require.NoError(t, e.report(next, corev1.PodSucceeded, stateCompleted))
		e.eventually(func(c *assert.CollectT) { assert.Len(c, e.claims(), 1) })
	})

	e.run("an OOM kill discards the volume", func(t *testing.T, e *env) {
		killed := e.started(e.gitlabJob(profile, 2, "main"))
		assert.Equal(t, mutate.Hit, resultOf(killed))
		require.NoError(t, e.report(killed, corev1.PodFailed, stateOOMKilled))
		e.eventually(func(c *assert.CollectT) { assert.Empty(c, e.claims()) })
		assert.Equal(t, 1.0, e.metric(`podtailor_cache_discards_total\{reason="oom-killed"`))
	})

	e.run("a second call takes no second claim", func(t *testing.T, e *env) {
		e.otherMutator("z", `[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "a"}}]`)
		pod := e.create(e.gitlabJob(profile, 3, "main"))
		assert.Equal(t, "-/- 0/1Gi", testkit.AllSlots(pod)["proxy"], "podtailor was called again")
		assert.Equal(t, mutate.Miss, resultOf(pod))
		assert.Len(t, e.claims(), 1)
		assert.Contains(t, e.claims(), claimOf(pod))
	})
}

func TestAJobGoesWithoutACacheAndDoesNotFail(t *testing.T) {
	testkit.InTurn(t)
	e := withCaches(t, cluster.Options{})
	e.needsControllers()
	profile := e.putProfile("cached", cacheOf(""))
	goesWithout := func(e *env, pod *corev1.Pod, why string) {
		stored, heard, err := e.submit(pod)
		require.NoError(e.t, err)
		assert.Equal(e.t, mutate.Without, resultOf(stored))
		assert.Contains(e.t, heard+mutate.LoansOf(stored)[0].WhyNone, why)
		isEmptyFolder := func(v corev1.Volume) bool { return v.Name == "podtailor-cache-go" && v.EmptyDir != nil }
		assert.True(e.t, slices.ContainsFunc(stored.Spec.Volumes, isEmptyFolder))
		assert.Empty(e.t, e.claims())
	}

	e.run("its class is missing", func(t *testing.T, e *env) {
		classless := e.putProfile("classless", cacheOf("storage_class: gp3"))
		goesWithout(e, e.gitlabJob(classless, 1, "main"), "its storage class gp3 does not exist")
		assert.Contains(t, e.problems(1), `profile "classless": cache "go": StorageClass "gp3" does not exist`)
		e.remove(configMap(classless, ""))
	})
	e.run("it is pinned to a node", func(_ *testing.T, e *env) {
		pod := e.gitlabJob(profile, 1, "main")
		pod.Spec.NodeName = "anywhere"
		goesWithout(e, pod, "pinned")
	})
	e.run("its namespace is not among the chart's", func(t *testing.T, e *env) {
		other := e.inNew(nil, nil)
		goesWithout(other, other.gitlabJob(profile, 1, "main"), "caches.namespaces")
		assert.Contains(
			t,
			e.problems(1),
			`its jobs in namespace "`+other.ns+`" go without, since the server has no rights there`,
		)
	})
	e.run("the API server is slow", func(_ *testing.T, e *env) {
		var isSlow, isCalled atomic.Bool
		release := make(chan struct{})
		defer close(release)
		e.otherWebhook("Validating", "slow", `failurePolicy: Ignore,
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [persistentvolumeclaims]}]`,
			func(_ *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
				isCalled.Store(true)
				if isSlow.Load() {
					<-release
					response.Allowed = false
				}
			})
		e.eventually(func(c *assert.CollectT) { assert.True(c, e.tryClaim() == nil && isCalled.Load()) })
		isSlow.Store(true)
		goesWithout(e, e.gitlabJob(profile, 1, "main"), "the API server took over a second")
	})
	e.run("the quota is full", func(_ *testing.T, e *env) {
		e.apply(
			"{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: NS}, spec: {hard: {persistentvolumeclaims: 0}}}",
		)
		e.eventually(func(c *assert.CollectT) { assert.ErrorContains(c, e.tryClaim(), "exceeded quota") })
		goesWithout(e, e.gitlabJob(profile, 2, "main"), "exceeded quota")
	})
	e.run("the server has lost its rights", func(t *testing.T, e *env) {
		require.NoError(
			t,
			e.Client.RbacV1().RoleBindings(e.ns).Delete(t.Context(), "podtailor-caches", metav1.DeleteOptions{}),
		)
		e.eventually(func(c *assert.CollectT) {
			assert.Contains(
				c,
				e.problems(1),
				`jobs in namespace "ci" go without caches, since the server may not create persistentvolumeclaims`,
			)
		})
		e.killAll()
		e.serve(1)
		e.awaitCalled()
		goesWithout(e, e.gitlabJob(profile, 3, "main"), "has not been able to list the claims")
	})
}

func TestAPodThatLostItsClaimGetsTheNextRoomInTheQuota(t *testing.T) {
	t.Parallel() // It mostly waits.
	e := withCaches(t, cluster.Options{})
	e.needsControllers()
	profile := e.putProfile("cached", cacheOf(""))
	waiting := e.create(e.gitlabJob(profile, 1, "main"))
	allowClaims := func(most string) {
		e.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: claims, namespace: NS},
  spec: {hard: {persistentvolumeclaims: ` + most + `}}}`)
	}
	allowClaims("0")
	e.eventually(func(c *assert.CollectT) { assert.ErrorContains(c, e.tryClaim(), "exceeded quota") })
	claims := e.Client.CoreV1().PersistentVolumeClaims(e.ns)
	require.NoError(t, claims.Delete(t.Context(), claimOf(waiting), metav1.DeleteOptions{}))

	time.Sleep(podlife.MisplacedFor) // Until then, its claim may only be late in the watch.
	newcomer := e.create(e.gitlabJob(profile, 2, "main"))
	assert.Contains(t, mutate.LoansOf(newcomer)[0].WhyNone, "waiting for its volume to be replaced")

	allowClaims("1")
	e.eventually(func(c *assert.CollectT) { assert.Contains(c, e.claims(), claimOf(waiting)) })
}

// tryClaim creates a claim as a dry run.
func (e *env) tryClaim() error {
	claim := testkit.Object[corev1.PersistentVolumeClaim](e.t,
		"{metadata: {name: probe}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := e.Client.CoreV1().PersistentVolumeClaims(e.ns).Create(e.t.Context(), claim, options)
	return err
}

func TestDoctorFindsClaimsThatWereLeftBehind(t *testing.T) {
	testkit.InTurn(t)
	e := withCaches(t, cluster.Options{APIServerOnly: true})
	e.create(e.gitlabJob(e.putProfile("cached", cacheOf("")), 1, "main"))
	require.NoError(t, e.ReportReady(t.Context(), 2))
	assert.Contains(t, e.mustCLI("doctor"), "the server may make the claims of every cache, and has 1 claim")
	e.helm("upgrade", "caches: {namespaces: []}")
	assert.Contains(t, e.problems(1), `namespace "ci" has 1 cache claim left behind`)
}
