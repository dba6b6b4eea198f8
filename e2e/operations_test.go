package e2e_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/webhook"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestInstallUpgradeAndUninstall(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{})
	e.needsControllers()
	ctx := t.Context()
	for _, node := range []string{"a", "b"} {
		require.NoError(t, e.AddNode(ctx, node, 8, labels.Set{corev1.LabelTopologyZone: "one"}))
	}
	e.apply(
		"{apiVersion: v1, kind: Namespace, metadata: {name: podtailor-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}",
	)
	e.helm("install", "runnerProfiles: [{name: default, default_mem_limit: 1Gi}, {name: dropped}]")
	ci := e.inNew(ciLabel, labels.Set{profiles.DefaultProfileAnnotation: "default"})

	e.run("with no server, only job pods are held up", func(t *testing.T, e *env) {
		e.eventually(func(c *assert.CollectT) {
			var pods corev1.PodList
			require.NoError(c, e.Objects.List(t.Context(), &pods, client.InNamespace(cluster.Namespace)))
			require.Len(c, pods.Items, 2, "the server's own pods pass the restricted level")
			assert.ElementsMatch(
				c,
				[]string{"a", "b"},
				[]string{pods.Items[0].Spec.NodeName, pods.Items[1].Spec.NodeName},
			)
		})
		system := e.pod("default", "")
		system.Namespace = metav1.NamespaceSystem
		e.await(func() error { _, err := e.try(system); return err })
		e.admitted(e.unlabelled(""))
		e.await(func() error { return e.get(cluster.Namespace, "kube-root-ca.crt", &corev1.ConfigMap{}) })
		ci.manager("Deployment", "manager", "manager")
		ci.podOfApp("manager")
		for _, pod := range []*corev1.Pod{e.pod("default", ""), e.pod("", ""), ci.unlabelled("")} {
			_, err := e.try(pod)
			assert.ErrorContains(t, err, "failed calling webhook")
		}
	})

	e.helm("upgrade", "runnerProfiles: [{name: default, default_mem_limit: 2Gi}, {name: dropped}]")
	e.serve(1)
	assert.Equal(t, "-/- 2Gi/2Gi", testkit.AllSlots(e.admitted(e.pod("default", "")))["job"])

	e.run("an upgrade keeps the bundle, and applies its values", func(t *testing.T, e *env) {
		bundle := e.bundle()
		e.helm(
			"upgrade",
			"{runnerProfiles: [{name: default, default_mem_limit: 3Gi}], webhook: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ci}}}}",
		)
		assert.Equal(t, bundle, e.bundle())
		e.awaitCached(configMap("podtailor-profiles", ""))
		assert.Equal(t, "-/- 3Gi/3Gi", testkit.AllSlots(e.admitted(e.pod("default", "")))["job"])
		e.refused(e.pod("dropped", ""), "unknown profile")
		assert.Empty(t, ci.admitted(ci.pod("default", "")).Annotations)
		assert.ErrorContains(
			t,
			e.HelmRelease(
				t.Context(),
				"upgrade",
				"runnerProfiles: [{name: default, default_mem_limit: 3Gi, max_mem: 1Gi}]",
			),
			"is above max_mem",
		)
		e.helm("upgrade", "runnerProfiles: [{name: default}]")
	})

	e.run("nothing strands a pod that exists", func(t *testing.T, e *env) {
		profile := e.profile("max_mem: 8Gi\nenv: {A: one}")
		var pods []*corev1.Pod
		for range 3 {
			pod := e.pod(profile, "nodeName: a")
			pod.Finalizers = []string{"example.com/hold"}
			pods = append(pods, e.create(pod))
		}
		reviews := e.metric(`podtailor_admissions_total\{hook="(mutate|validate)"`)
		for i, upset := range []func(){
			func() { e.putProfile(profile, "max_mem: 1Gi\nenv: {B: two}") },
			func() { e.remove(configMap(profile, "")); e.awaitCached(configMap(profile, "")) },
			func() {
				assert.Equal(t, reviews, e.metric(`podtailor_admissions_total\{hook="(mutate|validate)"`), "we were not even called")
				e.killAll()
			},
		} {
			upset()
			pod := pods[i]
			require.NoError(t, e.patchPod(pod, `{"status": {"message": "still writable"}}`, "status"))
			require.NoError(t, e.Client.CoreV1().Pods(e.ns).EvictV1(t.Context(), &policyv1.Eviction{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, DeleteOptions: metav1.NewDeleteOptions(0),
			}))
			require.NoError(t, e.patch(pod, `{"metadata": {"finalizers": null}}`))
			e.awaitGone(pod)
		}
	})

	e.run("the runbook's one command gets CI moving, and an upgrade undoes it", func(t *testing.T, e *env) {
		e.wayOut()
		e.await(func() error { _, err := e.try(e.pod("default", "")); return err })

		e.serve(1)
		assert.Contains(t, e.scrapes(), "\npodtailor_webhook_configurations 0\n")
		e.helm("upgrade", "runnerProfiles: [{name: default}]")
		e.eventually(func(c *assert.CollectT) {
			assert.Contains(c, e.scrapes(), "\npodtailor_webhook_configurations 3\n")
			pod, err := e.try(e.pod("default", ""))
			require.NoError(c, err)
			assert.NotEmpty(c, pod.Annotations)
		})
	})

	e.killAll()
	_, err := e.Helm(ctx, "uninstall", "podtailor")
	require.NoError(t, err)
	for _, pod := range []*corev1.Pod{e.pod("default", ""), ci.unlabelled("")} {
		e.await(func() error { _, err := e.try(pod); return err })
	}
}

func TestBadInputGetsAClearRefusalAndTheServerStaysUp(t *testing.T) {
	e := aloneOnShared(t)
	const head = `{"kind": "AdmissionReview", "request": {"uid": "abc", "operation": "CREATE", "object": `
	for _, path := range []string{"/mutate-pods", "/validate-pods", "/validate-profiles"} {
		for want, body := range map[string]string{
			"larger than the limit of 16 MiB": head + `"` + strings.Repeat("x", webhook.MaxReviewSize) + `"}}`,
			"nested deeper than the limit":    head + `{"x": ` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + "}}}",
			"malformed JSON":                  head + `{"spec": `,
			"cannot read the review":          head + `7}}`,
		} {
			answer := e.post(e.replicas[0], path, body)
			assert.False(t, answer.Allowed)
			assert.EqualValues(t, "abc", answer.UID)
			assert.Contains(t, answer.Result.Message, want, path)
		}
	}
	assert.Contains(
		t,
		e.post(e.replicas[0], "/mutate-pods", head+`{"spec": {"overhead": {"cpu": "1e-999999999"}}}}}`).Result.Message,
		"exponent",
	)

	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	e.isRefusal(e.save(configMap("bomb", bomb)), "aliases expand past the limit")
	e.isRefusal(
		e.save(configMap("deep", strings.Repeat("[", 500)+strings.Repeat("]", 500))),
		"nests deeper than the limit of 100",
	)

	// What users do bring is under the limits: JSON escaping makes these reviews 7 MiB and 12 MiB.
	// They are posted directly, since under the race detector they could outlast the API server's timeout.
	large := e.pod("default", "")
	large.Spec.Containers[0].Args = []string{strings.Repeat("<", 1200<<10)}
	assert.NotEmpty(t, e.post(e.replicas[0], "/mutate-pods", head+toJSON(t, large)+`, "namespace": "`+e.ns+`"}}`).Patch)
	wordy := "name: wordy\n# " + strings.Repeat("<", 1000<<10)
	update := fmt.Sprintf(
		`{"request": {"operation": "UPDATE", "kind": {"kind": "ConfigMap"}, "oldObject": %s, "object": %s}}`,
		toJSON(t, configMap("wordy", wordy)),
		toJSON(t, configMap("wordy", wordy+"\nmax_cpu: plenty")),
	)
	// On a busy machine the server may answer that it has no room for so large a review, and to try again.
	e.eventually(func(c *assert.CollectT) {
		assert.Contains(c, e.post(e.replicas[0], "/validate-profiles", update).Result.Message, `max_cpu: "plenty"`)
	})

	// The mutator sees pods before the API server has validated them.
	for _, spec := range []string{"containers: [{name: a}, {name: a}]", "containers: [{name: a, resources: {requests: {cpu: -1}}}]"} {
		_, err := e.try(e.pod("docker-builds", spec))
		assert.True(t, apierrors.IsInvalid(err), err)
	}
	empty := e.pod("docker-builds", "")
	empty.Spec.Containers = nil
	_, err := e.try(empty)
	assert.ErrorContains(t, err, "spec.containers: Required value")
}

func TestLogsAreStructuredAndTheDashboardsMetricsExist(t *testing.T) {
	e := onShared(t)
	e.admitted(e.fixture("gitlab-plain"))
	e.warned(e.asking(e.profile("trial: {max_mem: 1Gi}"), "{limits: {memory: 2Gi}}"))
	for _, replica := range e.replicas {
		text := replica.Log()
		for line := range strings.Lines(text[:strings.LastIndexByte(text, '\n')+1]) {
			assert.True(t, json.Valid([]byte(line)), line)
		}
	}
	assert.Positive(
		t,
		e.metric(`podtailor_admissions_total\{hook="validate",outcome="allowed",profile="default",runner="gitlab"`),
	)
	assert.Greater(
		t,
		e.metric("podtailor_certificate_expiry_timestamp_seconds")/2,
		float64(time.Now().Add(29*24*time.Hour).Unix()),
	)
	used := string(
		testkit.Read(t, "manifests/chart/files/dashboard.json"),
	) + string(
		testkit.Read(t, "manifests/chart/files/alerts.yaml"),
	)
	scrapes := e.scrapes()
	// These have no series on this cluster. The tests of pruning, the collector and caches see them.
	seenElsewhere := regexp.MustCompile(`^podtailor_(pruned_pods_total|usage_|cache_)`)
	for _, name := range regexp.MustCompile(`podtailor_\w+`).FindAllString(used, -1) {
		if !seenElsewhere.MatchString(name) {
			assert.True(t, strings.Contains(scrapes, "\n"+name), name)
		}
	}
}
