package profiles

import (
	"encoding/json"

	"go.yaml.in/yaml/v4"
)

// YAML returns the profile as a file would hold it, with each secret's value hidden.
func (p *Profile) YAML() ([]byte, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	// Going through nodes keeps the order of the fields.
	var document yaml.Node
	if err := yaml.Unmarshal(encoded, &document); err != nil {
		return nil, err
	}
	useBlockStyle(&document)
	return yaml.Dump(&document, yaml.WithIndent(2), yaml.WithLineWidth(-1))
}

// useBlockStyle leaves it to the encoder to quote what needs quoting.
func useBlockStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}
