package profiles

import (
	"encoding/json"
	"regexp"

	"go.yaml.in/yaml/v4"
	kubeyaml "sigs.k8s.io/yaml"
)

// converter turns a file's Kubernetes objects into JSON with kubectl's own library. That reads
// YAML 1.1, where an unquoted no is false, so it is given each document's text and not our nodes.
type converter struct {
	// rest is the text from the start of the line with this number.
	rest []byte
	line int
}

func newConverter(data []byte) *converter { return &converter{data, 1} }

// lineBreak matches all that the YAML parser counts as one.
var lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// toJSON takes the documents in their order. It returns nil for one that kubectl cannot read.
func (c *converter) toJSON(d document) []byte {
	for ; c.line < d.line; c.line++ {
		if at := lineBreak.FindIndex(c.rest); at != nil {
			c.rest = c.rest[at[1]:]
		}
	}
	if json.Valid(c.rest) {
		return c.rest
	}
	// It reads only the first document. Its error is dropped, since that can quote a Secret.
	encoded, _ := kubeyaml.YAMLToJSON(c.rest)
	return encoded
}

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
			if node := child(object, "metadata", section, key); node != nil && key != SourceLabel && json.Unmarshal(value, new(string)) != nil {
				faults = append(faults, Fault{Position: t.at(node), Field: keyed("metadata."+section, key), Message: "kubectl does not read the value as text; put it in quotes"})
			}
		}
	}
	faults.Sort()
	return faults
}
