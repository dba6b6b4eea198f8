package mutate

import (
	"slices"
	"strconv"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// EKS and AKS give a pod the cloud identity of its service account, by webhooks that are called before
// ours and never replace what is set. So what they added for the pod's own account must go, and
// when the API server calls them again, they add what the profile's account has.

var (
	// roleVariables say whose identity it is.
	roleVariables  = []string{"AWS_ROLE_ARN", "AZURE_CLIENT_ID"}
	cloudVariables = append([]string{
		"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
		"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_STS_REGIONAL_ENDPOINTS",
		"AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST",
	}, roleVariables...)
	// cloudVolumes hold a token, whose audience and lifetime the account chose.
	cloudVolumes = []string{"aws-iam-token", "eks-pod-identity-token", "azure-identity-token"}
)

// dropCloudIdentity must come before the rules that add variables or look volumes up.
func (s *shaping) dropCloudIdentity() {
	account := s.profile.ServiceAccount
	if account == "" || account == profiles.AccountOf(s.pod) {
		s.dropOutrankedCloudVariables()
		return
	}
	const why = "a webhook added it for the pod's own account"
	isAny := func(string) bool { return true }
	var dropped, kept []string
	for _, c := range s.Layout.Containers {
		dropped = append(dropped, s.dropInjected("service_account", why, c, isAny)...)
		for _, v := range c.Env {
			if slices.Contains(roleVariables, v.Name) {
				kept = append(kept, v.Name)
			}
		}
	}
	for _, name := range cloudVolumes {
		s.dropTokenVolume(name, why)
	}
	for _, name := range roleVariables {
		if slices.Contains(kept, name) {
			s.warnf("the pod itself sets %s, so the job keeps that cloud identity and not that of service_account %q; "+
				"leave the variable out", name, account)
		} else if slices.Contains(dropped, name) && s.profile.Env[name] == "" {
			s.warnf("%s of the pod's own account was removed, and the cloud's webhook must set that of "+
				"service_account %q when it is called again", name, account)
		}
	}
}

// dropOutrankedCloudVariables lets the profile's AWS_REGION, say, win over the one that EKS added.
func (s *shaping) dropOutrankedCloudVariables() {
	// On a second pass the variable is already ours.
	_, isStamped := s.pod.Annotations[profiles.AppliedAnnotation]
	if isStamped && !s.Owners.WroteAnnotation(profiles.AppliedAnnotation) {
		return
	}
	for _, c := range s.Layout.Containers {
		s.dropInjected("env", "a webhook added it, and the profile has its own", c, func(name string) bool {
			_, isCommon := s.profile.Env[name]
			_, isRoles := s.profile.Containers.For(string(c.Role)).Env[name]
			_, isSecret := s.profile.Secrets[name]
			return isCommon || isRoles || isSecret && c.Role == runners.Job
		})
	}
}

// dropInjected removes those of the chosen cloud variables that the pod's creator did not write, and returns their names.
func (s *shaping) dropInjected(field, why string, c runners.Container, isChosen func(string) bool) (names []string) {
	isCandidate := func(v corev1.EnvVar) bool { return slices.Contains(cloudVariables, v.Name) && isChosen(v.Name) }
	if !slices.ContainsFunc(c.Env, isCandidate) {
		return nil
	}
	wrote := s.Owners.VariablesOf(c)
	isInjected := func(v corev1.EnvVar) bool { return isCandidate(v) && !wrote(v.Name) }
	// From the end, so that each index still holds when its operation is applied.
	for i, v := range slices.Backward(c.Env) {
		if isInjected(v) {
			names = append(names, v.Name)
			s.record(Change{Field: field, Container: c.Name, What: "injected " + v.Name, Value: "removed", Why: why},
				remove(c.Pointer+"/env/"+strconv.Itoa(i)))
		}
	}
	c.Env = slices.DeleteFunc(c.Env, isInjected)
	return names
}

// dropTokenVolume removes an injected volume and its mounts, unless the job has a use of its own for it.
func (s *shaping) dropTokenVolume(name, why string) {
	index := slices.IndexFunc(s.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
	if index < 0 || s.Owners.WroteVolume(name) {
		return
	}
	isItsMount := func(m corev1.VolumeMount) bool { return m.Name == name }
	isJobsMount := func(m corev1.VolumeMount) bool {
		return isItsMount(m) && !strings.HasPrefix(m.MountPath, "/var/run/secrets/")
	}
	var operations []jsonpatch.Operation
	for _, c := range s.Layout.Containers {
		if slices.ContainsFunc(c.VolumeMounts, isJobsMount) {
			return
		}
		for i, mount := range slices.Backward(c.VolumeMounts) {
			if isItsMount(mount) {
				operations = append(operations, remove(c.Pointer+"/volumeMounts/"+strconv.Itoa(i)))
			}
		}
	}
	for _, c := range s.Layout.Containers {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, isItsMount)
	}
	s.pod.Spec.Volumes = slices.Delete(s.pod.Spec.Volumes, index, index+1)
	s.record(Change{Field: "service_account", What: "injected volume " + name, Value: "removed", Why: why},
		append(operations, remove(volumePointer(index)))...)
}
