package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestCapturedGitLabPodsGetTheExampleProfiles(t *testing.T) {
	e := onShared(t)
	plain := e.admitted(e.fixture("gitlab-plain"))
	assert.Equal(
		t,
		map[string]string{"build": "100m/1 256Mi/1Gi", "helper": "0/4 0/8Gi", "init-permissions": "0/4 0/8Gi"},
		testkit.AllSlots(plain),
	)
	assert.Regexp(t, `^default@[0-9a-f]{10}$`, plain.Annotations[profiles.AppliedAnnotation])

	heavy := e.admitted(e.fixture("gitlab-job-label"))
	assert.Equal(t, "1/4 4Gi/8Gi", testkit.AllSlots(heavy)["build"])
	assert.Equal(t, map[string]string{"pool": "gradle"}, heavy.Spec.NodeSelector)
	assert.Contains(
		t,
		heavy.Spec.Tolerations,
		corev1.Toleration{Key: "gradle-only", Operator: "Equal", Value: "true", Effect: "NoSchedule"},
	)

	assert.Equal(
		t,
		"3/4 16Gi/16Gi",
		testkit.AllSlots(e.admitted(withProfile(e.fixture("gitlab-overrides"), "gradle-heavy")))["build"],
	)
	e.refused(
		e.fixture("gitlab-overrides"),
		`container "build": memory limit 16Gi exceeds profile max_mem 8Gi (profile "default")`,
	)

	docker := e.admitted(withProfile(e.fixture("gitlab-services-dind"), "docker-builds"))
	assert.Equal(t, "500m/2 2Gi/4Gi", testkit.AllSlots(docker)["build"])
	for _, container := range docker.Spec.Containers {
		assert.Equal(t, corev1.EnvVar{Name: "REGISTRY_MIRROR", Value: "https://mirror.example.com"}, container.Env[0])
	}

	empty := e.admitted(e.fixture("gitlab-empty-label"))
	assert.Equal(
		t,
		map[string]string{"build": "100m/1 256Mi/1Gi", "helper": "-/- -/-", "init-permissions": "-/- -/-"},
		testkit.AllSlots(empty),
	)
	assert.Empty(t, empty.Labels[profiles.ProfileLabel])
}

func TestPodsFillTheSpotNodeFirst(t *testing.T) {
	e := onShared(t)
	e.needsControllers()
	const spot = "cloud.google.com/gke-spot"
	require.NoError(t, e.AddNode(t.Context(), "spot", 8, labels.Set{"pool": "ci", spot: "true"}, spot))
	require.NoError(t, e.AddNode(t.Context(), "on-demand", 64, labels.Set{"pool": "ci"}))
	require.NoError(t, e.ApplyFile(t.Context(), "manifests/examples/spot-first.yaml"))
	e.awaitCached(configMap("spot-first", ""))
	// Other tests' pods have no selector, so the spot node's taint alone keeps them off it.
	var nodes []string
	for range 6 {
		pod := withProfile(e.fixture("gitlab-plain"), "spot-first")
		pod.Name = unique("job")
		nodes = append(nodes, e.scheduled(e.create(pod)))
	}
	assert.Equal(t, []string{"spot", "spot", "spot", "spot", "on-demand", "on-demand"}, nodes)
}

func TestClaimsAreCreatedBoundAndGoWithThePod(t *testing.T) {
	e := onShared(t)
	e.needsControllers()
	require.NoError(t, e.AddNode(t.Context(), "disks", 16, nil))
	require.NoError(t, e.AddVolumes(t.Context(), "premium-rwo", "disks", "100Gi", "300Gi"))
	pod := e.create(withProfile(e.fixture("gitlab-services-dind"), "docker-builds"))
	assert.Equal(t, "disks", e.scheduled(pod))

	var claims []*corev1.PersistentVolumeClaim
	for volume, size := range map[string]string{"repo": "100Gi", "dind-storage": "300Gi"} {
		claim := &corev1.PersistentVolumeClaim{}
		require.NoError(t, e.get(e.ns, pod.Name+"-"+volume, claim))
		assert.Equal(t, corev1.ClaimBound, claim.Status.Phase)
		assert.Equal(t, size, claim.Spec.Resources.Requests.Storage().String())
		claims = append(claims, claim)
	}
	e.remove(pod)
	for _, claim := range claims {
		e.awaitGone(claim)
	}
}

func TestAMinimalPodGetsItsMissingParents(t *testing.T) {
	e := onShared(t)
	profile := e.profile("env: {A: b}\nnode_selector: {a: b}\nworkspace_size: 1Gi\nimage_pull_secrets: [pull]\n" +
		"preferred_node_affinity: [{weight: 1, match_expressions: [{key: a, operator: Exists}]}]")
	spec := e.admitted(e.pod(profile, "automountServiceAccountToken: false")).Spec
	mount := corev1.VolumeMount{Name: "workspace", MountPath: "/workspace", SubPath: "podtailor-root"}
	assert.Equal(t, []corev1.VolumeMount{mount}, spec.Containers[0].VolumeMounts)
	assert.Nil(
		t,
		spec.Volumes[0].Ephemeral.VolumeClaimTemplate.Spec.StorageClassName,
		`"" would mean no class, not the default one`,
	)
	assert.Len(t, spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution, 1)
}

func TestTheImageIsFilled(t *testing.T) {
	e := onShared(t)
	profile := e.profile("default_image: golang:1.26")
	for given, want := range map[string]string{"": "golang:1.26", profiles.PlaceholderImage: "golang:1.26", profiles.PlaceholderImage + ":v2": "golang:1.26",
		"node": "node", profiles.PlaceholderImage + "s:1": profiles.PlaceholderImage + "s:1"} {
		pod := e.pod(profile, "")
		pod.Spec.Containers[0].Image = given
		assert.Equal(t, want, e.admitted(pod).Spec.Containers[0].Image)
	}
}

func TestANoExecuteTolerationIsNotShadowed(t *testing.T) {
	e := onShared(t)
	profile := e.profile(
		"tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, toleration_seconds: 900}]",
	)
	tolerations := e.admitted(e.pod(profile, "tolerations: [{key: own, operator: Exists}]")).Spec.Tolerations
	require.Len(t, tolerations, 4)
	assert.Equal(t, "own", tolerations[0].Key)
	assert.EqualValues(t, 900, *tolerations[1].TolerationSeconds)
}

func TestAnInjectedSidecarIsCappedAndNeverTheJob(t *testing.T) {
	shared := onShared(t)
	const first = `[{"op": "add", "path": "/spec/containers/0", "value": {"name": "proxy", "image": "envoy", "resources": %s}}]`
	profile := shared.profile(
		"default_mem_request: 2Gi\ndefault_mem_limit: 4Gi\nmax_mem: 8Gi\nsecrets: {TOKEN: {secret: s, key: k}}",
	)
	for _, order := range []string{"a", "z"} {
		e := shared.inNew(nil, nil)
		e.otherMutator(order, fmt.Sprintf(first, "{}"))
		// A volume of the sidecar's name must not pass for ownership of the container.
		pod := e.admitted(e.pod(profile, "volumes: [{name: proxy}]"))
		assert.Equal(t, map[string]string{"proxy": "-/- 0/8Gi", "job": "-/- 2Gi/4Gi"}, testkit.AllSlots(pod), order)
		assert.Empty(t, pod.Spec.Containers[0].Env)
		assert.Len(t, pod.Spec.Containers[1].Env, 1)

		e = shared.inNew(nil, nil)
		e.otherMutator(order, fmt.Sprintf(first, `{"limits": {"memory": "9Gi"}}`))
		e.refused(e.pod(profile, ""), `container "proxy": memory limit 9Gi exceeds profile max_mem 8Gi`)

		e = shared.inNew(labels.Set{profiles.CILabel: "true"}, labels.Set{profiles.DefaultProfileAnnotation: profile})
		e.otherMutator(order, fmt.Sprintf(first, "{}"))
		assert.Equal(t, "-/- 0/8Gi", testkit.AllSlots(e.admitted(e.unlabelled("")))["proxy"], order)
	}
}

func TestAStoredPodCanBeCreatedAgain(t *testing.T) {
	e := onShared(t)
	const fields = "env: {A: one}\nworkspace_size: 1Gi\ndind_storage_size: 1Gi\ntolerations: [{operator: Exists, key: a}]\nmax_mem: 8Gi\n" +
		"preferred_node_affinity: [{weight: 1, match_expressions: [{key: a, operator: Exists}]}]\nmounts: [{path: /ca, config_map: ca}]"
	profile := e.profile(fields)
	stored := e.admitted(withProfile(e.fixture("gitlab-services-dind"), profile))
	stored.UID = ""
	assert.Equal(t, stored.Spec, e.admitted(stored).Spec)

	e.putProfile(profile, strings.Replace(fields, "{A: one}", "{A: two, B: new}", 1))
	again := e.admitted(stored).Spec
	assert.Equal(t, []corev1.EnvVar{{Name: "B", Value: "new"}, {Name: "A", Value: "one"}}, again.Containers[1].Env)
	assert.Equal(t, stored.Spec.Volumes, again.Volumes)
	assert.Equal(t, stored.Spec.Tolerations, again.Tolerations)
}

func TestAJobsPodIsShapedAndItsRefusalIsAnEvent(t *testing.T) {
	e := onShared(t)
	e.needsControllers()
	for name, resources := range map[string]string{"fits": "{}", "greedy": "{requests: {memory: 16Gi}}"} {
		pod := e.asking("default", resources)
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		require.NoError(t, e.Objects.Create(t.Context(), &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: name},
			Spec: batchv1.JobSpec{
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
			},
		}))
	}
	e.eventually(func(c *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(c, e.Objects.List(t.Context(), &pods, client.InNamespace(e.ns)))
		require.Len(c, pods.Items, 1)
		assert.Equal(c, "100m/1 256Mi/1Gi", testkit.AllSlots(&pods.Items[0])["job"])
		assert.Contains(
			c,
			strings.Join(e.events(e.ns, "FailedCreate"), "\n"),
			`container "job": memory request 16Gi exceeds profile max_mem 8Gi`,
		)
	})
}

func TestRunnersLaterUpdatesPass(t *testing.T) {
	e := onShared(t)
	profile := e.profile("max_mem: 8Gi\nenv: {A: b}")
	drone := e.create(withProfile(e.fixture("drone-pipeline"), profile))
	tekton := e.create(withProfile(e.fixture("tekton-dind"), profile))
	e.putProfile(profile, "max_mem: 1Gi\nenv: {C: d}")
	for _, pod := range []*corev1.Pod{drone, tekton} {
		require.NoError(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			require.NoError(t, e.get(e.ns, pod.Name, pod))
			pod.Spec.Containers[2].Image, pod.Annotations["ready"] = "swapped", "yes"
			return e.Objects.Update(t.Context(), pod)
		}))
		assert.Equal(t, "swapped", pod.Spec.Containers[2].Image)
	}
}

func TestGocdnextPodsKeepWorking(t *testing.T) {
	e := onShared(t)
	theirs := withProfile(e.fixture("gocdnext-isolated"), "only-in-gocdnext")
	assert.Contains(t, e.warned(theirs), `no profile "only-in-gocdnext"`)
	assert.Empty(t, e.admitted(theirs).Annotations)
	assert.Equal(t, "100m/1 256Mi/1Gi", testkit.AllSlots(e.admitted(e.fixture("gocdnext-isolated")))["task"])

	ci := e.inNew(labels.Set{profiles.CILabel: "true"}, nil)
	ci.refused(withProfile(ci.fixture("gocdnext-isolated"), "only-in-gocdnext"), "unknown profile")
}

func TestTagsAreDeclaredByTheRunner(t *testing.T) {
	e := onShared(t)
	e.admitted(e.pod("docker-builds", ""))
	pod := e.pod("docker-builds", "")
	pod.Labels["gocdnext.io/tag-linux"], pod.Annotations = "true", labels.Set{profiles.RequireTagsAnnotation: "gpu"}
	e.refused(pod, "lacks the tags docker, gpu")
	pod.Labels["gocdnext.io/tag-docker"], pod.Labels["gocdnext.io/tag-gpu"] = "true", "true"
	e.admitted(pod)

	pod.Namespace = e.inNew(nil, labels.Set{profiles.TagsAnnotation: "linux, docker"}).ns
	e.refused(pod, "lacks the tags gpu", profiles.TagsAnnotation)
}

func TestAMalformedAnnotationIsNamed(t *testing.T) {
	e := onShared(t)
	for key, value := range map[string]string{"gocdnext.io/roles": "job=boss", profiles.RequireTagsAnnotation: "big disk"} {
		pod := e.pod("default", "")
		pod.Annotations = labels.Set{key: value}
		e.refused(pod, key, value)
	}
	tags := e.inNew(nil, labels.Set{profiles.TagsAnnotation: "linux;docker"})
	tags.refused(tags.pod("default", ""), profiles.TagsAnnotation, tags.ns)
	assert.Contains(t, tags.warned(tags.pod("", "")), profiles.TagsAnnotation)

	ci := e.inNew(labels.Set{profiles.CILabel: "true"}, labels.Set{profiles.DefaultProfileAnnotation: "no such"})
	ci.refused(ci.unlabelled(""), profiles.DefaultProfileAnnotation, `"no such"`)
}
