package profiles_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/internal/testkit/heavy"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestTheKeysOfAnObjectShareItsLimits(t *testing.T) {
	half := "name: a\ndescription: '" + strings.Repeat(",", 75_001) + "'"
	for name, c := range map[string]struct {
		data map[string]string
		want string
	}{
		"aliases":                    {heavy.Aliases(), "aliases expand past the limit of 16 MiB"},
		"values":                     {map[string]string{"a.yaml": heavy.Ones(500_000)}, "the limit of 150000 keys"},
		"values, in two":             {map[string]string{"a.yaml": half, "b.yaml": half}, "b.yaml"},
		"brackets":                   {map[string]string{"a.yaml": "- " + heavy.Ones(60_000)}, "the limit of 50000 punctuation"},
		"brackets, with no commas":   {map[string]string{"a.yaml": heavy.Quotes()}, "the limit of 50000 punctuation"},
		"a long list":                {map[string]string{"a.yaml": "name: a\nimage_pull_secrets:\n" + heavy.Lines(501, "- s%d\n")}, "has 501 entries, past the limit of 500"},
		"brackets, in JSON":          {map[string]string{"a.json": "[[" + strings.Repeat("[],", 30_000) + "1]]"}, "the limit of 50000 punctuation"},
		"brackets, a pair to a line": {map[string]string{"a.yaml": heavy.Lines(9000, "- {name: a%d, env: {A: a, B: b}}\n")}, ""},
		"a valid, full one in JSON":  {map[string]string{"a.json": `{"profiles": ` + heavy.JSONList(6500, "") + "}"}, ""},
		"a column in long JSON":      {map[string]string{"a.json": "\n " + heavy.JSONList(6500, `{"nam":1},`)}, "a.json:2:4: nam"},
		"profiles":                   {map[string]string{"a.yaml": heavy.Lines(5001, "- name: a%d\n"), "b.yaml": heavy.Lines(5000, "- name: b%d\n")}, "the limit of 10000 profiles"},
		"faults":                     {map[string]string{"a.yaml": heavy.Ones(5000)}, "more faults than the limit of 100"},
		"faults in one":              {map[string]string{"a.yaml": "name: a\n" + heavy.Lines(5000, "k%d: a\n")}, "more faults than the limit of 100"},
		"a long key":                 {map[string]string{"a.yaml": "name: a\n? " + strings.Repeat("k", 500_000) + "\n: a"}, "…: unknown field"},
		"a valid, full one":          {map[string]string{"a.yaml": heavy.List("a", 6700, "8Gi")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			object := &corev1.ConfigMap{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
				ObjectMeta: metav1.ObjectMeta{
					Name:   "c",
					Labels: map[string]string{profiles.SourceLabel: "true"},
				},
				Data: c.data,
			}
			faults := profiles.FromConfigMap(object).AllFaults()
			assert.Equal(t, c.want == "", len(faults.Errors()) == 0)
			assert.Contains(t, faults.String(), c.want)
			assert.Less(t, len(faults.String()), 20_000)

			manifest, err := yaml.Marshal(object)
			require.NoError(t, err)
			assert.Len(
				t,
				profiles.ReadFile("f", manifest, profiles.FileOptions{}).Sources[0].AllFaults(),
				len(faults),
				"lint agrees with the server",
			)
		})
	}
}

func TestEachProfilePastTheLimitOfFaultsStillHasItsCause(t *testing.T) {
	source := profiles.ReadFile("f", []byte(heavy.Lines(300, "- {name: a%d, config: x, max_mem: lots}\n")), profiles.FileOptions{}).Sources[0]
	assert.Contains(t, source.Entries[299].Faults.Errors().String(), "max_mem")
	assert.NotEmpty(t, source.AllFaults().Errors())
}
