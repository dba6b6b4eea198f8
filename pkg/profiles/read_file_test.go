package profiles_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	clean = "name: p\nmax_mem: 8Gi\nenv:\n  NOTE: café 😀\n"
	head  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\n  labels:\n    gocdnext.io/runner-profiles: \"true\"\n"
)

func indent(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
}

func inConfigMap(text string) string { return head + "data:\n  p.yaml: |\n" + indent(text, "    ") }

func labelled(name string, created int64, text string) *profiles.Source {
	return profiles.FromConfigMap(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:              name,
			Labels:            map[string]string{profiles.SourceLabel: "true"},
			CreationTimestamp: metav1.NewTime(time.Unix(created, 0)),
		},
		Data: map[string]string{"p.yaml": text},
	})
}

func savedForms(t testing.TB) map[string]string {
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	crlf, item := strings.ReplaceAll(clean, "\n", "\r\n"), "- "+indent(clean, "  ")[2:]
	return map[string]string{
		"CRLF":                   crlf,
		"byte-order mark":        "\ufeff" + clean,
		"files joined with cat":  "\ufeff---\n---\n\ufeff" + clean,
		"UTF-16LE":               utf16(unicode.LittleEndian, crlf),
		"UTF-16BE":               utf16(unicode.BigEndian, clean),
		"JSON with tabs":         "{\n\t\"name\": \"p\",\n\t\"max_mem\": \"8Gi\",\n\t\"env\": {\"NOTE\": \"caf\\u00e9 \\ud83d\\ude00\"}\n}",
		"empty documents":        "---\n# nothing\n---\n" + clean + "...\n---\n",
		"a list":                 item,
		"under profiles":         "profiles:\n" + item,
		"a whole values file":    "image: {tag: v1}\nagent: {jobNodeSelector: {a: b}}\nrunnerProfiles:\n" + item,
		"anchors and merge keys": "a: &a {max_mem: 8Gi}\nb: &b {max_mem: 1Gi, name: x, env: {NOTE: café 😀}}\nprofiles:\n- <<: [*a, *b]\n  name: p\n",
		"empty fields":           clean + "tags:\ntolerations: []\nnode_selector: {}\nmax_cpu: ''\nsecrets: ~\nmounts: ''\ncontainers: {job: }\nengine:\nconfig: {}\n",
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := testkit.Profile(t, clean)
	same := func(name string, sources ...*profiles.Source) {
		if assert.Len(t, sources, 1, name) && assert.Empty(t, sources[0].AllFaults(), name) &&
			assert.Len(t, sources[0].Entries, 1, name) {
			assert.Empty(t, profiles.Diff(want, sources[0].Entries[0].Profile), name)
			assert.Equal(t, want.Revision(), sources[0].Entries[0].Profile.Revision(), name)
		}
	}
	for name, text := range savedForms(t) {
		same(name, profiles.ReadFile("f", []byte(text), profiles.FileOptions{MayBeUnrelated: true}).Sources...)
		same(name+" in a ConfigMap", labelled("c", 0, text))
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(clean))
	for name, text := range map[string]string{
		"a manifest":    inConfigMap(clean),
		"with CRLF":     strings.ReplaceAll(inConfigMap(clean), "\n", "\r\n"),
		"kubectl get":   "apiVersion: v1\nkind: List\nitems:\n- " + indent(inConfigMap(clean), "  ")[2:],
		"helm template": "---\n# Source: a\napiVersion: v1\nkind: Service\nmetadata: {name: a}\n---\n" + inConfigMap(clean),
		"binaryData":    head + "binaryData:\n  p.yaml: " + encoded,
		"a Secret":      strings.Replace(head, "ConfigMap", "Secret", 1) + "data:\n  p.yaml: " + encoded,
	} {
		same(name, profiles.ReadFile("f", []byte(text), profiles.FileOptions{}).Sources...)
	}
}

func TestGocdnextsFilesLoadUnchanged(t *testing.T) {
	for path, want := range map[string]int{"helm-values.yaml": 3, "gocdnext-configmap.yaml": 1} {
		text := string(testkit.Read(t, "pkg/profiles/testdata/"+path))
		assert.Empty(t, faults(text))
		assert.Len(t, testkit.Catalogue(t, text).Entries(), want)
	}
}

func TestMistakesInTheObjectAroundTheProfiles(t *testing.T) {
	for text, want := range map[string]string{
		inConfigMap("name: p\nmax_mem: 8GB"):                                     "f.yaml:10:14: profile \"p\": max_mem",
		strings.ReplaceAll(inConfigMap("\nname: p\nmax_mem: 8GB"), "\n", "\r\n"): "f.yaml:11:14: profile \"p\": max_mem",
		inConfigMap("name: p\nenv:\n\tA: b"):                                     "f.yaml:11:5: a tab",
		inConfigMap("name: p\n---\nname: p"):                                     "f.yaml:11:5: profile \"p\": name: is already defined at f.yaml:9:5",
		inConfigMap("profiles:\n- name: p\nmax_mem: 8Gi"):                        "max_mem: is outside any profile",
		strings.Replace(inConfigMap(clean), "runner-profiles", "other", 1):       `f.yaml:1:1: ConfigMap/c holds profiles, but the server will not read it; add the label gocdnext.io/runner-profiles: "true"`,
		strings.Replace(inConfigMap(clean), `"true"`, "true", 1):                 `write "true" in quotes`,
		strings.Replace(inConfigMap(clean), "p.yaml: |", "p.yaml:", 1):           "put | after",
		strings.Replace(inConfigMap(clean), "p.yaml", "p.txt", 1):                `the key "p.txt" is not read`,
		"profiles:\n- name: p\nenv: {A: b}":                                      "env: is outside any profile",
		"profiles: ['']":                                                         "a profile must be a mapping",
		"a: &a [*a]":                                                             "an alias contains itself",
		"# " + strings.Repeat("x", profiles.MaxFileSize):                         "larger than the limit of 16 MiB",
	} {
		assert.Contains(t, faults(text).String(), want)
	}
}

func TestUnrelatedYAMLInAFolderIsSkipped(t *testing.T) {
	inFolder := profiles.FileOptions{MayBeUnrelated: true}
	for _, text := range []string{
		"apiVersion: v2\nname: chart\ndescription: d", "name: CI\non: push\nenv: {A: b}\njobs: {}", "resources: [a.yaml]", "- name: task\n  apt: {name: x}",
		"metadata:\n  {{- include \"x\" . }}\n{{ .Values.runnerProfiles }}", "just text", "[1, 2]", "profiles: [debug]",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {app.yaml: 'port: 80'}",
	} {
		file := profiles.ReadFile("f", []byte(text), inFolder)
		assert.Empty(t, file.Sources, text)
		assert.Empty(t, file.Faults, text)
	}
	for _, text := range []string{"name: p\nmax_memory: 1Gi", "max_mem: 1Gi", "name: p\nenv:\n\tA: b", "name: p\nnodeSelector: {}", "name: p\nenv: {F: '{{.ID}}'}\n\ttags: []"} {
		assert.NotEmpty(t, faultsOf(text, inFolder).Errors(), text)
	}
}

func TestTheOldestSourceWinsWhateverTheOrder(t *testing.T) {
	random := testkit.NewRandom(t, 1)
	for range 50 {
		catalogue, present := &profiles.Catalogue{}, map[int64]bool{}
		for range 20 {
			age := random.Int64N(5)
			source := labelled(fmt.Sprint("c", 9-age), age, fmt.Sprint("name: p\ndescription: ", age))
			before, was := catalogue.Clone(), catalogue.Lookup("p")
			present[age] = !random.OneIn(3)
			if present[age] {
				catalogue.Put(source)
			} else {
				catalogue.Remove(source.SourceID)
			}
			var want, got string
			for age := int64(4); age >= 0; age-- {
				if present[age] {
					want = fmt.Sprint(age)
				}
			}
			if entry := catalogue.Lookup("p"); entry != nil {
				got = entry.Profile.Description
			}
			require.Equal(t, want, got)
			require.Same(t, was, before.Lookup("p"), "a clone does not change")
		}
	}
}

func TestUnreadableTextStillFailsItsOwnPodsWithTheCause(t *testing.T) {
	catalogue := &profiles.Catalogue{}
	catalogue.Put(labelled("c", 0, "name: fine\n---\n- name: default\n  env:\n\t  A: b"))
	assert.NotNil(t, catalogue.Lookup("fine").Profile)
	assert.Contains(t, catalogue.Lookup("default").Faults.String(), "ConfigMap/c/p.yaml:5:1: a tab")
}

func FuzzReadFile(f *testing.F) {
	for _, text := range savedForms(f) {
		f.Add([]byte(text))
	}
	f.Add(testkit.Read(f, "manifests/examples/all-fields.yaml"))
	f.Add(testkit.Read(f, "pkg/profiles/testdata/helm-values.yaml"))
	f.Add(
		[]byte(
			"[{name: a, env: {A: b}, mounts: [{path: /a, secret: s}], allowed_namespaces: [a*]}, {name: b, extends: [a, c], without: [env.A]}, {name: c, extends: a, drop_privileged: no}]",
		),
	)
	f.Add([]byte("a: &a {<<: *a}\nb: !!binary x\n? [c]\n: d"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file := profiles.ReadFile("f", data, profiles.FileOptions{})
		for _, manifest := range file.Manifests {
			require.True(t, json.Valid(manifest.JSON))
		}
		for _, source := range append(file.Sources, labelled("c", 0, string(data))) {
			var catalogue profiles.Catalogue
			catalogue.Put(source)
			for _, entry := range catalogue.Resolved(source).Entries {
				require.Equal(t, entry.Profile == nil, len(entry.Faults.Errors()) > 0)
				if entry.Profile == nil || len(entry.Profile.Secrets) > 0 || bool(entry.Profile.Config) ||
					entry.Profile.InheritedAccess != nil {
					continue
				}
				// What is valid must survive being written out, as show, history and import do.
				text, err := entry.YAML()
				require.NoError(t, err)
				again := labelled("c", 0, string(text))
				require.Empty(t, again.AllFaults().Errors(), string(text))
				require.Empty(t, profiles.Diff(entry.Profile, again.Entries[0].Profile))
			}
		}
	})
}
