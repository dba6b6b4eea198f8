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

// isDistinctiveField reports whether the name is a profile's field that other formats are unlikely to have. Those are
// the ones with an underscore, unlike name and env.
func isDistinctiveField(name string) bool {
	_, known := profileFields().byName[name]
	return known && strings.Contains(name, "_")
}

// mentionsProfiles guesses, without parsing it, whether a text is meant to hold profiles.
func mentionsProfiles(data []byte) bool {
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(line, []byte("profiles:")) ||
			bytes.HasPrefix(bytes.TrimPrefix(line, []byte("- ")), []byte("name:")) {
			return true
		}
	}
	isSeparator := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range bytes.FieldsFuncSeq(data, isSeparator) {
		if bytes.IndexByte(word, '_') > 0 && isDistinctiveField(string(word)) {
			return true
		}
	}
	return bytes.Contains(data, []byte("runner-profiles")) || bytes.Contains(data, []byte("runnerProfiles"))
}

// holdsProfiles guesses whether a document is meant to hold profiles.
func holdsProfiles(root *yaml.Node) bool {
	root = yamltext.Resolve(root)
	isMisspeltList := func(m yamltext.Member) bool { return misspeltListKey(root, m) != "" }
	if yamltext.Child(root, "runnerProfiles") != nil || slices.ContainsFunc(yamltext.Members(root), isMisspeltList) {
		return true
	}
	if list := yamltext.Child(root, "profiles"); list != nil {
		// A map of profiles by name, in place of a list, counts too, so that the mistake is reported.
		isProfile := func(m yamltext.Member) bool { return looksLikeProfile(m.Value) }
		return isOrListsProfile(list) || slices.ContainsFunc(yamltext.Members(list), isProfile)
	}
	return isOrListsProfile(root)
}

func isOrListsProfile(node *yaml.Node) bool {
	if node.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(node.Content, looksLikeProfile)
	}
	return looksLikeProfile(node)
}

// misspeltListKey returns the one of listKeys that the member's key is probably a misspelling of, or "". A key that
// holds an anchor beside a real list is left alone, since such a key may have any name.
func misspeltListKey(root *yaml.Node, m yamltext.Member) string {
	isHidden := strings.HasPrefix(m.Key.Value, "x-") || strings.HasPrefix(m.Key.Value, ".")
	if slices.Contains(listKeys, m.Key.Value) || isHidden || m.Value.Kind == yaml.ScalarNode {
		return ""
	}
	meant := (&fieldSet{names: listKeys}).nearest(m.Key.Value)
	if meant == "" || !isOrListsProfile(m.Value) {
		return ""
	}
	isInRoot := func(key string) bool { return yamltext.Child(root, key) != nil }
	if m.Value.Anchor != "" && slices.ContainsFunc(listKeys, isInRoot) {
		return ""
	}
	return meant
}

// foreignKeys mark formats that share several of a profile's plain fields: charts, workflows and playbooks.
var foreignKeys = []string{"apiVersion", "version", "jobs", "runs", "steps", "hosts"}

// looksLikeProfile guesses whether a mapping is a profile. The first distinctive or foreign key settles it. Failing
// that, it needs a name or extends, and more keys that resemble a profile's fields than keys that do not.
func looksLikeProfile(node *yaml.Node) bool {
	balance := 0
	for _, m := range yamltext.Members(node) {
		switch name := m.Key.Value; {
		case isDistinctiveField(name):
			return true
		case slices.Contains(foreignKeys, name):
			return false
			// nearest is slow, so it is skipped once the balance is too low to recover.
		case balance > -len(profileFields().names) && profileFields().nearest(name) != "":
			balance++
		default:
			balance--
		}
	}
	return balance > 0 && yamltext.Child(node, "name") != nil || balance > 1 && yamltext.Child(node, "extends") != nil
}
