package yamltext

import (
	"encoding/json"
	"regexp"

	kubeyaml "sigs.k8s.io/yaml"
)

// Converter turns a file's Kubernetes objects into JSON with kubectl's own library. That reads
// YAML 1.1, where an unquoted no is false, so it is given each document's text and not our nodes.
type Converter struct {
	// rest is the text from the start of the line with this number.
	rest []byte
	line int
}

// Converter returns one for the text's documents.
func (t *Text) Converter() *Converter { return &Converter{t.Data, 1} }

// lineBreak matches all that the YAML parser counts as one.
var lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// ToJSON takes the documents in their order. It returns nil for one that kubectl cannot read.
func (c *Converter) ToJSON(d Document) []byte {
	for ; c.line < d.Line; c.line++ {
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
