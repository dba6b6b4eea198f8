package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/cli/doctor"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// problems returns doctor's findings that are not ok, one to a line.
func (e *env) problems(wantCode int) string {
	e.t.Helper()
	stdout, stderr, code := e.cli("doctor", "-o", "json")
	assert.Equal(e.t, wantCode, code, stdout+stderr)
	var findings []doctor.Finding
	require.NoError(e.t, json.Unmarshal([]byte(stdout), &findings))
	assert.Equal(e.t, "dry run", findings[len(findings)-1].Check)
	var lines []string
	for _, finding := range findings {
		if finding.Status != doctor.OK {
			assert.NotEmpty(e.t, finding.Remedy, finding.Message)
			lines = append(lines, finding.Message)
		}
	}
	return strings.Join(lines, "\n")
}

func TestDoctor(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	assert.Contains(t, e.problems(1), "Deployment podtailor-system/podtailor does not exist")

	e.helm("install", "{secretNamespaces: [ci], runnerProfiles: [{name: default, max_mem: 1Gi}]}")
	require.NoError(t, e.AddServiceAccount(t.Context(), "default", "default"))
	down := e.problems(1)
	for _, want := range []string{"no replica is ready", "no usable caBundle", "failed calling webhook"} {
		assert.Contains(t, down, want)
	}

	broken := configMap("broken", "name: broken\nmax_cpu: plenty")
	require.NoError(t, e.save(broken))
	e.serve(1)
	require.NoError(t, e.ReportReady(t.Context(), 2))
	assert.Contains(t, e.problems(1), `max_cpu: "plenty" is not a quantity`)
	e.remove(broken)
	assert.Empty(t, e.problems(0))
	assert.Contains(
		t,
		e.mustCLI("doctor"),
		`ok       dry run: a pod with profile "default" in namespace "default" was shaped by default@`,
	)
	assert.Contains(
		t,
		e.mustCLI("doctor"),
		"every webhook trusts podtailor's CA, which is valid until "+time.Now().
			Add(365*24*time.Hour).
			UTC().
			Format("2006-"),
	)

	e.inNamed(
		"ci-far",
		nil,
		labels.Set{profiles.DefaultProfileAnnotation: "default", profiles.PruneAfterAnnotation: "1h"},
	)
	e.inNamed(
		"odd",
		ciLabel,
		labels.Set{
			profiles.DefaultProfileAnnotation: "gone",
			profiles.TagsAnnotation:           "a b",
			profiles.PruneAfterAnnotation:     "0s",
		},
	)
	require.NoError(t, e.save(globals(map[string]string{"THERE": "x"})))
	e.apply("{apiVersion: v1, kind: Secret, metadata: {name: keyless, namespace: ci}}")
	unlabelled := configMap("forgot", "name: forgot\nmax_mem: 1Gi")
	unlabelled.Labels = nil
	require.NoError(t, e.save(unlabelled))
	require.NoError(t, e.save(configMap("needy", `
- {name: far, allowed_namespaces: [ci-far], secrets: {A: "{{secret:THERE}}"}}
- name: needy
  allowed_namespaces: [ci]
  secrets: {A: "{{secret:ABSENT}}", B: {secret: absent, key: k}, C: {secret: keyless, key: k}}
  mounts: [{path: /ca, config_map: ca}]
  workspace_storage_class: fast
  dind_storage_size: 1Gi
  priority_class: urgent
  node_selector: {pool: none}
- {name: default}`)))
	found := e.problems(1)
	for _, want := range []string{
		"global secret ABSENT does not exist", `secrets/absent in namespace "ci" does not exist`, "has no key k", "configmaps/ca", `StorageClass "fast" does not exist`,
		"no default StorageClass", `PriorityClass "urgent"`, "no node has pool=none", "no effect outside a CI namespace", `there is no profile "gone"`, `"a b" is not a tag`,
		"nothing is pruned", "the server does not prune", `namespace "ci-far" is not in the server's --secret-namespaces`, "ConfigMap/forgot seems to hold profiles", "defines it too",
	} {
		assert.Contains(t, found, want)
	}
}

func TestDoctorWaitsForAServiceThatLags(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	lagging, err := cluster.NewBalancer()
	require.NoError(t, err)
	defer lagging.Close()
	require.NoError(t, e.Install(t.Context(), lagging.Port()))
	require.NoError(t, e.ApplyFile(t.Context(), "manifests/examples/default.yaml"))
	e.serve(1)
	require.NoError(t, e.ReportReady(t.Context(), 2))

	calls := lagging.Accepted()
	go func() {
		assert.Eventually(t, func() bool { return lagging.Accepted() > calls+1 }, patience, 10*time.Millisecond)
		lagging.Set(e.replicas[0].WebhookAddress, true)
	}()
	assert.Contains(t, e.mustCLI("doctor", "--pod-namespace", e.ns), "was shaped by default@")
}

func TestExplainOnALivePodListsNothingThatAppliedAsNotApplied(t *testing.T) {
	e := onShared(t)
	const fields = "default_image: golang:1.26\nmax_duration: 1h\ntermination_grace_seconds: 90\nnode_selector: {pool: big}\ntolerations: [{key: big, operator: Exists}]"
	profile := e.profile(fields)
	// Admission replaces each of these values or adds to it, which managedFields do not show.
	pod := e.pod(
		profile,
		"{activeDeadlineSeconds: 9000, nodeSelector: {pool: any}, tolerations: [{key: own, operator: Exists}]}",
	)
	pod.Spec.Containers[0].Image = profiles.PlaceholderImage + ":1"
	pod = e.create(pod)
	explained := e.mustCLI("explain", e.ns+"/"+pod.Name)
	assert.Regexp(t, `job +image +golang:1.26 +default_image`, explained)
	assert.Regexp(
		t,
		`Already in effect\n  tolerations\[0\] .*\n  node_selector\[pool\] .*\n  max_duration .*\n  termination_grace_seconds `,
		explained,
	)
	assert.NotContains(t, explained, "Not applied")

	e.putProfile(profile, strings.Replace(fields, "1.26", "1.27", 1))
	assert.Regexp(t, `job +image +golang:1.27 +default_image`, e.mustCLI("explain", e.ns+"/"+pod.Name))

	// A pod that was copied from this one really does have an image of its own.
	copied := e.pod(profile, "")
	copied.Annotations, copied.Spec.Containers = pod.Annotations, []corev1.Container{{Name: "job", Image: "node"}}
	assert.Regexp(
		t,
		`Not applied\n  default_image +job +the container has its own`,
		e.mustCLI("explain", e.ns+"/"+e.create(copied).Name),
	)
}

func TestExplainAndDiffWithLivePods(t *testing.T) {
	testkit.InTurn(t)
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	require.NoError(t, e.Install(t.Context(), e.Service.Port()))
	const before = "name: big\ndefault_mem_limit: 2Gi\nmax_mem: 8Gi\nworkspace_size: 10Gi\nenv: {A: b}"
	require.NoError(t, e.save(configMap("big", before)))
	e.limitRange("[{type: Container, max: {memory: 32Gi}}]")
	e.serve(1)
	plain := e.create(withProfile(e.fixture("gitlab-plain"), "big"))
	greedy := e.create(e.asking("big", "{limits: {memory: 6Gi}}"))

	explained := e.mustCLI("explain", "ci/"+plain.Name)
	for _, row := range []string{`build +memory limit +2Gi +default_mem_limit`, `helper +memory limit +8Gi +max_mem`, `helper +env A +b +env\[A\]`, `volume repo +an ephemeral claim of 10Gi`} {
		assert.Regexp(t, row, explained)
	}
	assert.Regexp(t, `default_mem_limit +job +the container has its own`, e.mustCLI("explain", "ci/"+greedy.Name))

	dir := t.TempDir()
	after := strings.NewReplacer("2Gi", "3Gi", "8Gi", "4Gi").Replace(before)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "old.yaml"), []byte(before), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "new.yaml"), []byte(after), 0o644))
	stdout, _, code := e.cli("diff", filepath.Join(dir, "old.yaml"), filepath.Join(dir, "new.yaml"), "--cluster-pods")
	assert.Equal(t, 1, code)
	assert.Contains(
		t,
		stdout,
		"Pod ci/"+plain.Name+": changed\n  from acme/demo, build, https://gitlab.example.com/acme/demo/-/jobs/1001\n  build: memory limit: 2Gi -> 3Gi",
	)
	assert.Contains(t, stdout, "Pod ci/"+greedy.Name+": now refused")

	privileged := e.create(e.pod("big", "containers: [{name: job, image: job, securityContext: {privileged: true}}]"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "new.yaml"), []byte(before+"\ndrop_privileged: true"), 0o644))
	stdout, _, _ = e.cli("diff", filepath.Join(dir, "old.yaml"), filepath.Join(dir, "new.yaml"), "--cluster-pods")
	assert.Regexp(t, "Pod ci/"+privileged.Name+": changed\n.*job: privileged:? +true -> false", stdout)

	require.NoError(t, e.save(configMap("big", after)))
	assert.Contains(
		t,
		e.mustCLI("explain", "ci/"+plain.Name),
		"the pod was shaped by "+plain.Annotations[profiles.AppliedAnnotation],
	)
}
