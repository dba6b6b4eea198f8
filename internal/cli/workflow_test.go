package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
)

var fleet = tools.Path("manifests/example-fleet")

func workflow(path string) string { return tools.Path("testdata/workflow", path) }

// editedFleet copies the example, with one text of base.yaml replaced.
func editedFleet(t *testing.T, old, replacement string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(fleet)))
	text := strings.Replace(string(testkit.Read(t, "manifests/example-fleet/base.yaml")), old, replacement, 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "base.yaml"), []byte(text), 0o644))
	return dir
}

func TestTheExampleFleet(t *testing.T) {
	assert.Equal(t, result{0, "18 profiles: 0 errors, 0 warnings\n", ""}, run(t, "", "lint", "--strict", fleet))
	t.Run("is the one that anchors made", func(t *testing.T) {
		printed := run(t, "", "diff", workflow("fleet.yaml"), fleet).stdout
		assert.Equal(t, 3, strings.Count(printed, "profile "), printed)
		assert.Equal(t, 3, strings.Count(printed, ": added\n"), "only the abstract parents are new")
	})
	t.Run("a new proxy reads in ten lines", func(t *testing.T) {
		edited := editedFleet(t, "proxy2", "proxy3")
		printed := run(
			t,
			"",
			"diff",
			fleet,
			edited,
			"-f",
			plain,
			"-f",
			tools.Path("testdata/pods/gitlab-services-dind.json"),
		).stdout
		assert.LessOrEqual(t, strings.Count(printed, "\n"), 10, printed)
		assert.Contains(t, printed, "profile base: changed, which reaches 15 profiles: arc, default,")
		assert.Contains(t, printed, "2 pods would get those values, and no other change")
		var report struct{ Profiles, Shared []json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(run(t, "", "diff", fleet, edited, "-o", "json").stdout), &report))
		assert.Equal(t, []int{16, 1}, []int{len(report.Profiles), len(report.Shared)})
	})
	t.Run("so does a change to a list that heirs add to", func(t *testing.T) {
		printed := run(
			t,
			"",
			"diff",
			fleet,
			editedFleet(t, "  tolerations:\n", "  tolerations:\n    - {key: new}\n"),
		).stdout
		assert.Regexp(
			t,
			`^profile base: changed, which reaches 15 .*\n  tolerations, in part: \[\] -> \[\{"key":"new"\}\]\n$`,
			printed,
		)
	})
	t.Run("a fault is placed in the files", func(t *testing.T) {
		edited := editedFleet(t, "  node_selector: {pool: ci}", "  max_pod_mem: 20Gi")
		assert.Regexp(
			t,
			`platform.yaml:\d+:24: error: profile "xlarge-amd64": default_mem_request: 32Gi is above max_pod_mem 20Gi.*is from "base", at .*/base.yaml:13:16\)`,
			run(t, "", "lint", edited).stderr,
		)
	})
	t.Run("explain and show name each value's ancestor", func(t *testing.T) {
		explained := run(t, "", "explain", "--profiles", fleet, "-f", plain, "--profile", "dind-arm64").stdout
		for _, want := range []string{"env[NO_PROXY] (from base)", "tolerations[1] (from dind-amd64)", "node_selector[kubernetes.io/arch] (from arm64)", "max_mem (from dind-amd64)"} {
			assert.Contains(t, explained, want)
		}
		assert.Contains(t, run(t, "", "show", "gpu", "--profiles", fleet).stdout, "max_mem: 32Gi\n")
		assert.Contains(
			t,
			run(t, "", "show", "gpu", "--profiles", fleet).stdout,
			"- path: /etc/corporate-ca # from base\n",
		)
		assert.Contains(
			t,
			run(t, "", "explain", "--profiles", fleet, "-f", plain, "--profile", "base").stderr,
			`profile "base" is abstract`,
		)
	})
}

func TestShow(t *testing.T) {
	const text = "name: p\nallowed_namespaces: [ci]\nenv: {A: \"a\\n::error::b ##[c\"}\nsecrets: {A: {secret: s, key: k}, B: hunter2, C: 'hunter2{{secret:C}}'}"
	assert.JSONEq(t, `{"name": "p", "allowed_namespaces": ["ci"], "env": {"A": "a\n::error::b ##[c"},
		"secrets": {"A": {"secret": "s", "key": "k"}, "B": "(hidden)", "C": "(hidden){{secret:C}}"}}`, run(t, text, "show", "p", "--secret", "--profiles", "-", "-o", "json").stdout)
	shown := run(t, text, "show", "p", "--secret", "--profiles", "-").stdout
	assert.NotRegexp(t, `hunter2|(?m)^\s*::|##\[`, shown)
	assert.Equal(
		t,
		"No profile changes.\n",
		run(
			t,
			shown,
			"diff",
			"--secret",
			"-",
			folder(t, "p.yaml", strings.ReplaceAll(text, "hunter2", "(hidden)")),
		).stdout,
	)
	assert.Equal(
		t,
		result{1, "", "error: there is no profile \"q\"\n"},
		run(t, "name: p", "show", "q", "--profiles", "-"),
	)
	assert.Contains(
		t,
		run(t, "{name: p, extends: q}", "show", "p", "--profiles", "-").stderr,
		`there is no profile "q"`,
	)
}

func TestTheCheckTellsTheTruth(t *testing.T) {
	for name, c := range map[string]struct {
		args []string
		code int
		want string
	}{
		"a merge key":    {[]string{"lint", "--strict", workflow("shallow")}, 1, "shallow.yaml:8:3: warning: profile \"dind\": env: replaces the whole map"},
		"a misspelt key": {[]string{"lint", workflow("typo")}, 1, "z.yaml:2:1: error: profile: is not read, but seems to hold profiles; did you mean profiles?"},
		"a hash":         {[]string{"lint", workflow("kustomize-hash")}, 0, "kustomization.yaml:5:11: warning: ConfigMap/kp-m4c7hmmtd7 has a hash in its name"},
		"a dropped file": {[]string{"diff", workflow("kustomize-drop/old"), workflow("kustomize-drop/new")}, 0, "profile default: removed"},
		"the file left":  {[]string{"lint", workflow("kustomize-drop/new/kustomization.yaml")}, 0, "default.yaml: warning: holds profiles, but no kustomization lists it"},
		"another Secret": {[]string{"diff", workflow("secret-ref/old.yaml"), workflow("secret-ref/new.yaml")}, 0, "{secret: staging-creds, key: k} -> {secret: prod-creds, key: k}"},
		"a saved pod":    {[]string{"diff", workflow("saved-pod/old.yaml"), workflow("saved-pod/new-cap.yaml"), "-f", workflow("saved-pod/pod.yaml")}, 1, "--show-managed-fields"},
		"explaining it":  {[]string{"explain", "--profiles", workflow("saved-pod/old.yaml"), "-f", workflow("saved-pod/pod.yaml")}, 0, "--show-managed-fields"},
	} {
		t.Run(name, func(t *testing.T) {
			got := run(t, "", c.args...)
			assert.Equal(t, c.code, got.code)
			assert.Contains(t, got.stdout+got.stderr, c.want)
			assert.NotContains(t, got.stdout, "would")
		})
	}
}

func TestKustomizations(t *testing.T) {
	const (
		options = "generatorOptions: {disableNameSuffixHash: true, labels: {gocdnext.io/runner-profiles: 'true'}}\n"
		object  = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, labels: {gocdnext.io/runner-profiles: 'true'}}\ndata:\n  p.yaml: |\n    name: p\n    max_mem: "
		k       = "kustomization.yaml"
	)
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	base := []string{"base/" + k, "resources: [c.yaml]", "base/c.yaml", object + "1Gi\n"}
	for name, c := range map[string]struct {
		files []string
		code  int
		want  string
	}{
		"a fault in a generator's file": {[]string{k, options + "configMapGenerator: [{name: c, files: [key.yaml=p.txt]}]", "p.txt", "\ufeffname: p\r\nmax_mem: 8GB"}, 1, "/p.txt:2:10: error"},
		"in a resource":                 {[]string{k, "namePrefix: a-\nresources: [c.yaml]", "c.yaml", object + "8GB\n"}, 1, "/c.yaml:7:14: error"},
		"in a patch":                    {append(base, "prod/"+k, "resources: [../base]\npatches: [{path: patch.yaml}]", "prod/patch.yaml", object+"8GB\n"), 1, "/prod/patch.yaml:7:14: error"},
		"in a literal":                  {[]string{k, options + "configMapGenerator: [{name: c, literals: ['p.yaml={name: p, max_mem: 8GB}']}]"}, 1, k + ": ConfigMap/c/p.yaml:1:20: error"},
		"a base under two overlays":     {append(base, "a/"+k, "resources: [../base]", "b/"+k, "namespace: b\nresources: [../base]"), 0, "1 profile: 0 errors, 0 warnings"},
		"a Secret's literal":            {[]string{k, options + "secretGenerator: [{name: s, files: [p.yaml]}]", "p.yaml", "{name: p, allowed_namespaces: [ci], secrets: {A: hunter2}}"}, 0, "1 profile: 0 errors"},
		"no label":                      {[]string{k, "configMapGenerator: [{name: c, files: [p.yaml]}]", "p.yaml", "{name: p, max_mem: 1Gi}"}, 1, "add the label"},
		"the chart's values":            {[]string{k, "configMapGenerator: [{name: c, files: [values.yaml]}]", "values.yaml", "runnerProfiles: [{name: p}]"}, 0, "1 profile: 0 errors, 0 warnings"},
		"a missing file":                {[]string{k, "secretGenerator:\n- {name: s, files: [gone.yaml]}"}, 1, k + ":2:21: error: gone.yaml does not exist"},
		"a message that holds a secret": {[]string{k, "secretGenerator: [{name: s, literals: [hunter2]}]"}, 1, "may quote a Secret"},
		"one file in two objects":       {[]string{k, options + "configMapGenerator: [{name: a, files: [p.yaml]}, {name: b, files: [p.yaml]}]", "p.yaml", "name: p"}, 1, "is already defined"},
		"a component": {append(base, "prod/"+k, "resources: [../base]\ncomponents: [../more]", "more/"+k,
			"apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nconfigMapGenerator: [{name: c, behavior: merge, literals: ['q.yaml=name: q']}]"), 0, "2 profiles: 0 errors, 0 warnings"},
		"a misspelt field":            {[]string{k, "resource: [c.yaml]"}, 1, `unknown field "resource"`},
		"a remote base":               {[]string{k, "resources:\n- " + server.URL + "/a/b.git//c?ref=main"}, 1, k + ":2:3: error: names something remote"},
		"a remote base of a base":     {[]string{k, "resources: [b]", "b/" + k, "components: ['ssh://git@127.0.0.1:1/a/b']"}, 1, "names something remote"},
		"a remote patch":              {append(base, k, "resources: [base]\npatches: [{path: '"+server.URL+"/patch.yaml'}]"), 1, "names something remote"},
		"someone else's, in a folder": {[]string{"p.yaml", "name: p", "other/" + k, "resources: ['" + server.URL + "/a.yaml']"}, 0, "warning: skipped: names something remote"},
		"aliases without end":         {[]string{k, "resources: [c.yaml]", "c.yaml", "a: &a [" + strings.Repeat("1,", 2000) + "]\nb:\n" + heavy.Lines(2000, " k%d: *a\n")}, 1, "past the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			got := run(t, "", "lint", folder(t, c.files...))
			assert.Equal(t, c.code, got.code, got.stderr)
			assert.Contains(t, filepath.ToSlash(got.stdout+got.stderr), c.want)
			assert.NotContains(t, got.stderr, "hunter2")
		})
	}
	assert.Zero(t, calls.Load())
}

func TestDiffSaysWhatTheProfilesAloneWouldHide(t *testing.T) {
	const k = "/kustomization.yaml"
	shared := folder(
		t,
		"base"+k,
		"resources: [c.yaml]",
		"base/c.yaml",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, labels: {gocdnext.io/runner-profiles: 'true'}}\ndata: {p.yaml: 'name: p'}",
	)
	overlays := func(prod string) string {
		dir := folder(t, "ok.yaml", "name: ok", "staging"+k, "resources: [../.base]", "prod"+k, prod)
		require.NoError(t, os.Symlink(filepath.Join(shared, "base"), filepath.Join(dir, ".base")))
		return dir
	}
	for prod, want := range map[string]result{
		"resources: []\nnamePrefix: a-":        {0, "", `warning: no longer builds profile "p", which is still defined elsewhere`},
		"resources: [../.base]\nnamespace: ci": {0, "", `warning: moves profile "p" from namespace "" to "ci"`},
		"resources: [../.base]\npatchs: []":    {1, "", `error: kustomize cannot build it`},
	} {
		got := run(t, "", "diff", overlays("resources: [../.base]"), overlays(prod))
		assert.Equal(t, want.code, got.code, prod)
		assert.Contains(t, got.stderr, "prod"+k+": "+want.stderr)
	}
	assert.Equal(
		t,
		"profile p: was invalid, and is now valid\n",
		run(t, "{name: p, max_mem: 8GB}", "diff", "-", folder(t, "p.yaml", "{name: p, max_mem: 8Gi}")).stdout,
	)

	t.Run("a toleration that podtailor added to the runner's own", func(t *testing.T) {
		const pod = `{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {gocdnext.io/applied: p@94f5441139}, labels: {gocdnext.io/profile: p}, managedFields: [{fieldsV1: {
			"f:metadata": {"f:labels": {"f:gocdnext.io/profile": {}}}, "f:spec": {"f:tolerations": {}, "f:containers": {'k:{"name":"job"}': {"f:name": {}}}}}}]},
			spec: {containers: [{name: job}], tolerations: [{key: ci, operator: Exists}, {key: gpu, operator: Exists}]}}`
		const closed = "name: p\nallow: {tolerations: [ci]}\n"
		got := run(
			t,
			pod,
			"diff",
			folder(t, "p.yaml", closed+"tolerations: [{key: gpu, operator: Exists}]"),
			folder(t, "p.yaml", closed),
			"-f",
			"-",
		)
		assert.Contains(t, got.stdout, "1 would change, 0 would now be refused", got.stderr)
		assert.Contains(t, got.stderr, "were taken as podtailor's")
	})
}

func TestANearMissInAFolderIsAnError(t *testing.T) {
	for _, text := range []string{"profiles: {a: {max_mem: 1Gi}}", "profile: &all [{name: a, max_mem: 1Gi}]", "{nme: a, extends: ok}", "{extends: ok, env: {A: b}}"} {
		assert.Equal(t, 1, run(t, "", "lint", folder(t, "ok.yaml", "name: ok", "p.yaml", text)).code, text)
	}
	assert.Zero(
		t,
		run(
			t,
			"",
			"lint",
			"--strict",
			folder(
				t,
				"ok.yaml",
				"name: ok",
				"yamllint.yaml",
				"{extends: default, rules: {}}",
				"tsconfig.json",
				`{"extends": "./a"}`,
			),
		).code,
	)
}

func TestExplainSaysFirstWhatIsWrongWithAStoredPod(t *testing.T) {
	profiles := folder(
		t,
		"p.yaml",
		"[{name: base, abstract: true, max_mem: 2Gi}, {name: p, extends: base, default_mem_limit: 1Gi, node_selector: {pool: big}, image_pull_secrets: [pull]}]",
	)
	const (
		unscheduled = "}, status: {phase: Pending, conditions: [{type: PodScheduled, message: 0/3 nodes are available}]}"
		unpulled    = ", nodeName: n1}, status: {phase: Pending, containerStatuses: [{name: job, state: {waiting: {reason: ErrImagePull}}}]}"
		killed      = "}, status: {containerStatuses: [{name: job, state: {terminated: {reason: OOMKilled, exitCode: 0}}}]}"
		evicted     = ", nodeName: n1}, status: {phase: Failed, reason: Evicted, message: 'The node was low on resource: pids. '}"
		running     = ", nodeName: n1}, status: {phase: Running, containerStatuses: [{name: job, state: {running: {}}}]}"
	)
	for status, want := range map[string]string{
		unscheduled: `(?s)^Waiting for 0s: no node has been found for it\.\n.*\n +default_mem_limit +1Gi\n +node_selector\[pool\] +big\n\n`,
		unpulled:    `(?s)^Waiting for 0s: container job cannot pull its image\.\n.*ErrImagePull\n.*\n +image_pull_secrets [^\n]*\n\n`,
		killed:      `(?s)^Killed .*: container job reached its memory limit of 1Gi\.\n.*\n +default_mem_limit +1Gi\n +max_mem \(from base\) +2Gi\n\n`,
		evicted:     `^Evicted .*: its node ran short of pids\.\nRun the job again\.\n`,
		running:     "^Pod ",
	} {
		pod := "{apiVersion: v1, kind: Pod, metadata: {name: a, uid: u, labels: {gocdnext.io/profile: p}}, spec: {containers: [{name: job, resources: {limits: {memory: 1Gi}}}]" + status + "}"
		assert.Regexp(t, want, run(t, pod, "explain", "--profiles", profiles, "-f", "-").stdout)
	}
}
