package node_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/runners"
)

// cache returns the field caches, with one cache of the real provisioner's class.
func cache(more string) string {
	return "caches: [{name: warm, size: 100Mi, storage_class: " + node.ProvisionedClass + ", " + more + "}]\n"
}

const (
	forGitLab = `path: /cache, trusted_refs: [main], jobs: [{requesters: ["*"], runner: gitlab}]`
	forAnyone = `jobs: [{requesters: ["**"]}]`
)

// visit returns a non-root job that prints the names in its cache, and leaves its own there.
func (e *env) visit(name string) *corev1.Pod {
	return e.gitlabJob(node.NonRootImage, "echo $(ls -A /cache); touch /cache/"+name)
}

// finds runs a visit, waits until its claim is back, and returns what it found.
func (e *env) finds(pod *corev1.Pod) string {
	e.t.Helper()
	pod = e.succeed(pod)
	e.awaitNoLoan()
	return strings.TrimSpace(e.output(pod, "build"))
}

func (e *env) cacheClaims() []*pools.Claim {
	claims, err := pools.API{Client: e.Client}.List(e.t.Context(), e.ns)
	assert.NoError(e.t, err)
	return claims
}

func (e *env) awaitNoLoan() {
	e.t.Helper()
	isBusy := func(claim *pools.Claim) bool { return claim.IsLent || claim.DeletionTimestamp != nil }
	e.eventually(func(c *assert.CollectT) { assert.False(c, slices.ContainsFunc(e.cacheClaims(), isBusy)) })
}

func TestAJobFindsTheFilesOfItsOwnProjectAndTierOnly(t *testing.T) {
	e := inParallel(t)
	e.profile(cache(forGitLab))
	assert.Empty(t, e.finds(e.visit("first")))
	assert.Equal(t, "first", e.finds(e.visit("second")))
	trusted := e.cacheClaims()[0].Name

	for name, change := range map[string]func(*corev1.Pod){
		"branch": func(p *corev1.Pod) { p.Annotations["job.runner.gitlab.com/ref"] = "feature" },
		"project": func(p *corev1.Pod) {
			p.Annotations["project.runner.gitlab.com/id"], p.Labels["project.runner.gitlab.com/id"] = "7", "7"
		},
	} {
		other, thief := e.visit(name), e.visit(name)
		change(other)
		change(thief)
		assert.Empty(t, e.finds(other), name)
		loot := testkit.Object[corev1.Volume](t, "{name: loot, persistentVolumeClaim: {claimName: "+trusted+"}}")
		thief.Spec.Volumes = append(thief.Spec.Volumes, *loot)
		assert.ErrorContains(t, e.Objects.Create(t.Context(), thief), "the claim of a cache", name)
	}
	assert.Equal(t, "first second", e.finds(e.visit("third")))
}

func TestATektonTaskFindsTheFilesOfOneWhosePodStillExists(t *testing.T) {
	e := inParallel(t)
	e.profile(cache("path: /cache, " + forAnyone))
	require.NoError(t, installTekton())
	for i, want := range []string{"\n", "task-0\n"} {
		name := fmt.Sprint("task-", i)
		e.apply(`
apiVersion: tekton.dev/v1
kind: TaskRun
metadata: {name: ` + name + `, namespace: $NS, labels: {gocdnext.io/profile: $NS}}
spec: {taskSpec: {steps: [{name: only, image: $NON_ROOT_IMAGE, script: 'echo $(ls -A /cache); touch /cache/` + name + `'}]}}`)
		e.eventually(func(c *assert.CollectT) { assert.NoError(c, e.get(e.ns, name+"-pod", &corev1.Pod{})) })
		pod, err := e.AwaitEnd(t.Context(), e.ns, name+"-pod")
		require.NoError(t, err)
		assert.Equal(t, want, e.output(pod, "step-only"))
		e.awaitNoLoan()
	}

	// Both finished pods still name the claim, which would keep it for ever.
	_, disk := e.diskOf(e.cacheClaims()[0].Name)
	_, stderr, err := e.cli("caches", "clear", "--pod-namespace", e.ns)
	require.NoError(t, err, stderr)
	e.eventually(func(c *assert.CollectT) { assert.NoDirExists(c, disk) })
	e.podNamed("task-0-pod")
}

func TestASecondDockerBuildUsesTheLayersOfTheFirst(t *testing.T) {
	e := inParallel(t)
	require.NoError(t, importDocker())
	e.profile(cache("docker: true, " + forAnyone))
	const build = `
export DOCKER_HOST=$DOCKER_HOST
until docker info >/dev/null 2>&1; do sleep 1; done
mkdir /tmp/context && cd /tmp/context && cp /bin/busybox .
printf '%s\n' 'FROM scratch' 'COPY busybox /busybox' \
  'RUN ["/busybox", "sh", "-c", "/busybox touch /key; /busybox chown 12:34 /key; /busybox chmod 400 /key"]' >Dockerfile
docker build --network=host --tag=built .
docker run --rm --network=host built /busybox stat -c 'key %u:%g %a' /key
`
	run := func(then string) string {
		const socket = "volumeMounts: [{name: socket, mountPath: /run/daemon}]"
		// With an fsGroup, the kubelet would give every file of the layers to that group each time.
		pod := e.pod(`
securityContext: {fsGroup: 2000}
shareProcessNamespace: true
volumes: [{name: socket, emptyDir: {}}]
initContainers: [{name: daemon, image: $DOCKER_IMAGE, restartPolicy: Always, securityContext: {privileged: true}, ` + socket + `}]
containers: [{name: build, image: $DOCKER_IMAGE, ` + socket + `}]`)
		pod.Annotations = map[string]string{runners.RolesAnnotation: "build=job"}
		pod.Spec.Containers[0].Command = []string{"sh", "-ec", e.expand(build) + then}
		output := e.finds(pod)
		assert.Contains(t, output, "key 12:34 400")
		return output
	}
	assert.NotContains(t, run(""), "Using cache")
	assert.Equal(t, 2, strings.Count(run("kill -9 $(busybox pidof dockerd); sleep 2"), "Using cache"))
	assert.Empty(t, e.cacheClaims())
	assert.NotContains(t, run(""), "Using cache")
}

// No test that runs beside this one uses the second node, so the volume is put there, and that is cordoned.
func TestACacheOnACordonedNodeIsReplacedAndOneInAFullClusterIsKept(t *testing.T) {
	e := mostlyWaiting(t)
	const placement = "tolerations: [{key: pool, operator: Exists}]\npreferred_node_affinity: " +
		"[{weight: 100, match_expressions: [{key: pool, operator: Exists}]}]\n"
	full := &env{e.Node, t, "full-cluster"}
	require.NoError(t, e.AddNamespace(t.Context(), metav1.ObjectMeta{Name: full.ns}))
	e.profile(placement + cache(forGitLab))
	full.profile("extended_resources: {example.com/seat: 1}\n" + cache(forGitLab))
	patchNode := func(name, patch string, subresource ...string) {
		nodes := e.Client.CoreV1().Nodes()
		_, err := nodes.Patch(
			context.Background(),
			name,
			types.MergePatchType,
			[]byte(patch),
			metav1.PatchOptions{},
			subresource...)
		require.NoError(t, err)
	}

	// The cluster has one seat, so it is full as soon as a job runs.
	patchNode(node.Name, `{"status": {"capacity": {"example.com/seat": "1"}}}`, "status")
	assert.Empty(t, full.finds(full.visit("first")))
	occupant := full.start(
		full.pod(
			"{terminationGracePeriodSeconds: 1, containers: [{name: job, image: $IMAGE, command: [sleep, '600']}]}",
		),
	)
	e.eventually(func(c *assert.CollectT) { assert.NotEmpty(c, full.podNamed(occupant.Name).Spec.NodeName) })
	waiting := full.start(full.visit("second"))

	first := e.succeed(e.visit("first"))
	require.Equal(t, node.SecondName, first.Spec.NodeName)
	e.awaitNoLoan()
	patchNode(node.SecondName, `{"spec": {"unschedulable": true}}`)
	defer patchNode(node.SecondName, `{"spec": {"unschedulable": false}}`)
	moved := e.succeed(e.visit("second"))
	assert.Equal(t, node.Name, moved.Spec.NodeName)
	assert.Equal(t, "\n", e.output(moved, "build"))
	e.awaitNoLoan()
	assert.Equal(t, "second", e.finds(e.visit("third")))

	// By now this one has waited longer than the one whose volume was replaced.
	require.Empty(t, full.podNamed(waiting.Name).Spec.NodeName)
	require.NoError(t, e.Objects.Delete(t.Context(), occupant))
	waiting, err := e.AwaitEnd(t.Context(), full.ns, waiting.Name)
	require.NoError(t, err)
	assert.Equal(t, "first\n", e.output(waiting, "build"))
}

func TestJobsRunWithThePoolBusyTheQuotaFullOrNoLeader(t *testing.T) {
	e := alone(t)
	e.profile(cache(forGitLab + ", volumes: 1"))
	runsWithout := func(pod *corev1.Pod, why string) {
		pod = e.succeed(pod)
		assert.Contains(t, mutate.LoansOf(pod)[0].WhyNone, why)
		assert.Equal(t, "\n", e.output(pod, "build"))
	}
	assert.Empty(t, e.finds(e.visit("first")))
	_, disk := e.diskOf(e.cacheClaims()[0].Name)

	holder := e.start(e.gitlabJob(node.NonRootImage, "until [ -e /cache/stop ]; do sleep 0.2; done; rm /cache/stop"))
	runsWithout(e.visit("busy"), "all the volumes of its pool are in use")
	require.NoError(t, os.WriteFile(filepath.Join(disk, "stop"), nil, 0o644))
	_, err := e.AwaitEnd(t.Context(), e.ns, holder.Name)
	require.NoError(t, err)
	e.awaitNoLoan()

	e.apply(
		"{apiVersion: v1, kind: ResourceQuota, metadata: {name: one, namespace: $NS}, spec: {hard: {persistentvolumeclaims: 1}}}",
	)
	e.eventually(func(c *assert.CollectT) {
		quota := &corev1.ResourceQuota{}
		require.NoError(c, e.get(e.ns, "one", quota))
		assert.NotEmpty(c, quota.Status.Used)
	})
	onABranch := e.visit("quota")
	onABranch.Annotations["job.runner.gitlab.com/ref"] = "feature"
	runsWithout(onABranch, "exceeded quota")

	setLease := func(spec string) {
		leases, patch := e.Client.CoordinationV1().Leases(cluster.Namespace), []byte(`{"spec": `+spec+`}`)
		_, err := leases.Patch(context.Background(), "podtailor", types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(t, err)
	}
	giveBack := func() { setLease(`{"holderIdentity": "", "leaseDurationSeconds": 1}`) }
	stepsDown := e.stepsDown()
	setLease(`{"holderIdentity": "nobody", "leaseDurationSeconds": 3600}`)
	defer giveBack()
	e.eventually(func(c *assert.CollectT) { assert.Greater(c, e.stepsDown(), stepsDown) })
	assert.Equal(t, "first\n", e.output(e.succeed(e.visit("leaderless")), "build"), "lending needs no leader")
	runsWithout(e.visit("late"), "all the volumes of its pool are in use")
	giveBack()
	e.awaitNoLoan()
	assert.Equal(t, "first leaderless", e.finds(e.visit("last")))
}

// stepsDown counts the times that a replica has stopped leading.
func (e *env) stepsDown() (count int) {
	for _, replica := range e.replicas() {
		count += strings.Count(e.output(&replica, "webhook"), "no longer leading")
	}
	return count
}
