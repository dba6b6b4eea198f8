package e2e_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// copyOfPod is what a client gets who saves a stored pod and creates it again under another name.
func copyOfPod(stored *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   stored.Namespace,
			Name:        unique("copy"),
			Labels:      maps.Clone(stored.Labels),
			Annotations: maps.Clone(stored.Annotations),
		},
		Spec: *stored.Spec.DeepCopy(),
	}
}

func TestNoOtherPodReachesOrForgesACache(t *testing.T) {
	testkit.InTurn(t)
	e := withCaches(t, cluster.Options{APIServerOnly: true})
	e.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ci, labels: {gocdnext.io/ci: "true"}}}`)
	e.awaitCached(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns}})
	profile, plain := e.putProfile("cached", cacheOf("")), e.putProfile("plain", "")
	lenient := e.putProfile("lenient", "enforcement: warn\n"+cacheOf(""))
	holder := e.create(e.gitlabJob(profile, 1, "main"))
	claim := claimOf(holder)
	require.NotEmpty(t, claim)

	with := func(pod *corev1.Pod, volume string) *corev1.Pod {
		text := strings.ReplaceAll(volume, "CLAIM", claim)
		pod.Spec.Volumes = append(pod.Spec.Volumes, *testkit.Object[corev1.Volume](t, text))
		return pod
	}
	const (
		byName   = "{name: mine, persistentVolumeClaim: {claimName: CLAIM}}"
		asOurs   = "{name: podtailor-cache-go, persistentVolumeClaim: {claimName: CLAIM}}"
		template = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
	)
	ephemeral := func(name, more string) string {
		return "{name: '" + name + "', ephemeral: {volumeClaimTemplate: {spec: {" + template + ", " + more + "}}}}"
	}
	named := func(name string, pod *corev1.Pod) *corev1.Pod {
		pod.Name = name
		return pod
	}
	changedCopy := func(change func(*corev1.Pod)) *corev1.Pod {
		pod := copyOfPod(holder)
		change(pod)
		return pod
	}
	// A client that sends managedFields of its own hides from podtailor who wrote what.
	disguised := func(pod *corev1.Pod) *corev1.Pod {
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		return pod
	}
	poolPrefix := strings.TrimSuffix(claim, "-0")

	for name, pod := range map[string]*corev1.Pod{
		"its own project, under another name":  with(e.gitlabJob(profile, 1, "main"), byName),
		"another project, under our name":      with(e.gitlabJob(profile, 2, "main"), asOurs),
		"another branch, under our name":       with(e.gitlabJob(profile, 1, "feature"), asOurs),
		"a profile with no cache":              with(e.gitlabJob(plain, 1, "main"), asOurs),
		"a profile that only warns of caps":    with(e.gitlabJob(lenient, 1, "main"), asOurs),
		"an empty label":                       with(e.pod("", ""), byName),
		"no label":                             with(e.unlabelled(""), asOurs),
		"gocdnext's pod of an unknown profile": with(withProfile(e.fixture("gocdnext-isolated"), "unknown"), byName),
		"as a dataSource":                      with(e.gitlabJob(profile, 1, "main"), ephemeral("mine", "dataSource: {kind: PersistentVolumeClaim, name: CLAIM}")),
		"as a dataSourceRef":                   with(e.pod(plain, ""), ephemeral("mine", "dataSourceRef: {kind: PersistentVolumeClaim, name: CLAIM}")),
		"a claim named after the pod":          named(poolPrefix, with(e.pod(plain, ""), ephemeral("1", ""))),
		"a claim named after the volume":       named("podtailor", with(e.pod(plain, ""), ephemeral(strings.TrimPrefix(poolPrefix, "podtailor-")+"-1", ""))),
		"a copy, for another project":          changedCopy(func(p *corev1.Pod) { setProject(p, 2, "main") }),
		"a copy, for another branch":           changedCopy(func(p *corev1.Pod) { setProject(p, 1, "feature") }),
		"the same, disguised":                  disguised(changedCopy(func(p *corev1.Pod) { setProject(p, 1, "feature") })),
	} {
		e.run(name, func(t *testing.T, e *env) {
			_, _, err := e.submit(pod)
			require.ErrorContains(t, err, `podtailor.gocdnext.io" denied the request`)
			if !strings.Contains(name, "unknown profile") {
				assert.ErrorContains(t, err, "the claim of a cache")
			}
		})
	}

	for name, pod := range map[string]*corev1.Pod{
		"a copy of the holder":        copyOfPod(holder),
		"the same copy, disguised":    disguised(copyOfPod(holder)),
		"its own pool's, by hand":     with(e.gitlabJob(profile, 1, "main"), asOurs),
		"the same by hand, disguised": disguised(with(e.gitlabJob(profile, 1, "main"), asOurs)),
		"a copy that names a new slot": changedCopy(func(p *corev1.Pod) {
			p.Spec.Volumes[cacheVolume(p)].PersistentVolumeClaim.ClaimName = poolPrefix + "-3"
		}),
	} {
		e.run(name+" loses the claim", func(t *testing.T, e *env) {
			stored := e.create(pod)
			assert.Empty(t, claimOf(stored))
			assert.Equal(t, mutate.Without, resultOf(stored))
		})
	}

	e.run("another requester", func(t *testing.T, e *env) {
		_, err := e.as("someone").CoreV1().Pods(e.ns).Create(t.Context(), copyOfPod(holder), metav1.CreateOptions{})
		e.isRefusal(err, "the claim of a cache")
	})
	e.run("a pod that mounts the volume's root goes without", func(t *testing.T, e *env) {
		pod := e.gitlabJob(profile, 4, "main")
		helper := &pod.Spec.Containers[1]
		helper.VolumeMounts = append(
			helper.VolumeMounts,
			corev1.VolumeMount{Name: "podtailor-cache-go", MountPath: "/root"},
		)
		stored := e.create(pod)
		assert.Empty(t, claimOf(stored))
		assert.Equal(t, mutate.Without, resultOf(stored))
	})
	e.run("a later webhook that names the claim", func(_ *testing.T, e *env) {
		other := e.inNew(labels.Set{profiles.CILabel: "true"}, nil)
		other.otherMutator(
			"z",
			`[{"op": "add", "path": "/spec/volumes/-", "value": {"name": "late", "persistentVolumeClaim": {"claimName": "`+claim+`"}}}]`,
		)
		other.refused(other.gitlabJob(profile, 1, "main"), "the claim of a cache")
	})
	e.run("a profile that mounts it", func(t *testing.T, e *env) {
		err := e.save(configMap("thief", "{name: thief, mounts: [{path: /loot, claim: "+claim+"}]}"))
		assert.ErrorContains(t, err, "is named like the claim of a cache")
	})

	e.run("a claim that has an owner is neither lent nor deleted", func(t *testing.T, e *env) {
		forged := &corev1.PersistentVolumeClaim{}
		require.NoError(t, e.get(e.ns, claim, forged))
		forged.ObjectMeta = metav1.ObjectMeta{
			Namespace:   e.ns,
			Name:        poolPrefix + "-1",
			Labels:      forged.Labels,
			Annotations: forged.Annotations,
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Pod", Name: holder.Name, UID: holder.UID},
			},
		}
		forged.Annotations["gocdnext.io/cache-state"] = `{"token": "old", "since": "2026-01-01T00:00:00Z", "jobs": 9}`
		require.NoError(t, e.Objects.Create(t.Context(), forged))
		pod := e.started(e.gitlabJob(profile, 1, "main"))
		assert.Equal(t, poolPrefix+"-2", claimOf(pod))
		e.finish(pod)

		e.putProfile(profile, "")
		e.eventually(func(c *assert.CollectT) { assert.NotNil(c, e.claims()[claimOf(pod)].DeletionTimestamp) })
		e.mustCLI("caches", "clear", "--all")
		assert.Equal(t, forged.ResourceVersion, e.claims()[forged.Name].ResourceVersion)
		assert.Contains(t, e.problems(1), forged.Name+" has the label of a cache, but is not as podtailor makes them")
	})
}

func cacheVolume(pod *corev1.Pod) int {
	return slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == "podtailor-cache-go" })
}
