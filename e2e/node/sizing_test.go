package node_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// It runs alone, since its job takes all of the machine's CPU.
func TestSizingDoesNoHarmOnANode(t *testing.T) {
	e := alone(t)
	e.release("usage: {enabled: true}")
	e.profile(`
sizing: auto
default_cpu_request: 100m
default_mem_request: 64Mi
default_mem_limit: 256Mi
max_mem: 1Gi
node_selector: {pool: ` + node.SecondPool + `}
tolerations: [{key: pool, value: ` + node.SecondPool + `, effect: NoSchedule}]`)
	// As on a new node, a job gets there before the DaemonSet's pod does.
	e.succeed(e.job("early", "true"))
	// The DaemonSet leaves the job an eighth of the node, which is less than it uses even on a busy machine.
	var second corev1.Node
	require.NoError(t, e.get("", node.SecondName, &second))
	whole := second.Status.Allocatable.Cpu().MilliValue()
	room := whole / 8
	e.apply(
		fmt.Sprintf(
			`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: $NS}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {pool: %s}, tolerations: [{operator: Exists}], terminationGracePeriodSeconds: 0,
		containers: [{name: agent, image: $IMAGE, command: [sleep, "3600"], resources: {requests: {cpu: %dm}}}]}}}}`,
			node.SecondPool,
			whole-room,
		),
	)
	agent := &appsv1.DaemonSet{}
	e.eventually(func(c *assert.CollectT) {
		require.NoError(c, e.get(e.ns, "agent", agent))
		assert.EqualValues(c, 1, agent.Status.NumberReady)
	})
	defer func() { assert.NoError(t, e.Objects.Delete(t.Context(), agent)) }()

	t.Run("a job that uses all of its node's CPU is still scheduled after ten runs", func(t *testing.T) {
		e := &env{e.Node, t, e.ns}
		var last *corev1.Pod
		for runs := 0; runs < 10 || last.Annotations[profiles.RaisedAnnotation] == ""; runs++ {
			require.Less(t, runs, 15, "it is never sized")
			// Once it is sized, a run need not be long enough to measure.
			seconds := 26
			if last != nil && last.Annotations[profiles.RaisedAnnotation] != "" {
				seconds = 1
			}
			busy := strings.Repeat("yes >/dev/null & ", runtime.NumCPU())
			last = e.succeed(e.job("compile", fmt.Sprint(busy, "sleep ", seconds)))
		}
		assert.Equal(t, room, last.Spec.Containers[0].Resources.Requests.Cpu().MilliValue())
	})

	t.Run("a job that is killed passes on its retry, while its pod is still Terminating", func(t *testing.T) {
		e := &env{e.Node, t, e.ns}
		// As in GitLab's pods, the helper outlives the build, and takes all of the grace period to stop.
		try := func() *corev1.Pod {
			pod := e.job("link", "exec "+tooLarge)
			helper := corev1.Container{Name: "helper", Image: node.RootImage, Command: []string{"sleep", "600"}}
			pod.Spec.Containers = append(pod.Spec.Containers, helper)
			pod.Spec.TerminationGracePeriodSeconds = new(int64(30))
			e.start(pod)
			e.eventually(func(c *assert.CollectT) {
				require.NoError(c, e.get(e.ns, pod.Name, pod))
				require.NotEmpty(c, pod.Status.ContainerStatuses)
				assert.NotNil(c, pod.Status.ContainerStatuses[0].State.Terminated)
			})
			require.NoError(t, e.Objects.Delete(t.Context(), pod.DeepCopy()))
			return pod
		}
		killed := try()
		seen := time.Now()
		require.True(t, podlife.WasOOMKilled(killed.Status.ContainerStatuses[0].State))
		e.gets("link", func(c *assert.CollectT, _, limit int64) { assert.EqualValues(c, 384, limit) })
		t.Logf("the limit was raised %.1f s after the kill showed", time.Since(seen).Seconds())
		require.NoError(
			t,
			e.Objects.Get(t.Context(), client.ObjectKeyFromObject(killed), killed),
			"its pod is not gone yet",
		)
		assert.Zero(t, try().Status.ContainerStatuses[0].State.Terminated.ExitCode)
	})
}
