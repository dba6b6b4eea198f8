package mutate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
)

func assertWarning(t *testing.T, result *mutate.Result, want string) {
	t.Helper()
	assert.Equal(t, want == "", len(result.Warnings) == 0, result.Warnings)
	assert.Contains(t, strings.Join(result.Warnings, "\n"), want)
}

// withVolumes gives the containers a volume of each kind to mount.
func withVolumes(t *testing.T, containers string) *corev1.Pod {
	t.Helper()
	return podOf(t, "{"+containers+`, volumes: [
  {name: a, emptyDir: {}}, {name: b, emptyDir: {}}, {name: kept, persistentVolumeClaim: {claimName: kept}}, {name: config, configMap: {name: config}},
  {name: frozen, persistentVolumeClaim: {claimName: frozen, readOnly: true}}, {name: host, hostPath: {path: /x}}, {name: token, projected: {}}]}`)
}

func TestWhereTheWorkspacesClaimGoes(t *testing.T) {
	for name, c := range map[string]struct{ containers, want, warning string }{
		"the deepest volume that holds workingDir": {"containers: [{name: j, workingDir: /src/x/y/, volumeMounts: [{name: b, mountPath: /src/x}, {name: a, mountPath: /src}]}]", "b=1Gi/-@/src/x fsGroup=1000", ""},
		"ahead of the usual folder":                {"containers: [{name: j, workingDir: /src, volumeMounts: [{name: a, mountPath: /workspace}, {name: b, mountPath: /src}]}]", "b=1Gi/-@/src fsGroup=1000", ""},
		"not one whose name only begins alike":     {"containers: [{name: j, workingDir: /workspace/x, volumeMounts: [{name: a, mountPath: /work}]}]", "workspace=1Gi/-@/workspace fsGroup=1000", ""},
		"nowhere, if the job works on a claim":     {"containers: [{name: j, workingDir: /src, volumeMounts: [{name: kept, mountPath: /src}]}]", "", ""},
		"never over the image's own files":         {"containers: [{name: j, workingDir: /app}]", "workspace=1Gi/-@/workspace fsGroup=1000", "is at /workspace, but the job works in /app"},
		"never a ConfigMap":                        {"containers: [{name: j, workingDir: /c, volumeMounts: [{name: config, mountPath: /c}]}]", "workspace=1Gi/-@/workspace fsGroup=1000", "the job works in /c"},
		"an init container must write too": {`initContainers: [{name: i, securityContext: {runAsUser: 5, runAsGroup: 6}, volumeMounts: [{name: a, mountPath: /i}]}],
  containers: [{name: j, securityContext: {runAsUser: 0}, volumeMounts: [{name: a, mountPath: /workspace}]}]`, "a=1Gi/-@/workspace fsGroup=6", ""},
		"one that only reads needs no group": {`containers: [{name: j, securityContext: {runAsUser: 0}, volumeMounts: [{name: a, mountPath: /workspace}]},
  {name: s, volumeMounts: [{name: a, mountPath: /workspace, readOnly: true}]}, {name: unmounted}]`, "a=1Gi/-@/workspace", ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := withVolumes(t, c.containers)
			assertWarning(t, shape(t, pod, "workspace_size: 1Gi"), c.warning)
			assert.Equal(t, c.want, testkit.Claims(pod))
			assert.Empty(t, shape(t, pod, "workspace_size: 1Gi").Patch())
		})
	}
	for name, c := range map[string]struct{ label, first, second, want string }{
		"Tekton's home":            {"tekton.dev/taskRun", "/tekton/home", "/workspace/b", "b=1Gi"},
		"a declared workspace":     {"tekton.dev/taskRun", "/workspace", "/workspace/b", "b=1Gi"},
		"/tmp beside a claim":      {"tekton.dev/taskRun", "/tmp", "/kept", ""},
		"/tmp alone":               {"tekton.dev/taskRun", "/tmp", "/tmp", "a=1Gi"},
		"/tmp in Jenkins":          {"jenkins/label", "/tmp", "''", "workspace-volume=1Gi"},
		"Jenkins' own comes first": {"jenkins/label", "/workspace/b", "/home/jenkins/agent", "workspace-volume=1Gi"},
	} {
		t.Run("jobs that disagree: "+name, func(t *testing.T) {
			const mounts = `, volumeMounts: [{name: a, mountPath: /tmp}, {name: a, mountPath: /tekton/home}, {name: b, mountPath: /workspace/b}, {name: kept, mountPath: /kept},
  {name: tekton-internal-workspace, mountPath: /workspace}, {name: workspace-volume, mountPath: /home/jenkins/agent}]}`
			pod := withVolumes(
				t,
				"containers: [{name: step-1, workingDir: "+c.first+mounts+", {name: step-2, workingDir: "+c.second+mounts+"]",
			)
			pod.Labels = map[string]string{c.label: "x"}
			for _, name := range []string{"tekton-internal-workspace", "workspace-volume"} {
				pod.Spec.Volumes = append(
					pod.Spec.Volumes,
					corev1.Volume{
						Name:         name,
						VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
					},
				)
			}
			shape(t, pod, "workspace_size: 1Gi")
			got, _, _ := strings.Cut(testkit.Claims(pod), "/")
			assert.Equal(t, c.want, got)
		})
	}
	t.Run("GitLab works in its builds folder whatever workingDir says", func(t *testing.T) {
		pod := testkit.Fixture(t, "gitlab-plain")
		pod.Spec.Containers[0].WorkingDir = pod.Spec.Containers[0].VolumeMounts[0].MountPath
		assert.NotEqual(t, "/builds", pod.Spec.Containers[0].WorkingDir)
		assertWarning(t, shape(t, pod, "workspace_size: 1Gi"), "")
		assert.Equal(t, "repo=1Gi/-@/builds fsGroup=1000", testkit.Claims(pod))
	})
}

func TestWhereTheDaemonsClaimGoes(t *testing.T) {
	const (
		root, rootless = "image: 'docker:dind', ", "image: 'docker:dind-rootless', "
		at, untold     = "dind-storage=1Gi/-@", "cannot be told"
		prow           = "command: [/tools/entrypoint], env: [{name: DOCKER_IN_DOCKER_ENABLED, value: 'true'}]"
		usual          = "volumeMounts: [{name: a, mountPath: /var/lib/docker}]"
		daemonJSON     = "volumeMounts: [{name: config, mountPath: /etc/docker/daemon.json, subPath: daemon.json}"
	)
	for name, c := range map[string]struct{ daemon, want, warning string }{
		"a flag for the image's entrypoint":  {root + "args: [--data-root, /d/]", at + "/d", ""},
		"a quoted flag in a script":          {root + `command: [sh, -ec, "# start\nmkdir -p /d; exec dockerd \\\n --data-root='/d' 2>&1"]`, at + "/d", ""},
		"a variable that the pod shows":      {root + "args: [dockerd, --data-root=$(D)/x], env: [{name: D, value: /d}]", at + "/d/x", ""},
		"options in a variable":              {root + "command: [sh, -c, dockerd $OPTS], env: [{name: OPTS, value: --mtu 1400 --data-root /d}]", at + "/d", ""},
		"a variable that it does not":        {root + `command: [sh, -c, 'dockerd --data-root "$D"']`, "", untold},
		"a script that writes daemon.json":   {root + `command: [sh, -c, 'echo {\"data-root\":\"/d\"} > /etc/docker/daemon.json; dockerd']`, "", untold},
		"daemon.json and a spare volume":     {root + daemonJSON + ", {name: a, mountPath: /scratch}]", "", untold},
		"daemon.json and the usual volume":   {root + daemonJSON + ", {name: a, mountPath: /var/lib/docker}]", "a=1Gi/-@/var/lib/docker", ""},
		"daemon.json and ARC's externals":    {root + daemonJSON + ", {name: a, mountPath: /home/runner/externals}]", at + "/var/lib/docker", "a configuration file"},
		"a script that copies daemon.json":   {root + "command: [sh, -c, 'cp /c/daemon.json /etc/docker; dockerd'], volumeMounts: [{name: a, mountPath: /d}]", "", untold},
		"a redirection":                      {root + "command: [sh, -c, --, 'exec /usr/local/bin/dind dockerd --data-root=/d1>/log']", at + "/d1", ""},
		"a comment":                          {root + "command: [sh, -c, 'dockerd # --data-root /old']", at + "/var/lib/docker", ""},
		"a variable that the script sets":    {root + "command: [sh, -c, 'D=/d; dockerd --data-root=${D}'], env: [{name: D, value: /old}]", "", untold},
		"daemon.json alone":                  {root + daemonJSON + "]", at + "/var/lib/docker", "a configuration file may set data-root"},
		"the emptyDir above the folder":      {root + "args: [--data-root=/s/d], volumeMounts: [{name: a, mountPath: /s}]", "a=1Gi/-@/s", ""},
		"a claim above the folder stays":     {root + "args: [--data-root=/s/d], volumeMounts: [{name: kept, mountPath: /s}]", "", ""},
		"the image's volume hides one above": {root + "volumeMounts: [{name: a, mountPath: /var/lib}]", at + "/var/lib/docker", ""},
		"a rootless image run as root":       {rootless + "securityContext: {runAsUser: 0}", at + "/var/lib/docker", ""},
		"HOME":                               {rootless + "env: [{name: HOME, value: /h}]", at + "/h/.local/share/docker fsGroup=1000", ""},
		"XDG_DATA_HOME":                      {rootless + "env: [{name: HOME, value: /h}, {name: XDG_DATA_HOME, value: /x}]", at + "/x/docker fsGroup=1000", ""},
		"a user with no home":                {rootless + "securityContext: {runAsUser: 1234}", "", "the home of user 1234"},
		"a script that sets HOME":            {rootless + "command: [sh, -c, 'export HOME=/h; dockerd-rootless.sh']", "", untold},
	} {
		t.Run(name, func(t *testing.T) {
			pod := withVolumes(t, "containers: [{name: job}, {name: d, "+c.daemon+"}]")
			assertWarning(t, shape(t, pod, "dind_storage_size: 1Gi"), c.warning)
			assert.Equal(t, c.want, testkit.Claims(pod))
			assert.Empty(t, shape(t, pod, "dind_storage_size: 1Gi").Patch())
		})
	}
	for name, c := range map[string]struct{ job, want, warning string }{
		"ARC's runner with the daemon inside": {"image: actions-runner-dind", at + "/var/lib/docker fsGroup=1001", ""},
		"a rootless one":                      {"image: actions-runner-dind-rootless", "", "it starts a daemon beside its own work"},
		"a script":                            {"command: [sh, -c, 'dockerd --data-root /d & make']", at + "/d fsGroup=1001", ""},
		"a dind image that waits for steps":   {root + "command: [cat]", at + "/var/lib/docker", ""},
		"a rootless dind image that waits":    {rootless + "command: [cat]", at + "/home/rootless/.local/share/docker fsGroup=1001", ""},
		"a client of the host's daemon":       {root + "command: [cat], volumeMounts: [{name: host, mountPath: /var/run/docker.sock}]", "", ""},
		"a plugin that builds images":         {"image: woodpeckerci/plugin-docker-buildx", at + "/var/lib/docker fsGroup=1001", ""},
		"another image that waits":            {"image: golang, command: [cat]", "", ""},
		"a switch, and no sign of the folder": {prow, "", "mount an emptyDir at /var/lib/docker"},
		"a switch and the usual volume":       {prow + ", " + usual, "a=1Gi/-@/var/lib/docker fsGroup=1001", ""},
		"the usual volume alone":              {"command: [/run.sh], " + usual, "a=1Gi/-@/var/lib/docker fsGroup=1001", ""},
	} {
		t.Run("in the job: "+name, func(t *testing.T) {
			pod := withVolumes(t, "containers: [{name: runner, securityContext: {privileged: true}, "+c.job+"}]")
			pod.Labels = map[string]string{"runnerset-name": "a"}
			assertWarning(t, shape(t, pod, "dind_storage_size: 1Gi"), c.warning)
			assert.Equal(t, c.want, testkit.Claims(pod))
			assert.Empty(t, shape(t, pod, "dind_storage_size: 1Gi").Patch())
		})
	}
	t.Run("the profile's own daemon.json", func(t *testing.T) {
		pod := withVolumes(t, "containers: [{name: job}, {name: d, "+root+"}]")
		assertWarning(
			t,
			shape(t, pod, "dind_storage_size: 1Gi\nmounts: [{path: /etc/docker, config_map: c, roles: [dind]}]"),
			"a configuration file",
		)
	})
	t.Run("a folder inside the workspace gets a claim of its own", func(t *testing.T) {
		const mounts = "volumeMounts: [{name: a, mountPath: /workspace}]"
		pod := withVolumes(
			t,
			"containers: [{name: job, "+mounts+"}, {name: d, "+root+"args: [--data-root=/workspace/d], "+mounts+"}]",
		)
		shape(t, pod, "workspace_size: 2Gi\ndind_storage_size: 1Gi")
		assert.Equal(t, "a=2Gi/-@/workspace "+at+"/workspace/d fsGroup=1000", testkit.Claims(pod))
	})
}

func TestAMountThatWouldStopAContainerIsLeftOut(t *testing.T) {
	const file, folder, claim = "config_map: c, sub_path: f", "config_map: c", "claim: c"
	for name, c := range map[string]struct {
		own, path, source string
		leftOut           bool
	}{
		"a file in a ConfigMap":                  {"{name: config, mountPath: /c}", "/c/f", file, true},
		"a folder in a ConfigMap":                {"{name: config, mountPath: /c}", "/c/d", folder, false},
		"a folder in part of a ConfigMap":        {"{name: config, mountPath: /c, subPath: x}", "/c/d", folder, true},
		"a claim's folder in a ConfigMap":        {"{name: config, mountPath: /c}", "/c/.m2", claim + ", sub_path: d", false},
		"a claim's file in a ConfigMap":          {"{name: config, mountPath: /c}", "/c/f.xml", claim + ", sub_path: f.xml", true},
		"in a read-only mount":                   {"{name: a, mountPath: /a/, readOnly: true}", "/a/d", claim, true},
		"in a read-only claim":                   {"{name: frozen, mountPath: /a}", "/a/d", folder, true},
		"in a writable volume":                   {"{name: a, mountPath: /a}", "/a/f", file, false},
		"in a writable one in a ConfigMap":       {"{name: config, mountPath: /c}, {name: a, mountPath: /c/a}", "/c/a/f", file, false},
		"beside a read-only mount":               {"{name: config, mountPath: /c}", "/cd/f", file, false},
		"a ConfigMap around a file":              {"{name: config, mountPath: /c/f, subPath: f}", "/c", folder, true},
		"a ConfigMap around a host's socket":     {"{name: host, mountPath: /c/docker.sock}", "/c", folder, true},
		"a ConfigMap around a folder":            {"{name: a, mountPath: /c/a}, {name: config, mountPath: /c/a/f, subPath: f}", "/c", folder, false},
		"a read-only claim around a folder":      {"{name: a, mountPath: /c/a}", "/c", claim + ", read_only: true", true},
		"a writable claim around a file":         {"{name: config, mountPath: /c/f, subPath: f}", "/c", claim, false},
		"a ConfigMap around the kubelet's files": {"", "/etc", folder, true},
		"a Secret around the token, by a link":   {"{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}", "/run/secrets", "secret: s", true},
		"a ConfigMap around workingDir":          {"", "/home", folder, true},
		"a ConfigMap at workingDir":              {"", "/home/job", folder, false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := withVolumes(t, "containers: [{name: j, workingDir: /home/job, volumeMounts: ["+c.own+"]}]")
			profile := "mounts: [{path: " + c.path + ", " + c.source + "}]"
			volumes := len(pod.Spec.Volumes)
			result := shape(t, pod, profile)
			assert.Equal(
				t,
				c.leftOut,
				!slices.ContainsFunc(
					pod.Spec.Containers[0].VolumeMounts,
					func(m corev1.VolumeMount) bool { return m.MountPath == c.path },
				),
			)
			assert.Equal(t, c.leftOut, len(pod.Spec.Volumes) == volumes, "a volume that nothing mounts")
			assert.Equal(t, c.leftOut, len(result.Warnings) == 1, result.Warnings)
			assert.Empty(t, shape(t, pod, profile).Patch())
		})
	}
}
