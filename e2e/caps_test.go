package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const capped = "default_mem_request: 2Gi\ndefault_mem_limit: 4Gi\nmax_cpu: 4\nmax_mem: 8Gi\n"

func (e *env) patchPod(pod *corev1.Pod, patch string, subresource ...string) error {
	_, err := e.Client.CoreV1().Pods(pod.Namespace).Patch(e.t.Context(), pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	return err
}

func (e *env) resize(pod *corev1.Pod, resources string) error {
	return e.patchPod(pod, `{"spec": {"containers": [{"name": "job", "resources": `+resources+`}]}}`, "resize")
}

func TestCapsOnCreate(t *testing.T) {
	e := onShared(t)
	profile := e.profile(capped)
	e.refused(e.asking(profile, "{requests: {memory: 16Gi}}"), "memory request 16Gi exceeds profile max_mem 8Gi", "choose a larger profile")
	e.refused(e.asking(profile, "{requests: {memory: 1Gi}, limits: {memory: 16Gi}}"), "memory limit 16Gi exceeds profile max_mem 8Gi")
	e.refused(e.asking(profile, "{limits: {cpu: 1e19, memory: 16Ei}}"), "exceeds profile max_cpu", "exceeds profile max_mem")
	for written, unwritten := range map[string]string{"limits": "memory request", "requests": "memory limit"} {
		_, err := e.try(e.asking(profile, "{"+written+": {memory: 16Gi}}"))
		e.isRefusal(err, "16Gi exceeds profile max_mem")
		assert.NotContains(t, err.Error(), unwritten, "the job never wrote it")
	}
	e.refused(e.asking(profile, "{requests: {memory: 12Gi}, limits: {memory: 16Gi}}"), "memory request 12Gi exceeds", "memory limit 16Gi exceeds")
	e.refused(e.asking(profile, "{limits: {cpu: 0}}"), "cpu limit 0 (unlimited) exceeds profile max_cpu 4")
	e.refused(e.pod(profile, "initContainers: [{name: first, resources: {limits: {cpu: 5}}}, {name: native, restartPolicy: Always, resources: {limits: {cpu: 6}}}]"),
		`container "first": cpu limit 5`, `container "native": cpu limit 6`)

	for resources, want := range map[string]string{
		"{requests: {memory: 6Gi}}":         "0/4 6Gi/6Gi",
		"{limits: {cpu: 4, memory: 8Gi}}":   "4/4 8Gi/8Gi",
		"{limits: {memory: 1Gi}}":           "0/4 1Gi/1Gi",
		"{requests: {cpu: 1, memory: 1Gi}}": "1/4 1Gi/4Gi",
	} {
		assert.Equal(t, want, testkit.AllSlots(e.admitted(e.asking(profile, resources)))["job"], resources)
	}
}

func TestCapsBindPodLevelResources(t *testing.T) {
	e := onShared(t)
	e.needsVersion(34)
	profile := e.profile(capped)
	e.refused(e.pod(profile, "resources: {limits: {cpu: 64}}"), "pod-level resources: cpu limit 64 exceeds profile max_cpu 4")
	e.refused(e.pod(profile, "resources: {requests: {cpu: 64}}"), "pod-level resources: cpu request 64")
	pod := e.admitted(e.pod(profile, "resources: {requests: {memory: 1Gi}, limits: {cpu: 2, memory: 3Gi}}"))
	assert.Equal(t, "0/2 1Gi/3Gi", testkit.AllSlots(pod)["job"])
}

func TestCapsHoldAgainstResize(t *testing.T) {
	e := onShared(t)
	e.needsVersion(33)
	profile := e.profile(capped + "max_pod_cpu: 5")
	pod := e.create(e.pod(profile, `
initContainers: [{name: native, restartPolicy: Always, resources: {requests: {cpu: 2}}}]
containers: [{name: job, resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]`))
	e.isRefusal(e.resize(pod, `{"limits": {"cpu": "64"}}`), "cpu limit 64 exceeds profile max_cpu 4")
	e.isRefusal(e.resize(pod, `{"requests": {"cpu": "0"}, "limits": {"cpu": "0"}}`), "cpu limit 0 (unlimited)")
	e.isRefusal(e.resize(pod, `{"requests": {"cpu": "4"}, "limits": {"cpu": "4"}}`), "total cpu request 6 exceeds profile max_pod_cpu 5")
	e.isRefusal(e.patchPod(pod, `{"spec": {"initContainers": [{"name": "native", "resources": {"limits": {"cpu": "64"}}}]}}`, "resize"), `container "native"`)
	require.NoError(t, e.resize(pod, `{"limits": {"cpu": "4"}}`))

	e.putProfile(profile, "max_cpu: 1")
	require.NoError(t, e.resize(pod, `{"limits": {"cpu": "3"}}`), "a pod may shrink under a tightened cap")
	e.isRefusal(e.resize(pod, `{"limits": {"cpu": "3500m"}}`), "exceeds profile max_cpu 1")

	e.remove(configMap(profile, ""))
	e.awaitCached(configMap(profile, ""))
	require.NoError(t, e.resize(pod, `{"limits": {"cpu": "2"}}`), "a pod may shrink with its profile gone")
	e.isRefusal(e.resize(pod, `{"limits": {"cpu": "3"}}`), "may shrink but not grow")
}

func TestTheLabelCannotChange(t *testing.T) {
	e := onShared(t)
	labelled, bare := e.create(e.pod("default", "")), e.create(e.unlabelled(""))
	for _, subresource := range [][]string{nil, {"status"}} {
		for _, value := range []string{`"gradle-heavy"`, `""`, "null"} {
			e.isRefusal(e.patchPod(labelled, `{"metadata": {"labels": {"gocdnext.io/profile": `+value+`}}}`, subresource...), "cannot be added, changed or removed")
		}
		e.isRefusal(e.patchPod(bare, `{"metadata": {"labels": {"gocdnext.io/profile": "default"}}}`, subresource...), "cannot be added")
	}
	if e.hasVersion(33) {
		require.NoError(t, e.patchPod(labelled, `{"metadata": {"labels": {"gocdnext.io/profile": null}}}`, "resize"))
	}
	require.NoError(t, e.get(e.ns, labelled.Name, labelled))
	assert.Equal(t, "default", labelled.Labels[profiles.ProfileLabel])
}

func TestCapsHoldAgainstLaterWebhooks(t *testing.T) {
	raises := onShared(t)
	raises.otherMutator("z", `[{"op": "add", "path": "/spec/containers/0/resources/limits", "value": {"cpu": "64"}}]`)
	raises.refused(raises.pod("default", ""), "cpu limit 64 exceeds profile max_cpu 4")

	labels := raises.inNew(nil, nil)
	labels.otherMutator("z", `[{"op": "add", "path": "/metadata/labels", "value": {"gocdnext.io/profile": "default"}}]`)
	labels.refused(labels.unlabelled(""), "a missing memory limit (unlimited) exceeds profile max_mem 8Gi")
}

// These are the ways round a profile that the design leaves open. None of them passes a cap.
func TestWhatIsAllowed(t *testing.T) {
	e := onShared(t)
	profile := e.profile(capped + "node_selector: {pool: ci}\ntolerations: [{key: ci, operator: Exists}]\nworkspace_size: 1Gi")

	pinned := e.pod(profile, "nodeName: elsewhere")
	assert.Contains(t, e.warned(pinned), "node_selector was not applied: the pod is already pinned")
	pod := e.create(pinned)
	assert.Empty(t, pod.Spec.NodeSelector)
	assert.Len(t, pod.Spec.Volumes, 1, "only the token's")
	assert.Contains(t, pod.Spec.Tolerations, corev1.Toleration{Key: "ci", Operator: "Exists"})
	assert.Equal(t, "0/4 2Gi/4Gi", testkit.AllSlots(pod)["job"])

	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: "Exists"})
	require.NoError(t, e.Objects.Update(t.Context(), pod))

	const debugger = `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "alpine"`
	assert.ErrorContains(t, e.patchPod(pod, debugger+`, "resources": {"limits": {"cpu": "64"}}}]}}`, "ephemeralcontainers"), "Forbidden")
	require.NoError(t, e.patchPod(pod, debugger+`}]}}`, "ephemeralcontainers"))

	assert.Equal(t, "64/64 -/-", testkit.AllSlots(e.admitted(e.unlabelled("containers: [{name: job, resources: {limits: {cpu: 64}}}]")))["job"])
	for _, exempt := range []string{cluster.Namespace, metav1.NamespaceSystem} {
		require.NoError(t, e.AddServiceAccount(t.Context(), exempt, "default"))
		pod := e.asking(profile, "{limits: {cpu: 64}}")
		pod.Namespace, pod.Spec.SecurityContext = exempt, &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: "RuntimeDefault"}}
		pod.Spec.Containers[0].SecurityContext = testkit.Object[corev1.SecurityContext](t, "{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}")
		assert.Empty(t, e.admitted(pod).Annotations)
	}
}

func TestLimitRangesAndQuota(t *testing.T) {
	shared := onShared(t)
	shared.needsControllers()
	for name, c := range map[string]struct{ limits, build, helper, warning string }{
		"max only":            {"max: {cpu: 16, memory: 32Gi}", "100m/1 256Mi/1Gi", "0/4 0/8Gi", ""},
		"min and ratio":       {"min: {cpu: 50m, memory: 64Mi}, maxLimitRequestRatio: {cpu: 20, memory: 8}", "100m/1 256Mi/1Gi", "50m/1 64Mi/512Mi", ""},
		"tighter than ours":   {"max: {cpu: 500m, memory: 512Mi}, min: {cpu: 200m}", "200m/500m 256Mi/512Mi", "500m/500m 512Mi/512Mi", "memory limit is 512Mi, not default_mem_limit 1Gi"},
		"defaults of its own": {"default: {cpu: 300m, memory: 300Mi}", "100m/1 256Mi/1Gi", "300m/300m 300Mi/300Mi", ""},
	} {
		shared.run(name, func(t *testing.T, e *env) {
			e = e.inNew(nil, nil)
			e.apply("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: q, namespace: NS}\nspec: {hard: {requests.cpu: 10, limits.cpu: 20, limits.memory: 64Gi}}")
			e.limitRange("[{type: Container, " + c.limits + "}]")
			e.await(func() error { _, err := e.try(e.fixture("gitlab-plain")); return err })

			pod, warnings, err := e.submit(e.fixture("gitlab-plain"))
			require.NoError(t, err)
			assert.Equal(t, map[string]string{"build": c.build, "helper": c.helper, "init-permissions": c.helper}, testkit.AllSlots(pod))
			assert.Contains(t, warnings, c.warning)
			assert.Equal(t, c.warning == "", warnings == "", warnings)

			e.otherMutator("z", `[{"op": "add", "path": "/spec/containers/0", "value": {"name": "proxy", "image": "envoy"}}]`)
			assert.Equal(t, map[string]string{"job": c.build, "proxy": c.helper}, testkit.AllSlots(e.admitted(e.pod("default", ""))))
		})
	}

	e := shared
	e.limitRange("[{type: Container, default: {memory: 300Mi}}]")
	assert.Equal(t, "100m/1 6Gi/6Gi", testkit.AllSlots(e.admitted(e.asking("default", "{requests: {memory: 6Gi}}")))["job"], "a request above the LimitRange's default limit")
	forged := e.asking("default", "{limits: {memory: 300Mi}}")
	forged.Annotations = map[string]string{"kubernetes.io/limit-ranger": "LimitRanger plugin set: memory request for container job; memory limit for container job"}
	assert.Equal(t, "100m/1 300Mi/300Mi", testkit.AllSlots(e.admitted(forged))["job"], "the job's own value, whatever the annotation says")
}

// The API server is the judge: a pod that it takes without a profile, it must take with one, unless a cap refuses it.
// explainAgrees holds explain, which reads the namespace from the cluster, to what the API server stores.
func (e *env) explainAgrees(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	pod.APIVersion, pod.Kind = "v1", "Pod"
	path := filepath.Join(e.t.TempDir(), "pod.json")
	require.NoError(e.t, os.WriteFile(path, []byte(toJSON(e.t, pod)), 0o600))
	explained, stored := testkit.Object[corev1.Pod](e.t, e.mustCLI("explain", "-f", path, "-o", "json")), e.admitted(pod)
	assert.Equal(e.t, testkit.AllSlots(stored), testkit.AllSlots(explained))
	assert.Equal(e.t, toJSON(e.t, stored.Spec.Resources), toJSON(e.t, explained.Spec.Resources))
	return stored
}

const demanding = "default_cpu_request: 2\ndefault_mem_request: 4Gi\ndefault_mem_limit: 8Gi\nmax_mem: 12Gi"

func TestTheProfilesDefaultsBeatSeveralLimitRangesEveryTime(t *testing.T) {
	e := onShared(t)
	e.apply(`
{apiVersion: v1, kind: LimitRange, metadata: {name: cpu, namespace: NS}, spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}}]}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: disk, namespace: NS}, spec: {limits: [{type: Container, defaultRequest: {ephemeral-storage: 1Gi}}]}}`)
	e.limitRange("[{type: Container, defaultRequest: {memory: 128Mi}, default: {memory: 256Mi}}]")
	profile := e.profile(demanding)
	for range 30 {
		assert.Equal(t, "2/- 4Gi/8Gi", testkit.AllSlots(e.admitted(e.pod(profile, "")))["job"])
	}
	assert.Equal(t, "100m/- 4Gi/8Gi", testkit.AllSlots(e.explainAgrees(e.asking(profile, "{requests: {cpu: 100m}}")))["job"], "the job's own, though it equals a default")

	steps := e.pod(profile, "containers: [{name: step-a, resources: {requests: {cpu: 50m, memory: 64Mi}}}, {name: step-b, resources: {requests: {cpu: 70m, memory: 64Mi}}}]")
	steps.Labels["tekton.dev/taskRun"] = "run"
	assert.Equal(t, map[string]string{"step-a": "1930m/- 2Gi/8Gi", "step-b": "70m/- 2Gi/8Gi"}, testkit.AllSlots(e.explainAgrees(steps)))
}

func TestPodLevelValuesThatTheAPIServerSumsAreNoFault(t *testing.T) {
	e := onShared(t)
	e.needsVersion(34)
	const spec = "{resources: {limits: {cpu: 4}}, containers: [{name: job}, {name: db}]}"
	profile := e.profile(demanding + "\ncontainers: {service: {default_mem_request: 10Gi}}")
	assert.Equal(t, "14Gi", e.explainAgrees(e.pod(profile, spec)).Spec.Resources.Requests.Memory().String())
	if !e.hasVersion(37) {
		// A later webhook stands in for 1.37's own step.
		e.otherMutator("z", `[{"op": "add", "path": "/spec/resources", "value": {"limits": {"cpu": "4", "memory": "20Gi"}}}]`)
	}
	assert.Equal(t, "20Gi", e.admitted(e.pod(profile, spec)).Spec.Resources.Limits.Memory().String())
	e.refused(e.pod(profile, "resources: {limits: {memory: 20Gi}}"), "pod-level resources: memory limit 20Gi exceeds")
}

func TestAValidPodStaysValid(t *testing.T) {
	shared := onShared(t)
	random := testkit.NewRandom(t, 1)
	var names []string
	for range 30 {
		name := unique("p")
		require.NoError(t, shared.save(configMap(name, random.ProfileText(name))))
		names = append(names, name)
	}
	sites := []*env{shared}
	var last *corev1.LimitRange
	for len(sites) < 60 {
		e, limitRange := shared.inNew(nil, nil), random.LimitRange()
		limitRange.Namespace = e.ns
		require.NoError(t, e.Objects.Create(t.Context(), limitRange))
		sites, last = append(sites, e), limitRange
	}
	shared.awaitCached(last)

	admitted := 0
	for i := range 900 {
		e, pod, profile := sites[i%len(sites)], random.Pod(), names[random.IntN(len(names))]
		pod.Namespace = e.ns
		delete(pod.Labels, profiles.ProfileLabel)
		if _, err := e.try(pod); err != nil {
			continue
		}
		shaped, err := e.try(withProfile(pod, profile))
		if err != nil && strings.Contains(err.Error(), "exceeds profile") {
			continue
		}
		var limitRange corev1.LimitRange
		var source corev1.ConfigMap
		if err != nil {
			_, _ = e.get(e.ns, "limits", &limitRange), e.get(cluster.Namespace, profile, &source)
		}
		if assert.NoError(t, err, "case %d: %v %s\n%s\n%s", i, testkit.AllSlots(pod), toJSON(t, pod.Spec.Resources), toJSON(t, limitRange.Spec), source.Data) {
			admitted++
			assert.NotEmpty(t, shaped.Annotations[profiles.AppliedAnnotation])
		}
	}
	assert.Greater(t, admitted, 100)
}

func TestExplainAgreesWithTheAPIServerOnRandomPodsAndLimitRanges(t *testing.T) {
	shared := onShared(t)
	random := testkit.NewRandom(t, 3)
	outcomes := map[string]int{}
	for range 30 {
		e, limitRange, name := shared.inNew(nil, nil), random.LimitRange(), unique("p")
		limitRange.Namespace = e.ns
		text := random.ProfileText(name)
		require.NoError(t, errors.Join(e.Objects.Create(t.Context(), limitRange), e.save(configMap(name, text))))
		e.awaitCached(limitRange)
		world, err := preview.NewWorld(preview.Surroundings{Profiles: testkit.Catalogue(t, text), Client: e.Client, KubernetesMinor: e.minor()}, nil)
		require.NoError(t, err)
		for range 10 {
			pod := withProfile(random.Pod(), name)
			if pod.Namespace = e.ns; pod.Spec.Resources != nil && !e.hasVersion(34) {
				continue
			}
			about := fmt.Sprintf("%v %s\n%s\n%s", testkit.AllSlots(pod), toJSON(t, pod.Spec.Resources), toJSON(t, limitRange.Spec), text)
			explained, err := world.Admit(t.Context(), &preview.Pod{Namespace: e.ns, JSON: []byte(toJSON(t, pod))})
			require.NoError(t, err)
			stored, err := e.try(pod)
			outcomes[string(apierrors.ReasonForError(err))]++
			if assert.Equal(t, err == nil, explained.Refusal == nil, "the API server: %v\nexplain: %v\n%s", err, explained.Refusal, about) && err == nil {
				assert.Equal(t, testkit.AllSlots(stored), testkit.AllSlots(testkit.Object[corev1.Pod](t, string(explained.JSON))), about)
				assert.True(t, equality.Semantic.DeepEqual(stored.Spec.Resources, testkit.Object[corev1.Pod](t, string(explained.JSON)).Spec.Resources), "%v\n%s", stored.Spec.Resources, about)
			}
		}
	}
	assert.Greater(t, outcomes[string(metav1.StatusReasonForbidden)], 20, "a LimitRange refused some")
}

func toJSON[T any](t *testing.T, value T) string {
	encoded, err := json.Marshal(value)
	assert.NoError(t, err)
	return string(encoded)
}
