package node_test

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

var importDocker = sync.OnceValue(func() error { return shared.ImportDocker(context.Background()) })

// gitlabJob returns the pod that GitLab Runner 19.3 sends, with an image of ours, and a script in place of the shell
// that waits for one.
func (e *env) gitlabJob(image, script string) *corev1.Pod {
	pod := testkit.Fixture(e.t, "gitlab-19")
	pod.Namespace, pod.Name, pod.GenerateName = e.ns, "", "runner-"
	pod.Labels[profiles.ProfileLabel] = e.ns
	build, helper := &pod.Spec.Containers[0], &pod.Spec.Containers[1]
	build.Image, build.Command = image, []string{"sh", "-ec", e.expand(script)}
	helper.Image, helper.Command = node.RootImage, []string{"true"}
	pod.Spec.InitContainers[0].Image = node.RootImage
	return pod
}

func TestAGitLabJobHasTheWeightOfItsRequest(t *testing.T) {
	e := inParallel(t)
	// A container sees only its own cgroup, so the job is shown the node's, where its pod's is.
	e.profile("default_cpu_request: 500m\ndefault_mem_request: 64Mi")
	pod := e.gitlabJob(node.RootImage, `
own=$(sed -n 's/^[0-9]*:cpu[,a-z]*://p' /proc/self/cgroup | grep kubepods | head -n 1)
echo "$(echo $own | cut -d/ -f3) $(cat /cgroups/cpu*/$own/../cpu.shares)"`)
	pod.Spec.Volumes = append(
		pod.Spec.Volumes,
		*testkit.Object[corev1.Volume](t, "{name: cgroups, hostPath: {path: /sys/fs/cgroup}}"),
	)
	build := &pod.Spec.Containers[0]
	build.VolumeMounts = append(
		build.VolumeMounts,
		corev1.VolumeMount{Name: "cgroups", MountPath: "/cgroups", ReadOnly: true},
	)

	withoutUs := pod.DeepCopy()
	delete(withoutUs.Labels, profiles.ProfileLabel)
	withoutUs.Spec.Containers[0].Resources = *testkit.Object[corev1.ResourceRequirements](t, "requests: {cpu: 500m}")

	pod = e.succeed(pod)
	assert.Equal(t, corev1.PodQOSBurstable, pod.Status.QOSClass)
	assert.Equal(t, "burstable 512\n", e.output(pod, "build"))
	assert.Equal(t, "besteffort 2\n", e.output(e.succeed(withoutUs), "build"), "the fault that this works round")
}

// It runs alone, since one of the parallel tests cordons that pool.
func TestAJobRunsOnTheTaintedPoolOfItsProfile(t *testing.T) {
	e := alone(t)
	e.profile(`
node_selector: {pool: ` + node.SecondPool + `}
tolerations: [{key: pool, value: ` + node.SecondPool + `, effect: NoSchedule}]
workspace_size: 100Mi
workspace_storage_class: ` + node.ProvisionedClass)
	// The cgroup is the kubelet's own word on which of the two runs the job.
	pod := e.succeed(e.pod(`containers:
  - name: job
    image: $NON_ROOT_IMAGE
    command: [sh, -ec, 'touch /workspace/ran; echo $NODE; grep :memory: /proc/self/cgroup']
    env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]`))
	assert.Regexp(t, "^"+node.SecondName+"\n.*:/second/kubepods/", e.output(pod, "job"))
	disk := e.onlyDisk(pod)
	assert.FileExists(t, filepath.Join(disk, "ran"))

	require.NoError(t, e.Objects.Delete(t.Context(), pod))
	e.eventually(func(c *assert.CollectT) { assert.NoDirExists(c, filepath.Dir(disk), "the disk goes with the pod") })
}

func TestAJobCanCloneIntoItsWorkspace(t *testing.T) {
	e := inParallel(t)
	require.NoError(t, importDocker())
	e.profile("workspace_size: 100Mi\nworkspace_storage_class: " + node.ProvisionedClass)
	clone := func(source string) *corev1.Pod {
		return e.pod(`
volumes: [{name: src, ` + source + `}]
containers:
  - name: job
    image: $DOCKER_IMAGE
    securityContext: {runAsUser: 1000}
    workingDir: /src
    volumeMounts: [{name: src, mountPath: /src}]
    command:
      - sh
      - -ec
      - |
        export HOME=/tmp
        git config --global safe.directory /src
        git init --quiet /tmp/origin
        git -C /tmp/origin -c user.name=ci -c user.email=ci@example.com commit --quiet --allow-empty --message first
        git clone file:///tmp/origin .`)
	}
	disk := e.onlyDisk(e.succeed(clone("emptyDir: {}")))
	assert.DirExists(t, filepath.Join(disk, ".git"))
	assert.DirExists(t, filepath.Join(disk, "..", "lost+found"))

	atTheRoot := clone(
		"ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}}",
	)
	assert.Contains(t, e.output(e.run(atTheRoot), "job"), "already exists and is not an empty directory",
		"a claim that the pod brings is mounted as it is")
}

func TestADockerBuildsLayersAreOnTheClaim(t *testing.T) {
	const build = `
export DOCKER_HOST=$DOCKER_HOST
until docker info >/dev/null 2>&1; do sleep 1; done
mkdir /tmp/context && cd /tmp/context && cp /bin/busybox .
printf '%s\n' 'FROM scratch' 'COPY busybox /busybox' 'RUN ["/busybox", "touch", "/made-by-a-step"]' >Dockerfile
docker build --network=host --tag=built .
docker info --format 'driver {{.Driver}}'`
	privileged := &corev1.SecurityContext{Privileged: new(true)}
	for name, job := range map[string]func(*env) *corev1.Pod{
		"by a dind sidecar": func(e *env) *corev1.Pod {
			const socket = "volumeMounts: [{name: socket, mountPath: /run/daemon}]"
			pod := e.pod(`
volumes: [{name: socket, emptyDir: {}}]
initContainers: [{name: daemon, image: $DOCKER_IMAGE, restartPolicy: Always, ` + socket + `}]
containers: [{name: build, image: $DOCKER_IMAGE, ` + socket + `}]`)
			// The client is in the daemon's image here, so the pod must say which of the two is the job.
			pod.Annotations = map[string]string{runners.RolesAnnotation: "build=job"}
			pod.Spec.InitContainers[0].SecurityContext = privileged
			pod.Spec.Containers[0].Command = []string{"sh", "-ec", e.expand(build)}
			return pod
		},
		"by GitLab's script": func(e *env) *corev1.Pod {
			pod := e.gitlabJob(node.DockerImage, "start-daemon &"+build)
			pod.Spec.Containers[0].SecurityContext = privileged
			return pod
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := inParallel(t)
			require.NoError(t, importDocker())
			e.profile("dind_storage_size: 1Gi\ndind_storage_class: " + node.ProvisionedClass)
			pod := e.succeed(job(e))
			assert.Contains(t, e.output(pod, "build"), "driver overlay2")
			assert.Regexp(t, `overlay2/\w+/diff/made-by-a-step`, strings.Join(filesUnder(t, e.onlyDisk(pod)), "\n"))
		})
	}
}

func filesUnder(t *testing.T, dir string) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}
