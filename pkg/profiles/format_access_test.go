package profiles_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestGlobsMatchAsTheirRegularExpressionsDo(t *testing.T) {
	random, matched := testkit.NewRandom(t, 15), 0
	word := func(letters ...string) (text string) {
		for range random.IntN(7) {
			text += letters[random.IntN(len(letters))]
		}
		return text
	}
	asPattern := strings.NewReplacer("**", ".*", "*", "[^/]*", ".", `\.`)
	for range 20000 {
		glob, text := word("a", ".", "/", "*", "**"), word("a", ".", "/")
		want := regexp.MustCompile("^" + asPattern.Replace(glob) + "$").MatchString(text)
		require.Equal(t, want, profiles.Globs{glob}.Match(text), "%q against %q", glob, text)
		if want {
			matched++
		}
	}
	assert.Greater(t, matched, 1000)
}

func TestWhichJobsAProfileAdmits(t *testing.T) {
	const gitlab = "requesters: ['system:serviceaccount:ci:*'], runner: gitlab, "
	for rules, want := range map[string]bool{
		"{requesters: ['system:serviceaccount:ci:runner']}":                   true,
		"{requesters: ['system:serviceaccount:ci:run']}":                      false,
		"{" + gitlab + "project_ids: [42], projects: [acme/*], refs: [main]}": true,
		"{" + gitlab + "project_ids: [4]}":                                    false,
		"{" + gitlab + "projects: ['*']}":                                     false,
		"{" + gitlab + "projects: ['**'], refs: [release/*]}":                 false,
		"{" + gitlab + "refs: [other]}, {" + gitlab + "refs: [main]}":         true,
		"{requesters: [other], runner: gitlab, refs: [main]}":                 false,
		"{requesters: ['system:**'], runner: drone, projects: ['**']}":        false,
	} {
		t.Run(rules, func(t *testing.T) {
			job := profiles.Job{
				Namespace: "ci",
				Pod:       testkit.Fixture(t, "gitlab-plain"),
				Requester: "system:serviceaccount:ci:runner",
			}
			assert.Equal(t, want, testkit.Profile(t, "allowed_jobs: ["+rules+"]").Admits(job))
			assert.False(t, testkit.Profile(t, "allowed_namespaces: [other]\nallowed_jobs: ["+rules+"]").Admits(job))
		})
	}
}

func TestMistakesInAccessAndGuards(t *testing.T) {
	rule := func(keys string) string { return "allowed_jobs: [{requesters: [a], " + keys + "}]" }
	const isWarning, isError = true, false
	for fields, want := range map[string]struct {
		field, phrase string
		warning       bool
	}{
		"allowed_jobs: []": {"allowed_jobs", "all or none", isError},
		"allowed_jobs: [{runner: gitlab, refs: [a]}]":                                       {"allowed_jobs[0].requesters", "is required", isError},
		"allowed_jobs: [{requesters: ['**']}]":                                              {"allowed_jobs[0].requesters[0]", "matches any user", isWarning},
		rule("refs: [main]"):                                                                {"allowed_jobs[0].runner", "is required with refs", isError},
		rule("runner: github, refs: [main]"):                                                {"allowed_jobs[0].runner", "gitlab", isError},
		rule("runner: gitlab"):                                                              {"allowed_jobs[0].runner", "has no effect", isWarning},
		rule("runner: gitlab, refs: []"):                                                    {"allowed_jobs[0].refs", "all or none", isError},
		rule("runner: gitlab, projects: [a], refs: "):                                       {"allowed_jobs[0].refs", "all or none", isError},
		rule("runner: gitlab, refs: ['^main$']"):                                            {"allowed_jobs[0].refs[0]", "only * and **", isError},
		rule("runner: gitlab, refs: [refs/heads/main]"):                                     {"allowed_jobs[0].refs[0]", "only its name", isWarning},
		rule("runner: gitlab, projects: [/a/b]"):                                            {"allowed_jobs[0].projects[0]", "only its path", isWarning},
		rule("runner: gitlab, project_ids: [a/b]"):                                          {"allowed_jobs[0].project_ids[0]", "goes under projects", isWarning},
		rule("runner: woodpecker, refs: [Release/*]"):                                       {"allowed_jobs[0].refs[0]", "writes the same way", isWarning},
		rule("runner: arc, projects: [acme/.github]"):                                       {"allowed_jobs[0].projects[0]", "writes the same way", isWarning},
		rule("runner: woodpecker, projects: [a/b]"):                                         {"allowed_jobs[0].projects", "a separate runner or namespace", isError},
		rule("runner: buildkite, project_ids: [1]"):                                         {"allowed_jobs[0].project_ids", "can vouch for", isError},
		rule("runner: drone, refs: [main]"):                                                 {"allowed_jobs[0].refs", "can vouch for", isError},
		rule("runner: gocdnext, refs: [main]"):                                              {"allowed_jobs[0].refs", "can vouch for", isError},
		rule("runner: arc, refs: [main]"):                                                   {"allowed_jobs[0].refs", "can vouch for", isError},
		rule("runner: tekton, projects: [a]"):                                               {"allowed_jobs[0].projects", "can vouch for", isError},
		rule("") + "\nservice_account: default":                                             {"service_account", "would be reserved", isError},
		"service_account: Not_A_Name":                                                       {"service_account", "", isError},
		"pod_security: privileged":                                                          {"pod_security", "baseline", isError},
		"allow: {tolerations: ['ci=true']}":                                                 {"allow.tolerations[0]", "leave out the value", isError},
		"allow: {node_name: true}":                                                          {"allow.node_name", "has no effect", isWarning},
		"trial: {max_mem: 256m}":                                                            {"trial.max_mem", "256Mi", isError},
		"max_mem: 4Gi\ntrial: {max_mem: 8Gi}":                                               {"trial.max_mem", "can fail no pod", isWarning},
		"default_mem_limit: 4Gi\ntrial: {max_mem: 2Gi}":                                     {"trial.max_mem", "must come down too", isWarning},
		"trial: {drop_privileged: true}":                                                    {"trial.drop_privileged", "unknown field", isError},
		"required_node_affinity: [{key: a, operator: In}]":                                  {"required_node_affinity[0].values", "", isError},
		"mounts: [{path: /a, secret: s, empty_dir: {}}]":                                    {"mounts[0]", "empty_dir", isError},
		"mounts: [{path: /a, empty_dir: {size: 64m}}]":                                      {"mounts[0].empty_dir.size", "64Mi", isError},
		"node_selector: {a: b}\nrequired_node_affinity: [{key: a, operator: DoesNotExist}]": {"required_node_affinity[0]", "no node", isError},
	} {
		t.Run(fields, func(t *testing.T) {
			found := faults("name: p\n" + fields)
			require.Len(t, found, 1)
			assert.Equal(t, want.field, found[0].Field)
			assert.Contains(t, found[0].Message, want.phrase)
			assert.Equal(t, want.warning, found[0].Warning)
			assert.Positive(t, found[0].Line)
		})
	}
}

func TestAnEmptyAllowListDiffersFromOneLeftOut(t *testing.T) {
	open, closed := testkit.Profile(t, ""), testkit.Profile(t, "allow: {tolerations: []}")
	assert.NotEqual(t, open.Revision(), closed.Revision())
	assert.Equal(t, []profiles.Difference{{Field: "allow.tolerations", New: new("[]")}}, profiles.Diff(open, closed))
	for _, unset := range []string{"allow: {tolerations: }", "allow: {}", "allow:", "trial: {}", "drop_privileged: false"} {
		assert.Equal(t, open.Revision(), testkit.Profile(t, unset).Revision(), unset)
	}
}

func TestWhatIsReserved(t *testing.T) {
	const release = `{name: release, allowed_namespaces: [ci, ci-2], allowed_jobs: [{requesters: [a]}], service_account: signer, image_pull_secrets: [pull],
  secrets: {A: {secret: named, key: k}, B: "{{secret:B}}"}, mounts: [{path: /a, secret: mounted}]`
	secret := func(name string) profiles.Credential {
		return profiles.Credential{Kind: profiles.KindSecret, Name: name}
	}
	given := testkit.Catalogue(t, release+"}").Lookup("release").Profile.Credentials()
	require.Len(t, given, 5)
	for name, text := range map[string]string{"by a valid profile": release + "}", "while it is invalid": release + ", max_mem: lots}"} {
		t.Run(name, func(t *testing.T) {
			var catalogue profiles.Catalogue
			catalogue.Put(labelled("c", 1, text))
			for _, credential := range given {
				assert.True(t, catalogue.IsReserved(credential, "ci"), credential)
			}
			assert.False(t, catalogue.IsReserved(secret("named"), "elsewhere"))
			assert.False(t, catalogue.IsReserved(secret("signer"), "ci"))

			catalogue.Put(labelled("open", 2, "{name: open, allowed_namespaces: [ci], image_pull_secrets: [pull]}"))
			assert.False(t, catalogue.IsReserved(secret("pull"), "ci"), "an open profile gives it too")
			assert.True(t, catalogue.IsReserved(secret("pull"), "ci-2"))
		})
	}
	t.Run("despite a misspelt key", func(t *testing.T) {
		for right, wrong := range map[string]string{"allowed_jobs": "allowedJobs", "name:": "nme:", "allowed_jobs: [{requesters: [a]}]": "extend: guarded"} {
			var catalogue profiles.Catalogue
			catalogue.Put(labelled("c", 1, strings.Replace(release, right, wrong, 1)+"}"))
			assert.True(t, catalogue.IsReserved(secret("named"), "ci"), wrong)
		}
	})
	t.Run("a copy that another profile names", func(t *testing.T) {
		catalogue := testkit.Catalogue(
			t,
			"["+release+"}, {name: open, mounts: [{path: /a, secret: "+given[1].Name+"}]}]",
		)
		assert.True(t, catalogue.IsReserved(given[1], "ci"))
		assert.Empty(t, catalogue.Given(catalogue.Lookup("open").Profile))
		assert.Equal(t, given, catalogue.Given(catalogue.Lookup("release").Profile))
	})
	t.Run("a copy, also while its profile cannot be read", func(t *testing.T) {
		var catalogue profiles.Catalogue
		catalogue.Put(labelled("c", 1, release))
		assert.True(t, catalogue.IsReserved(given[1], "ci"))
	})
}

func TestKeysThatComeInTimeAreNotWarnedOf(t *testing.T) {
	for _, key := range []string{"vault.hashicorp.com/agent-inject", "istio.io/dataplane-mode", "notlinkerd.io/inject"} {
		assert.Empty(t, faults("{name: p, annotations: {"+key+": x}}"), key)
	}
}

func TestNamesMatchAsTheirRunnerShortensThem(t *testing.T) {
	long := strings.Repeat("a", 45) + "/" + strings.Repeat("b", 30)
	for _, c := range []struct {
		runner, written, event, label string
		want                          bool
	}{
		{"woodpecker", "main", "push", "main", true},
		{"woodpecker", "main", "tag", "main", false},
		{"woodpecker", "**", "tag", "", false},
		{"woodpecker", "_Fix/--it_", "push", "fix-it", true},
		{"woodpecker", "v1.2_x", "push", "v1.2_x", true},
		{"woodpecker", "release/*", "push", "release-1", true},
		{"woodpecker", "_*", "push", "main", false},
		{"woodpecker", long, "push", strings.Repeat("a", 45) + "-58317fadd6bad0aa", true},
		{"woodpecker", long + "c", "push", strings.Repeat("a", 45) + "-58317fadd6bad0aa", false},
		{"arc", "acme/.github", "", "github", true},
		{"arc", "acme/.*", "", "github", false},
		{"arc", "acme/" + strings.Repeat("r", 64), "", strings.Repeat("r", 58) + "-trim", true},
		{"arc", "acme/" + strings.Repeat("r", 63), "", strings.Repeat("r", 63), true},
	} {
		key, labels := "refs", "woodpecker-ci.org/event: "+c.event+", woodpecker-ci.org/commit-branch"
		if c.runner == "arc" {
			key, labels = "projects", "actions-ephemeral-runner: x, actions.github.com/organization: acme, actions.github.com/repository"
		}
		profile := testkit.Profile(
			t,
			"allowed_jobs: [{requesters: [a], runner: "+c.runner+", "+key+": ['"+c.written+"']}]",
		)
		pod := testkit.Pod(t, "{labels: {"+labels+": '"+c.label+"'}}", "{}")
		assert.Equal(t, c.want, profile.Admits(profiles.Job{Pod: pod, Requester: "a"}), "%+v", c)
	}
}
