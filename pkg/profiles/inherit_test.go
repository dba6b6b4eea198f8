package profiles_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/testkit/heavy"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// family puts each text in a ConfigMap of its own, named c0, c1 and so on, the oldest first.
func family(texts ...string) *profiles.Catalogue {
	catalogue := &profiles.Catalogue{}
	for i, text := range texts {
		catalogue.Put(labelled("c"+strconv.Itoa(i), int64(i), text))
	}
	return catalogue
}

func TestWhatIsInherited(t *testing.T) {
	const mountA, mountB = "{path: /a, secret: s}", "{path: /b, secret: s}"
	for name, c := range map[string]struct{ a, b, own, want string }{
		"a later parent wins, and the profile last": {"max_cpu: 1, max_mem: 1Gi", "max_cpu: 2, max_mem: 2Gi", "max_cpu: 3", "max_cpu: 3, max_mem: 2Gi"},
		"maps merge at every depth": {
			"containers: {dind: {env: {A: a}, default_cpu_limit: 1}}", "containers: {dind: {env: {B: b}}}", "containers: {dind: {env: {A: ''}}}",
			"containers: {dind: {env: {A: '', B: b}, default_cpu_limit: 1}}"},
		"a reference to a Secret too": {"secrets: {A: {secret: s, key: a}}", "", "secrets: {A: {key: b}}", "secrets: {A: {secret: s, key: b}}"},
		"lists add up, with no duplicates": {
			"tags: [a, b], tolerations: [{key: a}]", "tags: [b, c]", "tags: [a, d], tolerations: [{key: a, operator: Equal}]", "tags: [a, b, c, d], tolerations: [{key: a}]"},
		"a mount replaces those at its path": {
			"mounts: [{path: /a/, claim: c, roles: [job]}, {path: /a, claim: d, roles: [dind]}, " + mountB + "]", "", "mounts: [" + mountA + "]", "mounts: [" + mountB + ", " + mountA + "]"},
		"a list under allow replaces": {
			"allow: {tolerations: [a], priority_classes: [a], service_accounts: [a]}", "", "allow: {tolerations: [b], priority_classes: []}",
			"allow: {tolerations: [b], priority_classes: [], service_accounts: [a]}"},
		"false beats true":               {"drop_privileged: true", "", "drop_privileged: false", ""},
		"also a later parent's":          {"drop_privileged: true", "drop_privileged: false", "", ""},
		"and true beats false":           {"drop_privileged: false", "drop_privileged: true", "", "drop_privileged: true"},
		"a description is not inherited": {"description: a", "", "", ""},
		"without drops fields and keys": {
			"env: {A: a, B: b}, node_selector: {kubernetes.io/arch: arm64}, tags: [a], containers: {job: {env: {C: c}}, dind: {default_cpu_limit: 1}}", "max_cpu: 1",
			"without: [env.A, 'node_selector[kubernetes.io/arch]', tags, containers.job.env.C, containers.dind, max_cpu], tags: [own]", "env: {B: b}, tags: [own]"},
		"names of namespaces are intersected": {"allowed_namespaces: [ci-*, x]", "allowed_namespaces: [ci-a, ci-b, y]", "allowed_namespaces: ['*-a']", "allowed_namespaces: [ci-a]"},
		"an heir completes a copied secret":   {`secrets: {A: "{{secret:A}}"}`, "", "allowed_namespaces: [ci]", `secrets: {A: "{{secret:A}}"}, allowed_namespaces: [ci]`},
	} {
		t.Run(name, func(t *testing.T) {
			catalogue := family(
				"{name: p, extends: [a, b], "+c.own+"}",
				"{name: a, abstract: true, "+c.a+"}",
				"{name: b, abstract: true, "+c.b+"}",
			)
			before := catalogue.Lookup("a").Profile.Values()
			entry, want := catalogue.Lookup("p"), family("{name: p, "+c.want+"}").Lookup("p").Profile
			require.Empty(t, entry.Faults.String())
			assert.Empty(t, profiles.Diff(want, entry.Profile))
			assert.Equal(t, want.Revision(), entry.Profile.Revision())
			assert.Equal(t, before, catalogue.Lookup("a").Profile.Values(), "the parent must stay as it is")
		})
	}
}

func TestFaultsOfInheritance(t *testing.T) {
	const base = "name: base\nmax_mem: 4Gi\ndefault_mem_limit: 2Gi\ntags: [a]\nallowed_namespaces: [ci]\nallow: {service_accounts: [a]}"
	for own, want := range map[string]string{
		"extends: base\ndefault_mem_limit: 8Gi": `c1/p.yaml:3:20: profile "p": default_mem_limit: 8Gi is above max_mem 4Gi; lower it or raise max_mem ` +
			`(default_mem_limit is at ConfigMap/c1/p.yaml:3:20; max_mem is from "base", at ConfigMap/c0/p.yaml:2:10)`,
		"extends: base\nmax_mem: 1Gi":                  `c1/p.yaml:3:10: profile "p": default_mem_limit: 2Gi is above max_mem 1Gi`,
		"extends: bsae":                                `c1/p.yaml:2:10: profile "p": extends: there is no profile "bsae"`,
		"extends: base, arm":                           "a list such as [base, arm]",
		"extends: [base, base]":                        "is given twice",
		"extends: p":                                   "makes a cycle",
		"extends: {a: b}":                              "must be a list",
		"extends: base\nwithout: [allowed_namespaces]": "may only narrow",
		"extends: base\nwithout: [allowed_jobs]":       "may only narrow",
		"extends: base\nwithout: [inherited_access]":   "is not a field",
		"extends: base\ninherited_access: []":          "unknown field",
		"extends: base\nwithout: [max_memory]":         "did you mean max_mem?",
		"extends: base\nwithout: [tags.a]":             "can only be dropped whole",
		"extends: base\nwithout: [name]":               "is never inherited",
		"extends: base\nsecrets: {A: {key: k}}":        "needs both secret and key",
		"extends: base\nsecrets: {A: hunter2}":         "is a literal",
		"extends: base\nwithout: [env.A]":              "warning: drops nothing",
		"without: [env]":                               "warning: extends no other",
		"extends: base\ntags: []":                      "warning: the inherited value stays",
		"extends: base\nallowed_namespaces:":           "warning: the inherited value stays",
		"extends: base\nallowed_namespaces: [ci, x]":   "warning: an ancestor does not allow this namespace",
		"extends: base\nservice_account: b":            "",
	} {
		t.Run(own, func(t *testing.T) {
			entry := family(base, "name: p\n"+own).Lookup("p")
			phrase, isWarning := strings.CutPrefix(want, "warning: ")
			require.Len(t, entry.Faults, min(1, len(want)), entry.Faults.String())
			assert.Contains(t, entry.Faults.String(), phrase)
			assert.Equal(t, isWarning || want == "", entry.Profile != nil)
		})
	}
}

func TestAFaultInAnAncestor(t *testing.T) {
	const heirs = "[{name: child, extends: base}, {name: grandchild, extends: child}]"
	for base, cause := range map[string]string{
		"{name: base, max_mem: lots}": `its ancestor "base" is invalid: ConfigMap/c0/p.yaml:1:23`, "name: base\n[": "is not valid YAML",
		"{name: other}": `its ancestor "child" extends "base", which does not exist`,
	} {
		t.Run(base, func(t *testing.T) {
			catalogue := family(base, heirs)
			entry := catalogue.Lookup("grandchild")
			assert.True(t, entry.IsOrphan())
			assert.Contains(t, entry.Faults.String(), cause)
			var reported profiles.Faults
			for _, source := range catalogue.Sources() {
				reported = append(reported, catalogue.Resolved(source).AllFaults()...)
			}
			assert.Len(t, reported, 1, "the cause is reported once")
		})
	}
	t.Run("every profile of a cycle has that fault itself", func(t *testing.T) {
		catalogue := family(
			"{name: outside, extends: a}",
			"{name: a, extends: b}",
			"{name: b, extends: c}",
			"{name: c, extends: a}",
		)
		for _, entry := range catalogue.Entries() {
			assert.Contains(t, entry.Faults.String(), "a -> b -> c -> a")
			assert.Equal(t, entry.Name == "outside", entry.IsOrphan())
		}
	})
}

func TestALaterParentThatUndoesAnOverrideIsWarnedOf(t *testing.T) {
	const parents = "[{name: base, max_mem: 4Gi}, {name: large, extends: base, max_mem: 16Gi}, {name: arm, extends: base}]"
	entry := family(parents, "{name: p, extends: [large, arm]}").Lookup("p")
	assert.Equal(t, "4Gi", entry.Profile.MaxMem.String())
	assert.Contains(t, entry.Faults.String(), `max_mem is that of "base", although "large" overrides it`)
	for _, mended := range []string{"{name: p, extends: [arm, large]}", "{name: p, extends: [large, arm], max_mem: 8Gi}"} {
		assert.Empty(t, family(parents, mended).Lookup("p").Faults)
	}
}

func TestWhatAnHeirWouldNotExpectIsWarnedOf(t *testing.T) {
	for name, c := range map[string]struct{ base, first, own, want, remedy string }{
		"a guard turned off again":   {"drop_privileged: false", "drop_privileged: true", "", `drop_privileged is that of "base", although "first" overrides it`, "drop_privileged: true"},
		"a switch turned on again":   {"drop_privileged: true", "drop_privileged: false", "", `drop_privileged is that of "base", although "first" overrides it`, "drop_privileged: false"},
		"a mount put back":           {"mounts: [{path: /a, config_map: old}]", "mounts: [{path: /a, config_map: new}]", "", `mounts[0] is that of "base"`, "mounts: [{path: /a, config_map: new}]"},
		"a dropped variable is back": {"env: {P: a}", "without: [env.P]", "", `env[P] is that of "base", although "first" drops it`, "without: [env.P]"},
		"a variable that loses":      {"containers: {job: {env: {A: a}}}", "max_cpu: 1", "env: {A: b}", `does not reach the job, which gets containers.job.env[A] of "base"`, "without: [containers.job.env.A]"},
	} {
		t.Run(name, func(t *testing.T) {
			parents := "[{name: base, " + c.base + "}, {name: first, extends: base, " + c.first + "}, {name: second, extends: base}]"
			heir := "name: p\nextends: [first, second]\n" + c.own + "\n"
			assert.Contains(t, family(parents, heir).Lookup("p").Faults.Warnings().String(), c.want)
			assert.Empty(t, family(parents, heir+c.remedy).Lookup("p").Faults)
		})
	}
	disjoint := family(
		"[{name: a, allowed_namespaces: [a]}, {name: b, allowed_namespaces: [b]}, {name: p, extends: [a, b]}]",
	)
	assert.Contains(t, disjoint.Lookup("p").Faults.Warnings().String(), "no namespace is allowed by all the parents")
	assert.Contains(t, faults("name: p\nextends:").Warnings().String(), "is empty, so the profile inherits nothing")
}

func TestOrigins(t *testing.T) {
	entry := family(
		"name: a\nenv: {A: a, B: a}\ntags: [a]",
		"name: b\nextends: a\nenv: {B: b}",
		"name: p\nextends: b\ntags: [own]\nmax_cpu: 1",
	).Lookup("p")
	for field, want := range map[string][]string{"env[A]": {"a"}, "env[B]": {"b"}, "env": {"b", "a"}, "tags[0]": {"a"}, "tags[1]": nil, "max_cpu": nil, "max_mem": nil, "no such field": nil} {
		assert.Equal(t, want, entry.InheritedFrom(field), field)
	}
	assert.Equal(
		t,
		[]profiles.Origin{{Profile: "p", Position: profiles.Position{File: "ConfigMap/c2/p.yaml", Line: 3, Column: 8}}},
		entry.Origins("tags[1]"),
	)
}

func TestASecretBackedParent(t *testing.T) {
	stored := func(text string) *profiles.Source {
		secret := testkit.Object[corev1.Secret](t, `metadata: {name: s, labels: {gocdnext.io/runner-profiles: "true"}}`)
		secret.Data = map[string][]byte{"p.yaml": []byte(text)}
		return profiles.FromSecret(secret)
	}
	catalogue := family("{name: p, extends: parent, allowed_namespaces: ['*'], allowed_jobs: [{requesters: ['a*']}]}")
	catalogue.Put(
		stored(
			"{name: parent, abstract: true, allowed_namespaces: [ci-*], allowed_jobs: [{requesters: [ab, b]}], secrets: {A: hunter2}}",
		),
	)
	entry := catalogue.Lookup("p")
	for job, want := range map[[2]string]bool{{"ci-1", "ab"}: true, {"other", "ab"}: false, {"ci-1", "ac"}: false, {"ci-1", "b"}: false} {
		assert.Equal(
			t,
			want,
			entry.Profile.Admits(profiles.Job{Namespace: job[0], Requester: job[1], Pod: &corev1.Pod{}}),
			job,
		)
	}
	text, err := entry.YAML()
	require.NoError(t, err)
	assert.NotContains(t, string(text)+fmt.Sprintf("%+v", entry.Profile), "hunter2")

	assert.Contains(
		t,
		stored("{name: parent, abstract: true, secrets: {A: hunter2}}").AllFaults().String(),
		"allowed_namespaces: is required",
	)
	catalogue = family("{name: parent, allowed_namespaces: [ci]}")
	catalogue.Put(stored("{name: p, extends: parent, secrets: {A: hunter2}}"))
	assert.Contains(t, catalogue.Lookup("p").Faults.Warnings().String(), "whoever edits that one can obtain them")
}

func TestWhatAFamilyReserves(t *testing.T) {
	const key, guard = "secrets: {A: {secret: key, key: k}}", "allowed_jobs: [{requesters: [a]}]"
	for text, want := range map[string]bool{
		"[{name: a, abstract: true, " + key + "}, {name: p, extends: a, " + guard + "}]":                        true,
		"[{name: a, abstract: true, " + guard + "}, {name: p, extends: a, " + key + "}]":                        true,
		"[{name: a, abstract: true, " + key + "}, {name: p, extends: a, max_mem: x, " + guard + "}]":            true,
		"[{name: p, extends: gone, " + key + "}]":                                                               true,
		"[{name: a, abstract: true, " + key + "}, {name: p, extends: a, " + guard + "}, {name: q, extends: a}]": false,
	} {
		assert.Equal(
			t,
			want,
			family(text).IsReserved(profiles.Credential{Kind: profiles.KindSecret, Name: "key"}, "ci"),
			text,
		)
	}
}

func TestInheritanceIsBounded(t *testing.T) {
	ladder := func(steps int) string {
		text := "- {name: a0, env: {A: a}}\n- {name: b0, tags: [b]}\n"
		for i := 1; i <= steps; i++ {
			text += fmt.Sprintf(
				"- {name: a%d, extends: [a%d, b%[2]d], tags: [a%[1]d]}\n- {name: b%[1]d, extends: [a%[2]d, b%[2]d], env: {B%[1]d: b}}\n",
				i,
				i-1,
			)
		}
		return text
	}
	t.Run("a ladder of diamonds, which has four billion paths", func(t *testing.T) {
		top := family(ladder(32)).Lookup("a32")
		require.Empty(t, top.Faults)
		assert.Len(t, top.Profile.Tags, 33)
		assert.Equal(t, []string{"a0"}, top.InheritedFrom("env[A]"))
	})
	t.Run("one step more", func(t *testing.T) {
		catalogue := family(ladder(40))
		assert.Contains(t, catalogue.Lookup("a33").Faults.String(), "the limit of 32 generations")
		assert.True(t, catalogue.Lookup("a40").IsOrphan())
	})
	t.Run("a large parent fails only the newest of its own heirs", func(t *testing.T) {
		texts := []string{"name: large\n" + heavy.LargeVariable(), "name: small"}
		for i := range 400 {
			texts = append(texts, fmt.Sprintf("{name: heir-%d, extends: large}", i))
		}
		catalogue := family(append(texts, "{name: other, extends: small}")...)
		assert.NotNil(t, catalogue.Lookup("heir-0").Profile)
		assert.Contains(
			t,
			catalogue.Lookup("heir-399").Faults.String(),
			"the limit of 32 MiB on what the profiles of ConfigMap/c0",
		)
		assert.NotNil(t, catalogue.Lookup("other").Profile)
	})
}

func TestAnyOrderOfWritesGivesTheSameFamily(t *testing.T) {
	for seed := range uint64(100) {
		r := testkit.NewRandom(t, seed)
		var sources []*profiles.Source
		namespaces := []string{"ci", "ci-a", "ci-*", "*", "other"}
		for i := range 8 {
			text := r.ProfileText(
				"p"+strconv.Itoa(i),
			) + fmt.Sprintf(
				"\nextends: [%s]\n",
				strings.Join(
					[]string{fmt.Sprint("p", r.IntN(i+1)-1), fmt.Sprint("p", r.IntN(9))}[:min(i, r.IntN(3))],
					", ",
				),
			)
			if !strings.Contains(text, "allowed_namespaces") && r.OneIn(2) {
				text += fmt.Sprintf("allowed_namespaces: [%q, %q]\n", namespaces[r.IntN(5)], namespaces[r.IntN(5)])
			}
			sources = append(sources, labelled("c"+strconv.Itoa(i), int64(i), strings.ReplaceAll(text, "p-1", "p0")))
		}
		var whole, stepwise profiles.Catalogue
		for _, i := range r.Perm(len(sources)) {
			whole.Put(sources[i])
		}
		for _, i := range slices.Concat(r.Perm(len(sources)), r.Perm(len(sources))) {
			before := stepwise.Clone()
			stepwise.Put(labelled(sources[i].Name, int64(i), "{name: p"+strconv.Itoa(i)+", max_cpu: 1m}"))
			assert.Contains(t, stepwise.ChangedSince(before), "p"+strconv.Itoa(i))
			stepwise.Put(sources[i])
		}
		for _, entry := range whole.Entries() {
			require.Equal(t, entry.Faults, stepwise.Lookup(entry.Name).Faults, "seed %d", seed)
			require.Empty(t, profiles.Diff(entry.Profile, stepwise.Lookup(entry.Name).Profile), "seed %d", seed)
			if entry.Profile == nil {
				continue
			}
			for _, ancestor := range entry.Ancestors() {
				for _, namespace := range []string{"ci", "ci-a", "ci-b", "other"} {
					require.False(
						t,
						entry.Profile.Allows(namespace) && !whole.Lookup(ancestor).Profile.Allows(namespace),
						"seed %d: access widened",
						seed,
					)
				}
			}
		}
	}
}

func TestAMergeKeyThatReplacesAMapIsWarnedOf(t *testing.T) {
	const anchors = "x: &x {env: &env {A: a}, containers: {job: {env: {A: a}}}}\ny: &y {env: {B: b}}\nprofiles:\n- name: p\n  "
	for fields, want := range map[string]string{
		"<<: *x\n  env: {B: b}":                      "env",
		"<<: [*x, *y]":                               "env",
		"<<: *x\n  containers: {dind: {}}":           "containers",
		"<<: *x\n  env: {<<: *env, B: b}":            "",
		"<<: *x\n  env: {A: other}":                  "",
		"<<: *x\n  containers: {job: {env: {B: b}}}": "containers",
		"<<: *x\n  env: {}":                          "",
	} {
		found := faults(anchors + fields)
		if assert.Len(t, found, min(1, len(want)), fields) && want != "" {
			assert.Contains(t, found.Warnings().String(), want+": replaces the whole map")
		}
	}
}

// BenchmarkFamilies shows that resolving takes time in step with the number of heirs.
func BenchmarkFamilies(b *testing.B) {
	parent := labelled("parent", 0, string(testkit.Read(b, "manifests/example-fleet/base.yaml")))
	for _, count := range []int{500, 5000} {
		heirs := labelled(
			"heirs",
			1,
			heavy.Lines(count, "- {name: p%d, extends: [base, arm64], env: {A: a}, tolerations: [{key: a}]}\n"),
		)
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				var catalogue profiles.Catalogue
				catalogue.Put(parent)
				catalogue.Put(heirs)
				require.NotNil(b, catalogue.Lookup("p1").Profile)
			}
		})
	}
}

func TestOnlyAWeakenedGuardIsAnErrorInAPullRequest(t *testing.T) {
	manyVariables := "env: {" + heavy.Lines(30, "A%d: VALUE, ") + "}, "
	for _, c := range []struct {
		base, first string
		isError     bool
	}{
		{"pod_security: baseline", "pod_security: restricted", true},
		{"pod_security: restricted", "pod_security: baseline", false},
		{"drop_privileged: false", "drop_privileged: true", true},
		{"drop_privileged: true", "drop_privileged: false", false},
		{"allow: {service_accounts: [a, b]}", "allow: {service_accounts: [a]}", true},
		{"allow: {service_accounts: ['*']}", "allow: {service_accounts: []}", true},
		{"allow: {service_accounts: [a]}", "allow: {service_accounts: ['*']}", false},
		{"allow: {tolerations: [], node_name: true}", "allow: {node_name: false}", true},
		{"max_mem: 16Gi", "max_mem: 4Gi", false},
		{"max_mem: 1Gi, enforcement: warn", "enforcement: deny", true},
		{manyVariables + "pod_security: baseline", strings.ReplaceAll(manyVariables, "VALUE", "other") + "pod_security: restricted", true},
	} {
		parents := "[{name: base, " + c.base + "}, {name: first, extends: base, " + c.first + "}, {name: second, extends: base}]"
		entry := family(parents, "{name: p, extends: [first, second]}").Lookup("p")
		assert.NotNil(t, entry.Profile, "the server goes on serving it")
		assert.NotEmpty(t, entry.Faults.Warnings(), c.first)
		assert.Equal(t, c.isError, len(entry.Faults.ForPullRequest().Errors()) > 0, c.first)
	}
}

func TestDeprecatedIsTextAndIsNotInherited(t *testing.T) {
	catalogue := family(
		"[{name: old, deprecated: use new}, {name: new, extends: old}, {name: older, extends: new, deprecated: use new}]",
	)
	assert.Empty(t, catalogue.Lookup("new").Profile.Deprecated)
	assert.Equal(t, "use new", catalogue.Lookup("older").Profile.Deprecated)
	assert.Contains(t, faults("{name: p, deprecated: false}").Errors().String(), "is not a switch")
	assert.Contains(t, faults("{name: p, deprecated: "+strings.Repeat("a", 151)+"}").Errors().String(), "limit of 150")
	assert.Contains(t, faults("{name: p, abstract: true, deprecated: use q}").Warnings().String(), "has no effect")
}
