package node_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheJobHoldsTheTokenOfTheProfilesAccount(t *testing.T) {
	e := inParallel(t)
	require.NoError(t, e.AddServiceAccount(t.Context(), e.ns, "release"))
	e.profile(
		"service_account: release\nrequired_node_affinity: [{key: kubernetes.io/os, operator: In, values: [linux]}]",
	)
	pod := e.succeed(
		e.pod(
			"containers: [{name: job, image: $IMAGE, command: [cat, /var/run/secrets/kubernetes.io/serviceaccount/token]}]",
		),
	)
	review, err := e.Client.AuthenticationV1().TokenReviews().Create(t.Context(),
		&authenticationv1.TokenReview{
			Spec: authenticationv1.TokenReviewSpec{Token: e.output(pod, "job")},
		}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, "system:serviceaccount:"+e.ns+":release", review.Status.User.Username, review.Status.Error)
	assert.Equal(
		t,
		"kubernetes.io/os",
		pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0].Key,
	)
}

// Only a privileged container may mount a file system. The mount is seen by that container alone.
func TestDropPrivilegedTakesEffect(t *testing.T) {
	for fields, want := range map[string]string{"drop_privileged: true": "denied\n", "description: privileged": "mounted\n"} {
		t.Run(want, func(t *testing.T) {
			e := inParallel(t)
			e.profile(fields)
			pod := e.succeed(e.pod(`containers: [{name: job, image: $IMAGE, securityContext: {privileged: true},
  command: [sh, -c, "mkdir /own && mount -t tmpfs none /own 2>/dev/null && echo mounted || echo denied"]}]`))
			assert.Equal(t, want, e.output(pod, "job"))
		})
	}
}

func TestAnEmptyFolderHasItsSizeAndIsShared(t *testing.T) {
	e := inParallel(t)
	e.profile("mounts: [{path: /dev/shm, empty_dir: {size: 100Mi, memory: true}}, {path: /certs, empty_dir: {}}]")
	pod := e.succeed(
		e.pod(`{initContainers: [{name: first, image: $IMAGE, command: [sh, -c, "echo shared > /certs/a"]}],
  containers: [{name: job, image: $NON_ROOT_IMAGE, command: [sh, -c, "cat /certs/a && touch /certs/b && df -k /dev/shm"]}]}`),
	)
	assert.Regexp(t, `^shared\n.*\ntmpfs +102400 `, e.output(pod, "job"))
}
