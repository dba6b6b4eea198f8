package node_test

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/e2e/node"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// They run away from the checkout, with the CLI, the chart and the image that `make dist` builds.
func TestOnItsOwnNodeTheGuidesWork(t *testing.T) {
	e := onOwnNode(t)
	dir, _ := e.unpackDist()
	e.shell(dir, "", "mkdir -p manifests/chart; tar -xzf podtailor-*.tgz -C manifests/chart --strip-components 1")
	step := func(name string, test func(e *env, dir string)) {
		require.True(t, t.Run(name, func(t *testing.T) { test(&env{e.Node, t, e.ns}, dir) }))
	}
	step("the tutorial", (*env).followTheTutorial)
	step("the second day", func(e *env, dir string) { e.follow(testkit.ReadGuide(e.t, "docs/second-day.md"), dir) })
	step("a GitHub fleet", (*env).followTheGitHubGuide)
}

func (e *env) follow(guide testkit.Guide, dir string) {
	guide.Follow(e.t, dir, func(script string) string { return e.shell(dir, dir, script) })
}

func (e *env) followTheTutorial(dir string) {
	const page = "docs/tutorial.md"
	guide := testkit.ReadGuide(e.t, page)
	// The first step builds and pushes the image, which is on the node already. The page says what to
	// type in its place.
	require.Contains(e.t, guide.Steps[0].Commands, "$REGISTRY/podtailor:"+e.version())
	instead := regexp.MustCompile("type `(REGISTRY=[^`]+)`").FindSubmatch(testkit.Read(e.t, page))[1]
	guide.Steps[0].Commands = string(instead) + "\nREGISTRY=" + path.Dir(distImage) + "\n"
	e.follow(guide, dir)
}

func (e *env) followTheGitHubGuide(dir string) {
	ctx := e.t.Context()
	image := filepath.Join(dir, "podtailor_"+e.version()+"_image.tar")
	require.NoError(e.t, e.ImportArchive(ctx, image, node.Repository))
	// There is no EBS driver, so the record's claim gets a disk that was made beforehand.
	disk := cluster.DiskPath("gp3", 0)
	require.NoError(e.t, os.MkdirAll(filepath.Join(e.Dir, disk), 0o755))
	e.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: record}, spec: {storageClassName: gp3,
		capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce], local: {path: ` + disk + `},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}`)
	e.follow(testkit.ReadGuide(e.t, "docs/github.md"), dir)

	const controller = "system:serviceaccount:arc-systems:arc-gha-rs-controller"
	send := func(user, fixture, namespace, profile string) (*corev1.Pod, error) {
		pod := testkit.Fixture(e.t, fixture)
		pod.Name, pod.GenerateName, pod.Namespace, pod.OwnerReferences = "", "runner-", namespace, nil
		pod.Labels[profiles.ProfileLabel] = profile
		if profile == "" {
			delete(pod.Labels, profiles.ProfileLabel)
		}
		if account := pod.Spec.ServiceAccountName; account != "" {
			require.NoError(e.t, e.AddServiceAccount(ctx, namespace, account))
		}
		config := rest.CopyConfig(e.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
		return kubernetes.NewForConfigOrDie(config).CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	}
	admitted := func(user, fixture, namespace, profile string) *corev1.Pod {
		pod, err := send(user, fixture, namespace, profile)
		require.NoError(e.t, err)
		return pod
	}

	small := admitted(controller, "arc-plain", "arc-runners", "small")
	assert.Equal(e.t, "1/4 2Gi/4Gi", testkit.AllSlots(small)["runner"])
	assert.Equal(e.t, "ci", small.Spec.NodeSelector["karpenter.sh/nodepool"])

	loans := mutate.LoansOf(admitted(controller, "arc-dind-sidecar", "arc-runners", "large"))
	require.Len(e.t, loans, 2)
	for _, loan := range loans {
		assert.Equal(e.t, mutate.Miss, loan.Result, loan.WhyNone)
	}

	runner := admitted(controller, "arc-kubernetes-runner", "arc-containers", "containers")
	assert.Equal(e.t, "4/- 8Gi/-", testkit.AllSlots(runner)["runner"])
	const jobsAccount = "system:serviceaccount:arc-containers:containers-gha-rs-kube-mode"
	workflow := admitted(jobsAccount, "arc-kubernetes-workflow", "arc-containers", "")
	assert.Equal(e.t, "0/4 0/8Gi", testkit.AllSlots(workflow)["job"])

	assert.Equal(e.t, "release", admitted(controller, "arc-plain", "arc-release", "release").Spec.ServiceAccountName)
	_, err := send(controller, "arc-plain", "arc-runners", "release")
	assert.ErrorContains(e.t, err, `profile "release"`)
	for _, label := range []string{"release", ""} {
		_, err = send(jobsAccount, "arc-plain", "arc-release", label)
		assert.ErrorContains(e.t, err, `may not use profile "release"`)
	}
}
