package cli_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/runners"
)

// factsOf lists what a profile can get wrong in a pod: each container's sizes, secrets and added mounts, and the
// claims.
func factsOf(pod *corev1.Pod) []string {
	var facts []string
	for _, c := range runners.Containers(pod) {
		facts = append(facts, c.Name+" has "+testkit.Slots(c.Container))
		if slices.ContainsFunc(
			c.Env,
			func(v corev1.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil },
		) {
			facts = append(facts, c.Name+" has the secret")
		}
		if slices.ContainsFunc(
			c.VolumeMounts,
			func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, "podtailor-") },
		) {
			facts = append(facts, c.Name+" has the mount")
		}
		if _, has := c.Resources.Limits["nvidia.com/gpu"]; has {
			facts = append(facts, c.Name+" has the GPU")
		}
	}
	return append(
		slices.DeleteFunc(facts, func(fact string) bool { return strings.HasSuffix(fact, "-/- -/-") }),
		strings.Fields(testkit.Claims(pod))...)
}

func TestPodsThatPeopleReallyRun(t *testing.T) {
	for name, c := range map[string]struct {
		profiles, runner, roles string
		facts                   []string
		warning                 string
	}{
		"arc-legacy-workspace/pod":             {"", "arc", "runner=job, docker=dind", []string{"work=50Gi/-@/runner/_work", "fsGroup=1001"}, ""},
		"claim-not-writable/pod":               {"", "jenkins", "kaniko=job, jnlp=helper", []string{"jnlp has 100m/- 256Mi/-", "workspace-volume=50Gi/-@/home/jenkins/agent", "fsGroup=1000"}, ""},
		"claim-not-writable/pod-shared-volume": {"-dind", "arc", "runner=job, dind=dind", []string{"scratch=100Gi/-@/home/runner/_work", "fsGroup=1001"}, ""},
		"dind-claim-wrong-folder/pod":          {"", "arc", "add-user=init, runner=job, dind=dind", []string{"home=100Gi/-@/home/runner", "fsGroup=1001"}, ""},
		"dind-claim-wrong-folder/pod-shell":    {"", "arc", "runner=job, dind=dind", []string{"dind-storage=100Gi/-@/scratch/docker"}, ""},
		"dind-image-as-client/pod":             {"", "jenkins", "docker=job, jnlp=helper", []string{"docker has -/- 4Gi/4Gi", "docker has the secret", "jnlp has 100m/- 256Mi/-"}, ""},
		"jenkins-injected-agent/pod": {"", "jenkins", "set-up-jenkins-agent=init, gradle=job, node=job",
			[]string{"gradle has 100m/- 2Gi/4Gi", "gradle has the secret", "node has -/- 2Gi/4Gi", "node has the secret"}, ""},
		"jenkins-istio-override/pod": {"", "jenkins", "maven=job, istio-proxy=service, jnlp=helper",
			[]string{"maven has -/- 4Gi/-", "maven has the secret", "istio-proxy has 100m/- -/-", "jnlp has 100m/- 256Mi/-"}, ""},
		"jenkins-without-controller-label/pod": {"", "jenkins", "jnlp=helper, maven=job",
			[]string{"jnlp has 100m/- 256Mi/-", "maven has the secret", "workspace-volume=50Gi/-@/home/jenkins/agent", "fsGroup=1000"}, ""},
		"mount-inside-read-only-volume/pod": {"", "jenkins", "kaniko=job, jnlp=helper", []string{"jnlp has 100m/- 256Mi/-", "jnlp has the mount"},
			`mounts[0] was left out of container "kaniko": /kaniko/ssl/certs/company.crt lies inside the read-only /kaniko/ssl/certs`},
		"mount-inside-read-only-volume/pod-read-only": {"-folder", "gitlab", "build=job, helper=helper", nil, "lies inside the read-only /opt/settings"},
		"workspace-ignores-workingdir/pod":            {"", "prow", "clonerefs=init, test=job, sidecar=helper", []string{"code=50Gi/-@/home/prow/go", "fsGroup=1000"}, ""},
		"budget-lost-to-sized-steps/pod": {"", "tekton", "step-fetch=job, step-build=job, step-sbom=job, step-notify=job", []string{
			"step-build has -/- 8000Mi/8Gi",
			"step-fetch has -/- 64Mi/64Mi", "step-sbom has -/- 64Mi/64Mi", "step-notify has -/- 64Mi/64Mi",
		}, ""},
		"jenkins-plugin-request-wins/pod": {"", "jenkins", "maven=job, jnlp=helper",
			[]string{"maven has -/- 4Gi/-", "jnlp has 100m/- 512Mi/1Gi"}, ""},
		"jenkins-service-as-job/pod": {"", "jenkins", "golang=job, mysql=service, broker=service, jnlp=helper",
			[]string{"golang has -/- 6Gi/-", "golang has the secret", "jnlp has 100m/- 256Mi/-"}, ""},
		"own-daemon-claim-refused/pod": {"", "prow", "test=job, sidecar=helper",
			[]string{"docker-data=80Gi/-@/var/lib/docker", "fsGroup=1000"}, ""},
		"pod-level-size-undercut/pod": {"", "gitlab", "build=job, helper=helper",
			[]string{"build has 2/8 1Gi/14Gi", "helper has 0/8 0/14Gi"}, ""},
		"upstream/argo-artifact-gc": {"", "argo", "main=helper", []string{"main has 50m/100m 32Mi/64Mi"}, ""},
		"upstream/drone-clone": {"", "drone", "drone-clone0=helper, drone-train0=job",
			[]string{"drone-train0 has -/- 4Gi/8Gi", "drone-train0 has the secret", "drone-train0 has the GPU", "workspace=100Gi/-@/drone/src", "fsGroup=1000"}, ""},
		"upstream/gitea-job-pod": {"", "gitea", "job=job, db=service",
			[]string{"job has -/- 4Gi/8Gi", "job has the secret", "job has the GPU", "workspace=100Gi/-@/workspace/org/repo", "fsGroup=1000"}, ""},
		"upstream/two-limitranges":   {"", "unknown", "build=job", []string{"build has 2/- 4Gi/8Gi"}, ""},
		"upstream/tekton-limitrange": {"", "tekton", "step-a=job, step-b=job", []string{"step-a has 1/- 2Gi/8Gi", "step-b has 1/- 2Gi/8Gi"}, ""},
		"upstream/k137-sent":         {"", "gitlab", "build=job, helper=helper", []string{"build has 2/- 4Gi/8Gi", "helper has -/- 0/12Gi"}, ""},
		"upstream/k137-as-validated": {"", "gitlab", "build=job, helper=helper", []string{"build has 2/- 4Gi/8Gi", "helper has -/- 0/12Gi"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir, _, _ := strings.Cut(name, "/")
			args := []string{
				"explain",
				"--profiles",
				tools.Path("testdata/cases", dir, "profiles"+c.profiles+".yaml"),
				"-f",
				tools.Path("testdata/cases", name+".yaml"),
			}
			got := run(t, "", args...)
			require.Zero(t, got.code, got.stderr)
			assert.Regexp(
				t,
				fmt.Sprintf(`(?s)Runner: +%s\n.*Roles: +%s\n`, c.runner, regexp.QuoteMeta(c.roles)),
				got.stdout,
			)
			assert.Contains(t, got.stderr, c.warning)
			assert.Equal(t, c.warning == "", got.stderr == "", got.stderr)
			assert.ElementsMatch(
				t,
				c.facts,
				factsOf(testkit.Object[corev1.Pod](t, run(t, "", append(args, "-o", "json")...).stdout)),
			)
		})
	}
}

func TestExplainDefaultsPodLevelResourcesAsEachVersionDoes(t *testing.T) {
	resourcesOn := func(version string) *corev1.ResourceRequirements {
		got := run(
			t,
			"",
			"explain",
			"--profiles",
			tools.Path("testdata/cases/upstream/profiles.yaml"),
			"-f",
			tools.Path("testdata/cases/upstream/k137-sent.yaml"),
			"-o",
			"json",
			"--kube-version",
			version,
		)
		require.Zero(t, got.code, got.stderr)
		return testkit.Object[corev1.Pod](t, got.stdout).Spec.Resources
	}
	assert.Equal(
		t,
		testkit.Object[corev1.Pod](
			t,
			string(testkit.Read(t, "testdata/cases/upstream/k137-as-validated.yaml")),
		).Spec.Resources,
		resourcesOn("v1.37.2"),
	)
	assert.Equal(
		t,
		testkit.Object[corev1.ResourceRequirements](t, "{requests: {cpu: '4', memory: 4Gi}, limits: {cpu: '4'}}"),
		resourcesOn("1.34"),
	)
}

// explainCase explains a pod of testdata/cases under the profiles beside it.
func explainCase(t *testing.T, pod string, flags ...string) result {
	t.Helper()
	dir, _, _ := strings.Cut(pod, "/")
	profiles := tools.Path("testdata/cases", dir, "profiles.yaml")
	return run(
		t,
		"",
		append([]string{"explain", "--profiles", profiles, "-f", tools.Path("testdata/cases", pod)}, flags...)...)
}

func TestWhatRealPodsAreTold(t *testing.T) {
	for pod, want := range map[string]struct {
		code int
		says string
	}{
		"arc-trimmed-name/pod.json":                    {0, ""},
		"daemon-in-script/pod.json":                    {0, `daemon in container "build" is unlikely to start`},
		"drop-privileged-unwarned/pod.yaml":            {0, `daemon in container "test" is unlikely to start`},
		"drop-privileged-unwarned/pod-woodpecker.yaml": {0, "is unlikely to start"},
		"drop-privileged-unwarned/pod-buildah.yaml":    {0, `container "step-image" may fail`},
		"label-after-its-webhook/pod.yaml":             {0, "annotations[linkerd.io/inject]: comes too late"},
		"platform-toleration/pod.json":                 {0, ""},
		"sysbox-false-alarm/pod.yaml":                  {0, ""},
		"woodpecker-tag/branch-vendor-bump.json":       {0, ""},
		"woodpecker-tag/tag-v1.2-github.json":          {1, "would be refused"},
	} {
		got := explainCase(t, pod)
		assert.Equal(t, want.code, got.code, pod)
		assert.Contains(t, got.stderr, want.says, pod)
		assert.Equal(t, want.says == "", got.stderr == "", "%s: %s", pod, got.stderr)
	}
}

func TestADaemonInGitLabsScriptGetsItsClaim(t *testing.T) {
	pod := tools.Path("testdata/cases/daemon-in-script/pod.json")
	got := run(t, "{name: small, dind_storage_size: 9Gi}", "explain", "--profiles", "-", "-f", pod, "-o", "json")
	assert.Empty(t, got.stderr)
	assert.Equal(t, "dind-storage=9Gi/-@/var/lib/docker", testkit.Claims(testkit.Object[corev1.Pod](t, got.stdout)))
}

func TestEveryContainerSeesTheSameEmptyFolder(t *testing.T) {
	pod := testkit.Object[corev1.Pod](t, explainCase(t, "claim-not-empty/pod.yaml", "-o", "json").stdout)
	for _, c := range pod.Spec.Containers {
		assert.Equal(t, "podtailor-root", c.VolumeMounts[1].SubPath, c.Name)
	}
}

func TestDiffShowsWhatAPodHadAndWouldBeWarnedOf(t *testing.T) {
	dir := tools.Path("testdata/cases/drop-privileged-unwarned")
	got := run(t, "", "diff", dir+"/old.yaml", dir+"/profiles.yaml", "-f", dir+"/pod-buildah.yaml")
	assert.Regexp(t, `step-image: privileged:? +true -> false`, got.stdout)
	assert.Contains(t, got.stdout, `container "step-image" may fail`)

	dir = tools.Path("testdata/cases/cloud-identity-of-old-account")
	got = run(t, "name: ci", "diff", dir+"/profiles.yaml", "-", "-f", dir+"/pod.yaml")
	assert.Regexp(t, `service account:? +deployer -> ci-jobs`, got.stdout)
}

func TestKeysComeInTimeUnderRunFirst(t *testing.T) {
	const pod = "label-after-its-webhook/pod.yaml"
	path := tools.Path("testdata/cases/label-after-its-webhook/profiles.yaml")
	late := run(t, "", "lint", "--strict", path)
	assert.Equal(t, 1, late.code)
	assert.Contains(
		t,
		late.stderr,
		`:2:10: warning: profile "ci": labels[sidecar.istio.io/inject]: comes too late, since Istio's`,
	)

	assert.Zero(t, run(t, "", "lint", "--strict", "--run-first", path).code)
	assert.Empty(t, explainCase(t, pod, "--run-first").stderr)

	const values = `{webhook: {runFirst: true}, runnerProfiles: [{name: ci, labels: {sidecar.istio.io/inject: "false"}}]}`
	assert.Zero(t, run(t, values, "lint", "--strict", "-").code)
	assert.Empty(t, run(t, values, "explain", "--profiles", "-", "-f", tools.Path("testdata/cases", pod)).stderr)
}
