// Package docs_test keeps the manual in step with the code.
package docs_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/cli"
	"github.com/podtailor/podtailor/internal/cli/schema"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/server"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// generated replaces what stands between a page's <!-- name --> and <!-- /name -->.
func generated(t *testing.T, page, name, text string) {
	t.Helper()
	opening, closing := "<!-- "+name+" -->\n", "<!-- /"+name+" -->"
	before, rest, opened := strings.Cut(string(testkit.Read(t, page)), opening)
	_, after, closed := strings.Cut(rest, closing)
	require.True(t, opened && closed)
	testkit.Golden(t, page, before+opening+text+closing+after)
}

// fields visits every field, but for those under a role or a trial, which repeat the profile's own.
func fields(prefix string, s *jsonschema.Schema, visit func(path string, field *jsonschema.Schema)) {
	for _, name := range s.PropertyOrder {
		field := s.Properties[name]
		visit(prefix+name, field)
		switch {
		case prefix == "containers." || name == "trial":
		case field.Items != nil:
			fields(prefix+name+"[].", field.Items, visit)
		case field.AdditionalProperties != nil && field.AdditionalProperties.Not == nil:
			fields(prefix+name+"[NAME].", field.AdditionalProperties, visit)
		default:
			fields(prefix+name+".", field, visit)
		}
	}
}

func TestGeneratedFieldReference(t *testing.T) {
	profile, err := schema.Profile()
	require.NoError(t, err)
	example := string(testkit.Read(t, "manifests/examples/all-fields.yaml"))
	table := "| Field | Meaning |\n|---|---|\n"
	fields("", profile, func(path string, field *jsonschema.Schema) {
		assert.NotEmpty(t, field.Description, path)
		assert.True(
			t,
			regexp.MustCompile(`[ {]`+path[strings.LastIndex(path, ".")+1:]+":").MatchString(example),
			"all-fields.yaml lacks %s",
			path,
		)
		table += fmt.Sprintf("| `%s` | %s |\n", path, strings.ReplaceAll(field.Description, "*", `\*`))
	})
	generated(t, "docs/fields.md", "fields", table)
}

func TestGeneratedFlagReference(t *testing.T) {
	generated(t, "docs/install.md", "flags", tableOfFlags(new(server.Options).AddFlags))
	generated(t, "docs/record.md", "flags", tableOfFlags(new(server.CollectorOptions).AddFlags))
}

func tableOfFlags(add func(*pflag.FlagSet)) string {
	flags := pflag.NewFlagSet("webhook", pflag.ContinueOnError)
	add(flags)
	flags.Lookup("namespace").DefValue = "its own"
	table := "| Flag | Default | Meaning |\n|---|---|---|\n"
	flags.VisitAll(func(flag *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(flag)
		table += fmt.Sprintf(
			"| `--%s` | %s | %s |\n",
			flag.Name,
			strings.Replace(flag.DefValue, "h0m0s", "h", 1),
			usage,
		)
	})
	return table
}

func pages(t *testing.T) []string {
	paths, err := filepath.Glob(tools.Path("docs", "*.md"))
	require.NoError(t, err)
	return append(paths, tools.Path("README.md"), tools.Path("CHANGELOG.md"))
}

var (
	block     = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	fileName  = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`)
	shellLine = regexp.MustCompile(`(?m)^(?:- run: |[\s-]*)podtailor ([^#\n>|]+)`)
)

func podtailor(t *testing.T, args ...string) (output string, code int) {
	var both bytes.Buffer
	code = cli.Run(t.Context(), append([]string{"podtailor"}, args...), strings.NewReader(""), &both, &both)
	return both.String(), code
}

// A yaml block that begins with a file's name is written to it, and linted. A
// console block is run, and must print what it shows, with ... for any lines.
func TestTheExamplesRun(t *testing.T) {
	root, ran := tools.Path(), 0
	for _, page := range pages(t) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Chdir(t.TempDir())
			for _, shared := range []string{"testdata", "manifests"} {
				require.NoError(t, os.Symlink(filepath.Join(root, shared), shared))
			}
			for _, match := range block.FindAllStringSubmatch(string(text), -1) {
				switch language, body := match[1], match[2]; language {
				case "yaml":
					checkYAML(t, body)
				case "console":
					command, shown, _ := strings.Cut(strings.TrimPrefix(body, "$ podtailor "), "\n")
					output, _ := podtailor(t, strings.Fields(command)...)
					assert.Regexp(
						t,
						"^"+strings.ReplaceAll(regexp.QuoteMeta(shown), "\\.\\.\\.\n", "(.*\n)*")+"$",
						output,
					)
					ran++
				}
				// Commands that need a cluster are only parsed.
				for _, line := range shellLine.FindAllStringSubmatch(match[2], -1) {
					output, code := podtailor(t, append(strings.Fields(line[1]), "--help")...)
					assert.Zero(t, code, output)
				}
			}
		})
	}
	assert.Greater(t, ran, 3)
}

func checkYAML(t *testing.T, body string) {
	for document := range strings.SplitSeq(body, "\n---\n") {
		_, err := yaml.YAMLToJSONStrict([]byte(document))
		assert.NoError(t, err, document)
	}
	name := fileName.FindStringSubmatch(body)
	if name == nil {
		return
	}
	path := name[1]
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(body), 0o644))
	isValues := strings.HasSuffix(path, "values.yaml")
	hasNoProfiles := isValues && !strings.Contains(body, "runnerProfiles")
	others := []string{"broken.yaml", "kustomization.yaml", "costs.yaml", "cluster.yaml", "quota.yaml"}
	if !hasNoProfiles && !slices.Contains(others, filepath.Base(path)) {
		// A file in a folder may extend the profiles beside it.
		linted, _, _ := strings.Cut(path, "/")
		output, code := podtailor(t, "lint", "--strict", linted)
		assert.Zero(t, code, output)
	}
	if isValues {
		output, err := exec.Command(testkit.Tool(t, "helm"), "template", "manifests/chart", "--kube-version", "1.34.0", "--values", path).
			CombinedOutput()
		assert.NoError(t, err, string(output))
	}
}

func TestGitLabsSetUpAdmitsEveryProfileNameAndRetriesOutages(t *testing.T) {
	type config struct {
		Runners struct {
			Kubernetes struct {
				Pattern     string         `toml:"pod_labels_overwrite_allowed"`
				RetryLimits map[string]int `toml:"retry_limits"`
			}
		}
	}
	var configs []config
	for _, match := range block.FindAllStringSubmatch(string(testkit.Read(t, "docs/runners.md")), -1) {
		if match[1] == "toml" {
			configs = append(configs, config{})
			require.NoError(t, toml.Unmarshal([]byte(match[2]), &configs[len(configs)-1]))
		}
	}
	require.Len(t, configs, 2)
	assert.Contains(t, configs[0].Runners.Kubernetes.RetryLimits, decide.ErrUndecided.Error())
	assert.Regexp(t, configs[1].Runners.Kubernetes.Pattern, "team=payments")
	for _, c := range configs {
		for character := range rune(128) {
			if name := "a" + string(character) + "Z"; profiles.CheckName(name) == nil {
				assert.Regexp(t, c.Runners.Kubernetes.Pattern, profiles.ProfileLabel+"="+name)
			}
		}
		assert.NotRegexp(t, c.Runners.Kubernetes.Pattern, profiles.TagLabelPrefix+"gpu=true")
	}
}

func TestTheManualNamesThisVersion(t *testing.T) {
	version, err := tools.Version()
	require.NoError(t, err)
	assert.Contains(t, string(testkit.Read(t, "CHANGELOG.md")), "\n## "+version+"\n")
	for _, page := range pages(t) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`podtailor(?:-cli)?[:_-](\d+\.\d+\.\d+)`).FindAllStringSubmatch(string(text), -1) {
			assert.Equal(t, version, match[1], page)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	readme := string(testkit.Read(t, "README.md"))
	for _, page := range pages(t) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		assert.True(t, strings.Contains(readme+"README.md)", filepath.Base(page)+")"), "the README lists %s", page)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page)))
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && match[2] != "" {
				content, _ := os.ReadFile(target)
				assert.Regexp(
					t,
					"(?mi)^#+ "+strings.ReplaceAll(match[2], "-", "[ -]")+"$",
					strings.NewReplacer("(", "", ")", "", "'", "", ".", "").Replace(string(content)),
					"%s: %s",
					page,
					match[0],
				)
			}
		}
	}
}
