package profiles

import (
	"encoding/json"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// itemsOf returns the JSON of each of a list's items, or that many nils.
func itemsOf(list []byte, count int) []json.RawMessage {
	var decoded struct {
		Items []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(list, &decoded) != nil || len(decoded.Items) != count {
		return make([]json.RawMessage, count)
	}
	return decoded.Items
}

// unquotedMetadata finds the labels and annotations, such as team: yes, for which kubectl would refuse the object.
func unquotedMetadata(t *text, object *yaml.Node, encoded []byte) Faults {
	var decoded struct {
		Metadata struct{ Labels, Annotations map[string]json.RawMessage }
	}
	_ = json.Unmarshal(encoded, &decoded) // What has another shape is left empty.
	var faults Faults
	for section, values := range map[string]map[string]json.RawMessage{"labels": decoded.Metadata.Labels, "annotations": decoded.Metadata.Annotations} {
		for key, value := range values {
			// Our own label has a message of its own.
			if node := yamltext.Child(
				object,
				"metadata",
				section,
				key,
			); node != nil && key != SourceLabel &&
				json.Unmarshal(value, new(string)) != nil {
				faults = append(
					faults,
					Fault{
						Position: t.at(node),
						Field:    keyed("metadata."+section, key),
						Message:  "kubectl does not read the value as text; put it in quotes",
					},
				)
			}
		}
	}
	faults.Sort()
	return faults
}
