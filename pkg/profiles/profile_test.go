package profiles_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestAValueIsCheckedAsItsTextWouldBe(t *testing.T) {
	for field, text := range map[string]string{
		"tolerations": "[{key: a, operator: Exists, value: b}]", "node_selector": "{a b: c}", "max_mem": "5m", "config": "{a: b}",
		"mounts": "[{path: relative}]", "allowed_namespaces": "[]", "secrets": "{A: literal}", "max_duration": "1500ms",
	} {
		t.Run(field, func(t *testing.T) {
			profile, malformed := profiles.ParseField(field, []byte(text))
			require.Empty(t, malformed)
			profile.Name = "p"
			summary := func(faults profiles.Faults) map[string]bool {
				isWarning := map[string]bool{}
				for _, fault := range faults {
					isWarning[fault.Profile+" "+fault.Field] = fault.Warning
				}
				return isWarning
			}
			want := summary(faults("name: p\n" + field + ": " + text))
			require.NotEmpty(t, want)
			assert.Equal(t, want, summary(profile.Check(profiles.CheckOptions{})))
		})
	}
	t.Run("a valid profile", func(t *testing.T) {
		for _, profile := range testkit.AllFields(t) {
			assert.Empty(t, profile.Check(profiles.CheckOptions{}))
		}
	})
	t.Run("what no text can say", func(t *testing.T) {
		profile := &profiles.Profile{
			Name:        "p",
			MaxDuration: profiles.Duration(-time.Hour),
			Secrets:     map[string]profiles.Secret{"A": {}},
		}
		assert.Len(t, profile.Check(profiles.CheckOptions{}).Errors(), 3)
	})
	t.Run("a literal in a Secret", func(t *testing.T) {
		profile, _ := profiles.ParseField("secrets", []byte("{A: literal}"))
		profile.Name, profile.AllowedNamespaces = "p", []string{"ci"}
		assert.Empty(t, profile.Check(profiles.CheckOptions{InSecret: true}))
	})
}

func TestParseFieldFindsFaultsOfForm(t *testing.T) {
	for want, c := range map[string][2]string{
		"unknown field": {"tolerances", "[]"}, "exactly one value": {"tags", ""}, "not valid YAML": {"tags", "[a"}, "must be a list": {"tags", "{a: b}"},
	} {
		_, faults := profiles.ParseField(c[0], []byte(c[1]))
		assert.Contains(t, faults.String(), want)
	}
}

func TestTheRevisionFollowsAnEdit(t *testing.T) {
	const text = "default_mem_limit: 1Gi\nenv: {A: b}"
	original := testkit.Profile(t, text)
	revision := original.Revision()
	t.Run("of a copy", func(t *testing.T) {
		edited := *original
		edited.Description = "edited"
		assert.Equal(t, testkit.Profile(t, text+"\ndescription: edited").Revision(), edited.Revision())
		assert.Equal(t, revision, original.Revision())
	})
	t.Run("of its defaults alone", func(t *testing.T) {
		part := original.DefaultsOnly()
		part.Description = "edited"
		assert.NotEqual(t, revision, part.Revision())
	})
	t.Run("of a map in place", func(t *testing.T) {
		profile := testkit.Profile(t, text)
		profile.Env["A"] = "c"
		assert.NotEqual(t, revision, profile.Revision())
	})
}

func TestDefaultsOnlyHasTheRevisionOfTheWholeProfile(t *testing.T) {
	whole := testkit.Profile(t, "default_mem_limit: 1Gi\nenv: {A: b}")
	sameDefaults := testkit.Profile(t, "default_mem_limit: 1Gi")

	part := whole.DefaultsOnly()

	assert.Equal(t, sameDefaults.Values(), part.Values())
	assert.Equal(t, whole.Revision(), part.Revision())
	assert.NotEqual(t, sameDefaults.Revision(), part.Revision())
}

// Hashing encodes the profile as JSON, which allocates many times.
func TestDefaultsOnlyDoesNoHashing(t *testing.T) {
	whole := testkit.Profile(t, "default_mem_limit: 1Gi\nenv: {A: b}")

	var part *profiles.Profile
	allocations := testing.AllocsPerRun(100, func() { part = whole.DefaultsOnly() })

	assert.LessOrEqual(t, allocations, 1.0, "only the result itself may be allocated")
	assert.Equal(t, "1Gi", part.MemLimit.String())
}

func TestDiffValuesTakesNilOnEitherSide(t *testing.T) {
	values := map[string]string{"a": "1"}
	assert.Equal(t, []profiles.Difference{{Field: "a", New: new("1")}}, profiles.DiffValues(nil, values))
	assert.Equal(t, []profiles.Difference{{Field: "a", Old: new("1")}}, profiles.DiffValues(values, nil))
	assert.Empty(t, profiles.DiffValues(nil, nil))
}

func TestANameGuessedFromUnreadableTextGivesWay(t *testing.T) {
	const malformed = "name: other\nlabels:\n  name: gradle\n\tbroken"
	t.Run("to a newer object", func(t *testing.T) {
		var catalogue profiles.Catalogue
		catalogue.Put(labelled("older", 1, malformed))
		assert.Nil(t, catalogue.Lookup("gradle").Profile)
		valid := labelled("newer", 2, "name: gradle")
		catalogue.Put(valid)
		assert.Equal(t, valid.Entries, catalogue.Definitions("gradle"))
		catalogue.Remove(valid.SourceID)
		assert.Len(t, catalogue.Definitions("gradle"), 1, "its pods are told the cause again")
	})
	t.Run("to another key of its own object", func(t *testing.T) {
		source := profiles.ReadFile("f", []byte(inConfigMap("name: other\nlabels:\n  name: gradle\n[")+"  q.yaml: 'name: gradle'"), profiles.FileOptions{}).Sources[0]
		var catalogue profiles.Catalogue
		catalogue.Put(source)
		assert.NotNil(t, catalogue.Lookup("gradle").Profile)
		assert.Len(t, source.AllFaults(), 1)
	})
}

func TestADeviceClassIsAnExtendedResource(t *testing.T) {
	assert.Empty(t, faults("{name: p, extended_resources: {deviceclass.resource.kubernetes.io/gpu.example.com: 1}}"))
	assert.NotEmpty(t, faults("{name: p, extended_resources: {resource.kubernetes.io/gpu: 1}}"))
}
