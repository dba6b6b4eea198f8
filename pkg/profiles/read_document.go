package profiles

import (
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// listKeys are the keys under which a document may hold its list of profiles.
var listKeys = []string{"profiles", "runnerProfiles"}

// readDocument reads the profiles of one YAML document: a single profile, a list, or a list under one of listKeys.
func (s *Source) readDocument(t *text, root *yaml.Node) {
	s.setsRunFirst = s.setsRunFirst || yamltext.ChildText(root, "webhook", "runFirst") == "true"
	isList := false
	for _, m := range yamltext.Members(root) {
		if meant := misspeltListKey(root, m); meant != "" {
			isList = true
			message := "is not read, but seems to hold profiles; did you mean " + meant + "?"
			s.fail(t.at(m.Key), printable(m.Key.Value), message)
		}
		if !slices.Contains(listKeys, m.Key.Value) {
			continue
		}
		isList = true
		switch {
		case m.Repeats != nil:
			message := fmt.Sprintf("the key is repeated (first on line %d); join the two lists", t.at(m.Repeats).Line)
			s.fail(t.at(m.Key), m.Key.Value, message)
		case !yamltext.IsNull(m.Value) && m.Value.Kind != yaml.SequenceNode:
			s.fail(t.at(m.Value), m.Key.Value, "must be a list, with - before each profile")
		default:
			s.readProfiles(t, m.Value.Content...)
		}
	}
	root = yamltext.Resolve(root)
	switch {
	case isList:
		s.refuseStrayFields(t, root)
	case root.Kind == yaml.SequenceNode:
		s.readProfiles(t, root.Content...)
	default:
		s.readProfiles(t, root)
	}
}

// refuseStrayFields catches a field that lost its indentation. Other keys beside
// the list are left alone: they are Helm values, or hold anchors.
func (s *Source) refuseStrayFields(t *text, root *yaml.Node) {
	isValues := yamltext.Child(root, "runnerProfiles") != nil
	for _, m := range yamltext.Members(root) {
		_, isField := profileFields().byName[m.Key.Value]
		mayBeHelmValue := isValues && !isDistinctiveField(m.Key.Value) && m.Key.Value != "enforcement"
		if isField && m.Value.Anchor == "" && !mayBeHelmValue {
			s.fail(t.at(m.Key), m.Key.Value, "is outside any profile; indent it under one")
		}
	}
}

func (s *Source) readProfiles(t *text, nodes ...*yaml.Node) {
	for _, node := range nodes {
		switch {
		case yamltext.IsNull(node):
		case len(s.Entries)-s.guesses < maxProfiles:
			s.add(parseProfile(t, node).check())
		case !s.full:
			s.full = true
			message := fmt.Sprintf("passes the limit of %d profiles in one object or file; split it", maxProfiles)
			s.fail(t.at(node), "", message)
		}
	}
}

var nameLine = regexp.MustCompile(`(?m)(?:^[ \t-]*|[{,]\s*)"?name"?:[ \t]*["']?([\w.-]+)`)

// unreadable records a syntax fault, and marks the profiles that the text seems
// to name as invalid, so that their pods are told the cause and `default` does
// not silently vanish. A Secret's text is not searched: a match could be a value.
func (s *Source) unreadable(t *text, fault Fault) {
	s.Faults = append(s.Faults, fault)
	if t.secret {
		return
	}
	faults := Faults{fault}
	for _, match := range nameLine.FindAllSubmatch(t.Data, maxProfiles-s.guesses) {
		if name := string(match[1]); CheckName(name) == nil {
			s.guesses++
			s.add(&Entry{Name: name, Faults: faults, Position: fault.Position, Guessed: true})
		}
	}
}
