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

// cloudIdentity is what one of those webhooks adds to a pod.
type cloudIdentity struct {
	// role is the variable that leads to the identity, and variables are those that come with it.
	role      string
	variables []string
	// volumePrefixes identify, by the start of its name, the volume that holds the identity's token. The token's
	// audience and lifetime depend on the service account.
	volumePrefixes []string
}

var (
	// EKS adds both of these or neither.
	awsRegion = []string{"AWS_REGION", "AWS_DEFAULT_REGION"}

	cloudIdentities = []cloudIdentity{
		{
			role:           "AWS_ROLE_ARN",
			variables:      append([]string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_STS_REGIONAL_ENDPOINTS"}, awsRegion...),
			volumePrefixes: []string{"aws-iam-token"},
		},
		{
			role: "AWS_CONTAINER_CREDENTIALS_FULL_URI",
			variables: slices.Concat(
				[]string{"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "AWS_STS_REGIONAL_ENDPOINTS"},
				awsRegion,
			),
			volumePrefixes: []string{"eks-pod-identity-token"},
		},
		{
			role:           "AZURE_CLIENT_ID",
			variables:      []string{"AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST"},
			volumePrefixes: []string{"azure-identity-token", "azure-workload-identity-reserved-"},
		},
	}
)

func (i cloudIdentity) has(variable string) bool {
	return variable == i.role || slices.Contains(i.variables, variable)
}

// dropCloudIdentity removes what a cloud's webhook added for an account that the profile replaces, and the cloud
// variables that the profile sets itself. It must run before the rules that add variables or look volumes up.
func (s *shaping) dropCloudIdentity() {
	if account := s.profile.ServiceAccount; account != "" && account != profiles.AccountOf(s.pod) {
		for _, identity := range cloudIdentities {
			s.dropIdentity(identity)
		}
	}
	// On a second pass a variable that the creator did not write may be ours.
	_, isStamped := s.pod.Annotations[profiles.AppliedAnnotation]
	if !isStamped || s.Owners.WroteAnnotation(profiles.AppliedAnnotation) {
		s.dropOutrankedCloudVariables()
	}
}

// dropIdentity removes one identity's injected variables and token. It warns if it does, or if the job keeps a role
// that the pod itself sets.
func (s *shaping) dropIdentity(identity cloudIdentity) {
	const why = "a webhook added it for the pod's own account"
	var isOwn, isProfiles, isDropped bool
	for _, c := range s.Layout.Containers {
		// A role that was chosen on purpose stays, and needs the token and the variables beside it.
		switch {
		case !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == identity.role }):
		case s.Owners.VariablesOf(c)(identity.role):
			isOwn = true
		case s.profileSets(c, identity.role):
			isProfiles = true
		default:
			s.dropInjected("service_account", why, c, identity.has)
			isDropped = true
		}
	}
	if isDropped && !isOwn && !isProfiles {
		s.dropTokenVolume(identity, why)
	}
	if isOwn {
		s.warnf("the pod itself sets %s, so the job keeps that cloud identity and not that of service_account %q; "+
			"leave the variable out", identity.role, s.profile.ServiceAccount)
	} else if isDropped {
		s.warnf("%s of the pod's own account was removed, and the cloud's webhook must set that of "+
			"service_account %q when it is called again", identity.role, s.profile.ServiceAccount)
	}
}

// profileSets reports whether the profile gives the container this variable.
func (s *shaping) profileSets(c runners.Container, variable string) bool {
	_, isCommon := s.profile.Env[variable]
	_, isRoles := s.profile.Containers.For(string(c.Role)).Env[variable]
	_, isSecret := s.profile.Secrets[variable]
	return isCommon || isRoles || isSecret && c.Role == runners.Job
}

// dropOutrankedCloudVariables lets the profile's AWS_REGION, say, win over the one that EKS added.
func (s *shaping) dropOutrankedCloudVariables() {
	for _, c := range s.Layout.Containers {
		isSet := func(variable string) bool { return s.profileSets(c, variable) }
		s.dropInjected("env", "a webhook added it, and the profile has its own", c, func(variable string) bool {
			if !strings.HasPrefix(variable, "AWS_") && !strings.HasPrefix(variable, "AZURE_") {
				return false
			}
			if slices.Contains(awsRegion, variable) {
				return slices.ContainsFunc(awsRegion, isSet)
			}
			return isSet(variable)
		})
	}
}

// dropInjected removes those of the chosen variables that the pod's creator did not write.
func (s *shaping) dropInjected(field, why string, c runners.Container, isChosen func(variable string) bool) {
	if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return isChosen(v.Name) }) {
		return
	}
	wrote := s.Owners.VariablesOf(c)
	isInjected := func(v corev1.EnvVar) bool { return isChosen(v.Name) && !wrote(v.Name) }
	// From the end, so that each index still holds when its operation is applied.
	for i, v := range slices.Backward(c.Env) {
		if isInjected(v) {
			change := Change{Field: field, Container: c.Name, What: "injected " + v.Name, Value: "removed", Why: why}
			s.record(change, remove(c.Pointer+"/env/"+strconv.Itoa(i)))
		}
	}
	c.Env = slices.DeleteFunc(c.Env, isInjected)
}

// dropTokenVolume removes the injected volume and its mounts, unless the job has a use of its own for it.
func (s *shaping) dropTokenVolume(identity cloudIdentity, why string) {
	index := slices.IndexFunc(s.pod.Spec.Volumes, func(v corev1.Volume) bool {
		begins := func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) }
		return slices.ContainsFunc(identity.volumePrefixes, begins) && !s.Owners.WroteVolume(v.Name)
	})
	if index < 0 {
		return
	}
	name := s.pod.Spec.Volumes[index].Name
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
	operations = append(operations, remove(volumePointer(index)))
	change := Change{Field: "service_account", What: "injected volume " + name, Value: "removed", Why: why}
	s.record(change, operations...)
}
