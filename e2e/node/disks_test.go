package node_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// onlyDisk returns the folder on the host that is behind the pod's one ephemeral claim.
func (e *env) onlyDisk(pod *corev1.Pod) string {
	e.t.Helper()
	claims := slices.DeleteFunc(
		slices.Clone(pod.Spec.Volumes),
		func(v corev1.Volume) bool { return v.Ephemeral == nil },
	)
	require.Len(e.t, claims, 1)
	_, dir := e.diskOf(pod.Name + "-" + claims[0].Name)
	return dir
}

// These have no Docker. A container with the role dind writes where the real daemon would.
func TestEachClaimIsWhereTheWorkHappensAndEveryContainerCanWrite(t *testing.T) {
	const workspace, dind = "workspace_size: 500Mi\nworkspace_storage_class: disk", "dind_storage_size: 500Mi\ndind_storage_class: disk"
	const idleJob = "{name: job, image: $IMAGE, command: ['true']}"
	for name, c := range map[string]struct {
		profile, spec string
		files         []string
	}{
		"workingDir": {workspace, `
initContainers: [{name: clone, image: $NON_ROOT_IMAGE, command: [mkdir, /go/src], volumeMounts: [{name: a, mountPath: /go}]}]
containers: [{name: test, image: $NON_ROOT_IMAGE, workingDir: /go/src, command: [touch, built], volumeMounts: [{name: a, mountPath: /go}]}]`, []string{"src/built"}},
		"a root job and a non-root agent": {workspace, `
containers:
  - {name: job, image: $IMAGE, securityContext: {runAsUser: 0}, command: [touch, /workspace/job], volumeMounts: [{name: a, mountPath: /workspace}]}
  - {name: agent, image: $NON_ROOT_IMAGE, command: [touch, /workspace/agent], volumeMounts: [{name: a, mountPath: /workspace}]}`, []string{"job", "agent"}},
		"one volume for job and daemon": {dind, `
containers:
  - {name: job, image: $NON_ROOT_IMAGE, command: [touch, /work/job], volumeMounts: [{name: a, mountPath: /work, subPath: work}]}
  - {name: dind, image: $IMAGE, command: [touch, /var/lib/docker/layer], volumeMounts: [{name: a, mountPath: /var/lib/docker, subPath: docker}]}`, []string{"work/job", "docker/layer"}},
		"a rootless daemon's home": {dind, `
containers:
  - ` + idleJob + `
  - name: dind
    image: $IMAGE
    securityContext: {runAsUser: 1001, runAsGroup: 1001}
    command: [sh, -ec, 'cd /home/runner; mkdir -p .local/share/docker; chmod 710 .local/share/docker; touch .local/share/docker/layer']
    volumeMounts: [{name: a, mountPath: /home/runner}]`, []string{".local/share/docker/layer"}},
		"data-root in a script": {dind, `
containers:
  - ` + idleJob + `
  - {name: dind, image: $IMAGE, command: [sh, -c, 'dockerd() { touch $2/layer; }; mkdir -p /scratch/docker && dockerd --data-root /scratch/docker']}`, []string{"layer"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := inParallel(t)
			e.profile(c.profile)
			pod := e.pod("volumes: [{name: a, emptyDir: {}}]" + c.spec)
			if c.profile == dind {
				pod.Annotations = map[string]string{runners.RolesAnnotation: "dind=dind"}
			}
			disk := e.onlyDisk(e.succeed(pod))
			for _, file := range c.files {
				assert.FileExists(t, filepath.Join(disk, file))
			}
		})
	}
}

// Each case also runs with the mount written into the pod by hand, to show that it really would, or would not, stop the
// container.
func TestAMountIsLeftOutExactlyWhereItWouldStopTheContainer(t *testing.T) {
	for name, c := range map[string]struct {
		own, path, subPath, workingDir string
		breaks                         bool
	}{
		"a file in a Secret":           {own: "{name: secret, mountPath: /certs}", path: "/certs/file", subPath: "file", breaks: true},
		"a folder in a Secret":         {own: "{name: secret, mountPath: /certs}", path: "/certs/more"},
		"in a read-only emptyDir":      {own: "{name: empty, mountPath: /opt, readOnly: true}", path: "/opt/conf.d", breaks: true},
		"a file in an emptyDir":        {own: "{name: empty, mountPath: /opt}", path: "/opt/file", subPath: "file"},
		"around a file":                {own: "{name: secret, mountPath: /opt/key, subPath: key}", path: "/opt", breaks: true},
		"around a folder":              {own: "{name: empty, mountPath: /opt/data}", path: "/opt"},
		"around the kubelet's files":   {path: "/etc", breaks: true},
		"around the working directory": {path: "/opt", workingDir: "/opt/work", breaks: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := inParallel(t)
			e.apply(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, namespace: $NS}, data: {file: x}}
---
{apiVersion: v1, kind: Secret, metadata: {name: own, namespace: $NS}, stringData: {key: x}}`)
			e.profile("mounts: [{config_map: extra, path: " + c.path + ", sub_path: '" + c.subPath + "'}]")
			pod := e.pod(`
volumes: [{name: secret, secret: {secretName: own}}, {name: empty, emptyDir: {}}, {name: extra, configMap: {name: extra}}]
containers: [{name: job, image: $IMAGE, workingDir: '` + c.workingDir + `', command: [cat, /proc/mounts], volumeMounts: [` + c.own + "]}]")

			byHand := pod.DeepCopy()
			delete(byHand.Labels, profiles.ProfileLabel)
			job := &byHand.Spec.Containers[0]
			job.VolumeMounts = append(
				job.VolumeMounts,
				*testkit.Object[corev1.VolumeMount](t, "{name: extra, mountPath: "+c.path+", subPath: '"+c.subPath+"'}"),
			)
			assert.Equal(t, c.breaks, e.run(byHand).Status.Phase == corev1.PodFailed)

			assert.Equal(t, c.breaks, !strings.Contains(e.output(e.succeed(pod), "job"), " "+c.path+" "))
		})
	}
}
