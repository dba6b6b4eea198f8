package review

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These types list every field that a rule reads. A rule that needs another
// must add it here; the tests compare each verdict with the one on a fully decoded pod.

// Pod is what pkg/mutate reads.
type Pod struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		spec[container]

		NodeName     string              `json:"nodeName"`
		NodeSelector map[string]string   `json:"nodeSelector"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
		Affinity     *struct {
			NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity"`
		} `json:"affinity"`

		PriorityClassName             string                        `json:"priorityClassName"`
		Priority                      *int32                        `json:"priority"`
		PreemptionPolicy              *corev1.PreemptionPolicy      `json:"preemptionPolicy"`
		RuntimeClassName              *string                       `json:"runtimeClassName"`
		ImagePullSecrets              []corev1.LocalObjectReference `json:"imagePullSecrets"`
		ActiveDeadlineSeconds         *int64                        `json:"activeDeadlineSeconds"`
		TerminationGracePeriodSeconds *int64                        `json:"terminationGracePeriodSeconds"`
		SecurityContext               *corev1.PodSecurityContext    `json:"securityContext"`
		HostAliases                   []corev1.HostAlias            `json:"hostAliases"`
		OS                            *corev1.PodOS                 `json:"os"`
	} `json:"spec"`
}

// SizedPod is the part of Pod that pkg/validate reads. It has no env, which is much of a review.
type SizedPod struct {
	Metadata metadata             `json:"metadata"`
	Spec     spec[sizedContainer] `json:"spec"`
}

type metadata struct {
	Name          string            `json:"name"`
	GenerateName  string            `json:"generateName"`
	Labels        map[string]string `json:"labels"`
	Annotations   map[string]string `json:"annotations"`
	ManagedFields []struct {
		FieldsV1 *metav1.FieldsV1 `json:"fieldsV1"`
	} `json:"managedFields"`
}

type spec[C any] struct {
	InitContainers []C                 `json:"initContainers"`
	Containers     []C                 `json:"containers"`
	Volumes        []volume            `json:"volumes"`
	Resources      *resources          `json:"resources"`
	Overhead       corev1.ResourceList `json:"overhead"`
}

type sizedContainer struct {
	Name          string                         `json:"name"`
	Image         string                         `json:"image"`
	Resources     *resources                     `json:"resources"`
	RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
}

type container struct {
	sizedContainer
	Command         []string                `json:"command"`
	Args            []string                `json:"args"`
	WorkingDir      string                  `json:"workingDir"`
	Env             envList                 `json:"env"`
	VolumeMounts    []corev1.VolumeMount    `json:"volumeMounts"`
	VolumeDevices   []corev1.VolumeDevice   `json:"volumeDevices"`
	SecurityContext *corev1.SecurityContext `json:"securityContext"`
}

type volume struct {
	Name                  string                                    `json:"name"`
	EmptyDir              *struct{}                                 `json:"emptyDir"`
	PersistentVolumeClaim *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim"`
	Ephemeral             *struct {
		VolumeClaimTemplate *struct {
			Spec struct {
				StorageClassName *string   `json:"storageClassName"`
				Resources        resources `json:"resources"`
			} `json:"spec"`
		} `json:"volumeClaimTemplate"`
	} `json:"ephemeral"`
}

type resources struct {
	Requests corev1.ResourceList `json:"requests"`
	Limits   corev1.ResourceList `json:"limits"`
}
