package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// The end-to-end tests hold the API server to the same files.
func TestGeneratedGoldenPods(t *testing.T) {
	for _, name := range testkit.Fixtures(t) {
		t.Run(name, func(t *testing.T) {
			got := run(
				t,
				"",
				"explain",
				"--profiles",
				tools.Path("manifests/examples/all-fields.yaml"),
				"-f",
				tools.Path("testdata/pods", name+".json"),
				"--profile",
				"all-fields",
				"--pod-namespace",
				"ci",
				"--job-node-selector",
				"fleet=runners,pool=any",
				"--job-tolerations",
				"fleet",
				"-o",
				"yaml",
			)
			require.Zero(t, got.code, got.stderr)
			testkit.Golden(t, "testdata/golden/"+name+".yaml", got.stdout)
		})
	}
}

func podWith(spec string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: job, labels: {gocdnext.io/profile: p}}\nspec: " + spec + "\n"
}

func explain(t *testing.T, profile, manifests string, args ...string) result {
	return run(
		t,
		manifests,
		append([]string{"explain", "--profiles", folder(t, "p.yaml", "name: p\n"+profile), "-f", "-"}, args...)...)
}

func TestExplainReadsYAMLAsKubectlDoes(t *testing.T) {
	pod := podWith(
		"{automountServiceAccountToken: no, priority: 010, containers: [{name: job, env: [{name: A, value: 'yes'}]}]}",
	)
	const other = "apiVersion: v1\nkind: Namespace\nmetadata: {name: ci, annotations: {a: \"one\u2028two\u0085three\"}}\n"
	for name, text := range map[string]string{
		"alone":                   pod,
		"after other documents":   "# note\n---\n---\n" + other + "...\n--- # the pod\n" + pod + "---\n" + other,
		"with CRLF":               strings.ReplaceAll(other+"---\n"+pod, "\n", "\r\n"),
		"with CR":                 strings.ReplaceAll(other+"---\n"+pod, "\n", "\r"),
		"indented, in a list":     "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Service}\n- " + strings.ReplaceAll(pod, "\n", "\n  "),
		"after a byte-order mark": "\ufeff" + other + "\ufeff---\n" + pod,
	} {
		t.Run(name, func(t *testing.T) {
			got := explain(t, "", text, "-o", "json")
			require.Zero(t, got.code, got.stderr)
			spec := testkit.Object[corev1.Pod](t, got.stdout).Spec
			assert.Equal(t, new(false), spec.AutomountServiceAccountToken)
			assert.EqualValues(t, 8, *spec.Priority)
			assert.Equal(t, "yes", spec.Containers[0].Env[0].Value)
		})
	}
	for text, want := range map[string]string{
		podWith("{containers: [{name: job, env: [{name: A, value: yes}]}]}"):                         `"/spec/containers/0/env/0/value" is a boolean where text is needed`,
		podWith("{containers: [{name: job, image: {{ hunter2 }}}]}"):                                 "kubectl cannot turn this document into JSON",
		pod + "---\n{apiVersion: v1, kind: LimitRange, spec: {limits: [{max: {cpu: 1e999999999}}]}}": "exponent",
	} {
		got := explain(t, "", text)
		assert.Equal(t, 1, got.code)
		assert.Contains(t, got.stderr, want)
		assert.NotContains(t, got.stderr, "hunter2")
	}
}

func TestExplainRefusesWhatTheAPIServerWould(t *testing.T) {
	for name, c := range map[string]struct{ limits, resources, want string }{
		"over a maximum":          {"{type: Container, max: {memory: 1Gi}}", "{limits: {memory: 4Gi}}", `container "job": memory limit 4Gi is above the maximum of 1Gi (LimitRange "l")`},
		"under a minimum":         {"{type: Container, min: {cpu: 1}}", "{requests: {cpu: 500m}}", "cpu request 500m is below the minimum of 1"},
		"over a ratio":            {"{type: Container, maxLimitRequestRatio: {cpu: 2}}", "{requests: {cpu: 1}, limits: {cpu: 2001m}}", "is over 2 times its request"},
		"unlimited in a pod":      {"{type: Pod, max: {cpu: 2}}", "{}", "the pod's total: there is no cpu limit"},
		"above a default limit":   {"{type: Container, default: {cpu: 1}}", "{requests: {cpu: 2}}", "cpu request 2 is above its limit of 1"},
		"rounded up to a minimum": {"{type: Container, min: {cpu: 1m}}", "{requests: {cpu: 100u}}", ""},
		"at every bound":          {"{type: Container, min: {cpu: 1}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 2}}", "{requests: {cpu: 1}, limits: {cpu: 2}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := explain(t, "", podWith("{containers: [{name: job, resources: "+c.resources+"}]}")+
				"---\n{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: ["+c.limits+"]}}")
			assert.Equal(t, c.want == "", got.code == 0, got.stderr)
			assert.Contains(t, got.stderr, c.want)
		})
	}
}

func TestExplainSaysHowAPodStandsToEachCapInWarnMode(t *testing.T) {
	for resources, want := range map[string]string{
		"{}":                      "no limit on job, but admitted",
		"{limits: {memory: 9Gi}}": "over 8Gi, but admitted",
		"{limits: {memory: 8Gi}}": "within 8Gi",
	} {
		t.Run(resources, func(t *testing.T) {
			got := explain(
				t,
				"max_mem: 8Gi\nmax_pod_cpu: 1\nenforcement: warn",
				podWith("{containers: [{name: job, resources: "+resources+"}]}"),
			)
			assert.Regexp(t, "max_mem +"+want, got.stdout)
			assert.Regexp(t, "max_pod_cpu +within 1", got.stdout)
		})
	}
}

func TestTextThatCannotBeReadWholeIsAnError(t *testing.T) {
	utf16 := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	const loneSurrogate = "\x00\xd8"
	for name, c := range map[string]struct{ text, want string }{
		"too large, with a byte-order mark": {"\ufeffname: a\n#" + strings.Repeat("x", profiles.MaxFileSize), "larger than the limit of 16 MiB"},
		"too large, in UTF-16":              {utf16("name: a\n#") + strings.Repeat("x\x00", profiles.MaxFileSize/2), "larger than the limit of 16 MiB"},
		"a lone surrogate":                  {utf16("name: a\nenv:\n  A: x") + loneSurrogate + "y\x00", "UTF-16 with a damaged character"},
		"half a character":                  {utf16("name: a\nenv:\n  A: x") + "y", "UTF-16 with a damaged character"},
	} {
		t.Run(name, func(t *testing.T) {
			got := run(t, "", "lint", folder(t, "p.yaml", c.text))
			assert.Equal(t, 1, got.code)
			assert.Contains(t, got.stderr, c.want)
		})
	}
	assert.Contains(
		t,
		run(t, utf16("[[runners]]\nname = '")+loneSurrogate+"'\x00", "import", "gitlab", "-").stderr,
		"UTF-16 with a damaged character",
	)
	const typed = "name: a\nenv: {A: \ufffd}"
	assert.Zero(
		t,
		run(t, typed, "lint", "-").code+run(t, utf16(typed), "lint", "-").code,
		"where it was typed, it is a character like any other",
	)
}

func TestLintFindsALabelThatKubectlReadsAsABoolean(t *testing.T) {
	got := run(
		t,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {gocdnext.io/runner-profiles: "true", team: yes}}, data: {p.yaml: "name: a"}}`,
		"lint",
		"-",
	)
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "metadata.labels[team]: kubectl does not read the value as text; put it in quotes")
}

func TestExplainShowsAccessAndGuards(t *testing.T) {
	args := []string{
		"explain",
		"--profiles",
		tools.Path("manifests/examples/all-fields.yaml"),
		"-f",
		tools.Path("testdata/pods/gitlab-services-dind.json"),
		"--profile",
		"all-guards",
	}
	got := run(t, "", args...)
	testkit.Golden(
		t,
		"internal/cli/testdata/explain-guards.txt",
		strings.ReplaceAll(got.stdout+"\n"+got.stderr, tools.Path()+"/", ""),
	)
	examples := testkit.Catalogue(t, string(testkit.Read(t, "manifests/examples/all-fields.yaml")))
	for field := range examples.Lookup("all-guards").Profile.Values() {
		assert.True(t, field == "name" || strings.Contains(got.stdout, "  "+field), field)
	}
	assert.Contains(t, run(t, "", append(args, "-o", "yaml")...).stderr, "the requester was not checked")
	assert.Contains(
		t,
		run(t, "", append(args, "--requester", "system:serviceaccount:ci:gitlab-runner")...).stdout,
		"this job is allowed",
	)
	assert.Contains(
		t,
		run(t, "", append(args, "--requester", "someone")...).stderr,
		`this job (requester "someone") may not use profile "all-guards"`,
	)
}

func TestExplainReadsClassesFromTheFiles(t *testing.T) {
	const closed, classes = "allow: {tolerations: [], priority_classes: []}", `---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 1, globalDefault: true}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: gpu}, handler: h, scheduling: {tolerations: [{key: gpu, operator: Exists}]}}`
	assert.Zero(t, explain(t, closed, podWith("{priorityClassName: usual, containers: [{name: job}]}")+classes).code)
	sandboxed := podWith("{runtimeClassName: gpu, containers: [{name: job}]}") + classes
	assert.Contains(t, explain(t, closed, sandboxed).stderr, `a toleration of taint "gpu"`)
	assert.Zero(t, explain(t, closed+"\nruntime_class: gpu", sandboxed).code)
}

func TestDiffSaysWhichPodsWouldBeWarned(t *testing.T) {
	got := run(
		t,
		"{name: default, max_mem: 16Gi}",
		"diff",
		"-",
		folder(t, "p.yaml", "{name: default, max_mem: 16Gi, trial: {max_mem: 8Gi}}"),
		"-f",
		plain,
		"-f",
		tools.Path("testdata/pods/gitlab-overrides.json"),
	)
	assert.Zero(t, got.code)
	assert.Regexp(
		t,
		`ej3lsanu: unchanged, and would be warned\n  from acme/demo.*\n  trial: container "build": memory limit 16Gi exceeds`,
		got.stdout,
	)
	assert.Contains(t, got.stdout, "\n1 pod would be warned by a trial")
}
