package node_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// printEnv is a command that ends each variable with a NUL, so that a value may hold any other byte.
const printEnv = "[cat, /proc/self/environ]"

func (e *env) variables(pod *corev1.Pod, container string) map[string]string {
	e.t.Helper()
	variables := map[string]string{}
	for entry := range strings.SplitSeq(e.output(pod, container), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	return variables
}

// diskOf returns the volume behind a claim, and the folder on the host that containers see of it.
func (e *env) diskOf(claimName string) (*corev1.PersistentVolume, string) {
	e.t.Helper()
	claim, volume := &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{}
	require.NoError(e.t, e.get(e.ns, claimName, claim))
	require.NoError(e.t, e.get("", claim.Spec.VolumeName, volume))
	nodeName := volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
	return volume, filepath.Join(e.HostPath(nodeName, volume.Spec.Local.Path), "podtailor-root")
}

func TestEnvArrivesAsTyped(t *testing.T) {
	e := inParallel(t)
	awkward := map[string]string{
		"REFERENCE": "$(A)",
		"ESCAPED":   "$$(A)",
		"DOLLARS":   "a$$b$$$",
		"LONE":      "$",
		"SHELL":     "$A ${A} `id`",
		"UNCLOSED":  "$(A",
		"RUN":       "$$$(A)",
		"LINES":     "one\ntwo",
		"QUOTES":    `"it's"\n`,
		"UNICODE":   "żółć ☃",
		"SPACES":    "  padded  ",
		"EMPTY":     "",
	}
	text, err := yaml.Marshal(awkward)
	require.NoError(t, err)
	e.profile(
		"env: {A: one, OCTAL: 010, VERSION: 1.10, WORD: yes, TAKEN: profile}\ncontainers:\n  job:\n    env:\n      " + strings.ReplaceAll(
			string(text),
			"\n",
			"\n      ",
		),
	)
	pod := e.succeed(
		e.pod(
			`containers: [{name: job, image: $IMAGE, command: ` + printEnv + `, env: [{name: OWN, value: "$(A)-own"}, {name: TAKEN, value: job}]}]`,
		),
	)

	seen := e.variables(pod, "job")
	assert.Subset(t, seen, awkward)
	assert.Subset(
		t,
		seen,
		map[string]string{"OCTAL": "010", "VERSION": "1.10", "WORD": "yes", "OWN": "one-own", "TAKEN": "job"},
	)
}

func TestEachFormOfASecretReachesJobContainersOnly(t *testing.T) {
	e := inParallel(t)
	e.apply(`
{apiVersion: v1, kind: Secret, metadata: {name: cache, namespace: $NS}, stringData: {key: from-the-namespace}}
---
apiVersion: v1
kind: Secret
metadata: {name: globals, namespace: podtailor-system, labels: {gocdnext.io/global-secrets: "true"}}
stringData: {PASSWORD: "pa$$(PLAIN)word"}`)
	e.profile(`
env: {PLAIN: everyone}
secrets: {REFERENCE: {secret: cache, key: key}, TEMPLATE: "db://ci:{{secret:PASSWORD}}@db", LITERAL: "a $(PLAIN) literal"}`)
	container := func(name string) string { return "{name: " + name + ", image: $IMAGE, command: " + printEnv + "}," }
	pod := e.pod(
		"initContainers: [" + container(
			"init",
		) + "]\ncontainers: [" + container(
			"job",
		) + container(
			"second",
		) + container(
			"helper",
		) + container(
			"service",
		) + container(
			"dind",
		) + "]",
	)
	pod.Annotations = map[string]string{runners.RolesAnnotation: "job=job,second=job,helper=helper,dind=dind"}
	pod = e.succeed(pod)

	secrets := map[string]string{
		"REFERENCE": "from-the-namespace",
		"TEMPLATE":  "db://ci:pa$$(PLAIN)word@db",
		"LITERAL":   "a $(PLAIN) literal",
	}
	for _, job := range []string{"job", "second"} {
		assert.Subset(t, e.variables(pod, job), secrets, job)
	}
	for _, other := range []string{"init", "helper", "service", "dind"} {
		seen := e.variables(pod, other)
		assert.Equal(t, "everyone", seen["PLAIN"], other)
		for name, value := range secrets {
			assert.NotContains(t, seen, name, other)
			assert.NotContains(t, pod.String(), value)
		}
	}
}

func TestMountsAppear(t *testing.T) {
	e := inParallel(t)
	e.apply(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: maven, namespace: $NS}, data: {settings.xml: "the settings\n", other: x}}
---
{apiVersion: v1, kind: Secret, metadata: {name: corporate, namespace: $NS}, stringData: {ca.pem: "the CA\n"}}`)
	e.profile(`
mounts:
  - {path: /etc/m2/settings.xml, config_map: maven, sub_path: settings.xml}
  - {path: /etc/corporate, secret: corporate, read_only: true, roles: [job]}`)
	const look = "command: [sh, -c, 'cat /etc/m2/*; cat /etc/corporate/ca.pem 2>/dev/null || echo no CA']"
	pod := e.succeed(
		e.pod("containers: [{name: job, image: $IMAGE, " + look + "}, {name: db, image: $IMAGE, " + look + "}]"),
	)
	assert.Equal(t, "the settings\nthe CA\n", e.output(pod, "job"))
	assert.Equal(t, "the settings\nno CA\n", e.output(pod, "db"))
}

func TestAMountedClaimOutlivesJobsAndTakesAnFSGroupToWrite(t *testing.T) {
	e := inParallel(t)
	e.apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache, namespace: $NS}
spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
	e.profile("mounts: [{path: /cache, claim: cache}]")
	const job = "containers: [{name: job, image: $NON_ROOT_IMAGE, command: [sh, -c, 'echo saved >> /cache/file && cat /cache/file']}]\n"
	assert.Contains(t, e.output(e.run(e.pod(job)), "job"), "Permission denied")
	e.succeed(e.pod(job + "securityContext: {fsGroup: 1000}"))
	assert.Equal(t, "saved\nsaved\n", e.output(e.succeed(e.pod(job+"securityContext: {fsGroup: 1000}")), "job"))
}

func TestANonRootJobWritesToItsClaim(t *testing.T) {
	const write = "command: [sh, -c, 'id -u > /workspace/user']"
	for name, c := range map[string]struct{ spec, user string }{
		"the image's user": {"containers: [{name: job, image: $NON_ROOT_IMAGE, " + write + "}]", "1000"},
		"the pod's user":   {"securityContext: {runAsUser: 1234}\ncontainers: [{name: job, image: $IMAGE, " + write + "}]", "1234"},
		"the container's user, in the runner's own volume": {`
securityContext: {runAsUser: 0}
volumes: [{name: workspace, emptyDir: {}}]
containers: [{name: job, image: $IMAGE, securityContext: {runAsUser: 1500}, volumeMounts: [{name: workspace, mountPath: /workspace}], ` + write + "}]", "1500"},
	} {
		t.Run(name, func(t *testing.T) {
			e := inParallel(t)
			e.profile("workspace_size: 500Mi\nworkspace_storage_class: disk")
			_, dir := e.diskOf(e.succeed(e.pod(c.spec)).Name + "-workspace")
			written, err := os.ReadFile(filepath.Join(dir, "user"))
			require.NoError(t, err)
			assert.Equal(t, c.user+"\n", string(written))
		})
	}
}

func TestTheMemoryLimitKills(t *testing.T) {
	for name, profile := range map[string]string{"a default limit": "default_mem_limit: 64Mi", "a cap in place of a limit": "max_mem: 64Mi"} {
		t.Run(name, func(t *testing.T) {
			e := inParallel(t)
			e.profile(profile)
			using := func(mebibytes int) *corev1.Pod {
				return e.pod(
					"containers: [{name: job, image: $IMAGE, command: [dd, if=/dev/zero, of=/dev/null, count=1, bs=" + strconv.Itoa(
						mebibytes,
					) + "M]}]",
				)
			}
			e.succeed(using(32))
			const sigkill = 128 + 9
			assert.EqualValues(t, sigkill, e.run(using(96)).Status.ContainerStatuses[0].State.Terminated.ExitCode)
		})
	}
}

func TestMaxDurationEndsThePodAfterItsGracePeriod(t *testing.T) {
	e := inParallel(t)
	// The time counts from before the container starts, which a busy machine delays.
	e.profile("max_duration: 40s")
	pod := e.run(e.pod(`
terminationGracePeriodSeconds: 15
containers: [{name: job, image: $IMAGE, command: [sh, -c, 'trap "echo told to stop; sleep 1; echo carried on" TERM; while :; do sleep 1; done']}]`))
	assert.Equal(t, "DeadlineExceeded", pod.Status.Reason)
	e.eventually(func(c *assert.CollectT) {
		require.NoError(c, e.get(e.ns, pod.Name, pod))
		assert.NotNil(c, pod.Status.ContainerStatuses[0].State.Terminated)
	})
	assert.Contains(t, e.output(pod, "job"), "told to stop\ncarried on\n")
}

func TestATaggedPlaceholderRunsAnImageThatIsOnlyOnTheNode(t *testing.T) {
	e := inParallel(t)
	e.profile("default_image: $NON_ROOT_IMAGE")
	pod := e.succeed(
		e.pod("containers: [{name: job, image: '" + profiles.PlaceholderImage + ":1', command: [id, -u]}]"),
	)
	assert.Equal(t, "1000\n", e.output(pod, "job"))
}

func TestPruningFreesAFinishedPodsClaim(t *testing.T) {
	e := inParallel(t)
	e.profile("workspace_size: 500Mi\nworkspace_storage_class: disk")
	running := e.pod(
		"{terminationGracePeriodSeconds: 0, containers: [{name: job, image: $IMAGE, command: [sleep, '600']}]}",
	)
	require.NoError(t, e.Objects.Create(t.Context(), running))
	finished := e.succeed(e.pod("containers: [{name: job, image: $IMAGE, command: [touch, /workspace/output]}]"))
	volume, _ := e.diskOf(finished.Name + "-workspace")
	require.Equal(t, corev1.VolumeBound, volume.Status.Phase)

	e.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS, annotations: {gocdnext.io/prune-after: 2s}}}")
	e.eventually(func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(e.get(e.ns, finished.Name, finished)))
		assert.True(c, apierrors.IsNotFound(e.get(e.ns, finished.Name+"-workspace", &corev1.PersistentVolumeClaim{})))
		require.NoError(c, e.get("", volume.Name, volume))
		assert.Equal(c, corev1.VolumeReleased, volume.Status.Phase)
		require.NoError(c, e.get(e.ns, running.Name, running))
		assert.Equal(c, corev1.PodRunning, running.Status.Phase, "the older pod, which still runs, is spared")
	})
	require.NoError(t, e.Objects.Delete(t.Context(), running))
}
