package gitlab

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func importOne(t *testing.T, text string) Runner {
	t.Helper()
	runners, err := Import([]byte(text))
	require.NoError(t, err)
	require.Len(t, runners, 1)
	require.Empty(t, runners[0].Profile.Check(profiles.CheckOptions{}).Errors())
	return runners[0]
}

func fieldsOf(runner Runner) string {
	values := runner.Profile.Values()
	delete(values, "name")
	return strings.Join(slices.Sorted(maps.Keys(values)), " ")
}

// assertLeft takes the start of each line, in any order.
func assertLeft(t *testing.T, runner Runner, want ...string) {
	t.Helper()
	assert.Len(t, runner.Left, len(want))
	for _, start := range want {
		assert.True(t, slices.ContainsFunc(runner.Left, func(line string) bool {
			return strings.HasPrefix(line, start) && strings.HasSuffix(line, "; keep it in config.toml")
		}), "%s in %q", start, runner.Left)
	}
}

func TestConfigsThatPeopleReallyHave(t *testing.T) {
	const reads = ": " + runnerReads
	for name, c := range map[string]struct {
		fields string
		left   []string
	}{
		"import-helm-values/values.yaml":        {"default_cpu_request default_mem_limit", []string{"kubernetes.namespace"}},
		"import-request-advice/config.toml":     {"default_mem_limit default_mem_request enforcement max_mem", []string{"kubernetes.memory_limit_overwrite_max_allowed"}},
		"import-runner-evaluated/config.toml":   {"", []string{"environment GIT_STRATEGY" + reads, "environment GIT_DEPTH" + reads, "volumes.pvc slot-$CI_CONCURRENT_ID" + reads, "builds_dir"}},
		"import-selector-overwrite/config.toml": {"node_selector[pool]", []string{"node_selector.kubernetes.io/arch: jobs may overwrite it", "kubernetes.node_selector_overwrite_allowed"}},
		"upstream/config.toml": {"default_image node_selector[kubernetes.io/arch]", []string{
			"environment GIT_STRATEGY" + reads, "environment GIT_SUBMODULE_STRATEGY" + reads, "environment GET_SOURCES_ATTEMPTS" + reads, "environment KUBERNETES_MEMORY_LIMIT" + reads,
			"volumes.pvc cache: a profile's mount has no mount_propagation, and " + runnerReads, "volumes.pvc builds: it holds the builds folder",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runner := importOne(t, string(testkit.Read(t, "testdata/cases/"+name)))
			assert.Equal(t, c.fields, fieldsOf(runner))
			assertLeft(t, runner, c.left...)
		})
	}
}

func TestWhatMustStayInTheConfig(t *testing.T) {
	const limits = "memory_limit = '1Gi'\nhelper_memory_limit = '1Gi'\nservice_memory_limit = '1Gi'\n"
	for name, c := range map[string]struct {
		runner, kubernetes, fields string
		left                       []string
	}{
		"places are no credentials": {"environment = ['DOCKER_TLS_CERTDIR=/certs', 'DOCKER_CERT_PATH=/certs/client', 'USE_AUTH=false', 'AWS_SECRET=/abc']", "",
			"env[DOCKER_CERT_PATH] env[DOCKER_TLS_CERTDIR] env[USE_AUTH]", []string{"environment AWS_SECRET: it may be a credential"}},
		"a variable that another setting uses": {"environment = ['MIRROR=m.example.com', 'MIRRORS=2']", "image = '${MIRROR}/alpine'", "env[MIRRORS]", []string{"environment MIRROR:", "image: " + runnerReads}},
		"a variable given twice":               {"environment = ['A=1', 'A=$B']", "", "", []string{"environment A", "environment A"}},
		"the cache":                            {"[runners.cache]\nType = 's3'\n[runners.cache.s3]\nSecretKey = 'x'", "", "", []string{"[runners.cache]"}},
		"a request beside a limit that stays":  {"", "cpu_limit = '{{ .Values.cpu }}'\ncpu_request = '1'", "", []string{"cpu_limit: Helm expands it", "cpu_request"}},
		"a cap that adds no limit is enforced": {"", limits + "memory_limit_overwrite_max_allowed = '4Gi'",
			"containers.dind.default_mem_limit containers.helper.default_mem_limit containers.init.default_mem_limit containers.service.default_mem_limit default_mem_limit max_mem",
			[]string{"kubernetes.memory_limit_overwrite_max_allowed"}},
		"what goes with pod-level resources": {"", "pod_memory_limit = '16Gi'\nmemory_request = '1Gi'\nmemory_limit_overwrite_max_allowed = '8Gi'\ncpu_request = '1'", "default_cpu_request",
			[]string{"memory_request: it goes with", "kubernetes.pod_memory_limit", "kubernetes.memory_limit_overwrite_max_allowed"}},
		"pull secrets that the runner ignores": {"", "image_pull_secrets = ['a']\nuse_service_account_image_pull_secrets = true", "", []string{"image_pull_secrets", "kubernetes.use_service"}},
		"the runner's own label":               {"", "pod_labels = {pod = 'a'}", "", []string{"pod_labels.pod: the runner writes"}},
		"a patch that looks like YAML":         {"", "pod_spec = [{patch = '''\nkind: Pod'''}]", "", []string{"kubernetes.pod_spec"}},
		"a short grace period":                 {"", "pod_termination_grace_period_seconds = 5", "", []string{"pod_termination_grace_period_seconds"}},
		"a switch that is off":                 {"", "automount_service_account_token = false\nprivileged = false", "", []string{"kubernetes.automount_service_account_token"}},
		"Windows":                              {"", "node_selector = {'kubernetes.io/os' = 'windows'}", "", []string{"node_selector.kubernetes.io/os: " + runnerReads}},
		"a mesh's label":                       {"", "pod_labels = {'sidecar.istio.io/inject' = 'false', team = 'a'}", "labels[team]", []string{"pod_labels.sidecar.istio.io/inject: another webhook"}},
		"a toleration that jobs may overwrite": {"", "node_tolerations_overwrite_allowed = '^spot'\nnode_tolerations = {'spot=true' = 'NoSchedule', ci = ''}", "tolerations",
			[]string{"node_tolerations.spot=true: jobs may", "kubernetes.node_tolerations_overwrite_allowed"}},
		"what a pod_spec patches": {"", "priority_class_name = 'ci'\nnode_selector = {pool = 'a'}\npod_spec = [{patch = 'nodeSelector: {pool: b}'}]", "priority_class",
			[]string{"node_selector.pool: a pod_spec", "kubernetes.pod_spec"}},
		"volumes inside one another": {"", "volumes.secret = [{name = 'a', mount_path = '/a'}, {name = 'b', mount_path = '/b'}]\nvolumes.empty_dir = [{name = 'c', mount_path = '/a/c'}]", "mounts",
			[]string{"volumes.secret a: it and another", "volumes.empty_dir c"}},
	} {
		t.Run(name, func(t *testing.T) {
			runner := importOne(t, "  [[runners]]\n"+c.runner+"\n[runners.kubernetes]\n"+c.kubernetes)
			assert.Equal(t, c.fields, fieldsOf(runner))
			assertLeft(t, runner, c.left...)
		})
	}
}

func TestARequestStaysWhereJobsMayOverwriteItsLimit(t *testing.T) {
	runner := importOne(
		t,
		"[[runners]]\n[runners.kubernetes]\ncpu_request = '1'\nservice_cpu_request = '1'\nservice_cpu_limit_overwrite_max_allowed = '4'",
	)
	assert.Equal(t, []string{"cpu_request"}, runner.Moved)
	require.Len(t, runner.Notes, 1)
	assert.Regexp(t, "^service_cpu_request .*; keep it in config.toml$", runner.Notes[0])
}

func TestTheYAMLAroundAConfig(t *testing.T) {
	const config = `"[[runners]]\n[runners.kubernetes]\ncpu_limit = '2'\nnamespace = \"{{ .Values.ns | default \"ci\" }}\""`
	const release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: medium}\nspec:\n"
	for name, c := range map[string]struct{ text, note string }{
		"values":                 {"runners:\n  name: medium\n  config: " + config, "means the value runners.config"},
		"a parent chart's":       {"gitlab-runner:\n  runners:\n    name: medium\n    nodeSelector: {a: b}\n    config: " + config, "runners.nodeSelector was not read"},
		"as JSON":                {`{"runners": {"name": "medium", "config": ` + config + "}}", "runners.config"},
		"a HelmRelease":          {"---\nkind: HelmRepository\n---\n" + release + "  valuesFrom: [{name: a}]\n  values: {runners: {config: " + config + "}}", "valuesFrom was not read"},
		"saved on Windows":       {"\ufeff" + strings.ReplaceAll(release+"  values:\n    runners:\n      config: |\n        [[runners]]\n        [runners.kubernetes]\n        cpu_limit = '2'\n", "\n", "\r\n"), ""},
		"Argo CD":                {"kind: Application\nmetadata: {name: medium}\nspec: {source: {helm: {valuesObject: {runners: {config: " + config + "}}}}}", ""},
		"a ConfigMap":            {"kind: ConfigMap\nmetadata: {name: medium}\ndata: {config.toml: \"[[runners]]\\n[runners.kubernetes]\\ncpu_limit = '2'\"}", ""},
		"helm template's output": {"kind: ConfigMap\nmetadata: {name: medium}\ndata: {config.template.toml: \"[[runners]]\\n[runners.kubernetes]\\ncpu_limit = '2'\"}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			runner := importOne(t, c.text)
			assert.Equal(t, map[string]string{"name": "medium", "default_cpu_limit": "2"}, runner.Profile.Values())
			assert.Contains(t, strings.Join(runner.Notes, "\n"), c.note)
		})
	}
	for text, want := range map[string]string{
		"gitlabUrl: https://example.com":                               "has no runners.config",
		"runners: {config: 'a = ${A}'}":                                "a variable of Flux",
		"runners: [hunter2":                                            "document 1 is not a valid YAML mapping",
		"runners: {config: 'token = hunter2'}":                         "runners.config is not valid TOML at line 1",
		"runners: {config: \"{{ if .x }}\\n[[runners]]\\n{{ end }}\"}": "give the output of `helm template`",
	} {
		_, err := Import([]byte(text))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestWhichKeysAPatternLetsJobsOverwrite(t *testing.T) {
	for pattern, want := range map[string]string{
		"": "", ".*": "arch pool my-pool", "(": "arch pool my-pool", "arm64": "arch pool my-pool",
		"pool=.*": "pool my-pool", "^pool=": "pool", `^arch=(amd|arm)\d\d$`: "arch", "^(arch|pool)=[a-z]+$": "arch pool", "(?i)^POOL=x": "pool",
		"^pool$": "", "^zone=.*": "", "^pool=a b$": "", "^[^p].*=": "arch my-pool",
	} {
		got := slices.DeleteFunc(
			[]string{"arch", "pool", "my-pool"},
			func(key string) bool { return !mayOverwrite(pattern, key+"=") },
		)
		assert.Equal(t, want, strings.Join(got, " "), pattern)
	}
}

func TestAccountsEmptyFoldersAndRequiredAffinity(t *testing.T) {
	runner := importOne(t, string(testkit.Read(t, "testdata/cases/checks/import-denies-new-fields/config.toml")))
	assertLeft(t, runner)
	assert.Empty(
		t,
		profiles.Diff(
			runner.Profile,
			testkit.Catalogue(t, `{name: general, service_account: ci-jobs, default_mem_limit: 2Gi,
  mounts: [{path: /scratch, empty_dir: {memory: true}}], required_node_affinity: [{key: pool, operator: In, values: [ci]}]}`).Lookup("general").Profile,
		),
	)
	assert.Contains(t, strings.Join(runner.Notes, "\n"), "cloud identity")

	const account = "service_account = 'a'\n"
	const required = "affinity.node_affinity.required_during_scheduling_ignored_during_execution.node_selector_terms = "
	const term = "{match_expressions = [{key = 'a', operator = 'Exists'}]}"
	for settings, why := range map[string]string{
		account + "service_account_overwrite_allowed = 'ci-.*'":                                  overwritable,
		account + "use_service_account_image_pull_secrets = true":                                "adds an account's pull secrets",
		account + "pod_labels = {'azure.workload.identity/use' = 'true'}":                        "a cloud's identity webhook",
		required + "[" + term + ", " + term + "]":                                                "any one of its terms",
		required + "[{match_fields = [{key = 'a', operator = 'Exists'}]}]":                       "match_fields",
		"volumes.empty_dir = [{name = 'a', mount_path = '/builds'}]":                             "holds the builds folder",
		"volumes.empty_dir = [{name = 'a', mount_path = '/a', medium = 'HugePages'}]":            "no other medium",
		"volumes.empty_dir = [{name = 'a', mount_path = '/a', size_limit = 'lots'}]":             "not a quantity",
		"volumes.empty_dir = [{name = 'a', mount_path = '/a'}, {name = 'a', mount_path = '/b'}]": "at several paths",
	} {
		runner := importOne(t, "[[runners]]\n[runners.kubernetes]\n"+settings)
		assert.Empty(t, fieldsOf(runner), settings)
		assert.Contains(t, strings.Join(runner.Left, "\n"), why)
	}
	sized := importOne(
		t,
		"[[runners]]\n[runners.kubernetes]\nvolumes.empty_dir = [{name = 'a', mount_path = '/a', size_limit = '1Gi'}]",
	)
	assert.Equal(t, "1Gi", sized.Profile.Mounts[0].EmptyDir.Size.String())
}
