package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
)

func TestWarnModeAdmitsWithAWarningAndAMetric(t *testing.T) {
	e := onShared(t)
	profile := e.profile("enforcement: warn\nmax_cpu: 4\nmax_mem: 8Gi\nmax_pod_mem: 12Gi")
	pod, warnings, err := e.submit(
		e.pod(profile, "containers: [{name: job, resources: {requests: {memory: 16Gi}}}, {name: db}]"),
	)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"job": "-/- 16Gi/-", "db": "-/- -/-"}, testkit.AllSlots(pod))
	assert.Contains(t, warnings, "exceeds profile max_mem 8Gi")
	assert.Contains(t, warnings, "exceeds profile max_pod_mem 12Gi")
	assert.Empty(t, e.warned(e.pod(profile, "")))
	assert.EqualValues(
		t,
		1,
		e.metric(`podtailor_admissions_total\{hook="validate",outcome="warned",profile="`+profile+`"`),
	)
}

func TestPodTotalsAreSummedAsTheSchedulerSums(t *testing.T) {
	e := onShared(t)
	profile := e.profile("max_pod_cpu: 4\nmax_pod_mem: 4Gi")
	const two = "resources: {requests: {cpu: 2, memory: 2Gi}}"
	e.admitted(
		e.pod(profile, "{initContainers: [{name: i, "+two+"}], containers: [{name: a, "+two+"}, {name: b, "+two+"}]}"),
	)
	e.refused(
		e.pod(
			profile,
			"{initContainers: [{name: i, restartPolicy: Always, "+two+"}], containers: [{name: a, "+two+"}, {name: b, "+two+"}]}",
		),
		"total cpu request 6 exceeds profile max_pod_cpu 4",
		"total memory request 6Gi exceeds profile max_pod_mem 4Gi",
	)

	e.otherMutator(
		"z",
		`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "envoy", "resources": {"requests": {"cpu": "3"}}}}]`,
	)
	e.refused(e.pod(profile, "containers: [{name: a, "+two+"}]"), "total cpu request 5")
}

func TestEphemeralStorageAndVolumeCaps(t *testing.T) {
	e := onShared(t)
	profile := e.profile(
		"default_ephemeral_request: 1Gi\ndefault_ephemeral_limit: 2Gi\nmax_ephemeral: 4Gi\nmax_volume_size: 10Gi",
	)
	containers := e.admitted(e.pod(profile, "containers: [{name: job}, {name: db}]")).Spec.Containers
	assert.Equal(t, "1Gi", containers[0].Resources.Requests.StorageEphemeral().String())
	assert.Equal(t, "2Gi", containers[0].Resources.Limits.StorageEphemeral().String())
	assert.Equal(t, "4Gi", containers[1].Resources.Limits.StorageEphemeral().String())
	e.refused(e.asking(profile, "{limits: {ephemeral-storage: 5Gi}}"), "exceeds profile max_ephemeral 4Gi")
	e.refused(
		e.pod(
			profile,
			"volumes: [{name: own, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ti}}}}}}]",
		),
		`volume "own": claim of 1Ti exceeds profile max_volume_size 10Gi`,
	)
}

func TestExtendedResources(t *testing.T) {
	e := onShared(t)
	profile := e.profile("extended_resources: {nvidia.com/gpu: 2}")
	gpus := func(pod *corev1.Pod) (counts []int64) {
		for _, container := range e.admitted(pod).Spec.Containers {
			counts = append(counts, container.Resources.Limits.Name("nvidia.com/gpu", "").Value())
		}
		return counts
	}
	assert.Equal(t, []int64{2, 0, 0}, gpus(withProfile(e.fixture("tekton-steps"), profile)))
	assert.Equal(
		t,
		[]int64{0, 1},
		gpus(e.pod(profile, "containers: [{name: job}, {name: model, resources: {limits: {nvidia.com/gpu: 1}}}]")),
	)
	e.refused(
		e.pod(
			profile,
			"containers: [{name: job, resources: {limits: {nvidia.com/gpu: 2}}}, {name: model, resources: {limits: {nvidia.com/gpu: 1}}}]",
		),
		"total nvidia.com/gpu request 3 exceeds profile extended_resources[nvidia.com/gpu] 2",
	)

	e.limitRange("[{type: Container, default: {nvidia.com/gpu: 0}}]")
	assert.Equal(t, []int64{2, 0}, gpus(e.pod(profile, "containers: [{name: job}, {name: db}]")))

	e.otherMutator(
		"z",
		`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "x", "image": "x", "resources": {"limits": {"nvidia.com/gpu": "1"}}}}]`,
	)
	e.refused(e.pod(profile, ""), "total nvidia.com/gpu request 3")
}

func TestClassesReplaceWhatTheOldOnesDerived(t *testing.T) {
	e := onShared(t)
	e.apply(`
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: old-NS}, value: 10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: new-NS}, value: 20, preemptionPolicy: Never}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: old-NS}, handler: old, overhead: {podFixed: {cpu: 100m}}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: new-NS}, handler: new, overhead: {podFixed: {cpu: 250m}}}`)
	profile := e.putProfile(unique("p"), "max_pod_cpu: 1\npriority_class: new-"+e.ns+"\nruntime_class: new-"+e.ns)
	for _, spec := range []string{"", "{priorityClassName: old-" + e.ns + ", runtimeClassName: old-" + e.ns + "}"} {
		pod := e.admitted(e.pod(profile, spec)).Spec
		assert.EqualValues(t, 20, *pod.Priority)
		assert.Equal(t, corev1.PreemptNever, *pod.PreemptionPolicy)
		assert.Equal(t, "250m", pod.Overhead.Cpu().String())
	}
	e.refused(e.asking(profile, "{requests: {cpu: 1}}"), "total cpu request 1250m")
}

func TestPodFields(t *testing.T) {
	e := onShared(t)
	e.apply(
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller, namespace: NS}, imagePullSecrets: [{name: accounts}]}",
	)
	profile := e.profile(`
labels: {team: platform, cost: ci}
annotations: {karpenter.sh/do-not-disrupt: "true", note: ours}
image_pull_secrets: [profiles]
max_duration: 1h
termination_grace_seconds: 120
mounts: [{path: /etc/ca, config_map: ca, read_only: true}, {path: /own, secret: s}, {path: /cache, claim: cache, roles: [service]}]`)

	given := e.pod(
		profile,
		"{serviceAccountName: puller, volumes: [{name: own}], containers: [{name: job, volumeMounts: [{name: own, mountPath: /own/}]}, {name: db}]}",
	)
	given.Labels["team"], given.Annotations = "mine", map[string]string{"note": "mine"}
	pod := e.admitted(given)
	assert.Subset(t, pod.Labels, map[string]string{"team": "mine", "cost": "ci"})
	assert.Subset(t, pod.Annotations, map[string]string{"note": "mine", "karpenter.sh/do-not-disrupt": "true"})
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "accounts"}, {Name: "profiles"}}, pod.Spec.ImagePullSecrets)
	assert.EqualValues(t, 3600, *pod.Spec.ActiveDeadlineSeconds)
	assert.EqualValues(t, 120, *pod.Spec.TerminationGracePeriodSeconds)
	paths := func(c corev1.Container) (list []string) {
		for _, mount := range withoutToken(c.VolumeMounts) {
			list = append(list, mount.MountPath)
		}
		return list
	}
	assert.Equal(t, []string{"/own/", "/etc/ca"}, paths(pod.Spec.Containers[0]))
	assert.Equal(t, []string{"/etc/ca", "/own", "/cache"}, paths(pod.Spec.Containers[1]))

	own := e.admitted(e.pod(profile, "{activeDeadlineSeconds: 60, terminationGracePeriodSeconds: 600}")).Spec
	assert.EqualValues(t, 60, *own.ActiveDeadlineSeconds)
	assert.EqualValues(t, 600, *own.TerminationGracePeriodSeconds)

	e.isRefusal(
		e.save(
			configMap(
				unique("p"),
				"name: a\nlabels: {gocdnext.io/tag-gpu: 'true'}\nannotations: {gocdnext.io/roles: a=job}",
			),
		),
		"labels[gocdnext.io/tag-gpu]",
		"annotations[gocdnext.io/roles]",
	)
}
