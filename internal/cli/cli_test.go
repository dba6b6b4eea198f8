package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/cli"
	"github.com/podtailor/podtailor/internal/testkit"
)

type result struct {
	code           int
	stdout, stderr string
}

func runAs(t *testing.T, program, stdin string, args ...string) result {
	var stdout, stderr bytes.Buffer
	code := cli.Run(t.Context(), append([]string{program}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return result{code, stdout.String(), stderr.String()}
}

func run(t *testing.T, stdin string, args ...string) result {
	return runAs(t, "podtailor", stdin, args...)
}

// folder writes files, given as name and content in turn.
func folder(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return dir
}

var (
	values = tools.Path("pkg/profiles/testdata/helm-values.yaml")
	plain  = tools.Path("testdata/pods/gitlab-plain.json")
)

func TestLint(t *testing.T) {
	assert.Equal(t, result{0, "3 profiles: 0 errors, 0 warnings\n", ""}, run(t, "", "lint", values, values))
	assert.Equal(
		t,
		result{
			1,
			"1 profile: 1 error, 0 warnings\n",
			`<stdin>:2:10: error: profile "a": max_mem: "8GB" is not a quantity; write 8Gi` + "\n",
		},
		run(t, "name: a\nmax_mem: 8GB", "lint", "-"),
	)
	assert.Equal(t, 0, run(t, "name: a\nconfig: {a: b}", "lint", "-").code)
	assert.Equal(t, 1, run(t, "name: a\nconfig: {a: b}", "lint", "--strict", "-").code)

	const literal = "name: a\nallowed_namespaces: [ci]\nsecrets: {A: hunter2}"
	assert.Equal(t, 1, run(t, literal, "lint", "-").code)
	assert.Equal(t, 0, run(t, literal, "lint", "--secret", "-").code)

	mixed := folder(
		t,
		"a/p.yaml",
		"name: a",
		"b.YML",
		"name: b",
		"Chart.yaml",
		"apiVersion: v2\nname: c",
		".git/x.yaml",
		"name: a",
		"notes.txt",
		"name: a",
	)
	assert.Equal(t, result{0, "2 profiles: 0 errors, 0 warnings\n", ""}, run(t, "", "lint", "--strict", mixed))
	assert.Contains(
		t,
		run(t, "name: a", "lint", mixed, "-").stderr,
		"is already defined at "+filepath.Join(mixed, "a/p.yaml:1:1"),
	)
	for _, nothing := range []result{run(t, "", "lint", "-"), run(t, "", "lint", folder(t, "k.yaml", "resources: []")), run(t, "runnerProfiles: []", "lint", "-")} {
		assert.Equal(t, 1, nothing.code)
		assert.Contains(t, nothing.stderr, "found no profile")
	}
	namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: ci, annotations: {gocdnext.io/default-profile: default}}}"
	assert.Contains(
		t,
		run(t, namespace, "lint", values, "-").stderr,
		"warning: annotation gocdnext.io/default-profile of namespace \"ci\": has no effect outside a CI namespace",
	)
}

func TestLintFormats(t *testing.T) {
	const text = "name: a\nenv: {\"100%\\n::error::\\e[2J\": x}"
	assert.Regexp(
		t,
		`^::error file=<stdin>,line=2,col=7::profile "a": env\[100%25\\n::error::\\x1b\[2J\]: is not a variable name[^\n]*\n$`,
		run(t, text, "lint", "-o", "github", "-").stdout,
	)
	assert.NotContains(t, run(t, text, "lint", "-").stderr, "\x1b")
	assert.JSONEq(t, `{"profiles": 1, "errors": 0, "warnings": 1, "faults": [
		{"file": "<stdin>", "line": 2, "column": 1, "profile": "a", "field": "config", "message": "has no effect", "warning": true}]}`,
		run(t, "name: a\nconfig: {a: b}", "lint", "-o", "json", "-").stdout)
}

func TestWrongUsageExitsWith2(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, args := range [][]string{
		{}, {"frobnicate"}, {"lint"}, {"lint", "--nope", values}, {"lint", "no-such-file"}, {"lint", "-o", "xml", values}, {"explain"},
		{"explain", "--profiles", "-", "-f", "-"}, {"explain", "--profiles", values, "-f", plain, "--job-tolerations", "a=b:Sometimes"},
		{"explain", "--profiles", values, "-f", plain, "--job-node-selector", "a"}, {"diff", values}, {"history", "a b"}, {"history", "a", "--at", "noon"},
		{"prune"}, {"list", "--unused", "0d"}, {"list"}, {"import"}, {"import", "jenkins"},
	} {
		got := run(t, "", args...)
		assert.Equal(t, 2, got.code, "%v: %s", args, got.stderr)
		assert.Contains(t, got.stderr, "--help")
	}
}

func TestExplain(t *testing.T) {
	got := run(
		t,
		"",
		"explain",
		"--profiles",
		tools.Path("manifests/examples/all-fields.yaml"),
		"-f",
		tools.Path("testdata/pods/arc-kubernetes-workflow.json"),
		"--profile",
		"all-fields",
	)
	testkit.Golden(
		t,
		"internal/cli/testdata/explain.txt",
		strings.ReplaceAll(got.stdout+"\n"+got.stderr, tools.Path()+"/", ""),
	)

	refused := run(
		t,
		"",
		"explain",
		"--profiles",
		values,
		"-f",
		tools.Path("testdata/pods/gitlab-overrides.json"),
		"-o",
		"json",
	)
	assert.Equal(t, 1, refused.code)
	assert.Empty(t, refused.stdout)
	assert.Contains(t, refused.stderr, "exceeds profile max_mem 8Gi")

	fallback := run(
		t,
		"",
		"explain",
		"--profiles",
		values,
		"-f",
		tools.Path("testdata/pods/gitlab-empty-label.json"),
	).stdout
	assert.Regexp(t, `max_mem +\(pod\) +a pod that names no profile gets resource defaults only`, fallback)
	assert.Contains(
		t,
		run(
			t,
			"{apiVersion: v1, kind: Pod, spec: {containers: [{env: [{name: A, value: 1}]}]}}",
			"explain",
			"--profiles",
			values,
			"-f",
			"-",
		).stderr,
		"put the value in quotes",
	)
	assert.Contains(t, run(t, "name: a", "explain", "--profiles", values, "-f", "-").stderr, "found no pod")
}

func TestExplainTemplatesAndNamespaces(t *testing.T) {
	const template = "{spec: {invented: kept, volumes: [{name: w}], containers: [{name: job, image: a, volumeMounts: [{name: w, mountPath: /workspace}]}]}}"
	world := folder(t, "p.yaml", "{name: big, default_mem_limit: 4Gi, max_cpu: 2, workspace_size: 1Gi}", "ns.yaml", `
{apiVersion: v1, kind: Namespace, metadata: {name: ci, labels: {gocdnext.io/ci: "true"}, annotations: {gocdnext.io/default-profile: big}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: ci}, spec: {limits: [{type: Container, max: {cpu: 8, memory: 3Gi}}]}}`)
	for object, want := range map[string]string{
		"kind: Job, spec: {template: " + template + "}":                            "0/2 3Gi/3Gi",
		"kind: CronJob, spec: {jobTemplate: {spec: {template: " + template + "}}}": "0/2 3Gi/3Gi",
		"kind: PodTemplate, template: " + template:                                 "0/2 3Gi/3Gi",
		"kind: Deployment, spec: {template: " + template + "}":                     "-/- -/-",
	} {
		got := run(
			t,
			"{apiVersion: v1, metadata: {name: x}, "+object+"}",
			"explain",
			"--profiles",
			world,
			"-f",
			"-",
			"-o",
			"yaml",
		)
		require.Zero(t, got.code, got.stderr)
		var pod corev1.Pod
		require.NoError(t, yaml.Unmarshal([]byte(got.stdout), &pod))
		assert.Equal(t, want, testkit.AllSlots(&pod)["job"], object)
		assert.Equal(t, want != "-/- -/-", pod.Spec.Volumes[0].Ephemeral != nil)
		assert.Contains(t, got.stdout, "invented: kept")
	}
}

func TestDiff(t *testing.T) {
	const before = "[{name: default, default_mem_limit: 1Gi, max_mem: 16Gi}, {name: gradle-heavy}, {name: gone}]"
	after := filepath.Join(
		folder(
			t,
			"p.yaml",
			"[{name: default, default_mem_limit: 2Gi, max_mem: 8Gi}, {name: gradle-heavy, description: d}, {name: new}]",
		),
		"p.yaml",
	)
	pods := []string{
		"-f",
		plain,
		"-f",
		tools.Path("testdata/pods/gitlab-overrides.json"),
		"-f",
		tools.Path("testdata/pods/gitlab-job-label.json"),
	}
	got := run(t, before, append([]string{"diff", "-", after}, pods...)...)
	assert.Equal(t, 1, got.code)
	testkit.Golden(t, "internal/cli/testdata/diff.txt", got.stdout)

	assert.Equal(t, result{0, "No profile changes.\n", ""}, run(t, "", "diff", values, values))
	assert.JSONEq(
		t,
		`{"pods": [], "profiles": [{"name": "a", "change": "changed", "fields": [{"field": "env[A]", "old": ""}]}]}`,
		run(t, "name: a\nenv: {A: ''}", "diff", "-", folder(t, "p.yaml", "name: a"), "-o", "json").stdout,
	)
	assert.Equal(t, 1, run(t, "name: a\nmax_cpu: x", "diff", values, "-").code)
}

func TestImportGitLab(t *testing.T) {
	got := run(t, "", "import", "gitlab", "testdata/config.toml")
	require.Zero(t, got.code, got.stderr)
	testkit.Golden(t, "internal/cli/testdata/import.txt", got.stdout+"\n"+got.stderr)
	assert.NotContains(t, got.stdout+got.stderr, "hunter2")
	config := string(testkit.Read(t, "internal/cli/testdata/config.toml"))
	for _, imported := range []string{got.stdout, run(t, "\ufeff"+strings.ReplaceAll(config, "\n", "\r\n"), "import", "gitlab", "-", "-o", "json").stdout} {
		assert.Equal(t, result{0, "2 profiles: 0 errors, 0 warnings\n", ""}, run(t, imported, "lint", "--strict", "-"))
	}
	assert.Equal(
		t,
		result{1, "", "error: -: is not valid TOML at line 2, column 9\n"},
		run(t, "[[runners]]\ntoken = hunter2", "import", "gitlab", "-"),
	)
	assert.Contains(t, run(t, "concurrent = 1", "import", "gitlab", "-").stderr, "no [runners.kubernetes] section")
}

func TestTheSchemaAcceptsWhatLintDoes(t *testing.T) {
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal([]byte(run(t, "", "schema").stdout), &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	validate := func(text string) error { return resolved.Validate(*testkit.Object[any](t, text)) }

	examples, err := filepath.Glob(tools.Path("manifests/examples/*.yaml"))
	require.NoError(t, err)
	for _, path := range examples {
		assert.Zero(t, run(t, "", "lint", "--strict", path).code, path)
		text := testkit.Object[corev1.ConfigMap](t, string(testkit.Read(t, "manifests/examples/"+filepath.Base(path)))).Data["profiles.yaml"]
		assert.NoError(t, validate(text), path)
	}
	assert.NoError(t, validate(string(testkit.Read(t, "pkg/profiles/testdata/helm-values.yaml"))))
	assert.NoError(t, validate("[{name: 7, env: {A: true}, tags: null}]"))
	for _, text := range []string{"{max_mem: 1Gi}", "{name: a, max_memory: 1Gi}", "{name: a, max_mem: 8GB}", "profiles: [{name: a, tolerations: [{keys: a}]}]"} {
		assert.Error(t, validate(text), text)
	}
}

func TestHelpCompletionAndThePlugin(t *testing.T) {
	for _, command := range []string{"lint", "explain", "show", "diff", "list", "pods", "history", "prune", "doctor", "usage", "advise", "replay", "import gitlab", "schema", "version"} {
		help := runAs(t, "/bin/kubectl-podtailor", "", append(strings.Fields(command), "--help")...).stdout
		assert.Contains(t, help, "Usage:\n  kubectl podtailor "+command)
		assert.Contains(t, help, "Examples:")
		assert.Contains(t, help, "--output")
	}
	assert.Contains(t, run(t, "", "completion", "zsh").stdout, "#compdef podtailor")
	assert.Contains(t, runAs(t, "kubectl_complete-podtailor", "", "lint", "-o", "").stdout, "github")
	assert.Contains(t, run(t, "", "version", "-o", "json").stdout, `"version"`)
}
