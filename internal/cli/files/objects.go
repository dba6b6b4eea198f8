package files

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Located is an object and where its manifest begins.
type Located[T any] struct {
	Object   *T
	Position profiles.Position
}

// ErrUnconvertible is the fault of a manifest that has no JSON.
var ErrUnconvertible = errors.New(
	"kubectl cannot turn this document into JSON; `kubectl create --dry-run=client` says why",
)

// OfKind decodes the manifests of one kind.
func OfKind[T any](manifests []profiles.Manifest, kind string) ([]Located[T], profiles.Faults) {
	var objects []Located[T]
	var faults profiles.Faults
	for _, manifest := range manifests {
		if manifest.Kind != kind {
			continue
		}
		object, err := review.Unmarshal[T](manifest.JSON)
		if manifest.JSON == nil {
			err = ErrUnconvertible
		}
		if err != nil {
			message := fmt.Sprintf("is not a valid %s: %s", kind, err)
			faults = append(faults, profiles.Fault{Position: manifest.Position, Message: message})
			continue
		}
		objects = append(objects, Located[T]{object, manifest.Position})
	}
	return objects, faults
}

// Globals returns the names of the global secrets among the manifests, with empty
// values, or nil if there are none: they are usually kept out of git.
func (s *Set) Globals() decide.Globals {
	var globals decide.Globals
	for _, manifest := range s.Manifests {
		var secret struct {
			Metadata   struct{ Labels map[string]string } `json:"metadata"`
			Data       map[string]json.RawMessage         `json:"data"`
			StringData map[string]json.RawMessage         `json:"stringData"`
		}
		if manifest.Kind != profiles.KindSecret {
			continue
		}
		err := json.Unmarshal(manifest.JSON, &secret)
		if err != nil || secret.Metadata.Labels[profiles.GlobalSecretsLabel] != "true" {
			continue
		}
		if globals == nil {
			globals = decide.Globals{}
		}
		for name := range secret.Data {
			globals[name] = nil
		}
		for name := range secret.StringData {
			globals[name] = nil
		}
	}
	return globals
}
