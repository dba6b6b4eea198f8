// Package schema generates the profile's JSON Schema from its Go types.
package schema

import (
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Profile returns the schema of one profile. It has no references, so it can be embedded in another.
func Profile() (*jsonschema.Schema, error) {
	// These types have a syntax of their own, which their Go types do not show.
	ownSyntax := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[profiles.Quantity](): {
			Type:    "string",
			Pattern: `^\s*(\+?(\d+\.?\d*|\.\d+)([mkMGTP]|[KMGTP]i|[eE][+-]?\d+)?)?\s*$`,
		},
		reflect.TypeFor[profiles.Duration]():    {Type: "string", Pattern: `^(\d+d)?([\d.]+(h|m|s|ms))*$`},
		reflect.TypeFor[profiles.Enforcement](): {Type: "string", Pattern: "^(deny|warn)?$"},
		reflect.TypeFor[profiles.Sizing]():      {Type: "string", Pattern: "^(auto|tight)?$"},
		reflect.TypeFor[profiles.PodSecurity](): {Type: "string", Pattern: "^(baseline|restricted)?$"},
		reflect.TypeFor[profiles.Ignored]():     {Types: []string{"object", "array", "string"}},
	}
	schema, err := jsonschema.For[profiles.Profile](&jsonschema.ForOptions{TypeSchemas: ownSyntax})
	if err != nil {
		return nil, err
	}
	// A secret's schema is derived from its fields, then widened to take text.
	secret := schema.Properties["secrets"].AdditionalProperties
	secret.Type = ""
	secret.Types = []string{"object", "string"}
	secret.Required = nil // A parent profile may give either the Secret's name or the key.

	// Users do not write this field: only a resolved profile has it.
	const inherited = "inherited_access"
	delete(schema.Properties, inherited)
	schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(name string) bool { return name == inherited })

	schema.Properties["extends"].Types = []string{"array", "string"}
	schema.Properties["engine"].Pattern = "^(kubernetes)?$"
	loosen(schema)
	schema.Types = []string{"object"}
	return schema, nil
}

// loosen widens a schema, and those inside it, to accept what the parser does: a bare number or boolean as text, and an
// empty field as unset.
func loosen(schema *jsonschema.Schema) {
	if schema == nil || schema.Not != nil {
		return
	}
	if schema.Type != "" {
		schema.Types = []string{schema.Type}
		schema.Type = ""
	}
	types := append(slices.Clone(schema.Types), "null")
	if slices.Contains(types, "string") {
		types = append(types, "number", "boolean")
	}
	slices.Sort(types)
	schema.Types = slices.Compact(types)
	loosen(schema.Items)
	loosen(schema.AdditionalProperties)
	for _, property := range schema.Properties {
		loosen(property)
	}
}

// File returns the schema of a file of profiles: one, a list, or a list under profiles or runnerProfiles.
func File() (*jsonschema.Schema, error) {
	profile, err := Profile()
	if err != nil {
		return nil, err
	}
	list := func() *jsonschema.Schema {
		return &jsonschema.Schema{
			Types: []string{"array", "null"},
			Items: &jsonschema.Schema{Ref: "#/definitions/profile"},
		}
	}
	under := func(key string) *jsonschema.Schema {
		return &jsonschema.Schema{
			Type:       "object",
			Required:   []string{key},
			Properties: map[string]*jsonschema.Schema{key: list()},
		}
	}
	return &jsonschema.Schema{
		Schema: "http://json-schema.org/draft-07/schema#",
		Title:  "podtailor runner profiles",
		AnyOf: []*jsonschema.Schema{
			{Ref: "#/definitions/profile"},
			list(),
			under("profiles"),
			under("runnerProfiles"),
		},
		Definitions: map[string]*jsonschema.Schema{"profile": profile},
	}, nil
}
