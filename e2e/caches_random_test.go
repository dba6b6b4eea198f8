package e2e_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
)

// fleet plays the runners and the kubelets of a random day, and knows which pods may be running.
type fleet struct {
	*env
	random *testkit.Random

	mu sync.Mutex
	// live holds the pods whose containers may be running, or may yet start.
	live []*borrower
	// stoppedBy holds, for a claim whose pod was deleted by force, when that pod's grace period ends.
	stoppedBy map[string]time.Time
	// pools holds the project and tier of each claim's first pod.
	pools   map[string]string
	results map[mutate.CacheResult]int
}

type borrower struct {
	*corev1.Pod
	// claimUID tells its claim from a later one of the same name.
	claimUID types.UID
	isBound  bool
}

const gracePeriod = 20 * time.Second

// newJob returns a random job. With few pools, jobs often meet.
func (f *fleet) newJob() *corev1.Pod {
	pod := f.gitlabJob("cached", f.random.IntN(3), []string{"main", "a", "b"}[f.random.IntN(3)])
	pod.Spec.TerminationGracePeriodSeconds = new(int64(gracePeriod.Seconds()))
	return pod
}

// send creates a pod. Like a runner, it tries again if the replica that the API server called has been killed.
func (f *fleet) send(pod *corev1.Pod) (stored *corev1.Pod, err error) {
	assert.NoError(f.t, cluster.Await(f.t.Context(), patience, func() error {
		stored, _, err = f.submit(pod)
		if err != nil && strings.Contains(err.Error(), "failed calling webhook") &&
			!strings.Contains(err.Error(), "deadline") {
			return err
		}
		return nil
	}))
	return stored, err
}

func (f *fleet) createSome() {
	var all sync.WaitGroup
	for range 1 + f.random.IntN(4) {
		pod := f.newJob()
		all.Go(func() {
			stored, err := f.send(pod)
			if assert.NoError(f.t, err, "a create failed") {
				f.admit(stored)
			}
		})
	}
	all.Wait()
}

func (f *fleet) admit(pod *corev1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	added := &borrower{Pod: pod}
	if name := claimOf(pod); name != "" {
		holdsIt := func(other *borrower) bool { return claimOf(other.Pod) == name }
		assert.False(f.t, slices.ContainsFunc(f.live, holdsIt), "two pods hold %s", name)
		assert.False(
			f.t,
			time.Now().Before(f.stoppedBy[name]),
			"a pod that was deleted by force may still use %s",
			name,
		)

		isTrusted := pod.Annotations["job.runner.gitlab.com/ref"] == "main"
		pool := fmt.Sprint(pod.Annotations["project.runner.gitlab.com/id"], isTrusted)
		if f.pools[name] == "" {
			f.pools[name] = pool
		}
		assert.Equal(f.t, f.pools[name], pool, "%s crossed pools", name)

		claim := &corev1.PersistentVolumeClaim{}
		assert.NoError(f.t, f.get(f.ns, name, claim))
		added.claimUID = claim.UID
	}
	for _, loan := range mutate.LoansOf(pod) {
		f.results[loan.Result]++
	}
	f.live = append(f.live, added)
}

// refuseOne has a pod refused by podtailor, or after podtailor by the API server.
func (f *fleet) refuseOne() {
	pod := f.newJob()
	if len(f.live) > 0 && f.random.OneIn(2) {
		pod.Name = f.live[0].Name
		_, err := f.send(pod)
		assert.True(f.t, apierrors.IsAlreadyExists(err), err)
		return
	}
	pod.Spec.Containers[0].Resources = *testkit.Object[corev1.ResourceRequirements](f.t, "limits: {memory: 2Gi}")
	_, err := f.send(pod)
	f.isRefusal(err, "exceeds profile max_mem")
}

// advanceOne starts a pod that waits, or ends one in some way.
func (f *fleet) advanceOne() {
	if len(f.live) == 0 {
		return
	}
	i := f.random.IntN(len(f.live))
	pod := f.live[i]
	if !pod.isBound && !f.random.OneIn(8) {
		pod.isBound = true
		require.NoError(f.t, f.bind(pod.Pod, nil))
		require.NoError(f.t, f.report(pod.Pod, corev1.PodRunning, stateRunning))
		return
	}
	f.checkItHasItsClaim(pod)
	f.live = slices.Delete(f.live, i, i+1)
	switch {
	case !pod.isBound:
		f.remove(pod.Pod)
	case f.random.OneIn(12):
		f.stoppedBy[claimOf(pod.Pod)] = time.Now().Add(gracePeriod)
		f.remove(pod.Pod)
	case f.random.OneIn(8):
		require.NoError(f.t, f.report(pod.Pod, corev1.PodFailed, stateOOMKilled))
	default:
		require.NoError(f.t, f.report(pod.Pod, corev1.PodSucceeded, stateCompleted))
		// Tekton keeps its finished pods, and GitLab does not.
		if f.random.OneIn(2) {
			f.remove(pod.Pod)
		}
	}
}

func (f *fleet) checkItHasItsClaim(pod *borrower) {
	if name := claimOf(pod.Pod); name != "" {
		claim := &corev1.PersistentVolumeClaim{}
		require.NoError(f.t, f.get(f.ns, name, claim))
		assert.Equal(f.t, pod.claimUID, claim.UID, "%s was replaced under its pod", name)
		assert.Nil(f.t, claim.DeletionTimestamp, "%s was deleted under its pod", name)
	}
}

// editProfile does not wait for the replicas, so pods are created during the edit.
func (f *fleet) editProfile() {
	cache := cacheOf(fmt.Sprintf("volumes: %d", 3+f.random.IntN(4)))
	switch {
	case f.random.OneIn(6):
		cache = ""
	case f.random.OneIn(5):
		cache = strings.Replace(cache, "1Gi", "2Gi", 1)
	}
	require.NoError(f.t, f.save(configMap("cached", "name: cached\nmax_mem: 1Gi\n"+cache)))
}

// killOne kills a replica while pods are being created, and starts another.
func (f *fleet) killOne() {
	running := slices.DeleteFunc(slices.Clone(f.replicas), func(r *cluster.Replica) bool { return isClosed(r.Done()) })
	victim, delay := running[f.random.IntN(len(running))], time.Duration(f.random.IntN(60))*time.Millisecond
	time.AfterFunc(delay, func() { victim.End(os.Kill) })
	f.createSome()
	<-victim.Done()
	f.serve(1)
}

func TestNoCacheIsSharedCrossedOrLeakedOnARandomDay(t *testing.T) {
	t.Parallel() // It mostly waits.
	e := withCaches(t, cluster.Options{})
	e.needsControllers()
	e.putProfile("cached", "max_mem: 1Gi\n"+cacheOf(""))
	// The garbage collector would delete the pods of a node that does not exist.
	e.apply("{apiVersion: v1, kind: Node, metadata: {name: anywhere}, spec: {unschedulable: true}}")
	e.apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: podtailor-cache-mine-0, namespace: NS, labels: {gocdnext.io/cache-pool: mine}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	f := &fleet{
		env: e, random: testkit.NewRandom(t, 27),
		stoppedBy: map[string]time.Time{}, pools: map[string]string{}, results: map[mutate.CacheResult]int{},
	}

	const steps, kills = 700, 4
	for step := 1; step <= steps && !t.Failed(); step++ {
		switch dice := f.random.IntN(100); {
		case step%(steps/(kills+1)) == 0 && step < steps:
			f.killOne()
		case dice < 15:
			f.createSome()
		case dice < 18:
			f.refuseOne()
		case dice < 20:
			f.editProfile()
		default:
			f.advanceOne()
		}
		// The day must be longer than the time for which a killed leader keeps its lease.
		time.Sleep(100 * time.Millisecond)
	}
	for len(f.live) > 0 {
		f.advanceOne()
	}
	t.Logf("what the jobs got: %v", f.results)
	for _, result := range []mutate.CacheResult{mutate.Hit, mutate.Miss, mutate.Without} {
		assert.Positive(t, f.results[result], result)
	}

	// A claim whose pod never appeared comes back after two minutes. Once it is back, it goes with its cache.
	e.putProfile("cached", "")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, []string{"podtailor-cache-mine-0"}, slices.Collect(maps.Keys(e.claims())))
	}, 2*time.Minute+patience, time.Second)
	foreign, err := e.Client.CoreV1().
		PersistentVolumeClaims(e.ns).
		Get(t.Context(), "podtailor-cache-mine-0", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Nil(t, foreign.DeletionTimestamp)
	assert.NotContains(t, e.serverLogs(), "cannot keep the claim of a cache")
}
