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

// factsOf lists what a profile can get wrong in a pod: each container's sizes, secrets and added mounts, and the claims.
func factsOf(pod *corev1.Pod) []string {
	var facts []string
	for _, c := range runners.Containers(pod) {
		facts = append(facts, c.Name+" has "+testkit.Slots(c.Container))
		if slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil }) {
			facts = append(facts, c.Name+" has the secret")
		}
		if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, "podtailor-") }) {
			facts = append(facts, c.Name+" has the mount")
		}
		if _, has := c.Resources.Limits["nvidia.com/gpu"]; has {
			facts = append(facts, c.Name+" has the GPU")
		}
	}
	return append(slices.DeleteFunc(facts, func(fact string) bool { return strings.HasSuffix(fact, "-/- -/-") }), strings.Fields(testkit.Claims(pod))...)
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
			[]string{"gradle has 100m/- 256Mi/4Gi", "gradle has the secret", "node has -/- 2Gi/4Gi", "node has the secret"}, ""},
		"jenkins-istio-override/pod": {"", "jenkins", "maven=job, istio-proxy=service, jnlp=helper",
			[]string{"maven has -/- 4Gi/-", "maven has the secret", "istio-proxy has 100m/- -/-", "jnlp has 100m/- 256Mi/-"}, ""},
		"jenkins-without-controller-label/pod": {"", "jenkins", "jnlp=helper, maven=job",
			[]string{"jnlp has 100m/- 256Mi/-", "maven has the secret", "workspace-volume=50Gi/-@/home/jenkins/agent", "fsGroup=1000"}, ""},
		"mount-inside-read-only-volume/pod": {"", "jenkins", "kaniko=job, jnlp=helper", []string{"jnlp has 100m/- 256Mi/-", "jnlp has the mount"},
			`mounts[0] was left out of container "kaniko": /kaniko/ssl/certs/company.crt lies inside the read-only /kaniko/ssl/certs`},
		"mount-inside-read-only-volume/pod-read-only": {"-folder", "gitlab", "build=job, helper=helper", nil, "lies inside the read-only /opt/settings"},
		"workspace-ignores-workingdir/pod":            {"", "prow", "clonerefs=init, test=job, sidecar=helper", []string{"code=50Gi/-@/home/prow/go", "fsGroup=1000"}, ""},
		"upstream/argo-artifact-gc":                   {"", "argo", "main=helper", []string{"main has 50m/100m 32Mi/64Mi"}, ""},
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
			args := []string{"explain", "--profiles", tools.Path("testdata/cases", dir, "profiles"+c.profiles+".yaml"), "-f", tools.Path("testdata/cases", name+".yaml")}
			got := run(t, "", args...)
			require.Zero(t, got.code, got.stderr)
			assert.Regexp(t, fmt.Sprintf(`(?s)Runner: +%s\n.*Roles: +%s\n`, c.runner, regexp.QuoteMeta(c.roles)), got.stdout)
			assert.Contains(t, got.stderr, c.warning)
			assert.Equal(t, c.warning == "", got.stderr == "", got.stderr)
			assert.ElementsMatch(t, c.facts, factsOf(testkit.Object[corev1.Pod](t, run(t, "", append(args, "-o", "json")...).stdout)))
		})
	}
}

func TestExplainDefaultsPodLevelResourcesAsEachVersionDoes(t *testing.T) {
	resourcesOn := func(version string) *corev1.ResourceRequirements {
		got := run(t, "", "explain", "--profiles", tools.Path("testdata/cases/upstream/profiles.yaml"), "-f", tools.Path("testdata/cases/upstream/k137-sent.yaml"), "-o", "json", "--kube-version", version)
		require.Zero(t, got.code, got.stderr)
		return testkit.Object[corev1.Pod](t, got.stdout).Spec.Resources
	}
	assert.Equal(t, testkit.Object[corev1.Pod](t, string(testkit.Read(t, "testdata/cases/upstream/k137-as-validated.yaml"))).Spec.Resources, resourcesOn("v1.37.2"))
	assert.Equal(t, testkit.Object[corev1.ResourceRequirements](t, "{requests: {cpu: '4', memory: 4Gi}, limits: {cpu: '4'}}"), resourcesOn("1.34"))
}
