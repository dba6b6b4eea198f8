package profiles

import (
	"bytes"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// These guesses only pick profiles out from among unrelated YAML. A file named
// on the command line, and every key of a labelled object, is read regardless.

var (
	helmTemplate = regexp.MustCompile(`\{\{-\s|\{\{[^}]*\.(Values|Release|Chart)\b|\{\{\s*(include|define) "`)
)

func profileFields() *fieldSet { return fieldsOf(reflect.TypeFor[Profile]()) }

// isDistinctiveField excludes fields such as name and env, which many formats have.
func isDistinctiveField(name string) bool {
	_, known := profileFields().byName[name]
	return known && strings.Contains(name, "_")
}

func mentionsProfiles(data []byte) bool {
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(line, []byte("profiles:")) ||
			bytes.HasPrefix(bytes.TrimPrefix(line, []byte("- ")), []byte("name:")) {
			return true
		}
	}
	for word := range bytes.FieldsFuncSeq(data, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if bytes.IndexByte(word, '_') > 0 && isDistinctiveField(string(word)) {
			return true
		}
	}
	return bytes.Contains(data, []byte("runner-profiles")) || bytes.Contains(data, []byte("runnerProfiles"))
}

func holdsProfiles(root *yaml.Node) bool {
	root = yamltext.Resolve(root)
	if yamltext.Child(root, "runnerProfiles") != nil ||
		slices.ContainsFunc(
			yamltext.Members(root),
			func(m yamltext.Member) bool { return misspeltListKey(root, m) != "" },
		) {
		return true
	}
	if list := yamltext.Child(root, "profiles"); list != nil {
		// Profiles by name are a mistake, which must be reported.
		return isOrListsProfile(list) ||
			slices.ContainsFunc(
				yamltext.Members(list),
				func(m yamltext.Member) bool { return looksLikeProfile(m.Value) },
			)
	}
	return isOrListsProfile(root)
}

func isOrListsProfile(node *yaml.Node) bool {
	if node.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(node.Content, looksLikeProfile)
	}
	return looksLikeProfile(node)
}

// misspeltListKey returns the one of listKeys that the member was probably meant to have, or "". Beside a real list, a key that holds an anchor may have any name.
func misspeltListKey(root *yaml.Node, m yamltext.Member) string {
	isHidden := strings.HasPrefix(m.Key.Value, "x-") || strings.HasPrefix(m.Key.Value, ".")
	if slices.Contains(listKeys, m.Key.Value) || isHidden || m.Value.Kind == yaml.ScalarNode {
		return ""
	}
	meant := (&fieldSet{names: listKeys}).nearest(m.Key.Value)
	if meant == "" || !isOrListsProfile(m.Value) ||
		m.Value.Anchor != "" &&
			slices.ContainsFunc(listKeys, func(key string) bool { return yamltext.Child(root, key) != nil }) {
		return ""
	}
	return meant
}

// foreignKeys mark formats that share several of a profile's plain fields: charts, workflows and playbooks.
var foreignKeys = []string{"apiVersion", "version", "jobs", "runs", "steps", "hosts"}

func looksLikeProfile(node *yaml.Node) bool {
	balance := 0
	for _, m := range yamltext.Members(node) {
		switch name := m.Key.Value; {
		case isDistinctiveField(name):
			return true
		case slices.Contains(foreignKeys, name):
			return false
		case balance > -len(profileFields().names) && profileFields().nearest(name) != "": // The search is slow.
			balance++
		default:
			balance--
		}
	}
	return balance > 0 && yamltext.Child(node, "name") != nil || balance > 1 && yamltext.Child(node, "extends") != nil
}
