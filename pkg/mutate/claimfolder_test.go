package mutate_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/runners"
)

// subPaths lists the part of the volume that each of its mounts shows.
func subPaths(pod *corev1.Pod, volume string) (parts []string) {
	for _, c := range runners.Containers(pod) {
		for _, mount := range c.VolumeMounts {
			if mount.Name == volume {
				parts = append(parts, cmp.Or(mount.SubPath, mount.SubPathExpr))
			}
		}
	}
	return parts
}

func TestAClaimIsMountedBelowItsRoot(t *testing.T) {
	const profile = "workspace_size: 1Gi\ndind_storage_size: 1Gi"
	pod := withVolumes(
		t,
		`initContainers: [{name: i, volumeMounts: [{name: a, mountPath: /i, subPath: x}]}], containers: [
  {name: j, volumeMounts: [{name: a, mountPath: /workspace}, {name: b, mountPath: /other}]},
  {name: s, volumeMounts: [{name: a, mountPath: /s, subPathExpr: $(POD)}]},
  {name: d, image: 'docker:dind'}]`,
	)
	shape(t, pod, profile)
	assert.Equal(t, []string{"podtailor-root/x", "podtailor-root", "podtailor-root/$(POD)"}, subPaths(pod, "a"))
	assert.Equal(t, []string{"podtailor-root"}, subPaths(pod, "dind-storage"))
	assert.Equal(t, []string{""}, subPaths(pod, "b"))
	assert.Empty(t, shape(t, pod, profile).Patch())

	t.Run("also in a container that is added between two passes", func(t *testing.T) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name:         "late",
			VolumeMounts: []corev1.VolumeMount{{Name: "a", MountPath: "/a"}, {Name: "dind-storage", MountPath: "/d"}},
		})
		shape(t, pod, profile)
		assert.NotContains(t, slices.Concat(subPaths(pod, "a"), subPaths(pod, "dind-storage")), "")
	})
}

func TestAClaimThatWorkflowPodsShareIsMountedAtItsRoot(t *testing.T) {
	for name, source := range map[string]*corev1.VolumeSource{
		"ARC's own claim": nil,
		"an emptyDir":     {EmptyDir: &corev1.EmptyDirVolumeSource{}},
	} {
		pod := testkit.Fixture(t, "arc-kubernetes-runner")
		if source != nil {
			pod.Spec.Volumes[0].VolumeSource = *source
		}
		shape(t, pod, "workspace_size: 7Gi")
		assert.Contains(t, testkit.Claims(pod), "work=7Gi", name)
		assert.Equal(t, []string{""}, subPaths(pod, "work"), name)
	}
}
