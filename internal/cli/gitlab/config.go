package gitlab

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// config is one config.toml.
type config struct {
	Runners []table `toml:"runners"`

	// meta decodes the values of the tables.
	meta toml.MetaData
	text string
	// name and notes come from the YAML that holds the text, if any does.
	name  string
	notes []string
}

// yamlKey matches a key which shows that a file is meant as YAML, not as TOML.
var yamlKey = regexp.MustCompile(`(?m)^[\s{]*"?(runners|gitlabUrl|apiVersion|kind)"?:`)

// readConfigs returns the configurations in a file: a config.toml, the runner chart's values, Flux HelmReleases, Argo
// CD Applications, or the chart's rendered ConfigMap.
func readConfigs(given []byte) ([]config, error) {
	// Decoding never fails: it puts the replacement character in the place of malformed UTF-16.
	data, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), given)
	if !bytes.HasSuffix(given, data) && bytes.ContainsRune(data, utf8.RuneError) {
		return nil, errors.New("is UTF-16 with a damaged character; save the file as UTF-8")
	}
	parsed, err := parseTOML(string(data))
	if err != nil && yamlKey.Match(data) {
		return configsInYAML(data)
	}
	return []config{parsed}, err
}

// parseTOML parses one config.toml. It replaces the parser's errors, which may quote a token.
func parseTOML(text string) (parsed config, err error) {
	parsed.text = text
	parsed.meta, err = toml.Decode(text, &parsed)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return parsed, fmt.Errorf("is not valid TOML at line %d, column %d", syntax.Position.Line, syntax.Position.Col)
	} else if err != nil {
		return parsed, errors.New("runners must be a list of tables, each begun with [[runners]]")
	}
	return parsed, nil
}

// object is any JSON object.
type object map[string]json.RawMessage

// get decodes the value of a key. It returns the zero value if the key is absent or of another type.
func get[T any](from object, key string) (value T) {
	_ = json.Unmarshal(from[key], &value)
	return value
}

func configsInYAML(data []byte) ([]config, error) {
	var configs []config
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
	for number := 1; ; number++ {
		var document object
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf(
				"document %d is not a valid YAML mapping; `helm lint` or `kubectl apply --dry-run=client` says where",
				number,
			)
		}
		found, err := configsInDocument(document)
		if err != nil {
			return nil, err
		}
		configs = append(configs, found...)
	}
	if len(configs) == 0 {
		return nil, errors.New(
			"has no runners.config, in the values or in a HelmRelease's spec.values; give the file that holds it, or the output of `helm template`",
		)
	}
	return configs, nil
}

func configsInDocument(document object) ([]config, error) {
	name := get[string](get[object](document, "metadata"), "name")
	spec := get[object](document, "spec")
	switch get[string](document, "kind") {
	case "":
		return configsInValues(document, "")
	case "HelmRelease":
		configs, err := configsInValues(get[object](spec, "values"), name)
		if spec["valuesFrom"] != nil {
			const note = "the HelmRelease's valuesFrom was not read; check that it does not change runners.config"
			for i := range configs {
				configs[i].notes = append(configs[i].notes, note)
			}
		}
		return configs, err
	case "Application": // Argo CD's.
		helm := get[object](get[object](spec, "source"), "helm")
		return configsInValues(get[object](helm, "valuesObject"), name)
	case "ConfigMap":
		data := get[object](document, "data")
		// Beside the template, the chart's config.toml holds only the global settings.
		if text := cmp.Or(get[string](data, "config.template.toml"), get[string](data, "config.toml")); text != "" {
			parsed, err := parseTOML(text)
			parsed.name = name
			if err != nil {
				return nil, fmt.Errorf("the ConfigMap's configuration %w", err)
			}
			return []config{parsed}, nil
		}
	}
	return nil, nil
}

var (
	helmAction = regexp.MustCompile(`\{\{.*?\}\}`)
	// olderValues are the chart's older ways to say what runners.config says.
	olderValues = []string{
		"image",
		"imagePullSecrets",
		"builds",
		"services",
		"helpers",
		"nodeSelector",
		"nodeTolerations",
		"podLabels",
		"podAnnotations",
		"env",
	}
)

// configsInValues returns the configurations in Helm values. It also looks one level down, where a parent chart keeps
// the runner chart's values.
func configsInValues(values object, name string) ([]config, error) {
	charts := []object{values}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		charts = append(charts, get[object](values, key))
	}
	var configs []config
	for _, chart := range charts {
		runners := get[object](chart, "runners")
		text := cmp.Or(get[string](runners, "configOverride"), get[string](runners, "config"))
		if text == "" {
			continue
		}
		parsed, err := parseTemplate(text)
		if err != nil {
			return nil, err
		}
		parsed.name = cmp.Or(get[string](runners, "name"), name)
		parsed.notes = notesOnValues(chart, runners)
		configs = append(configs, parsed)
	}
	return configs, nil
}

// parseTemplate parses the value runners.config, which may still hold Helm's actions or Flux's variables.
func parseTemplate(text string) (config, error) {
	// Actions are emptied, since they may hold quotes of their own. Only the fact that a value has one matters.
	parsed, err := parseTOML(helmAction.ReplaceAllString(text, "{{}}"))
	if err == nil {
		return parsed, nil
	}
	var hint string
	switch {
	case strings.Contains(text, "{{"):
		hint = "; if a Helm action is the cause, give the output of `helm template`"
	case strings.Contains(text, "${"):
		hint = "; if a variable of Flux is the cause, give the output of `flux build kustomization`"
	}
	return config{}, fmt.Errorf("runners.config %w%s", err, hint)
}

// notesOnValues tells the user which of the chart's values affect jobs' pods but were not imported.
func notesOnValues(chart, runners object) []string {
	notes := []string{"here config.toml means the value runners.config"}
	for _, key := range olderValues {
		isEmpty := slices.Contains([]string{"", "null", "{}", "[]"}, string(runners[key]))
		if !isEmpty {
			note := "the value runners." + key + " was not read; move it into runners.config and import again"
			notes = append(notes, note)
		}
	}
	prefix := []byte("KUBERNETES_")
	if bytes.Contains(chart["envVars"], prefix) || bytes.Contains(chart["extraEnv"], prefix) {
		const note = "the runner's own KUBERNETES_* variables were not read; check that they do not override what was imported"
		notes = append(notes, note)
	}
	return notes
}
