package profiles

import (
	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// text is a file, or a key of a ConfigMap or Secret, that may hold profiles.
type text struct {
	*yamltext.Text
	// secret is set if any part of the text may be a secret's value, so that no fault may quote it.
	secret bool
	budget *budget
	// locateKey is set for a manifest that a tool such as kustomize has built. It traces one of the object's data keys
	// back to the input file that it came from.
	locateKey func(dataKey) yamltext.Locator
}

func newText(file string, given []byte, secret bool, shared *budget) *text {
	return &text{Text: yamltext.New(file, given, &shared.Budget), secret: secret, budget: shared}
}

func (t *text) at(node *yaml.Node) Position { return Position(t.At(node)) }

// documents returns the documents up to the first fault.
func (t *text) documents() ([]yamltext.Document, *Fault) {
	documents, fault := t.Documents()
	if fault == nil {
		return documents, nil
	}
	return documents, &Fault{Position: Position(fault.Position), Message: fault.Message}
}
