package files

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/podtailor/podtailor/internal/store"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Located is an object and where its manifest begins.
type Located[T any] struct {
	Object   *T
	Position profiles.Position
}

// OfKind decodes the manifests of one kind. It must not be used for Secrets: its errors can quote a value.
func OfKind[T any](manifests []profiles.Manifest, kind string) ([]Located[T], profiles.Faults) {
	var objects []Located[T]
	var faults profiles.Faults
	for _, manifest := range manifests {
		if manifest.Kind != kind {
			continue
		}
		object := new(T)
		if err := kubejson.Unmarshal(manifest.JSON, object); err != nil {
			faults = append(faults, profiles.Fault{Position: manifest.Position, Message: fmt.Sprintf("is not a valid %s: %s", kind, Explain(err))})
			continue
		}
		objects = append(objects, Located[T]{object, manifest.Position})
	}
	return objects, faults
}

var wrongType = regexp.MustCompile(`cannot unmarshal (\w+) into Go struct field \w*\.(\S+) of type (\S+)`)

// Explain rewords the decoder's commonest error, an unquoted true or 1, for someone who wrote YAML.
func Explain(err error) string {
	match := wrongType.FindStringSubmatch(err.Error())
	if match == nil || match[3] != "string" {
		return err.Error()
	}
	return fmt.Sprintf("%s holds a %s where text is needed; put the value in quotes", match[2], match[1])
}

// Globals returns the names of the global secrets among the manifests, with empty
// values, or nil if there are none: they are usually kept out of git.
func (s *Set) Globals() store.Globals {
	var globals store.Globals
	for _, manifest := range s.Manifests {
		var secret struct {
			Metadata   struct{ Labels map[string]string } `json:"metadata"`
			Data       map[string]json.RawMessage         `json:"data"`
			StringData map[string]json.RawMessage         `json:"stringData"`
		}
		if manifest.Kind != profiles.KindSecret || json.Unmarshal(manifest.JSON, &secret) != nil || secret.Metadata.Labels[profiles.GlobalSecretsLabel] != "true" {
			continue
		}
		if globals == nil {
			globals = store.Globals{}
		}
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(secret.Data)), maps.Keys(secret.StringData)) {
			globals[name] = nil
		}
	}
	return globals
}
