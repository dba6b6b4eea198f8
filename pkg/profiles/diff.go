package profiles

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"unicode"
)

// Difference is one field that differs between two profiles. Old or New is nil
// where the field is unset. A secret's value shows as "(hidden)".
type Difference struct {
	Field string  `json:"field"`
	Old   *string `json:"old,omitempty"`
	New   *string `json:"new,omitempty"`
}

// Diff compares two profiles, either of which may be nil, field by field.
func Diff(before, after *Profile) []Difference {
	old, now := before.Values(), after.Values()
	changedSecrets := map[string]bool{}
	if before != nil && after != nil {
		for name, secret := range before.Secrets {
			changedSecrets[keyed("secrets", name)] = !secret.equal(after.Secrets[name])
		}
	}
	either := maps.Clone(old)
	maps.Copy(either, now)

	var differences []Difference
	for _, field := range sortedKeys(either) {
		difference := Difference{Field: field}
		if value, set := old[field]; set {
			difference.Old = &value
		}
		if value, set := now[field]; set {
			difference.New = &value
		}
		if difference.Old == nil || difference.New == nil || old[field] != now[field] || changedSecrets[field] {
			differences = append(differences, difference)
		}
	}
	return differences
}

// Values returns the text of each field that is set, by field path. A list is one value, in JSON.
func (p *Profile) Values() map[string]string {
	values := map[string]string{}
	if p != nil {
		flatten("", reflect.ValueOf(*p), values)
	}
	return values
}

func flatten(path string, value reflect.Value, into map[string]string) {
	if marshaler, ok := value.Interface().(encoding.TextMarshaler); ok {
		text, _ := marshaler.MarshalText() // None of ours fails.
		into[path] = string(text)
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for name, field := range fieldsOf(value.Type()).byName {
			if inner := value.FieldByIndex(field.Index); !inner.IsZero() {
				flatten(dotted(path, name), inner, into)
			}
		}
	case reflect.Map:
		for key, inner := range value.Seq2() {
			flatten(keyed(path, key.String()), inner, into)
		}
	case reflect.String:
		into[path] = value.String()
	default:
		if encoded, _ := json.Marshal(value.Interface()); string(encoded) != "[]" {
			into[path] = string(encoded)
		}
	}
}

// String returns, for example, "max_mem: 8Gi -> 16Gi".
func (d Difference) String() string {
	show := func(value *string) string {
		switch {
		case value == nil:
			return "(unset)"
		case *value == "" || strings.ContainsFunc(*value, func(r rune) bool { return !unicode.IsPrint(r) }):
			return strconv.Quote(*value)
		}
		return *value
	}
	return d.Field + ": " + show(d.Old) + " -> " + show(d.New)
}
