package node_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/runners"
)

// installTekton builds the programs of e2e/tekton/go.mod, and applies Tekton's own manifests with only their images
// changed.
var installTekton = sync.OnceValue(func() error {
	ctx, programs := context.Background(), filepath.Join(tools.CacheDir(), "tekton")
	const module = tools.ToolModule("tekton")
	if err := module.Build(programs); err != nil {
		return err
	}
	for _, name := range []string{"controller", "webhook", "entrypoint", "nop", "workingdirinit"} {
		program, err := tools.Program(filepath.Join(programs, name))
		if err == nil {
			err = shared.Import(ctx, node.Image{
				Name:       "example.com/tekton/" + name + ":1",
				Files:      fstest.MapFS{"ko-app/" + name: program},
				User:       "65532",
				Entrypoint: []string{"/ko-app/" + name},
			})
		}
		if err != nil {
			return err
		}
	}
	source, err := module.Source("github.com/tektoncd/pipeline")
	if err != nil {
		return err
	}
	if err := applyTektonManifests(ctx, filepath.Join(source, "config")); err != nil {
		return err
	}
	const probe = "{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: probe, namespace: default}, spec: {steps: [%s]}}"
	return cluster.Await(ctx, patience, func() error {
		if shared.Apply(ctx, fmt.Sprintf(probe, "")) == nil {
			return errors.New("a Task with no steps is not refused yet")
		}
		return shared.Apply(ctx, fmt.Sprintf(probe, "{name: a, image: a}"))
	})
})

var (
	tektonProgram = regexp.MustCompile(`ko://github.com/tektoncd/pipeline/cmd/(\w+)`)
	tektonShell   = regexp.MustCompile(`("-shell-image", )"[^"]+"`)
)

func applyTektonManifests(ctx context.Context, dir string) error {
	for _, folder := range []string{"100-namespace", "300-crds", "."} {
		paths, _ := filepath.Glob(filepath.Join(dir, folder, "*.yaml")) // The pattern is well formed.
		for _, path := range paths {
			// The controller for CloudEvents is not built, and there are no metrics to scale by.
			if name := filepath.Base(path); name == "events.yaml" || name == "webhook-hpa.yaml" {
				continue
			}
			text, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			text = tektonShell.ReplaceAll(
				tektonProgram.ReplaceAll(text, []byte("example.com/tekton/$1:1")),
				[]byte(`$1"`+node.NonRootImage+`"`),
			)
			if err := shared.Apply(ctx, string(text)); err != nil {
				return err
			}
		}
	}
	return nil
}

// startRun creates a TaskRun or PipelineRun named run, under the test's profile.
func (e *env) startRun(kind, spec string) {
	e.t.Helper()
	require.NoError(e.t, installTekton())
	e.apply(
		"apiVersion: tekton.dev/v1\nkind: " + kind + "\nmetadata: {name: run, namespace: $NS, labels: {gocdnext.io/profile: $NS}}\nspec:" + spec,
	)
}

// verdict waits for the run to end.
func (e *env) verdict(kind string) metav1.Condition {
	e.t.Helper()
	var run struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	e.eventually(func(c *assert.CollectT) {
		object := &unstructured.Unstructured{}
		object.SetAPIVersion("tekton.dev/v1")
		object.SetKind(kind)
		require.NoError(c, e.get(e.ns, "run", object))
		require.NoError(c, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &run))
		require.NotEmpty(c, run.Status.Conditions)
		assert.NotEqual(c, metav1.ConditionUnknown, run.Status.Conditions[0].Status, run.Status.Conditions[0].Message)
	})
	return run.Status.Conditions[0]
}

func (e *env) runSucceeds(kind string) {
	e.t.Helper()
	verdict := e.verdict(kind)
	require.Equal(e.t, metav1.ConditionTrue, verdict.Status, verdict.Message)
}

func (e *env) podNamed(name string) *corev1.Pod {
	e.t.Helper()
	pod := &corev1.Pod{}
	require.NoError(e.t, e.get(e.ns, name, pod))
	return pod
}

const oneStep = " {taskSpec: {steps: [{name: only, image: $IMAGE, script: 'true'}]}}"

func TestTektonRunsSeveralStepsOnOneBudget(t *testing.T) {
	e := inParallel(t)
	e.profile(`
default_cpu_request: 90m
default_mem_request: 96Mi
default_mem_limit: 128Mi
max_mem: 256Mi
env: {GREETING: hello}
secrets: {TOKEN: hidden}
workspace_size: 500Mi
workspace_storage_class: disk`)
	e.startRun("TaskRun", `
  taskSpec:
    steps:
      - {name: write, image: $NON_ROOT_IMAGE, script: 'echo $GREETING $TOKEN > /workspace/note'}
      - {name: read, image: $IMAGE, workingDir: /workspace/src, command: [cat, ../note]}
      - {name: limit, image: $IMAGE, command: [cat, /sys/fs/cgroup/memory/memory.limit_in_bytes]}`)
	e.runSucceeds("TaskRun")

	pod := e.podNamed("run-pod")
	assert.Equal(t, "hello hidden\n", e.output(pod, "step-read"))
	assert.Equal(t, fmt.Sprintln(128<<20), e.output(pod, "step-limit"))
	for _, step := range []string{"step-write", "step-read", "step-limit"} {
		assert.Equal(t, "30m/- 32Mi/128Mi", testkit.AllSlots(pod)[step])
	}
	_, dir := e.diskOf("run-pod-tekton-internal-workspace")
	assert.FileExists(t, filepath.Join(dir, "note"))
}

func TestTektonUnderALimitRangeGetsTheProfilesRequestsAndDisk(t *testing.T) {
	e := inParallel(t)
	e.apply(
		"{apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: $NS}, spec: {limits: [{type: Container, defaultRequest: {cpu: 10m, memory: 16Mi}}]}}",
	)
	e.profile(
		"default_cpu_request: 90m\ndefault_mem_request: 96Mi\nworkspace_size: 500Mi\nworkspace_storage_class: disk",
	)
	e.startRun("TaskRun", `
  workspaces: [{name: source, emptyDir: {}}]
  taskSpec:
    workspaces: [{name: source}]
    steps:
      - {name: a, image: $NON_ROOT_IMAGE, workingDir: $(workspaces.source.path), command: [touch, note]}
      - {name: b, image: $IMAGE, command: ['true']}
      - {name: own, image: $IMAGE, command: ['true'], computeResources: {requests: {cpu: 10m}}}`)
	e.runSucceeds("TaskRun")

	pod := e.podNamed("run-pod")
	assert.Subset(
		t,
		testkit.AllSlots(pod),
		map[string]string{"step-a": "40m/- 32Mi/-", "step-b": "40m/- 32Mi/-", "step-own": "10m/- 32Mi/-"},
	)
	assert.True(
		t,
		runners.OwnersOf(pod).
			Wrote(runners.Container{Container: &pod.Spec.Containers[0]}, runners.Slot{Resource: "cpu"}),
		"Tekton itself sent a request",
	)
	assert.FileExists(t, filepath.Join(e.onlyDisk(pod), "note"))
}

func TestTektonSharesAWorkspaceBetweenTasks(t *testing.T) {
	e := inParallel(t)
	e.profile(
		"max_mem: 128Mi\nenv: {GREETING: hello}\nnode_selector: {kubernetes.io/os: linux}\nworkspace_size: 500Mi\nworkspace_storage_class: disk",
	)
	e.startRun("PipelineRun", `
  workspaces:
    - name: shared
      volumeClaimTemplate: {spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  pipelineSpec:
    workspaces: [{name: shared}]
    tasks:
      - name: write
        workspaces: [{name: shared}]
        taskSpec: {workspaces: [{name: shared}], steps: [{name: s, image: $IMAGE, script: 'echo $GREETING > $(workspaces.shared.path)/note'}]}
      - name: read
        runAfter: [write]
        workspaces: [{name: shared}]
        taskSpec: {workspaces: [{name: shared}], steps: [{name: s, image: $IMAGE, script: 'cat $(workspaces.shared.path)/note'}]}`)

	// Tekton deletes the assistant when the run ends.
	var assistants corev1.PodList
	e.eventually(func(c *assert.CollectT) {
		require.NoError(
			c,
			e.Objects.List(
				t.Context(),
				&assistants,
				client.InNamespace(e.ns),
				client.MatchingLabels{"app.kubernetes.io/component": "affinity-assistant"},
			),
		)
		assert.Len(c, assistants.Items, 1)
	})
	assert.Equal(t, "linux", assistants.Items[0].Spec.NodeSelector[corev1.LabelOSStable])
	assert.Empty(t, assistants.Items[0].Spec.Containers[0].Env)

	e.runSucceeds("PipelineRun")
	assert.Equal(t, "hello\n", e.output(e.podNamed("run-read-pod"), "step-s"))
}

func TestTektonShowsWhyARunOverTheCapFailed(t *testing.T) {
	e := inParallel(t)
	e.profile("max_mem: 256Mi")
	e.startRun(
		"TaskRun",
		" {taskSpec: {steps: [{name: big, image: $IMAGE, script: 'true', computeResources: {limits: {memory: 16Gi}}}]}}",
	)
	verdict := e.verdict("TaskRun")
	assert.Equal(t, metav1.ConditionFalse, verdict.Status)
	assert.Contains(t, verdict.Message, `container "step-big": memory limit 16Gi exceeds profile max_mem 256Mi`)
	assert.NotContains(t, verdict.Message, "memory request")
}

// Before podtailor refuses a profile as missing, it asks the API server. The test takes away its right
// to ask, so that it answers "could not decide" until the profile is stored.
func TestTektonSurvivesABriefCouldNotDecide(t *testing.T) {
	e := alone(t)
	require.NoError(t, installTekton())
	role := &rbacv1.ClusterRole{}
	require.NoError(t, e.get("", "podtailor", role))
	require.Contains(t, role.Rules[0].Resources, "namespaces")
	allow := func(verbs []string) {
		role.Rules[0].Verbs = verbs
		require.NoError(t, e.Objects.Update(context.Background(), role))
	}
	all := role.Rules[0].Verbs
	allow(slices.DeleteFunc(slices.Clone(all), func(verb string) bool { return verb == "get" }))
	restore := sync.OnceFunc(func() { allow(all) })
	defer restore()

	e.startRun("TaskRun", oneStep)
	e.eventually(func(c *assert.CollectT) {
		var logs string
		for _, replica := range e.replicas() {
			text, _ := e.Output(t.Context(), &replica, "webhook") // One that is stopping has none.
			logs += text
		}
		assert.Contains(c, logs, `"msg":"pod undecided","hook":"mutate","namespace":"`+e.ns+`","pod":"run-pod"`)
	})
	e.profile("default_mem_limit: 64Mi")
	restore()
	e.runSucceeds("TaskRun")
	assert.Equal(t, "-/- 64Mi/64Mi", testkit.AllSlots(e.podNamed("run-pod"))["step-only"])
}

// This is what the manual says of an outage.
func TestTektonFailsARunWhileNoReplicaIsUp(t *testing.T) {
	e := alone(t)
	require.NoError(t, installTekton())
	e.profile("")
	scale := func(replicas int) {
		_, err := e.Client.AppsV1().Deployments(cluster.Namespace).Patch(context.Background(), "podtailor",
			types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	e.restoreAfterwards()
	scale(0)
	defer scale(2)
	e.eventually(func(c *assert.CollectT) { assert.Empty(c, e.replicas()) })
	e.startRun("TaskRun", oneStep)
	verdict := e.verdict("TaskRun")
	assert.Equal(t, metav1.ConditionFalse, verdict.Status)
	assert.Regexp(t, "failed calling webhook.*Maybe invalid TaskSpec", verdict.Message)
}
