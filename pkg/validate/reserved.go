package validate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// reserved refuses a pod that refers to a Secret or ServiceAccount which is kept for another profile's jobs.
// Its message does not say which profile, since the job may not use that one.
func (j *judging) reserved() {
	if j.Catalogue == nil {
		return
	}
	// settled holds the credentials that the pod's own profile gives, and those already reported.
	var settled map[profiles.Credential]bool
	j.eachCredential(func(credential profiles.Credential) {
		if !j.Catalogue.IsReserved(credential, j.Namespace.Name) {
			return
		}
		if settled == nil {
			settled = j.givenCredentials()
		}
		account, isToken := credential.Account()
		if settled[credential] || isToken && settled[account] {
			return
		}
		settled[credential] = true
		j.Faults = append(j.Faults, j.reservedFault(credential))
	})
}

func (j *judging) givenCredentials() map[profiles.Credential]bool {
	given := map[profiles.Credential]bool{}
	for _, giver := range j.givers() {
		for _, credential := range j.Catalogue.Given(giver) {
			given[credential] = true
		}
	}
	return given
}

func (j *judging) reservedFault(credential profiles.Credential) Fault {
	fault := Fault{
		Field: "allowed_jobs",
		Message: fmt.Sprintf(
			"%s %.253q is reserved for the jobs of another profile",
			credential.Kind,
			credential.Name,
		),
		Remedy:     "do not refer to it; a profile that the job may use has to give it",
		Credential: credential,
		ReservedBy: j.Catalogue.ReservedBy(credential, j.Namespace.Name),
	}
	isPullSecret := slices.Contains(j.Pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: credential.Name})
	if credential.Kind == profiles.KindServiceAccount || isPullSecret {
		// An author can seldom help these.
		fault.Remedy = "if the job did not ask for it, its runner or account did, so ask an admin to run podtailor doctor"
	}
	return fault
}

// eachCredential visits what a new pod refers to, or on an update what the added containers do.
func (j *judging) eachCredential(visit func(profiles.Credential)) {
	secret := func(name string) { visit(profiles.Credential{Kind: profiles.KindSecret, Name: name}) }
	mounted := map[string]bool{}
	for _, c := range j.newContainers() {
		for i := range c.Env {
			if from := c.Env[i].ValueFrom; from != nil && from.SecretKeyRef != nil {
				secret(from.SecretKeyRef.Name)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				secret(from.SecretRef.Name)
			}
		}
		for i := 0; j.Before != nil && i < len(c.VolumeMounts); i++ {
			mounted[c.VolumeMounts[i].Name] = true
		}
	}
	account := profiles.Credential{Kind: profiles.KindServiceAccount, Name: profiles.AccountOf(j.Pod)}
	for i := range j.Pod.Spec.Volumes {
		volume := &j.Pod.Spec.Volumes[i]
		if j.Before != nil && !mounted[volume.Name] {
			continue
		}
		eachSecretOf(&volume.VolumeSource, secret)
		if volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, isToken) {
			visit(account)
		}
	}
	if j.Before == nil {
		for _, reference := range j.Pod.Spec.ImagePullSecrets {
			secret(reference.Name)
		}
		visit(account)
	}
}

func isToken(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil }

// eachSecretOf visits the Secrets that a volume names. That includes those which
// a storage driver is given, since a job can point the driver at its own server.
func eachSecretOf(v *corev1.VolumeSource, visit func(name string)) {
	var reference *corev1.LocalObjectReference
	switch {
	case v.Secret != nil:
		visit(v.Secret.SecretName)
	case v.AzureFile != nil:
		visit(v.AzureFile.SecretName)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				visit(source.Secret.Name)
			}
		}
	case v.CSI != nil:
		reference = v.CSI.NodePublishSecretRef
	case v.CephFS != nil:
		reference = v.CephFS.SecretRef
	case v.Cinder != nil:
		reference = v.Cinder.SecretRef
	case v.FlexVolume != nil:
		reference = v.FlexVolume.SecretRef
	case v.ISCSI != nil:
		reference = v.ISCSI.SecretRef
	case v.RBD != nil:
		reference = v.RBD.SecretRef
	case v.ScaleIO != nil:
		reference = v.ScaleIO.SecretRef
	case v.StorageOS != nil:
		reference = v.StorageOS.SecretRef
	}
	if reference != nil {
		visit(reference.Name)
	}
}
