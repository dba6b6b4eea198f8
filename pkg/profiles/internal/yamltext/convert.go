package yamltext

import (
	"encoding/json"
	"regexp"

	kubeyaml "sigs.k8s.io/yaml"
)

// Converter turns a file's Kubernetes objects into JSON with kubectl's own library. That reads
// YAML 1.1, where an unquoted no is false, so it is given each document's text and not our nodes.
type Converter struct {
	// rest is the text that has yet to be passed, and line the number of its first line.
	rest []byte
	line int
}

// Converter returns a Converter for the text's documents.
func (t *Text) Converter() *Converter { return &Converter{t.Data, 1} }

// lineBreak matches everything that the YAML parser counts as a line break.
var lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// ToJSON returns a document as JSON, or nil if kubectl cannot read it. Documents must be given in the order of the
// text.
func (c *Converter) ToJSON(d Document) []byte {
	for ; c.line < d.Line; c.line++ {
		if at := lineBreak.FindIndex(c.rest); at != nil {
			c.rest = c.rest[at[1]:]
		}
	}
	if json.Valid(c.rest) {
		return c.rest
	}
	// YAMLToJSON reads only the first document. Its error is dropped, since that can quote a Secret.
	encoded, _ := kubeyaml.YAMLToJSON(c.rest)
	return encoded
}
