package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/ledger"
	"github.com/podtailor/podtailor/pkg/runners"
)

// harmCase is a random pod, in a namespace of its own, that a random profile's defaults get admitted.
type harmCase struct {
	*env
	profile      string
	sent, before *corev1.Pod
	room         usage.Room
}

// check holds the pod to the promise under another text of its profile, and reports whether that changes it.
func (c *harmCase) check(profile string) (isChanged bool) {
	require.NoError(c.t, c.save(configMap(c.ns, profile)))
	c.awaitCached(configMap(c.ns, ""))
	after, err := c.try(c.sent.DeepCopy())
	require.NoError(c.t, err, profile)
	assert.Empty(c.t, testkit.Harm(c.before, after, c.room), profile)
	return fmt.Sprint(testkit.AllSlots(c.before)) != fmt.Sprint(testkit.AllSlots(after))
}

// The unit tests try many more such cases, on an imitation of the API server.
func TestSizingAndAdviceDoNoHarmOnTheRealAPIServer(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, apiServerOnly)
	e.helm("install", "usage: {enabled: true}")
	e.serve(1)
	random := testkit.NewRandom(t, 27)
	var cases []*harmCase
	var pages [ledger.Pages]ledger.Page
	for range 60 {
		c := &harmCase{env: e.inNew(nil, nil), room: random.Room()}
		c.profile, c.sent = random.SizedProfileText(c.ns), withProfile(random.Pod(), c.ns)
		c.sent.Namespace = c.ns
		if limitRange := random.LimitRange(); random.OneIn(2) {
			limitRange.Namespace = c.ns
			require.NoError(t, e.Objects.Create(t.Context(), limitRange))
			e.awaitCached(limitRange)
		}
		require.NoError(t, e.save(configMap(c.ns, c.profile)))
		e.awaitCached(configMap(c.ns, ""))
		var refusal error
		c.before, refusal = c.try(c.sent.DeepCopy())
		if refusal != nil {
			continue
		}
		layout, err := runners.Detect(c.before, runners.OwnersOf(c.before))
		require.NoError(t, err)
		for _, job := range usage.JobsOf(c.ns, c.ns, layout) {
			entry := &ledger.Entry{Job: job}
			entry.Runs = random.Runs(8, c.room)
			entry.KilledAt = entry.Runs[0].MemPeak
			pages[ledger.PageOf(job.ID())] = append(pages[ledger.PageOf(job.ID())], entry)
		}
		cases = append(cases, c)
	}
	e.storeLedger(pages[:])

	sized, advised := 0, 0
	for i, c := range cases {
		if c.check(c.profile + "sizing: " + []string{"auto", "tight"}[i%2]) {
			sized++
		}
		limitRanges, err := e.Client.CoreV1().LimitRanges(c.ns).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		file, runs := e.file(c.profile), e.file(random.RunsFileOf(c.sent, c.before, c.ns, c.room))
		args := []string{"advise", "--write", "--profiles", file, "--runs", runs}
		for _, limitRange := range limitRanges.Items {
			limitRange.APIVersion, limitRange.Kind = "v1", "LimitRange"
			args = append(args, "--profiles", e.file(toJSON(t, limitRange)))
		}
		e.cli(args...)
		edited, err := os.ReadFile(file)
		require.NoError(t, err)
		if c.check(string(edited)) {
			advised++
		}
	}
	t.Logf("of %d pods, sizing changed %d and advice %d", len(cases), sized, advised)
	assert.Greater(t, min(sized, advised), len(cases)/3)
}

// storeLedger writes the pages, and then the status that says that a collector is at work.
func (e *env) storeLedger(pages []ledger.Page) {
	named := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: ledger.NamespaceFor(cluster.Namespace), Name: name},
		}
	}
	for number, page := range pages {
		object := named(ledger.PageName(number))
		page.Encode(object)
		require.NoError(e.t, e.Objects.Create(e.t.Context(), object))
	}
	status := named(ledger.StatusName)
	ledger.Status{ValidUntil: time.Now().Add(time.Hour)}.Encode(status)
	require.NoError(e.t, e.Objects.Create(e.t.Context(), status))
}

func TestARaiseFitsBesideDaemonSetsOrGivesWay(t *testing.T) {
	r := startRecording(t, cluster.Options{})
	r.needsControllers()
	profile := r.putProfile("sized", "sizing: auto\ndefault_mem_request: 4Gi")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	resize := func(memory string) {
		r.patchStatus(node, `{"allocatable": {"cpu": "8", "memory": "`+memory+`", "pods": "20"}}`)
	}
	resize("14Gi")
	require.NoError(t, r.patch(node, `{"spec": {"taints": null}}`))
	r.apply(
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: NS}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: agent, image: agent, resources: {requests: {memory: 1Gi}}}]}}}}`,
	)
	r.eventually(func(c *assert.CollectT) {
		pods, err := r.Client.CoreV1().
			Pods(r.ns).
			List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=node"})
		require.NoError(c, err)
		assert.Len(c, pods.Items, 1)
	})
	r.collect(serverBinary())

	job := func() *corev1.Pod {
		return r.pod(profile, "containers: [{name: job, env: [{name: CI_JOB_NAME, value: link}]}]")
	}
	gets := func(want string) {
		r.eventually(func(c *assert.CollectT) { assert.Equal(c, want, testkit.AllSlots(r.admitted(job()))["job"]) })
	}
	var runs []*corev1.Pod
	for range 5 {
		runs = append(runs, job())
		require.NoError(t, r.kubelet.Run(t.Context(), runs[len(runs)-1], time.Now().Add(-time.Minute), 12800<<20))
	}
	r.awaitReading()
	r.end(runs...)
	gets("-/- 13Gi/-")
	fitting := r.create(job())
	assert.Equal(t, "node", r.scheduled(fitting))
	r.end(fitting)

	t.Log("the node shrinks")
	resize("8Gi")
	r.eventually(func(c *assert.CollectT) {
		stranded := r.create(job())
		defer r.end(stranded) // Its runner gives up.
		r.await(func() error {
			err := r.get(r.ns, stranded.Name, stranded)
			if err == nil && len(stranded.Status.Conditions) == 0 {
				return errors.New("the scheduler has not tried it")
			}
			return err
		})
		assert.True(c, strings.Contains(stranded.Status.Conditions[0].Message, "Insufficient memory"))
	})
	gets("-/- 4Gi/-")
	r.awaitFinding(
		`1 jobs are back on their defaults, since a raised pod found no node, such as "link" of profile "sized"`,
	)
}
