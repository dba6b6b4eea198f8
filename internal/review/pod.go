package review

import (
	"bytes"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod lists every field that a rule reads. A rule that needs another must add
// it here; the tests compare each verdict with the one on a fully decoded pod.
type Pod struct {
	Metadata struct {
		Name          string            `json:"name"`
		GenerateName  string            `json:"generateName"`
		Labels        map[string]string `json:"labels"`
		Annotations   map[string]string `json:"annotations"`
		ManagedFields []struct {
			FieldsV1 *metav1.FieldsV1 `json:"fieldsV1"`
		} `json:"managedFields"`
	} `json:"metadata"`
	Spec struct {
		InitContainers []container `json:"initContainers"`
		Containers     []container `json:"containers"`
		Volumes        []volume    `json:"volumes"`
		Resources      *resources  `json:"resources"`
		Overhead       quantities  `json:"overhead"`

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

type container struct {
	Name       string   `json:"name"`
	Image      string   `json:"image"`
	Command    []string `json:"command"`
	Args       []string `json:"args"`
	WorkingDir string   `json:"workingDir"`
	Env        []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"env"`
	Resources       *resources                     `json:"resources"`
	RestartPolicy   *corev1.ContainerRestartPolicy `json:"restartPolicy"`
	VolumeMounts    []corev1.VolumeMount           `json:"volumeMounts"`
	VolumeDevices   []corev1.VolumeDevice          `json:"volumeDevices"`
	SecurityContext *corev1.SecurityContext        `json:"securityContext"`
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
	Requests quantities `json:"requests"`
	Limits   quantities `json:"limits"`
}

type quantities map[corev1.ResourceName]quantity

// quantity refuses the likes of 1e999999999, on which arithmetic takes minutes.
type quantity resource.Quantity

// ErrHugeQuantity is the fault of a quantity too long or too large to compare.
var ErrHugeQuantity = errors.New("a quantity is longer than 64 characters, or has an exponent of more than two digits")

func (q *quantity) UnmarshalJSON(data []byte) error {
	const longest, longestExponent = 64 + len(`""`), 2
	exponent := ""
	if at := bytes.IndexAny(data, "eE"); at >= 0 {
		exponent = string(bytes.Trim(data[at+1:], `+-" `))
	}
	if len(data) > longest || len(exponent) > longestExponent {
		return ErrHugeQuantity
	}
	return (*resource.Quantity)(q).UnmarshalJSON(data)
}
