package cli_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
)

func checkCase(parts ...string) string {
	return filepath.Join(append([]string{tools.Path("testdata/cases/checks")}, parts...)...)
}

// stored wraps profiles in a ConfigMap.
func stored(name, profiles string) string {
	const manifest = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {gocdnext.io/runner-profiles: 'true'}}, data: {p.yaml: %q}}\n"
	return fmt.Sprintf(manifest, name, profiles)
}

func diffOf(t *testing.T, before, after string, args ...string) result {
	dir := folder(t, "old.yaml", before, "new.yaml", after)
	return run(
		t,
		"",
		append([]string{"diff", filepath.Join(dir, "old.yaml"), filepath.Join(dir, "new.yaml")}, args...)...)
}

func TestADiamondThatWeakensAGuardFailsTheCheck(t *testing.T) {
	path := checkCase("diamond-weakens-guard", "profiles.yaml")
	for _, got := range []result{run(t, "", "lint", path), run(t, "name: base", "diff", "-", path)} {
		assert.Equal(t, 1, got.code)
		assert.Contains(t, got.stderr, `error: profile "locked-arm": extends: pod_security is that of "base"`)
	}
	assert.Contains(t, run(t, "", "show", "locked-arm", "--profiles", path).stdout, "pod_security: baseline")
}

func TestAKustomizationMayListFilesOutsideItsFolder(t *testing.T) {
	for _, path := range []string{checkCase("flux-file-outside-folder", "clusters/prod"), checkCase("flux-file-outside-folder")} {
		assert.Equal(t, result{0, "1 profile: 0 errors, 0 warnings\n", ""}, run(t, "", "lint", "--strict", path))
	}
	const generator = "configMapGenerator: [{name: p, files: [own.yaml, ../common/small.yaml]}]\n" +
		"generatorOptions: {disableNameSuffixHash: true, labels: {gocdnext.io/runner-profiles: 'true'}}"
	dir := folder(
		t,
		"prod/kustomization.yaml",
		generator,
		"prod/own.yaml",
		"name: own",
		"common/small.yaml",
		"name: small\nmax_mem: 8GB",
	)
	for _, path := range []string{dir, filepath.Join(dir, "prod")} {
		got := run(t, "", "lint", path)
		assert.Equal(t, "2 profiles: 1 error, 0 warnings\n", got.stdout)
		assert.Contains(t, got.stderr, filepath.Join(dir, "common/small.yaml")+":2:10: error")
	}
}

func TestAKustomizationMayNotListFilesOutsideItsRepository(t *testing.T) {
	dir := folder(
		t,
		"repo/.git/HEAD",
		"",
		"repo/prod/kustomization.yaml",
		"resources: [../../p.yaml]",
		"p.yaml",
		stored("c", "name: p"),
	)
	assert.Contains(
		t,
		run(t, "", "lint", filepath.Join(dir, "repo/prod")).stderr,
		"p.yaml: error: is outside the repository",
	)
}

func TestAliasesAreBoundedWhereverKustomizeReadsThem(t *testing.T) {
	aliases := func(levels int) string {
		text := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
		for i := 1; i <= levels; i++ {
			text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
		}
		return text
	}
	bomb := strconv.Quote(aliases(11))
	plugin := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, patch: " + bomb + "}"
	escaped := strings.NewReplacer("&", `\x26`, "*", `\x2a`).Replace(plugin)
	lint := func(fields string) result {
		return run(t, "", "lint", folder(t,
			"kustomization.yaml", "resources: [c.yaml]\n"+fields,
			"c.yaml", stored("c", "name: p"), "plugin.yaml", plugin, "patch.txt", aliases(11)))
	}
	for name, fields := range map[string]string{
		"a patch":           "patches: [{patch: " + bomb + "}]",
		"an older patch":    "patchesStrategicMerge: [" + bomb + "]",
		"a patch's file":    "patches: [{path: patch.txt}]",
		"a plugin's file":   "transformers: [plugin.yaml]",
		"an inline plugin":  "transformers: [" + strconv.Quote(plugin) + "]",
		"behind escapes":    "transformers: [" + strconv.Quote(escaped) + "]",
		"behind base64":     "patches: [{patch: !!binary " + base64.StdEncoding.EncodeToString([]byte(aliases(11))) + "}]",
		"many smaller ones": "patches: [" + strings.Repeat("{patch: "+strconv.Quote(aliases(4))+"}, ", 20) + "]",
	} {
		t.Run(name, func(t *testing.T) {
			got := lint(fields)
			assert.Equal(t, 1, got.code)
			assert.Contains(t, got.stderr, "aliases expand past the limit")
		})
	}
	harmless := "patches: [{patch: " + strconv.Quote(aliases(1)) + "}]\ncommonAnnotations: {a: 'a & b * c \\'}"
	assert.Equal(t, result{0, "1 profile: 0 errors, 0 warnings\n", ""}, lint(harmless))
}

func TestDiffSaysWhenTheOrderOfWritesMatters(t *testing.T) {
	got := run(t, "", "diff", checkCase("two-object-change", "old"), checkCase("two-object-change", "new"))
	assert.Equal(t, 1, got.code)
	assert.Regexp(
		t,
		`new/arc.yaml:\d+:\d+: error: the cluster would refuse ConfigMap/fleet-arc .* 12Gi is above max_mem 8Gi`+
			`.*: apply ConfigMap/fleet-base, then apply ConfigMap/fleet-arc\n$`,
		got.stderr,
	)

	parent := func(fields string) string { return "{name: base, abstract: true, " + fields + "}" }
	heir := func(fields string) string { return "{name: p, extends: base, " + fields + "}" }
	both := func(base, p string) string { return stored("a", parent(base)) + stored("b", heir(p)) }
	small, large := both("max_mem: 4Gi", "default_mem_limit: 4Gi"), both("max_mem: 8Gi", "default_mem_limit: 8Gi")
	for name, c := range map[string]struct {
		before, after string
		code          int
		want          string
	}{
		"only as it is given": {small, large, 0, "warning: ConfigMap/b is valid only after another object has changed, so Flux's dry run"},
		"only the other way":  {large, small, 1, "apply ConfigMap/b, then apply ConfigMap/a"},
		"in no order": {
			both("default_mem_request: 1Gi, max_mem: 2Gi", "default_mem_limit: 2Gi"),
			both("default_mem_request: 4Gi, max_mem: 8Gi", "default_mem_limit: 8Gi"), 1, "no other order was found",
		},
		"a move to a later object": {stored("a", "[{name: p}, {name: q}]"), stored("a", "name: q") + stored("b", "name: p"), 0, `"apply ConfigMap/a", profile "p" is missing`},
		"a move to an older one": {
			stored("a", heir("default_mem_limit: 4Gi")) + stored("b", parent("max_mem: 4Gi")),
			stored("a", "["+parent("max_mem: 8Gi")+", "+heir("default_mem_limit: 8Gi")+"]"), 0, "",
		},
		"once the heir is pruned": {large, stored("a", parent("max_mem: 4Gi")), 1, "delete ConfigMap/b, then apply ConfigMap/a"},
		"in any order":            {small, both("max_mem: 8Gi", "default_mem_limit: 2Gi"), 0, ""},
		"in one bare file":        {"[" + parent("max_mem: 8Gi") + ", " + heir("default_mem_limit: 8Gi") + "]", "[" + parent("max_mem: 4Gi") + ", " + heir("default_mem_limit: 4Gi") + "]", 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := diffOf(t, c.before, c.after)
			assert.Equal(t, c.code, got.code)
			assert.Contains(t, got.stderr, c.want)
			assert.Equal(t, c.want == "", got.stderr == "", got.stderr)
		})
	}
	t.Run("bare files may all be in one object", func(t *testing.T) {
		dir := folder(t,
			"old/a.yaml", parent("max_mem: 8Gi"), "old/b.yaml", heir("default_mem_limit: 8Gi"),
			"new/a.yaml", parent("max_mem: 4Gi"), "new/b.yaml", heir("default_mem_limit: 4Gi"))
		got := run(t, "", "diff", filepath.Join(dir, "old"), filepath.Join(dir, "new"))
		assert.Zero(t, got.code)
		assert.Contains(t, got.stderr, "warning: if these files are stored in separate objects")
	})
}

func TestDiffFailsIfANamespaceLosesItsDefault(t *testing.T) {
	namespace := func(name, profile string) string {
		const manifest = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {gocdnext.io/ci: 'true'}, annotations: {gocdnext.io/default-profile: %s}}}\n"
		return fmt.Sprintf(manifest, name, profile)
	}
	users := namespace("a", "small") + namespace("b", "small") + namespace("c", "elsewhere")
	before := stored("p", "name: small") + users
	for after, want := range map[string]string{
		"name: medium":                           `namespace "a", "b": there is no profile "small", so pods that name none are refused`,
		"{name: small, abstract: true}":          `profile "small" is abstract`,
		"{name: small, allowed_namespaces: [b]}": `namespace "a": profile "small" does not allow this namespace`,
	} {
		got := diffOf(t, before, stored("p", after)+users)
		assert.Equal(t, 1, got.code)
		assert.Contains(t, got.stderr, want)
		assert.Equal(t, 1, strings.Count(got.stderr, "\n"), got.stderr)
	}
	assert.Equal(t, 1, diffOf(t, before, stored("p", "name: medium")+strings.ReplaceAll(users, "small", "meduim")).code)
	guarded := diffOf(t, before, stored("p", "{name: small, allowed_jobs: [{requesters: [a]}]}")+users)
	assert.Zero(t, guarded.code)
	assert.Contains(t, guarded.stderr, "its profile now has allowed_jobs")
	assert.Zero(t, diffOf(t, before, stored("p", "name: medium")+strings.ReplaceAll(users, "small", "medium")).code)
}

func TestReservationsAreSaid(t *testing.T) {
	const open = "{name: release, allowed_namespaces: [ci], service_account: signer, image_pull_secrets: [regcred]"
	const guarded = open + ", allowed_jobs: [{requesters: [a]}]}"
	const pullSecret = `profile "release" reserves Secret "regcred" in namespace ci, so other profiles' pods that use it are refused; if a runner`

	got := diffOf(t, open+"}", guarded)
	assert.Zero(t, got.code)
	assert.Contains(t, got.stderr, "warning: "+pullSecret)
	assert.Contains(t, got.stderr, `reserves ServiceAccount "signer" in namespace ci`)
	assert.Contains(
		t,
		diffOf(t, guarded, open+"}").stderr,
		`no longer reserves Secret "regcred" in namespace ci, so any job there can use it`,
	)
	assert.Empty(t, diffOf(t, guarded, guarded).stderr)

	mended := diffOf(t, strings.Replace(guarded, "{", "{env: {secret: hunter2}, max_mem: lots, ", 1), guarded)
	assert.NotContains(t, mended.stderr, "hunter2")

	got = run(t, guarded, "lint", "--strict", "-")
	assert.Zero(t, got.code)
	assert.Contains(t, got.stderr, "note: "+pullSecret)
	assert.NotContains(t, got.stderr, "signer")
}

func TestARenameReadsAsARename(t *testing.T) {
	const fields = "max_cpu: 1, max_mem: 1Gi, tags: [a], priority_class: a, runtime_class: a"
	before := "[{name: small, " + fields + "}, {name: gone, max_cpu: 9}, {name: base, abstract: true}, {name: p, extends: base}]"
	after := "[{name: s, description: Small., " + fields + "}, {name: new, max_mem: 9Gi}, {name: root, abstract: true}, {name: p, extends: root}]"
	assert.Equal(t, `profile base: renamed to root
profile gone: removed
  max_cpu: 9 -> (unset)
  name: gone -> (unset)
profile new: added
  max_mem: (unset) -> 9Gi
  name: (unset) -> new
profile small: renamed to s
  description: (unset) -> Small.
`, diffOf(t, before, after).stdout)

	const base = "{name: base, abstract: true, env: {A: a, B: b, C: c, D: d, E: e, F: f, G: g, H: h, I: i}}"
	unrelated := diffOf(
		t,
		"["+base+", {name: java, extends: base, max_cpu: 1}]",
		"["+base+", {name: arm, extends: base, tags: [arm]}]",
	)
	assert.NotContains(t, unrelated.stdout, "renamed")

	var report struct {
		Profiles []struct{ Name, Change, RenamedTo, RenamedFrom string }
	}
	require.NoError(t, json.Unmarshal([]byte(diffOf(t, before, after, "-o", "json").stdout), &report))
	assert.Equal(
		t,
		"[{base removed root } {gone removed  } {new added  } {root added  base} {s added  small} {small removed s }]",
		fmt.Sprint(report.Profiles),
	)
}

func TestPodsThatChangeAlikeAreGivenOnce(t *testing.T) {
	const pod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: NAME-%[1]d, labels: {gocdnext.io/profile: p}}, spec: {containers: [CONTAINER]}}\n"
	pods := func(count int, name, container string) string {
		return heavy.Lines(count, strings.NewReplacer("NAME", name, "CONTAINER", container).Replace(pod))
	}
	dir := folder(t, "pods.yaml", pods(300, "plain", "{name: a, image: a}")+
		pods(
			25,
			"odd",
			"{name: c%[1]d, image: a}",
		)+pods(2, "large", "{name: a, image: a, resources: {limits: {memory: 8Gi}}}"))
	got := diffOf(t, "{name: p, default_mem_limit: 1Gi}", "{name: p, default_mem_limit: 2Gi, max_mem: 4Gi}", "-f", dir)
	assert.Regexp(
		t,
		`(?s)\n2 pods: now refused\n  Pod large-0, Pod large-1\n.*\n300 pods: changed\n.*and 280 more.*\n7 more pods would fare in other ways`,
		got.stdout,
	)
	assert.Contains(t, got.stdout, "327 pods: 325 would change, 2 would now be refused")
	assert.Equal(t, 1, strings.Count(got.stdout, "  a: memory limit: 1Gi -> 2Gi"))
}

func TestExplainAppliesARuntimeClass(t *testing.T) {
	pod := checkCase("runtime-class-selector", "pod.yaml")
	got := run(t, "", "explain", "--profiles", checkCase("runtime-class-selector", "profiles.yaml"), "-f", pod)
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "on node label pool contradicts")
	assert.Contains(t, run(t, "{name: p, node_selector: {pool: ci}}", "explain", "--profiles", "-", "-f", pod).stderr,
		`RuntimeClass "gv" selects pool=sandbox, and the pod pool=ci`)
}

func TestExplainKnowsWhatAControllerAdds(t *testing.T) {
	data, err := os.ReadFile(checkCase("scale-set-false-refusal", "ars.yaml"))
	require.NoError(t, err)
	const unchecked, refused = "were not checked against allowed_jobs", "may not use profile"
	for _, c := range []struct{ old, with, want string }{
		{"", "", ""},
		{"acme/demo", "acme/demo/", ""},
		{"acme/demo", "acme/other", `project "acme/other"`},
		{"acme/demo", "acme", `project "acme"`},
		{"acme/demo", "enterprises/acme", `project "enterprises/acme"`},
		{"acme/demo", "${REPOSITORY}", unchecked},
		{"AutoscalingRunnerSet", "PodTemplate", unchecked},
		{"AutoscalingRunnerSet", "Job", refused},
	} {
		manifest := strings.Replace(string(data), c.old, c.with, 1)
		got := run(
			t,
			manifest,
			"explain",
			"--profiles",
			checkCase("scale-set-false-refusal", "profiles.yaml"),
			"-f",
			"-",
		)
		assert.Contains(t, got.stderr, c.want, c.with)
		assert.Equal(t, c.want == "", got.stderr == "", got.stderr)
		assert.Equal(t, c.want == "" || c.want == unchecked, got.code == 0, c.with)
	}
}

func TestPendingIsBlamedOnlyOnFieldsThatReachThePod(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a, uid: u, labels: {gocdnext.io/profile: p}}, spec: {containers: [{name: a, image: a}]}, status: {phase: Pending}}"
	profile := folder(
		t,
		"p.yaml",
		"{name: p, default_cpu_request: 1, dind_storage_size: 1Gi, containers: {dind: {default_cpu_request: 64}, job: {default_mem_request: 1Gi}}}",
	)
	causes, _, _ := strings.Cut(run(t, pod, "explain", "--profiles", profile, "-f", "-").stdout, "\n\n")
	assert.Contains(t, causes, " default_cpu_request")
	assert.Contains(t, causes, "containers.job.default_mem_request")
	assert.NotContains(t, causes, "dind")
}

func TestADeprecatedProfileWarnsAndIsNotSuggested(t *testing.T) {
	profiles := folder(
		t,
		"p.yaml",
		"[{name: old, deprecated: \"use\\nnew\\n\"}, {name: new}, {name: tiny, max_mem: 1Mi}]",
	)
	got := run(t, "", "explain", "--profiles", profiles, "-f", plain, "--profile", "old")
	assert.Zero(t, got.code)
	assert.Equal(t, "warning: profile \"old\" is deprecated: use new\n", got.stderr)

	got = run(
		t,
		"",
		"explain",
		"--profiles",
		profiles,
		"-f",
		tools.Path("testdata/pods/gitlab-overrides.json"),
		"--profile",
		"tiny",
	)
	assert.Contains(t, got.stderr, "that this job may use: new\n")
}
