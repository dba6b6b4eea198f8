package profiles

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// These guesses only pick profiles out from among unrelated YAML. A file named
// on the command line, and every key of a labelled object, is read regardless.

var (
	helmTemplate = regexp.MustCompile(`\{\{-\s|\{\{[^}]*\.(Values|Release|Chart)\b|\{\{\s*(include|define) "`)
	profileWords = regexp.MustCompile(`runner-profiles|runnerProfiles|(?m:^profiles:|^(- )?name:)`)
	word         = regexp.MustCompile(`\w+`)
)

func profileFields() *fieldSet { return fieldsOf(reflect.TypeFor[Profile]()) }

// isDistinctiveField excludes fields such as name and env, which many formats have.
func isDistinctiveField(name string) bool {
	_, known := profileFields().byName[name]
	return known && strings.Contains(name, "_")
}

func mentionsProfiles(data []byte) bool {
	return profileWords.Match(data) || slices.ContainsFunc(word.FindAllString(string(data), -1), isDistinctiveField)
}

func holdsProfiles(root *yaml.Node) bool {
	root = resolve(root)
	if child(root, "runnerProfiles") != nil {
		return true
	}
	if list := child(root, "profiles"); list != nil {
		root = list
	}
	if root.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(root.Content, looksLikeProfile)
	}
	return looksLikeProfile(root)
}

// foreignKeys mark formats that share several of a profile's plain fields: charts, workflows and playbooks.
var foreignKeys = []string{"apiVersion", "version", "jobs", "runs", "steps", "hosts"}

func looksLikeProfile(node *yaml.Node) bool {
	balance := 0
	for _, m := range members(node) {
		switch name := m.key.Value; {
		case isDistinctiveField(name):
			return true
		case slices.Contains(foreignKeys, name):
			return false
		case profileFields().nearest(name) != "":
			balance++
		default:
			balance--
		}
	}
	return balance > 0 && child(node, "name") != nil
}
