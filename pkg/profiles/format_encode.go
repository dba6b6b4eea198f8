package profiles

import (
	"encoding/json"
	"reflect"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// ShownSecret is a Secret in a form that is safe to print or store. It encodes as a profile's file would have it, but
// with any literal text hidden. Decoding that gives a Secret with the same description, not the same text.
type ShownSecret Secret

// reference encodes a Secret as {secret, key}, because it has Secret's fields but not its text methods.
type reference Secret

// MarshalJSON implements json.Marshaler.
func (s ShownSecret) MarshalJSON() ([]byte, error) {
	if Secret(s).IsCopied() {
		return json.Marshal(Secret(s).Describe())
	}
	return json.Marshal(reference(s))
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *ShownSecret) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*reference)(s)) == nil {
		return nil
	}
	return json.Unmarshal(data, (*Secret)(s))
}

// ShownSecrets returns the profile's secrets in a form that is safe to encode, or nil if it has none.
func (p *Profile) ShownSecrets() map[string]ShownSecret {
	if p == nil || len(p.Secrets) == 0 {
		return nil
	}
	shown := map[string]ShownSecret{}
	for name, secret := range p.Secrets {
		shown[name] = ShownSecret(secret)
	}
	return shown
}

// JSON returns the profile as a file would hold it, with the text of each secret hidden.
func (p *Profile) JSON() ([]byte, error) {
	return json.Marshal(struct {
		*Profile
		Secrets map[string]ShownSecret `json:"secrets,omitempty"`
	}{p, p.ShownSecrets()})
}

// YAML returns the same as JSON does, in YAML.
func (p *Profile) YAML() ([]byte, error) { return (&Entry{Profile: p}).YAML() }

// YAML returns a valid entry's profile, with a comment on each value that names the ancestor that it came from.
func (e *Entry) YAML() ([]byte, error) {
	encoded, err := e.Profile.JSON()
	if err != nil {
		return nil, err
	}
	// Going through nodes keeps the order of the fields.
	var document yaml.Node
	if err := yaml.Unmarshal(encoded, &document); err != nil {
		return nil, err
	}
	useBlockStyle(&document)
	if e.lineage != nil {
		e.noteOrigins("", document.Content[0])
	}
	return yaml.Dump(&document, yaml.WithIndent(2), yaml.WithLineWidth(-1))
}

// useBlockStyle clears the styles that came from JSON, so that the encoder writes block YAML and quotes only what it
// must. Text that a CI log could take for a command stays on one line, in quotes.
func useBlockStyle(node *yaml.Node) {
	node.Style = 0
	if strings.ContainsFunc(node.Value, func(r rune) bool { return !unicode.IsGraphic(r) }) ||
		strings.Contains(node.Value, "##[") {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}

// noteOrigins adds a comment to each inherited value in the group of fields, naming the ancestors that it came from.
func (e *Entry) noteOrigins(group string, node *yaml.Node) {
	for _, m := range yamltext.Members(node) {
		path := dotted(group, m.Key.Value)
		switch value := e.values.at(path); {
		case isGroup(value.Type()):
			e.noteOrigins(path, m.Value)
		case value.Kind() == reflect.Map:
			for _, item := range yamltext.Members(m.Value) {
				e.noteOrigin(keyed(path, item.Key.Value), item.Value)
			}
		case addsUp(value.Type()) && !strings.HasPrefix(path, "allowed_"):
			for i, item := range m.Value.Content {
				e.noteOrigin(indexed(path, i), item)
			}
		default:
			e.noteOrigin(path, m.Value)
		}
	}
}

// noteOrigin adds that comment to one value, on its first line.
func (e *Entry) noteOrigin(path string, node *yaml.Node) {
	for len(node.Content) > 0 {
		if node.Kind == yaml.MappingNode {
			node = node.Content[1]
		} else {
			node = node.Content[0]
		}
	}
	if names := e.InheritedFrom(path); len(names) > 0 {
		node.LineComment = "from " + strings.Join(names, ", ")
		if strings.HasPrefix(path, "allowed_") && !isUnset(e.own().at(path)) {
			node.LineComment = "its own, narrowed by " + strings.Join(names, ", ")
		}
	}
}
