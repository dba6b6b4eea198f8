package review

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// envHeadroom lets the env rule prepend a typical profile's variables without a second copy.
const envHeadroom = 8

// Typed returns the pod in the type that the rules take. Each call returns a
// pod of its own as far as the rules write to it, so a verdict can be retried.
func (p *Pod) Typed() *corev1.Pod {
	meta, spec := &p.Metadata, &p.Spec
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: meta.Name, GenerateName: meta.GenerateName, Labels: maps.Clone(meta.Labels), Annotations: maps.Clone(meta.Annotations)},
		Spec: corev1.PodSpec{
			InitContainers: typedContainers(spec.InitContainers), Containers: typedContainers(spec.Containers),
			Volumes: typedVolumes(spec.Volumes), Overhead: spec.Overhead.typed(),
			NodeName: spec.NodeName, NodeSelector: maps.Clone(spec.NodeSelector), Tolerations: slices.Clip(spec.Tolerations),
			PriorityClassName: spec.PriorityClassName, Priority: spec.Priority, PreemptionPolicy: spec.PreemptionPolicy,
			RuntimeClassName: spec.RuntimeClassName, ImagePullSecrets: slices.Clip(spec.ImagePullSecrets),
			ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds, TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
			SecurityContext: spec.SecurityContext.DeepCopy(), HostAliases: spec.HostAliases, OS: spec.OS,
		},
	}
	for _, entry := range meta.ManagedFields {
		pod.ManagedFields = append(pod.ManagedFields, metav1.ManagedFieldsEntry{FieldsV1: entry.FieldsV1})
	}
	if spec.Resources != nil {
		pod.Spec.Resources = new(spec.Resources.typed())
	}
	if spec.Affinity != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity.DeepCopy()}
	}
	return pod
}

func typedContainers(containers []container) []corev1.Container {
	typed := make([]corev1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		env := make([]corev1.EnvVar, len(c.Env), len(c.Env)+envHeadroom)
		for j, variable := range c.Env {
			env[j].Name, env[j].Value = variable.Name, variable.Value
		}
		typed[i] = corev1.Container{
			Name: c.Name, Image: c.Image, Command: c.Command, Args: c.Args, WorkingDir: c.WorkingDir, Env: env,
			Resources: c.Resources.typed(), RestartPolicy: c.RestartPolicy, SecurityContext: c.SecurityContext,
			VolumeMounts: slices.Clip(c.VolumeMounts), VolumeDevices: c.VolumeDevices,
		}
	}
	return typed
}

func typedVolumes(volumes []volume) []corev1.Volume {
	typed := make([]corev1.Volume, len(volumes), len(volumes)+2)
	for i, v := range volumes {
		typed[i].Name, typed[i].PersistentVolumeClaim = v.Name, v.PersistentVolumeClaim
		if v.EmptyDir != nil {
			typed[i].EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
		if v.Ephemeral == nil {
			continue
		}
		typed[i].Ephemeral = &corev1.EphemeralVolumeSource{}
		if template := v.Ephemeral.VolumeClaimTemplate; template != nil {
			typed[i].Ephemeral.VolumeClaimTemplate = &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: template.Spec.StorageClassName,
				Resources:        corev1.VolumeResourceRequirements{Requests: template.Spec.Resources.Requests.typed()},
			}}
		}
	}
	return typed
}

func (r *resources) typed() corev1.ResourceRequirements {
	if r == nil {
		return corev1.ResourceRequirements{}
	}
	return corev1.ResourceRequirements{Requests: r.Requests.typed(), Limits: r.Limits.typed()}
}

func (q quantities) typed() corev1.ResourceList {
	if len(q) == 0 {
		return nil
	}
	list := make(corev1.ResourceList, len(q))
	for name, value := range q {
		list[name] = resource.Quantity(value)
	}
	return list
}

// Complete makes a patch apply to this very JSON. The rules assume the API
// server's encoding, where every container has resources; a file may leave them out.
func (p *Pod) Complete(patch []jsonpatch.Operation) []jsonpatch.Operation {
	var parents []jsonpatch.Operation
	for list, containers := range [...][]container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			if containers[i].Resources != nil {
				continue
			}
			pointer := [...]string{"/spec/initContainers/", "/spec/containers/"}[list] + strconv.Itoa(i) + "/resources"
			if slices.ContainsFunc(patch, func(op jsonpatch.Operation) bool { return strings.HasPrefix(op.Path, pointer) }) {
				parents = append(parents, jsonpatch.NewOperation("add", pointer, struct{}{}))
			}
		}
	}
	return slices.Insert(patch, 0, parents...)
}
