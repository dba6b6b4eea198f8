package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// enter does the kubelet's part.
func (e *env) enter(pod *corev1.Pod, phase corev1.PodPhase) *corev1.Pod {
	e.t.Helper()
	e.scheduled(pod)
	require.NoError(e.t, e.patchPod(pod, fmt.Sprintf(`{"status": {"phase": %q}}`, phase), "status"))
	return pod
}

func TestPruning(t *testing.T) {
	testkit.InTurn(t)
	other := onOwn(t, cluster.Options{})
	other.needsControllers()
	other.helm(
		"install",
		"{prune: {enabled: true}, runnerProfiles: [{name: plain}, {name: disk, workspace_size: 100Gi, workspace_storage_class: fast}]}",
	)
	require.NoError(t, other.AddNode(t.Context(), "node", 64, nil))
	require.NoError(t, other.AddVolumes(t.Context(), "fast", "node", "100Gi"))
	other.serve(2)
	e := other.inNamed("pruned", nil, nil)
	malformed := e.inNew(nil, labels.Set{profiles.PruneAfterAnnotation: "soon"})
	negative := e.inNew(nil, labels.Set{profiles.PruneAfterAnnotation: "-1h"})

	const nowhere = "nodeSelector: {pool: none}"
	finished := e.enter(e.create(e.pod("disk", "")), corev1.PodSucceeded)
	failed := e.enter(e.create(e.pod("", "")), corev1.PodFailed)
	unscheduled := e.create(e.pod("plain", nowhere))
	claim := &corev1.PersistentVolumeClaim{}
	require.NoError(t, e.get(e.ns, finished.Name+"-workspace", claim))

	gated := e.create(e.pod("plain", "{schedulingGates: [{name: queue}], "+nowhere+"}"))
	running := e.enter(e.create(e.pod("plain", "")), corev1.PodRunning)
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: "owner"}}
	require.NoError(t, e.save(owner))
	controlled := e.pod("plain", nowhere)
	controlled.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap")),
	}
	spared := []*corev1.Pod{
		gated,
		running,
		e.create(controlled),
		e.enter(e.create(e.pod("plain", "")), corev1.PodPending),
		e.enter(e.create(e.unlabelled("")), corev1.PodSucceeded),
	}
	for _, elsewhere := range []*env{other, malformed, negative} {
		spared = append(spared, e.enter(e.create(elsewhere.pod("plain", "")), corev1.PodSucceeded))
	}
	var listing string
	e.eventually(func(c *assert.CollectT) {
		listing, _, _ = e.cli("prune", "--dry-run", "--after", "1s", e.ns)
		assert.Contains(c, listing, "3 pods would be deleted, freeing 100Gi")
	})

	assert.Contains(t, e.mustCLI("prune", "--dry-run", e.ns), "0 pods would be deleted")
	assert.Contains(t, e.mustCLI("prune", "--dry-run", "--after", "7d", e.ns), "0 pods would be deleted")
	assert.Regexp(t, unscheduled.Name+" +unscheduled", listing)
	_, stderr, code := e.cli("prune", "--dry-run")
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, `nothing is pruned in namespace "`+malformed.ns+`"`)
	assert.Empty(t, e.warned(e.pod("plain", "")))

	require.NoError(
		t,
		e.patch(
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}},
			`{"metadata": {"annotations": {"gocdnext.io/prune-after": "6s"}}}`,
		),
	)
	for _, pod := range []*corev1.Pod{finished, failed, unscheduled} {
		e.awaitGone(pod)
	}
	e.awaitGone(claim)
	assert.Contains(
		t,
		e.warned(e.pod("plain", "")),
		"will be deleted once it has been finished, or unscheduled, for 6s",
	)
	assert.Contains(t, e.warned(negative.pod("plain", "")), "must be above zero")

	// Once a younger pod has been pruned, the others have had their turn.
	e.awaitGone(e.create(e.pod("plain", nowhere)))
	e.eventually(func(c *assert.CollectT) { assert.Len(c, e.events(e.ns, "Pruned"), 4) })
	for _, pod := range spared {
		require.NoError(t, e.get(pod.Namespace, pod.Name, pod))
		assert.Nil(t, pod.DeletionTimestamp, pod.Name)
	}
	assert.Len(t, e.events(malformed.ns, "InvalidPruneAge"), 1)
	assert.EqualValues(t, 4, e.metric(`podtailor_pruned_pods_total\{namespace="pruned"`))
	assert.Equal(t, 4, strings.Count(e.serverLogs(), `"msg":"pod pruned","namespace":"pruned"`))
	assert.Equal(t, 1, strings.Count(e.serverLogs(), "pruning has started"), "only the leader prunes")

	// These two are older than the age, but their clocks start only now.
	changed := time.Now()
	require.NoError(t, e.patch(gated, `{"spec": {"schedulingGates": null}}`))
	e.enter(running, corev1.PodSucceeded)
	for _, pod := range []*corev1.Pod{gated, running} {
		e.awaitGone(pod)
		assert.Greater(t, time.Since(changed), 5*time.Second)
	}
	for _, message := range e.events(e.ns, "Pruned") {
		assert.Contains(t, message, "for over 6s")
	}
}

func TestListShowsLastUseAcrossRestarts(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	require.NoError(t, e.Install(t.Context(), e.Service.Port()))
	require.NoError(
		t,
		e.save(
			configMap(
				"team",
				"[{name: used, default_mem_limit: 1Gi, max_mem: 2Gi}, {name: dry-run}, {name: idle}, {name: bad, max_cpu: x}]",
			),
		),
	)
	e.serve(1, "--drain-delay=0s")
	e.admitted(e.pod("dry-run", ""))
	e.create(e.pod("used", ""))
	e.replicas[0].End(syscall.SIGTERM)
	e.serve(1)

	listing := e.mustCLI("list")
	assert.Regexp(t, `used +ConfigMap/team +-/-/- +-/1Gi/2Gi +ok +\d+s ago`, listing)
	assert.Regexp(t, `dry-run .* ok +never`, listing)
	assert.Regexp(t, `bad .* invalid +never`, listing)

	unused := func(age time.Duration) (names []string) {
		var rows []struct{ Name string }
		require.NoError(t, json.Unmarshal([]byte(e.mustCLI("list", "--unused", age.String(), "-o", "json")), &rows))
		for _, row := range rows {
			names = append(names, row.Name)
		}
		return names
	}
	assert.Empty(t, unused(90*24*time.Hour), "nothing has been tracked for that long")

	state := &corev1.ConfigMap{}
	require.NoError(t, e.get(cluster.Namespace, "podtailor-state", state))
	state.Data["last-use"] = strings.Replace(
		state.Data["last-use"],
		`"profiles":{`,
		`"profiles":{"idle":"2020-01-01T00:00:00Z",`,
		1,
	)
	require.NoError(t, e.save(state))
	assert.Equal(t, []string{"idle"}, unused(90*24*time.Hour))
	assert.Equal(t, []string{"bad", "dry-run", "idle", "used"}, unused(time.Millisecond))
}

// The rate itself is tested on a fake clock, in the prune package. Here pacing shows in the order, which no machine's
// speed affects.
func TestPruningTakesTenPodsOfANamespaceAtATimeAndNamesEachUID(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", "{prune: {enabled: true}, runnerProfiles: [{name: plain}]}")
	const backlog, batch = 25, 10
	deletedIn := make(chan string, 2*backlog)
	var reviewed sync.Map
	e.otherWebhook(
		"Validating",
		"z",
		`rules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}]`,
		func(request *admissionv1.AdmissionRequest, _ *admissionv1.AdmissionResponse) {
			options := testkit.Object[metav1.DeleteOptions](t, string(request.Options.Raw))
			assert.Contains(t, string(request.OldObject.Raw), `"uid":"`+string(*options.Preconditions.UID))
			// The API server may review one deletion twice.
			if _, again := reviewed.LoadOrStore(request.Name, true); !again {
				deletedIn <- request.Namespace
			}
		},
	)

	// The whole backlog is due before any replica prunes.
	e.serve(1, "--prune=false", "--leader-elect=false")
	one := e.inNew(nil, labels.Set{profiles.PruneAfterAnnotation: "1s"})
	other := e.inNew(nil, labels.Set{profiles.PruneAfterAnnotation: "1s"})
	for range backlog {
		e.create(one.pod("plain", ""))
		e.create(other.pod("plain", ""))
	}
	e.eventually(func(c *assert.CollectT) {
		listing, _, _ := e.cli("prune", "--dry-run")
		assert.Contains(c, listing, fmt.Sprint(2*backlog, " pods would be deleted"))
	})
	e.killAll()
	e.serve(1)

	e.eventually(func(c *assert.CollectT) { assert.Len(c, deletedIn, 2*backlog) })
	firstScan := map[string]int{}
	for range 2 * batch {
		firstScan[<-deletedIn]++
	}
	assert.Equal(t, map[string]int{one.ns: batch, other.ns: batch}, firstScan)
}
