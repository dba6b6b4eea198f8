package mutate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

const (
	folderCache = "caches: [{name: go, path: /cache, size: 1Gi, jobs: [{requesters: [runner]}]}]\n"
	dockerCache = "caches: [{name: layers, docker: true, size: 1Gi, jobs: [{requesters: [runner]}]}]\n"
)

// borrow shapes a pod as admission does. Each wish is granted if isLent, and otherwise goes without.
func borrow(t *testing.T, sent *corev1.Pod, profile *profiles.Profile, isLent bool) (*corev1.Pod, *mutate.Result) {
	t.Helper()
	input := mutate.Input{Profile: profile, Job: profiles.Job{Namespace: "ci", Requester: "runner"}}
	first, err := mutate.Apply(sent.DeepCopy(), input)
	require.NoError(t, err)
	input.Loans.ByCache = map[string]mutate.Loan{}
	for _, wish := range first.CacheWishes {
		loan := mutate.Loan{Cache: wish.Cache.Name, Result: mutate.Without, WhyNone: "the pool is busy"}
		if isLent && wish.WhyNone == "" {
			loan = mutate.Loan{
				Cache:  wish.Cache.Name,
				Result: mutate.Miss,
				Claim:  wish.Pool.ClaimName(0),
				Pool:   &wish.Pool,
			}
			input.Loans.Token = "token"
		}
		input.Loans.ByCache[wish.Cache.Name] = loan
	}
	pod := sent.DeepCopy()
	result, err := mutate.Apply(pod, input)
	require.NoError(t, err)
	return pod, result
}

// cachesOf lists each mount of a cache as container:path=claim or container:path=empty.
func cachesOf(t *testing.T, pod *corev1.Pod) string {
	var mounts []string
	for _, c := range runners.Containers(pod) {
		for _, mount := range c.VolumeMounts {
			if !strings.HasPrefix(mount.Name, profiles.CachePrefix) {
				continue
			}
			assert.NotEmpty(t, mount.SubPath, "a disk's root is not empty")
			i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
			kind := "empty"
			if pod.Spec.Volumes[i].PersistentVolumeClaim != nil {
				kind = "claim"
			}
			mounts = append(mounts, c.Name+":"+mount.MountPath+"="+kind)
		}
	}
	return strings.Join(mounts, " ")
}

func TestWhereACacheIsMounted(t *testing.T) {
	for name, c := range map[string]struct{ fixture, profile, lent, without string }{
		"only in the job":           {"gitlab-services-dind", folderCache, "build:/cache=claim", "build:/cache=empty"},
		"in the daemon":             {"arc-dind-sidecar", dockerCache, "dind:/var/lib/docker=claim", ""},
		"nowhere, with no daemon":   {"gitlab-plain", dockerCache, "", ""},
		"empty, in a pinned pod":    {"arc-kubernetes-workflow", folderCache, "job:/cache=empty", "job:/cache=empty"},
		"not in Tekton's assistant": {"tekton-affinity-assistant", folderCache, "", ""},
		"empty, for another requester": {
			"gitlab-plain", strings.Replace(folderCache, "runner", "other", 1), "build:/cache=empty", "build:/cache=empty",
		},
	} {
		for isLent, want := range map[bool]string{true: c.lent, false: c.without} {
			pod, _ := borrow(t, testkit.Fixture(t, c.fixture), testkit.Profile(t, c.profile), isLent)
			assert.Equal(t, want, cachesOf(t, pod), name)
		}
	}
}

func TestADaemonThatGoesWithoutHasWhatItWouldHaveHad(t *testing.T) {
	const disk = "dind_storage_size: 9Gi"
	plain := testkit.Fixture(t, "gitlab-services-dind")
	shape(t, plain, disk)
	without, result := borrow(
		t,
		testkit.Fixture(t, "gitlab-services-dind"),
		testkit.Profile(t, dockerCache+disk),
		false,
	)
	assert.Equal(t, plain.Spec, without.Spec)
	assert.Contains(t, result.Warnings, `the job goes without cache "layers", since the pool is busy`)

	lent, _ := borrow(t, testkit.Fixture(t, "gitlab-services-dind"), testkit.Profile(t, dockerCache+disk), true)
	assert.NotContains(t, testkit.Claims(lent), "9Gi", "the cache takes the place of that disk")
}

func TestACachesFilesKeepTheirOwners(t *testing.T) {
	pod, _ := borrow(t, testkit.Fixture(t, "arc-dind"), testkit.Profile(t, dockerCache), true)
	assert.Equal(t, corev1.FSGroupChangeOnRootMismatch, *pod.Spec.SecurityContext.FSGroupChangePolicy)

	sent := testkit.Fixture(t, "arc-dind")
	sent.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroupChangePolicy: new(corev1.FSGroupChangeAlways)}
	pod, _ = borrow(t, sent, testkit.Profile(t, dockerCache), true)
	assert.Empty(t, cachesOf(t, pod))
}

func TestAJobThatNeverGetsAClaimKeepsItsSecurityContext(t *testing.T) {
	sent := testkit.Fixture(t, "arc-plain")
	pod, _ := borrow(t, sent, testkit.Profile(t, strings.Replace(folderCache, "runner", "other", 1)), true)
	assert.Equal(t, sent.Spec.SecurityContext, pod.Spec.SecurityContext)
}

func TestEachArchitectureHasItsOwnPool(t *testing.T) {
	for placement, want := range map[string]string{
		"": "",
		"node_selector: {kubernetes.io/arch: arm64}":                                                "arm64",
		"required_node_affinity: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]":        "amd64",
		"required_node_affinity: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]": "",
	} {
		pod, _ := borrow(t, testkit.Fixture(t, "arc-plain"), testkit.Profile(t, folderCache+placement), true)
		assert.Equal(t, want, mutate.LoansOf(pod)[0].Pool.Arch, placement)
	}
}

func TestADaemonThatCannotShowACleanStopGetsAWarning(t *testing.T) {
	own := podOf(
		t,
		"{containers: [{name: job, image: 'docker:dind', command: [sh, -c, 'dockerd & docker build .'], securityContext: {privileged: true}}]}",
	)
	_, result := borrow(t, own, testkit.Profile(t, dockerCache), true)
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "stop the daemon before that")

	hasty := testkit.Fixture(t, "gitlab-services-dind")
	hasty.Spec.TerminationGracePeriodSeconds = new(int64(0))
	_, result = borrow(t, hasty, testkit.Profile(t, dockerCache), true)
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "set termination_grace_seconds")
	_, result = borrow(t, hasty, testkit.Profile(t, dockerCache+"termination_grace_seconds: 20"), true)
	assert.Empty(t, result.Warnings)
}

func TestASecondCallChangesNoCacheAndWishesForNoNewClaim(t *testing.T) {
	const caches = `
caches:
  - {name: go, path: /warm/go, size: 1Gi, jobs: [{requesters: [runner]}]}
  - {name: layers, docker: true, size: 1Gi, jobs: [{requesters: [runner]}]}
`
	random := testkit.NewRandom(t, 27)
	for range 500 {
		text := random.ProfileText("p") + caches
		profile := testkit.Profile(t, text)
		pod, _ := borrow(t, random.Pod(), profile, random.OneIn(2))
		again, err := mutate.Apply(
			pod,
			mutate.Input{Profile: profile, Job: profiles.Job{Namespace: "ci", Requester: "runner"}},
		)
		require.NoError(t, err)
		require.Empty(t, again.Changes, "%s\n%s", pod.Name, text)
		for _, wish := range again.CacheWishes {
			assert.True(t, wish.Held != "" || wish.WhyNone != "", "%s\n%s", pod.Name, text)
		}
	}
}
