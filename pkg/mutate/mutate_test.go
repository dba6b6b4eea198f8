package mutate_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func shape(t *testing.T, pod *corev1.Pod, profile string) *mutate.Result {
	t.Helper()
	result, err := mutate.Apply(pod, mutate.Input{Profile: testkit.Profile(t, profile)})
	require.NoError(t, err)
	return result
}

func podOf(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	return testkit.Object[corev1.Pod](t, "spec: "+spec)
}

func TestResources(t *testing.T) {
	for name, c := range map[string]struct{ profile, resources, want string }{
		"a request is lowered to the job's limit":    {"default_mem_request: 2Gi", "{limits: {memory: 1Gi}}", "-/- -/1Gi"},
		"a limit is raised to the job's request":     {"default_mem_limit: 4Gi", "{requests: {memory: 6500M}}", "-/- 6500M/6500M"},
		"a lone default limit is also the request":   {"default_cpu_limit: 2", "{}", "2/2 -/-"},
		"a lone default request sets no limit":       {"default_cpu_request: 2", "{}", "2/- -/-"},
		"the cap is not reserved":                    {"max_cpu: 4", "{}", "0/4 -/-"},
		"warn mode fills nothing from a cap":         {"max_cpu: 4\nenforcement: warn", "{}", "-/- -/-"},
		"the role's default beats the top-level one": {"default_cpu_limit: 2\ncontainers: {job: {default_cpu_request: 1}}", "{}", "1/2 -/-"},
		"a request too large for int64 is kept":      {"default_cpu_limit: 2", "{requests: {cpu: 1e19}}", "10E/10E -/-"},
	} {
		pod := podOf(t, "{containers: [{name: job, resources: "+c.resources+"}]}")
		shape(t, pod, c.profile)
		assert.Equal(t, c.want, testkit.AllSlots(pod)["job"], name)
	}
}

func TestStepsShareTheRequestBudget(t *testing.T) {
	pod := testkit.Fixture(t, "tekton-steps")
	pod.Spec.Containers[0].Resources = *testkit.Object[corev1.ResourceRequirements](t, "requests: {cpu: 2}")
	shape(t, pod, "default_cpu_request: 1\ndefault_cpu_limit: 4\ndefault_mem_limit: 4Gi")
	assert.Subset(
		t,
		testkit.AllSlots(pod),
		map[string]string{"step-clone": "2/4 1365Mi/4Gi", "step-test": "333m/4 1365Mi/4Gi", "prepare": "-/- -/-"},
	)
}

func TestFilledRequestsFitThePodLevelRequest(t *testing.T) {
	pod := podOf(
		t,
		`{resources: {requests: {cpu: 2}, limits: {cpu: 3}}, initContainers: [{name: first}, {name: native, restartPolicy: Always}],
  containers: [{name: job}, {name: db, resources: {requests: {cpu: 500m}}}]}`,
	)
	shape(
		t,
		pod,
		"default_cpu_request: 2\nmax_cpu: 8\ncontainers: {service: {default_cpu_request: 100m}, init: {default_cpu_request: 1}}",
	)
	assert.Equal(
		t,
		map[string]string{"first": "1/3 -/-", "native": "100m/3 -/-", "job": "1400m/3 -/-", "db": "500m/3 -/-"},
		testkit.AllSlots(pod),
	)
}

func TestSelectorPrecedence(t *testing.T) {
	input := mutate.Input{
		Profile: testkit.Profile(t, "node_selector: {pool: profile, b: profile}"),
		Baseline: mutate.Baseline{
			NodeSelector: map[string]string{"pool": "fleet", "a": "fleet", "b": "fleet", "c": "fleet"},
		},
	}
	for fixture, pool := range map[string]string{"gocdnext-isolated": "profile", "gocdnext-service": "own"} {
		pod := testkit.Fixture(t, fixture)
		pod.Spec.NodeSelector = map[string]string{"pool": "own", "a": "own"}
		_, err := mutate.Apply(pod, input)
		require.NoError(t, err)
		assert.Equal(
			t,
			map[string]string{"pool": pool, "a": "own", "b": "profile", "c": "fleet"},
			pod.Spec.NodeSelector,
		)
	}
}

func TestTolerationsKeepTheirOrderWithoutDuplicates(t *testing.T) {
	pod := podOf(t, "{containers: [{name: job}], tolerations: [{key: own, value: a}]}")
	_, err := mutate.Apply(pod, mutate.Input{
		Profile: testkit.Profile(
			t,
			"tolerations: [{key: profile}, {key: own, operator: Equal, value: a}, {key: fleet}, {key: profile}]",
		),
		Baseline: mutate.Baseline{Tolerations: []corev1.Toleration{{Key: "fleet"}}},
	})
	require.NoError(t, err)
	assert.Equal(
		t,
		[]corev1.Toleration{
			{Key: "own", Value: "a"},
			{Key: "fleet", Operator: "Equal"},
			{Key: "profile", Operator: "Equal"},
		},
		pod.Spec.Tolerations,
	)
}

func TestOnlyAffinityToOneHostPins(t *testing.T) {
	for terms, pinned := range map[string]bool{
		"[{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}]":                                                 true,
		"[{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]":                                                               true,
		"[{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a, b]}]}]":                                              false,
		"[{matchFields: [{key: metadata.name, operator: In, values: [a]}]}, {matchExpressions: [{key: zone, operator: In, values: [a]}]}]": false,
	} {
		pod := podOf(
			t,
			"{containers: [{name: job}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "+terms+"}}}}",
		)
		result := shape(t, pod, "node_selector: {a: b}\nworkspace_size: 1Gi")
		assert.Equal(t, pinned, len(pod.Spec.NodeSelector)+len(pod.Spec.Volumes) == 0, terms)
		assert.Equal(t, pinned, len(result.Warnings) == 2, terms)
	}
}

func TestEnv(t *testing.T) {
	pod := podOf(t, "{containers: [{name: job, env: [{name: OWN, value: $(A)}, {name: B, value: own}]}, {name: db}]}")
	shape(t, pod, "env: {B: b, A: '$(X) $$ a$b $$(Y) $', C: top}\ncontainers: {service: {env: {C: role}}}")
	escaped := corev1.EnvVar{Name: "A", Value: "$$(X) $$$$ a$b $$$$(Y) $"}
	assert.Equal(
		t,
		[]corev1.EnvVar{escaped, {Name: "C", Value: "top"}, {Name: "OWN", Value: "$(A)"}, {Name: "B", Value: "own"}},
		pod.Spec.Containers[0].Env,
	)
	assert.Equal(
		t,
		[]corev1.EnvVar{escaped, {Name: "B", Value: "b"}, {Name: "C", Value: "role"}},
		pod.Spec.Containers[1].Env,
	)
}

func TestStorage(t *testing.T) {
	const sizes, classOnly = "workspace_size: 10Gi\ndind_storage_size: 20Gi", "workspace_storage_class: fast"
	dind := func(extra, volumes string) *corev1.Pod {
		return podOf(t, "{containers: [{name: d, "+extra+"}], volumes: ["+volumes+"]}")
	}
	longName := testkit.Fixture(t, "gitlab-plain")
	longName.Name = strings.Repeat("a", 250)
	for name, c := range map[string]struct {
		pod           *corev1.Pod
		profile, want string
	}{
		"a missing workspace is added":       {testkit.Fixture(t, "arc-plain"), sizes, "work=10Gi/-@/home/runner/_work fsGroup=1001"},
		"an ephemeral one is resized":        {testkit.Fixture(t, "arc-kubernetes-runner"), sizes, "work=10Gi/standard@/home/runner/_work"},
		"a class alone changes it too":       {testkit.Fixture(t, "arc-kubernetes-runner"), classOnly, "work=1Gi/fast@/home/runner/_work"},
		"a class alone converts nothing":     {testkit.Fixture(t, "gitlab-plain"), classOnly, ""},
		"a shared claim stays":               {testkit.Fixture(t, "gocdnext-shared"), sizes, ""},
		"a service pod gets no workspace":    {testkit.Fixture(t, "gocdnext-service"), sizes, ""},
		"the pod's own fsGroup stays":        {testkit.Fixture(t, "arc-novolume-workflow"), sizes, "work=10Gi/-@/__w fsGroup=1001"},
		"a claim's name must fit":            {longName, sizes, ""},
		"root needs no fsGroup":              {podOf(t, "{securityContext: {runAsUser: 0}, containers: [{name: a}]}"), sizes, "workspace=10Gi/-@/workspace"},
		"Windows has no fsGroup":             {podOf(t, "{os: {name: windows}, containers: [{name: a}]}"), sizes, "workspace=10Gi/-@/workspace"},
		"a taken name is avoided":            {podOf(t, "{securityContext: {runAsGroup: 7}, containers: [{name: a}], volumes: [{name: workspace}]}"), sizes, "workspace-2=10Gi/-@/workspace fsGroup=7"},
		"rootless dind keeps data elsewhere": {dind("image: 'docker:dind-rootless'", ""), sizes, "dind-storage=20Gi/-@/home/rootless/.local/share/docker fsGroup=1000"},
		"dind's --data-root is followed":     {dind("args: [dockerd, --data-root=/d]", ""), sizes, "dind-storage=20Gi/-@/d"},
		"dind's emptyDir is converted":       {dind("image: dind, volumeMounts: [{name: g, mountPath: /var/lib/docker}]", "{name: g, emptyDir: {}}"), sizes, "g=20Gi/-@/var/lib/docker"},
		"dind's other volume stays":          {dind("image: dind, volumeMounts: [{name: g, mountPath: /var/lib/docker}]", "{name: g, hostPath: {path: /x}}"), sizes, ""},
	} {
		shape(t, c.pod, c.profile)
		assert.Equal(t, c.want, testkit.Claims(c.pod), name)
	}
}

func TestNoSettingIsSilentlyInert(t *testing.T) {
	for _, profile := range testkit.AllFields(t) {
		t.Run(profile.Name, func(t *testing.T) { accountsForEveryField(t, profile) })
	}
}

func accountsForEveryField(t *testing.T, profile *profiles.Profile) {
	// These are checks or words, not changes; explain reports them apart.
	notChanges := regexp.MustCompile(
		`^(name|description|deprecated|engine|allowed_.*|tags|enforcement|pod_security|(allow|trial)\..*|max_(cpu|mem|ephemeral|pod_.*|volume_size))$`,
	)
	for _, name := range testkit.Fixtures(t) {
		result, err := mutate.Apply(testkit.Fixture(t, name), mutate.Input{Profile: profile})
		require.NoError(t, err)
		var accounted []string
		for _, change := range result.Changes {
			accounted = append(accounted, change.Field)
		}
		for _, skip := range result.Skipped {
			accounted = append(accounted, skip.Field)
		}
		for field := range profile.Values() {
			mentions := func(said string) bool { return strings.HasPrefix(said, field) || strings.HasPrefix(field, said+"[") }
			assert.True(
				t,
				notChanges.MatchString(field) || slices.ContainsFunc(accounted, mentions),
				"%s: %s",
				name,
				field,
			)
		}
	}
}

func TestAPlaceholderWithNoDefaultImageWarns(t *testing.T) {
	result := shape(t, podOf(t, "{containers: [{name: job, image: "+profiles.PlaceholderImage+"}]}"), "")
	assert.Contains(t, result.Warnings[0], "no default_image applies")
}

func TestADefaultImageDoesNotChangeWhichContainerIsTheJob(t *testing.T) {
	const profile = "default_image: docker:dind\nsecrets: {A: {secret: s, key: k}}\ndind_storage_size: 1Gi"
	pod := podOf(t, "{containers: [{name: main}, {name: db, image: postgres}]}")
	shape(t, pod, profile)
	assert.Empty(t, shape(t, pod, profile).Patch())
	assert.Empty(t, pod.Spec.Containers[1].Env)
}

func TestAClaimInUseAsADeviceIsNotAlsoMounted(t *testing.T) {
	pod := podOf(
		t,
		"{containers: [{name: a, volumeDevices: [{name: v, devicePath: /dev/v}]}], volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}",
	)
	shape(t, pod, "mounts: [{path: /cache, claim: c}]")
	assert.Empty(t, pod.Spec.Containers[0].VolumeMounts)
}

func TestAFullPodLevelRequestIsNotPassedToMeetAPodRatio(t *testing.T) {
	pod := podOf(
		t,
		"{resources: {requests: {cpu: 1}}, containers: [{name: job}, {name: db, resources: {requests: {cpu: 1}, limits: {cpu: 1}}}]}",
	)
	_, err := mutate.Apply(pod, mutate.Input{
		Profile: testkit.Profile(t, "default_cpu_limit: 1"),
		LimitRanges: []*corev1.LimitRange{
			testkit.Object[corev1.LimitRange](t, "spec: {limits: [{type: Pod, maxLimitRequestRatio: {cpu: 1500m}}]}"),
		},
	})
	require.NoError(t, err)
	assert.Equal(t, "0/500m -/-", testkit.AllSlots(pod)["job"])
}

func TestGitLabsHelperFollowsTheArchitecture(t *testing.T) {
	const helper = "mirror.example.com:5000/gitlab-runner-helper:"
	for _, c := range []struct{ image, arch, want, warning string }{
		{helper + "x86_64-v18.5.0", "arm64", helper + "arm64-v18.5.0", ""},
		{helper + "ubuntu-arm64-v18.5.0-pwsh", "amd64", helper + "ubuntu-x86_64-v18.5.0-pwsh", ""},
		{helper + "alpine3.21-x86_64-bda84871", "arm", helper + "alpine3.21-arm-bda84871", ""},
		{helper + "arm64-v18.5.0@sha256:abc", "arm64", "", ""},
		{helper + "ubi-fips-x86_64-v18.5.0", "arm64", "", "set the runner's helper_image"},
		{helper + "x86_64-v18.5.0@sha256:abc", "arm64", "", "set the runner's helper_image"},
		{helper + "x86_64-v18.5.0-servercore21H2", "arm64", "", "set the runner's helper_image"},
		{"example.com/own-helper:x86_64-1", "arm64", "", "set the runner's helper_image"},
	} {
		t.Run(c.image, func(t *testing.T) {
			pod := testkit.Fixture(t, "gitlab-plain")
			pod.Spec.Containers[1].Image, pod.Spec.InitContainers[0].Image = c.image, c.image
			assertWarning(t, shape(t, pod, "node_selector: {kubernetes.io/arch: "+c.arch+"}"), c.warning)
			want := cmp.Or(c.want, c.image)
			assert.Equal(
				t,
				[]string{"alpine:3.20", want, want},
				[]string{pod.Spec.Containers[0].Image, pod.Spec.Containers[1].Image, pod.Spec.InitContainers[0].Image},
			)
		})
	}
	t.Run("the fleet baseline's too", func(t *testing.T) {
		pod := testkit.Fixture(t, "gitlab-plain")
		_, err := mutate.Apply(
			pod,
			mutate.Input{Baseline: mutate.Baseline{NodeSelector: map[string]string{corev1.LabelArchStable: "arm64"}}},
		)
		require.NoError(t, err)
		assert.Contains(t, pod.Spec.Containers[1].Image, ":arm64-v18.5.0")
	})
}

func TestTektonsShareOfALimitRangeCountsAsEmpty(t *testing.T) {
	for name, c := range map[string]struct{ limits, requests, want string }{
		"a third, rounded down":   {"defaultRequest: {cpu: 100m, memory: 128Mi}", "{cpu: 33m, memory: 44739242}", "1/- 1Gi/-"},
		"raised to the minimum":   {"defaultRequest: {cpu: 100m}, min: {cpu: 50m}", "{cpu: 50m}", "1/- 1Gi/-"},
		"the step's own requests": {"defaultRequest: {cpu: 100m, memory: 128Mi}", "{cpu: 100m, memory: 64Mi}", "100m/- 64Mi/-"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := testkit.Fixture(t, "tekton-steps")
			pod.Spec.Containers[0].Resources.Requests = *testkit.Object[corev1.ResourceList](t, c.requests)
			_, err := mutate.Apply(pod, mutate.Input{
				Profile: testkit.Profile(t, "default_cpu_request: 3\ndefault_mem_request: 3Gi"),
				LimitRanges: []*corev1.LimitRange{
					testkit.Object[corev1.LimitRange](t, "spec: {limits: [{type: Container, "+c.limits+"}]}"),
				},
			})
			require.NoError(t, err)
			assert.Equal(t, c.want, testkit.AllSlots(pod)["step-clone"])
		})
	}
}
