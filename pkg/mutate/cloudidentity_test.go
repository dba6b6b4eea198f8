package mutate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// afterEKS is a pod of the account ci-jobs, as EKS's webhook leaves it. Its creator wrote the variables listed in own.
func afterEKS(t *testing.T, own ...string) *corev1.Pod {
	t.Helper()
	pod := podOf(t, `{serviceAccountName: ci-jobs, volumes: [{name: aws-iam-token, projected: {}}], containers: [{
  name: job, volumeMounts: [{name: aws-iam-token, mountPath: /var/run/secrets/eks.amazonaws.com/serviceaccount}],
  env: [{name: AWS_REGION, value: cluster}, {name: CI, value: ci}, {name: AWS_ROLE_ARN, value: old}]}]}`)
	variables := `".": {}`
	for _, name := range own {
		variables += `, "k:{\"name\":\"` + name + `\"}": {}`
	}
	fields := `{"f:spec": {"f:containers": {"k:{\"name\":\"job\"}": {"f:env": {` + variables + `}}}}}`
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(fields)}}
	return pod
}

func TestTheOldAccountsCloudIdentityGoes(t *testing.T) {
	const region, deployer = "env: {AWS_REGION: ours}\n", "service_account: deployer"
	for name, c := range map[string]struct {
		own           []string
		profile, want string
		keepsToken    bool
		warning       string
	}{
		"with the account":      {nil, deployer, "CI=ci ", false, "AWS_ROLE_ARN of the pod's own account was removed"},
		"and its region":        {nil, region + deployer, "AWS_REGION=ours CI=ci ", false, "was removed"},
		"unless the job's":      {[]string{"AWS_ROLE_ARN"}, deployer, "AWS_REGION=cluster CI=ci AWS_ROLE_ARN=old ", true, "itself sets AWS_ROLE_ARN"},
		"or the profile's":      {nil, "env: {AWS_ROLE_ARN: ours}\n" + deployer, "AWS_ROLE_ARN=ours AWS_REGION=cluster CI=ci ", true, "replaces"},
		"either of the regions": {nil, "env: {AWS_DEFAULT_REGION: ours}", "AWS_DEFAULT_REGION=ours CI=ci AWS_ROLE_ARN=old ", true, ""},
		"the same account":      {nil, "service_account: ci-jobs", "AWS_REGION=cluster CI=ci AWS_ROLE_ARN=old ", true, ""},
		"the region alone":      {nil, region, "AWS_REGION=ours CI=ci AWS_ROLE_ARN=old ", true, ""},
		"the job's own stays":   {[]string{"AWS_REGION"}, region, "AWS_REGION=cluster CI=ci AWS_ROLE_ARN=old ", true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := afterEKS(t, c.own...)
			assertWarning(t, shape(t, pod, c.profile), c.warning)
			got := ""
			for _, v := range pod.Spec.Containers[0].Env {
				got += v.Name + "=" + v.Value + " "
			}
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.keepsToken, len(pod.Spec.Volumes) == 1)
			assert.Len(t, pod.Spec.Containers[0].VolumeMounts, len(pod.Spec.Volumes))
			assert.Empty(t, shape(t, pod, c.profile).Patch())
		})
	}
	t.Run("with no managedFields it may be the job's", func(t *testing.T) {
		pod := afterEKS(t)
		pod.ManagedFields = nil
		assertWarning(t, shape(t, pod, deployer), "itself sets AWS_ROLE_ARN")
		assert.Len(t, pod.Spec.Containers[0].Env, 3)
	})
}

func TestTheOldAccountsPodIdentityGoes(t *testing.T) {
	pod := afterEKS(t)
	// EKS Pod Identity has variables and a token of its own.
	pod.Spec = podOf(t, `{serviceAccountName: ci-jobs, volumes: [{name: eks-pod-identity-token, projected: {}}],
  containers: [{name: job, env: [
    {name: CI, value: ci},
    {name: AWS_CONTAINER_CREDENTIALS_FULL_URI, value: agent},
    {name: AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE, value: token}],
  volumeMounts: [{name: eks-pod-identity-token, mountPath: /var/run/secrets/pods.eks.amazonaws.com/serviceaccount}]}]}`).Spec

	result := shape(t, pod, "service_account: deployer")
	assertWarning(t, result, "AWS_CONTAINER_CREDENTIALS_FULL_URI of the pod's own account was removed")
	assert.Equal(t, []corev1.EnvVar{{Name: "CI", Value: "ci"}}, pod.Spec.Containers[0].Env)
	assert.Empty(t, pod.Spec.Containers[0].VolumeMounts)
	assert.Empty(t, pod.Spec.Volumes)
}
