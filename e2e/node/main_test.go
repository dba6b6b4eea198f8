package node_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// patience bounds every wait. It is no measure of speed.
const patience = 3 * time.Minute

// values are the chart's for every test.
const values = "prune: {enabled: true}\nsecretNamespaces: ['*']\ncaches: {namespaces: ['*']}\n"

// shared is the node that most tests use, once one has asked for it.
var shared *node.Node

func TestMain(m *testing.M) {
	if why := node.Unavailable(); why != nil && tools.InCI() {
		log.Fatalf("with CI=true the real node may not be left out, but %v", why)
	} else if why != nil {
		testkit.NoteLeftOut("the tests on a real node", why.Error())
		return
	}
	settings := hostSettings()
	code := m.Run()
	if shared != nil {
		if err := stop(shared, code != 0); err != nil {
			log.Fatal(err)
		}
	}
	if after := hostSettings(); !slices.Equal(settings, after) {
		log.Fatalf("the host's settings were %q, and are now %q", settings, after)
	}
	os.Exit(code)
}

// stop also reports anything that the node has left behind.
func stop(n *node.Node, failed bool) error {
	if failed {
		fmt.Println(n.LogTails())
	}
	return errors.Join(n.Stop(), testkit.Leftovers(n.Dir))
}

func TestLeavingOutTheNodeIsSaidAndFailsInCI(t *testing.T) {
	noKubelet := t.TempDir()
	for variable, want := range map[string]struct {
		line string
		code int
	}{
		"CI=false":                         {"left out: the tests on a real node: there is no kubelet in " + noKubelet, 0},
		"CI=true":                          {"with CI=true the real node may not be left out, but there is no kubelet in " + noKubelet, 1},
		"PODTAILOR_CACHE=/var/lib/a-cache": {"left out: the tests on a real node: it has a /var/lib of its own, so it would not see /var/lib/a-cache", 0},
	} {
		tests := exec.Command(os.Args[0], "-test.run=^$")
		tests.Env = append(os.Environ(), "KUBEBUILDER_ASSETS="+noKubelet, "LEFT_OUT_FILE=", "CI=", variable)
		printed, _ := tests.CombinedOutput() // The exit code is judged.
		assert.Regexp(t, `^.*`+regexp.QuoteMeta(want.line)+`\n$`, string(printed), variable)
		assert.Equal(t, want.code, tests.ProcessState.ExitCode(), variable)
	}
}

// hostSettings reads those that a kubelet or kube-proxy would change, if it could.
func hostSettings() (values []string) {
	for _, setting := range []string{
		"kernel/hostname", "vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
		"net/ipv4/ip_forward", "net/ipv4/conf/all/route_localnet", "net/bridge/bridge-nf-call-iptables", "net/netfilter/nf_conntrack_max",
	} {
		value, _ := os.ReadFile("/proc/sys/" + setting) // One that this kernel lacks cannot change.
		values = append(values, setting+"="+string(value))
	}
	return values
}

var startShared = sync.OnceValue(func() (err error) {
	ctx := context.Background()
	shared, err = node.Start(ctx)
	if err != nil {
		return err
	}
	err = errors.Join(shared.StartSecond(ctx), shared.InstallProvisioner(ctx), shared.BuildImage(ctx))
	if err != nil {
		return err
	}
	return errors.Join(
		shared.HelmRelease(ctx, values),
		shared.AddDisks(ctx, "disk", slices.Repeat([]string{"1Gi"}, 30)...),
	)
})

// env is one test's view of the node, from a namespace of its own.
type env struct {
	*node.Node
	t  *testing.T
	ns string
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

func on(t *testing.T, n *node.Node) *env {
	t.Helper()
	name := notInAName.ReplaceAllString(strings.ToLower(t.Name()), "")
	e := &env{n, t, name[max(0, len(name)-50):]}
	require.NoError(t, e.AddNamespace(t.Context(), metav1.ObjectMeta{Name: e.ns}))
	return e
}

// alone is for a test that disturbs podtailor. It must leave it as it was.
func alone(t *testing.T) *env {
	t.Helper()
	require.NoError(t, startShared())
	return on(t, shared)
}

func inParallel(t *testing.T) *env {
	t.Helper()
	testkit.InTurn(t)
	return alone(t)
}

// mostlyWaiting is inParallel for a long test that needs little CPU, and so need not wait for its turn.
func mostlyWaiting(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	return alone(t)
}

// onOwnNode gives a long test a node with nothing installed, so that it need not hold up the others.
func onOwnNode(t *testing.T) *env {
	t.Helper()
	require.Regexp(t, "^TestOnItsOwnNode", t.Name(), "the Makefile picks these tests by their names")
	t.Parallel()
	n, err := node.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stop(n, t.Failed())) })
	return on(t, n)
}

// eventually retries assertions.
func (e *env) eventually(check func(*assert.CollectT)) {
	e.t.Helper()
	require.EventuallyWithT(e.t, check, patience, 250*time.Millisecond)
}

// apply applies manifests, in which $NS stands for the namespace and $IMAGE for busybox.
func (e *env) apply(manifests string) {
	e.t.Helper()
	require.NoError(e.t, e.Apply(e.t.Context(), e.expand(manifests)))
}

func (e *env) expand(text string) string {
	return strings.NewReplacer(
		"$NS", e.ns, "$IMAGE", node.RootImage, "$NON_ROOT_IMAGE", node.NonRootImage,
		"$DOCKER_IMAGE", node.DockerImage, "$DOCKER_HOST", node.DockerHost,
	).Replace(text)
}

func (e *env) get(namespace, name string, into client.Object) error {
	return e.Objects.Get(e.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, into)
}

// profile stores the test's profile, which has the namespace's name. It is in a Secret, so it may hold literals.
func (e *env) profile(fields string) {
	e.t.Helper()
	require.NoError(e.t, e.Objects.Create(e.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace,
			Name:      e.ns,
			Labels:    labels.Set{profiles.SourceLabel: "true"},
		},
		StringData: map[string]string{"profile.yaml": e.expand("name: $NS\nallowed_namespaces: [$NS]\n" + fields)},
	}))
}

// pod returns a pod of the test's profile, with this spec.
func (e *env) pod(spec string) *corev1.Pod {
	e.t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    e.ns,
			GenerateName: "job-",
			Labels:       labels.Set{profiles.ProfileLabel: e.ns},
		},
		Spec: *testkit.Object[corev1.PodSpec](e.t, e.expand(spec)),
	}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return pod
}

// run creates the pod, and returns it once it has ended.
func (e *env) run(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	require.NoError(e.t, e.Objects.Create(e.t.Context(), pod))
	ended, err := e.AwaitEnd(e.t.Context(), e.ns, pod.Name)
	require.NoError(e.t, err)
	return ended
}

// succeed is run for a pod that must succeed.
func (e *env) succeed(pod *corev1.Pod) *corev1.Pod {
	e.t.Helper()
	pod = e.run(pod)
	if pod.Status.Phase != corev1.PodSucceeded {
		require.Fail(e.t, "the pod failed", "%v\n%s", &pod.Status, e.output(pod, pod.Spec.Containers[0].Name))
	}
	return pod
}

func (e *env) output(pod *corev1.Pod, container string) string {
	e.t.Helper()
	text, err := e.Output(e.t.Context(), pod, container)
	require.NoError(e.t, err)
	return text
}

// release upgrades the chart for this test only.
func (e *env) release(more string) {
	e.t.Helper()
	e.restoreAfterwards()
	require.NoError(e.t, e.HelmRelease(e.t.Context(), values+more))
}

func (e *env) restoreAfterwards() {
	e.t.Cleanup(func() { assert.NoError(e.t, e.HelmRelease(context.Background(), values)) })
}

// uninstall leaves nothing that podtailor has stored in its namespace.
func (e *env) uninstall() {
	e.t.Helper()
	_, err := e.Helm(e.t.Context(), "uninstall", "podtailor", "--wait")
	require.NoError(e.t, err)
	e.eventually(func(c *assert.CollectT) { assert.Empty(c, e.replicas()) })
	for _, kind := range []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}, &appsv1.ControllerRevision{}, &coordinationv1.Lease{}} {
		require.NoError(e.t, e.Objects.DeleteAllOf(e.t.Context(), kind, client.InNamespace(cluster.Namespace)))
	}
}

// shell runs a script in the folder, with kubectl, Helm and the programs under bin on the PATH, and returns all that it
// prints.
func (e *env) shell(dir, bin, script string) string {
	e.t.Helper()
	shell := exec.CommandContext(e.t.Context(), "sh", "-ec", script)
	shell.Dir = dir
	shell.Env = append(
		e.Environment(),
		"PATH="+strings.Join(
			[]string{bin, filepath.Dir(testkit.Tool(e.t, "helm")), e.Binary(""), os.Getenv("PATH")},
			":",
		),
	)
	output, err := shell.CombinedOutput()
	require.NoError(e.t, err, string(output))
	return string(output)
}

// version is the checkout's, which its images have as their tag.
func (e *env) version() string {
	version, err := tools.Version()
	require.NoError(e.t, err)
	return version
}

// replicas returns podtailor's pods, with those that are stopping.
func (e *env) replicas() []corev1.Pod { return e.podsOf("podtailor") }

func (e *env) podsOf(app string) []corev1.Pod {
	list, err := e.Client.CoreV1().
		Pods(cluster.Namespace).
		List(e.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + app})
	assert.NoError(e.t, err)
	return list.Items
}

var buildCLI = sync.OnceValue(func() error {
	build := exec.Command("make", "build")
	build.Dir = tools.Path()
	return tools.Run(build)
})

// cli returns what podtailor prints, with its warnings.
func (e *env) cli(args ...string) (stdout, stderr string, err error) {
	require.NoError(e.t, buildCLI())
	var warnings strings.Builder
	command := exec.CommandContext(e.t.Context(), tools.Path("bin", "podtailor"), args...)
	command.Env, command.Stderr = e.Environment(), &warnings
	output, err := command.Output()
	return string(output), warnings.String(), err
}
