package e2e_test

import (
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

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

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
			e.apply(
				"apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: q, namespace: NS}\nspec: {hard: {requests.cpu: 10, limits.cpu: 20, limits.memory: 64Gi}}",
			)
			e.limitRange("[{type: Container, " + c.limits + "}]")
			e.await(func() error { _, err := e.try(e.fixture("gitlab-plain")); return err })

			pod, warnings, err := e.submit(e.fixture("gitlab-plain"))
			require.NoError(t, err)
			assert.Equal(
				t,
				map[string]string{"build": c.build, "helper": c.helper, "init-permissions": c.helper},
				testkit.AllSlots(pod),
			)
			assert.Contains(t, warnings, c.warning)
			assert.Equal(t, c.warning == "", warnings == "", warnings)

			e.otherMutator(
				"z",
				`[{"op": "add", "path": "/spec/containers/0", "value": {"name": "proxy", "image": "envoy"}}]`,
			)
			assert.Equal(
				t,
				map[string]string{"job": c.build, "proxy": c.helper},
				testkit.AllSlots(e.admitted(e.pod("default", ""))),
			)
		})
	}

	e := shared
	e.limitRange("[{type: Container, default: {memory: 300Mi}}]")
	assert.Equal(
		t,
		"100m/1 6Gi/6Gi",
		testkit.AllSlots(e.admitted(e.asking("default", "{requests: {memory: 6Gi}}")))["job"],
		"a request above the LimitRange's default limit",
	)
	forged := e.asking("default", "{limits: {memory: 300Mi}}")
	forged.Annotations = map[string]string{
		"kubernetes.io/limit-ranger": "LimitRanger plugin set: memory request for container job; memory limit for container job",
	}
	assert.Equal(
		t,
		"100m/1 300Mi/300Mi",
		testkit.AllSlots(e.admitted(forged))["job"],
		"the job's own value, whatever the annotation says",
	)
}

// The API server is the judge: a pod that it takes without a profile, it must take with one, unless a cap refuses it.
// explainAgrees holds explain, which reads the namespace from the cluster, to what the API server stores.
func (e *env) explainAgrees(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	pod.APIVersion, pod.Kind = "v1", "Pod"
	path := filepath.Join(e.t.TempDir(), "pod.json")
	require.NoError(e.t, os.WriteFile(path, []byte(toJSON(e.t, pod)), 0o600))
	explained := testkit.Object[corev1.Pod](e.t, e.mustCLI("explain", "-f", path, "-o", "json"))
	stored := e.admitted(pod)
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
	assert.Equal(
		t,
		"100m/- 4Gi/8Gi",
		testkit.AllSlots(e.explainAgrees(e.asking(profile, "{requests: {cpu: 100m}}")))["job"],
		"the job's own, though it equals a default",
	)

	steps := e.pod(
		profile,
		"containers: [{name: step-a, resources: {requests: {cpu: 50m, memory: 64Mi}}}, {name: step-b, resources: {requests: {cpu: 70m, memory: 64Mi}}}]",
	)
	steps.Labels["tekton.dev/taskRun"] = "run"
	assert.Equal(
		t,
		map[string]string{"step-a": "1930m/- 2Gi/8Gi", "step-b": "70m/- 2Gi/8Gi"},
		testkit.AllSlots(e.explainAgrees(steps)),
	)
}

func TestPodLevelValuesThatTheAPIServerSumsAreNoFault(t *testing.T) {
	e := onShared(t)
	e.needsVersion(34)
	const spec = "{resources: {limits: {cpu: 4}}, containers: [{name: job}, {name: db}]}"
	profile := e.profile(demanding + "\ncontainers: {service: {default_mem_request: 10Gi}}")
	assert.Equal(t, "14Gi", e.explainAgrees(e.pod(profile, spec)).Spec.Resources.Requests.Memory().String())
	if !e.hasVersion(37) {
		// A later webhook stands in for 1.37's own step.
		e.otherMutator(
			"z",
			`[{"op": "add", "path": "/spec/resources", "value": {"limits": {"cpu": "4", "memory": "20Gi"}}}]`,
		)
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
		if assert.NoError(
			t,
			err,
			"case %d: %v %s\n%s\n%s",
			i,
			testkit.AllSlots(pod),
			toJSON(t, pod.Spec.Resources),
			toJSON(t, limitRange.Spec),
			source.Data,
		) {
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
		world, err := preview.NewWorld(
			preview.Surroundings{Profiles: testkit.Catalogue(t, text), Client: e.Client, KubernetesMinor: e.minor()},
			nil,
		)
		require.NoError(t, err)
		for range 10 {
			pod := withProfile(random.Pod(), name)
			pod.Namespace = e.ns
			if pod.Spec.Resources != nil && !e.hasVersion(34) {
				continue
			}
			about := fmt.Sprintf(
				"%v %s\n%s\n%s",
				testkit.AllSlots(pod),
				toJSON(t, pod.Spec.Resources),
				toJSON(t, limitRange.Spec),
				text,
			)
			explained, err := world.Admit(t.Context(), &preview.Pod{Namespace: e.ns, JSON: []byte(toJSON(t, pod))})
			require.NoError(t, err)
			stored, err := e.try(pod)
			outcomes[string(apierrors.ReasonForError(err))]++
			if assert.Equal(
				t,
				err == nil,
				explained.Refusal == nil,
				"the API server: %v\nexplain: %v\n%s",
				err,
				explained.Refusal,
				about,
			) &&
				err == nil {
				assert.Equal(
					t,
					testkit.AllSlots(stored),
					testkit.AllSlots(testkit.Object[corev1.Pod](t, string(explained.JSON))),
					about,
				)
				assert.True(
					t,
					equality.Semantic.DeepEqual(
						stored.Spec.Resources,
						testkit.Object[corev1.Pod](t, string(explained.JSON)).Spec.Resources,
					),
					"%v\n%s",
					stored.Spec.Resources,
					about,
				)
			}
		}
	}
	assert.Greater(t, outcomes[string(metav1.StatusReasonForbidden)], 20, "a LimitRange refused some")
}
