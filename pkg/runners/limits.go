package runners

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
)

// checkSize refuses a pod that is far beyond any runner's, since some rules compare each part with every other.
func checkSize(pod *corev1.Pod) error {
	var mounts, mostMounts, annotations int
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			own := len(list[i].VolumeMounts) + len(list[i].VolumeDevices)
			mounts += own
			mostMounts = max(mostMounts, own)
		}
	}
	for key, value := range pod.Annotations {
		annotations += len(key) + len(value)
	}
	for _, limit := range [...]struct {
		what      string
		has, most int
	}{
		{"containers", len(pod.Spec.InitContainers) + len(pod.Spec.Containers), 2000},
		{"volumes", len(pod.Spec.Volumes), 2000},
		{"mounts in one container", mostMounts, 1000},
		{"mounts", mounts, 20_000},
		{"bytes of annotations", annotations, apivalidation.TotalAnnotationSizeLimitB},
	} {
		if limit.has > limit.most {
			return fmt.Errorf("the pod has %d %s, past the limit of %d", limit.has, limit.what, limit.most)
		}
	}
	return nil
}
