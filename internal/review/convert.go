package review

import (
	"slices"
	"strconv"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Typed returns the pod in the type that the rules take. The two share memory,
// so once the rules have changed that pod, a second verdict needs Request.Again.
func (p *Pod) Typed() *corev1.Pod {
	pod := typedPod(&p.Metadata, &p.Spec.spec, (*container).fill)

	from, to := &p.Spec, &pod.Spec
	to.NodeName, to.NodeSelector, to.Tolerations = from.NodeName, from.NodeSelector, from.Tolerations
	if from.Affinity != nil {
		to.Affinity = &corev1.Affinity{NodeAffinity: from.Affinity.NodeAffinity}
	}
	to.PriorityClassName, to.Priority, to.PreemptionPolicy = from.PriorityClassName, from.Priority, from.PreemptionPolicy
	to.RuntimeClassName, to.ImagePullSecrets = from.RuntimeClassName, from.ImagePullSecrets
	to.ActiveDeadlineSeconds, to.TerminationGracePeriodSeconds = from.ActiveDeadlineSeconds, from.TerminationGracePeriodSeconds
	to.SecurityContext, to.HostAliases, to.OS = from.SecurityContext, from.HostAliases, from.OS
	return pod
}

// Meta returns the pod's name, labels and annotations, which must not be changed.
func (p *Pod) Meta() *metav1.ObjectMeta { return new(p.Metadata.typed()) }

// Typed returns the pod in the type that the rules take.
func (p *SizedPod) Typed() *corev1.Pod { return typedPod(&p.Metadata, &p.Spec, (*sizedContainer).fill) }

func (m *metadata) typed() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: m.Name, GenerateName: m.GenerateName, Labels: m.Labels, Annotations: m.Annotations}
}

func typedPod[C any](meta *metadata, from *spec[C], fill func(*C, *corev1.Container)) *corev1.Pod {
	containers := func(list []C) []corev1.Container {
		typed := make([]corev1.Container, len(list))
		for i := range list {
			fill(&list[i], &typed[i])
		}
		return typed
	}
	pod := &corev1.Pod{ObjectMeta: meta.typed()}
	for _, entry := range meta.ManagedFields {
		pod.ManagedFields = append(pod.ManagedFields, metav1.ManagedFieldsEntry{FieldsV1: entry.FieldsV1})
	}
	pod.Spec.InitContainers, pod.Spec.Containers = containers(from.InitContainers), containers(from.Containers)
	pod.Spec.Volumes, pod.Spec.Overhead = typedVolumes(from.Volumes), from.Overhead
	if from.Resources != nil {
		pod.Spec.Resources = new(from.Resources.typed())
	}
	return pod
}

func (c *sizedContainer) fill(to *corev1.Container) {
	to.Name, to.Image, to.Resources, to.RestartPolicy = c.Name, c.Image, c.Resources.typed(), c.RestartPolicy
}

func (c *container) fill(to *corev1.Container) {
	c.sizedContainer.fill(to)
	to.Command, to.Args, to.WorkingDir, to.SecurityContext = c.Command, c.Args, c.WorkingDir, c.SecurityContext
	to.Env, to.VolumeMounts, to.VolumeDevices = c.Env, c.VolumeMounts, c.VolumeDevices
}

func typedVolumes(volumes []volume) []corev1.Volume {
	typed := make([]corev1.Volume, len(volumes))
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
				Resources:        corev1.VolumeResourceRequirements{Requests: template.Spec.Resources.Requests},
			}}
		}
	}
	return typed
}

func (r *resources) typed() corev1.ResourceRequirements {
	if r == nil {
		return corev1.ResourceRequirements{}
	}
	return corev1.ResourceRequirements{Requests: r.Requests, Limits: r.Limits}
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
