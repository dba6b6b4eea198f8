package profiles_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func faultsOf(text string, options profiles.FileOptions) profiles.Faults {
	file := profiles.ReadFile("f.yaml", []byte(text), options)
	faults := file.Faults
	for _, source := range file.Sources {
		faults = append(faults, source.AllFaults()...)
	}
	return faults
}

func faults(text string) profiles.Faults { return faultsOf(text, profiles.FileOptions{}) }

func TestTheCasesGetTheirVerdicts(t *testing.T) {
	var cases []struct {
		Name, Field string
		Profile     json.RawMessage
		Valid       bool
	}
	require.NoError(t, json.Unmarshal(testkit.Read(t, "pkg/profiles/testdata/profiles.json"), &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		errs := faults(string(c.Profile)).Errors()
		if c.Valid {
			assert.Empty(t, errs, c.Name)
		} else if assert.NotEmpty(t, errs, c.Name) {
			assert.Equal(t, c.Field, errs[0].Field, c.Name)
		}
	}
}

func TestEachMistakeHasItsPlaceCauseAndMend(t *testing.T) {
	for fields, want := range map[string]string{
		"max_mem: 8GB":                  `2:10: profile "p": max_mem: "8GB" is not a quantity; write 8Gi`,
		"max_mem: 8 Gi":                 `write 8Gi`,
		"max_mem: 512mb":                `write 512Mi`,
		"max_mem: 256m":                 `"256m" means thousandths of a byte; write 256Mi`,
		"max_mem: 0.5":                  `not a whole number of bytes`,
		"max_mem: 1e999999999":          `is not a quantity`,
		"max_mem: -1Gi":                 `must be above zero`,
		"max_cpu: 0,5":                  `"0,5" has a decimal comma; write 0.5`,
		"max_cpu: 500M":                 `has a unit of size`,
		"max_cpu: 0.0001":               `finer than 1m`,
		"max_cpu: [1]":                  `must be a single value`,
		"nodeSelector: {a: b}":          `2:1: profile "p": nodeSelector: unknown field; did you mean node_selector?`,
		"max_memory: 1Gi":               `did you mean max_mem?`,
		"cpu_limit: 1":                  `did you mean default_cpu_limit?`,
		"priorityClassName: a":          `did you mean priority_class?`,
		"containers: {sidecar: {}}":     `the fields here are job, helper, service, dind, init`,
		"max_cpu: 1\nmax_cpu: 2":        `3:1: profile "p": max_cpu: the key is repeated (first on line 2)`,
		"env: {A: a, A: b}":             `env[A]: the key is repeated`,
		"env:\n\tA: b":                  `3:1: a tab cannot indent YAML; use spaces`,
		"max_cpu:\u00a01\nmax_mem: 1Gi": `no-break space`,
		"```":                           `Markdown fence`,
		"env: [A=b]":                    `env: must be a mapping`,
		"env: {A: !important}":          `put the value in quotes`,
		"env: {A: \"\\0\"}":             `NUL`,
		"env: {A: \xff}":                `2:10: holds a byte that is not UTF-8`,
		"tags: linux":                   `tags: must be a list`,
		"tags: [" + strings.Repeat("t", 60) + "]":                           `tags[0]`,
		"secrets:\n  A: {{secret:A}}":                                       `3:6: profile "p": secrets[A]: an unquoted {{secret:NAME}} is a YAML mapping; put it in quotes`,
		"secrets:\n  A: {{ secret:A }}-x":                                   `put it in quotes`,
		"secrets: {A: '{{secret:A}'}":                                       `malformed reference`,
		"secrets: {A: '${{ secrets.A }}'}":                                  `malformed reference`,
		"secrets: {A: {secret: s}}":                                         `secrets[A].key`,
		"secrets: {A: ''}":                                                  `is empty`,
		"allowed_namespaces: []":                                            `could mean all or none`,
		"allowed_namespaces: ['ci-[']":                                      `allowed_namespaces[0]`,
		"enforcement: audit":                                                `must be deny or warn`,
		"default_cpu_request: 2\ndefault_cpu_limit: 1":                      `default_cpu_request: 2 is above default_cpu_limit 1`,
		"default_cpu_request: 2\ncontainers: {job: {default_cpu_limit: 1}}": `is above containers.job.default_cpu_limit 1`,
		"containers: {dind: {default_mem_limit: 9Gi}}\nmax_mem: 8Gi":        `containers.dind.default_mem_limit: 9Gi is above max_mem 8Gi`,
		"default_ephemeral_limit: 2Gi\nmax_ephemeral: 1Gi":                  `is above max_ephemeral`,
		"default_mem_limit: 2Gi\nmax_pod_mem: 1Gi":                          `is above max_pod_mem`,
		"default_cpu_request: 2\nmax_pod_cpu: 1":                            `is above max_pod_cpu`,
		"workspace_size: 2Gi\nmax_volume_size: 1Gi":                         `is above max_volume_size`,
		"extended_resources: {gpu: 1}":                                      `like nvidia.com/gpu`,
		"extended_resources: {nvidia.com/gpu: 0.5}":                         `must be a whole number`,
		"tolerations: [{key: a, toleration_seconds: 5}]":                    `needs effect: NoExecute`,
		"tolerations: [{value: a}]":                                         `tolerations[0].key: is required`,
		"preferred_node_affinity: [oops]":                                   `preferred_node_affinity[0]: must be a mapping`,
		"mounts: [{path: etc, secret: s}]":                                  `mounts[0].path`,
		"mounts: [{path: /a, secret: s, claim: c}]":                         `exactly one of`,
		"mounts: [{path: /a, secret: s, sub_path: ../x}]":                   `mounts[0].sub_path`,
		"mounts: [{path: /a, secret: s, roles: [boss]}]":                    `mounts[0].roles[0]`,
		"mounts: [{path: /a, secret: s, read_only: maybe}]":                 `must be true or false`,
		"mounts: [{path: /a, secret: s}, {path: /a/, claim: c}]":            `already the path of mounts[0]`,
		"labels: {gocdnext.io/profile: x}":                                  `podtailor's own`,
		"annotations: {kubernetes.io/config.mirror: x}":                     `the API server itself`,
		"image_pull_secrets: [Not_OK]":                                      `image_pull_secrets[0]`,
		"priority_class: High":                                              `priority_class`,
		"runtime_class: a b":                                                `runtime_class`,
		"default_image: a b":                                                `not an image reference`,
		"max_duration: 3600":                                                `write it with a unit`,
		"max_duration: 1500ms":                                              `whole number of seconds`,
		"termination_grace_seconds: 1m":                                     `must be a whole number`,
	} {
		errs := faults("name: p\n" + fields).Errors()
		if assert.Len(t, errs, 1, "%s\n%s", fields, errs) {
			assert.Contains(t, errs.String(), want)
		}
	}
}

func TestWhatCanNeverApplyIsAWarning(t *testing.T) {
	for fields, field := range map[string]string{
		"config: {a: 1}": "config",
		"labels: {azure.workload.identity/use: 'true'}":                                           "labels[azure.workload.identity/use]",
		"annotations: {config.linkerd.io/skip-outbound-ports: '443'}":                             "annotations[config.linkerd.io/skip-outbound-ports]",
		"mounts: [{path: /a, claim: c, sub_path: $(CI_PROJECT_ID)}]":                              "mounts[0].sub_path",
		"mounts: [{path: /a, claim: c, sub_path: 'x/${JOB}'}]":                                    "mounts[0].sub_path",
		"labels: {kueue.x-k8s.io/queue-name: ci}":                                                 "labels[kueue.x-k8s.io/queue-name]",
		"default_image: gocdnext.io/default-image:1":                                              "default_image",
		"dind_storage_class: fast":                                                                "dind_storage_class",
		"allowed_namespaces:":                                                                     "allowed_namespaces",
		"default_cpu_request: 2\nmax_pod_cpu: 2\ncontainers: {helper: {default_cpu_limit: 100m}}": "max_pod_cpu",
		"enforcement: warn":                                                                       "enforcement",
		"workspace_size: 40":                                                                      "workspace_size",
		"max_cpu: 500":                                                                            "max_cpu",
		"env: {A: '{{secret:A}}'}":                                                                "env[A]",
		"default_cpu_limit: 1\ncontainers: {job: {default_cpu_limit: 2}}":                         "default_cpu_limit",
		"secrets: {A: {secret: s, key: k}}\ncontainers: {job: {env: {A: a}}}":                     "containers.job.env[A]",
		"node_selector: {a: b}\npreferred_node_affinity: [{weight: 1, match_expressions: [{key: a, operator: In, values: [c]}]}]": "preferred_node_affinity[0].match_expressions[0]",
	} {
		if found := faults("name: p\n" + fields); assert.Len(t, found, 1, fields) {
			assert.True(t, found[0].Warning, fields)
			assert.Equal(t, field, found[0].Field)
		}
	}
}

func TestBareScalarsKeepTheirText(t *testing.T) {
	profile := testkit.Profile(
		t,
		"name: 010\nenv: {A: 1, B: true, C: yes, D: 010, E: 1.10, F: , G: 0x1F, H: 2026-01-02, 'N': no}",
	)
	assert.Equal(t, "010", profile.Name)
	assert.Equal(
		t,
		map[string]string{
			"A": "1",
			"B": "true",
			"C": "yes",
			"D": "010",
			"E": "1.10",
			"F": "",
			"G": "0x1F",
			"H": "2026-01-02",
			"N": "no",
		},
		profile.Env,
	)
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{"90m": "1h30m", "24h": "24h", "7d": "7d", "1d12h": "36h", "10s": "10s", "20m": "20m", "3600s": "1h"} {
		parsed, err := profiles.ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, parsed.String())
	}
	for _, text := range []string{"", "7", "0s", "0d", "-1h", "1d-30h", "1w", "99999999999d", "9999d2562047h"} {
		_, err := profiles.ParseDuration(text)
		assert.Error(t, err, text)
	}
}

func TestTheRevisionFollowsContentButNotSecrets(t *testing.T) {
	stored := func(text string) *profiles.Profile {
		return profiles.ReadFile("", []byte("name: p\nallowed_namespaces: [ci]\n"+text), profiles.FileOptions{Secret: true}).Sources[0].Entries[0].Profile
	}
	assert.Equal(
		t,
		stored("max_mem: 1Gi\nenv: {A: a, B: b}").Revision(),
		stored("env: {B: b, A: a}\nmax_mem: 1024Mi").Revision(),
	)
	assert.NotEqual(t, stored("max_mem: 1Gi").Revision(), stored("max_mem: 2Gi").Revision())
	assert.NotEqual(
		t,
		stored("secrets: {A: {secret: a, key: k}}").Revision(),
		stored("secrets: {A: {secret: b, key: k}}").Revision(),
	)

	one, two := stored("secrets: {A: hunter1}"), stored("secrets: {A: hunter2}")
	assert.Equal(t, one.Revision(), two.Revision())
	assert.Equal(t, "[secrets[A]: (hidden) -> (hidden)]", fmt.Sprint(profiles.Diff(one, two)))
	text, err := two.YAML()
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %s", two, two, two, text), "hunter2")
}

func TestCopyNamesAreLegalAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"Team_A", "team-a", "team.a", "team_a", "a..b", "a-.b", strings.Repeat("X", 63)} {
		copyName := (&profiles.Profile{Name: name}).CopyName()
		assert.Empty(t, validation.IsDNS1123Subdomain(copyName))
		assert.False(t, seen[copyName])
		seen[copyName] = true
	}
	assert.Equal(
		t,
		"podtailor-team-a-96c2886c51",
		(&profiles.Profile{Name: "team-a"}).CopyName(),
		"pods that exist refer to this name",
	)
}

func FuzzSecretTemplate(f *testing.F) {
	for _, seed := range []string{"{{secret:A}}", "a{{ secret:B }}c{{secret:A}}", "{{secret:a}}", "{{secret:", "{{{secret:A}}}", `{"secret": 1}`, "\x00\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var secret profiles.Secret
		if secret.UnmarshalText([]byte(text)) != nil {
			return
		}
		var asked []string
		value, err := secret.Render(func(name string) ([]byte, bool) {
			asked = append(asked, name)
			return []byte("\x01"), true
		})
		require.NoError(t, err)
		assert.NotContains(t, string(value), "{{secret:", "a malformed template must never pass as text")
		assert.Equal(t, slices.Compact(slices.Sorted(slices.Values(asked))), secret.Globals())
		_, err = secret.Render(func(string) ([]byte, bool) { return nil, false })
		assert.Equal(t, len(asked) > 0, err != nil)
		if len(asked) == 0 {
			assert.Equal(t, text, string(value))
		}
	})
}
