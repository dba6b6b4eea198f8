package profiles

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/utils/ptr"
)

// Difference is one field that differs between two profiles. Old or New is nil
// where the field is unset. A secret is shown by Secret.Describe.
type Difference struct {
	Field string  `json:"field"`
	Old   *string `json:"old,omitempty"`
	New   *string `json:"new,omitempty"`
}

// Diff compares two profiles, either of which may be nil, field by field.
func Diff(before, after *Profile) []Difference {
	differences := DiffValues(before.Values(), after.Values())
	if before == nil || after == nil {
		return differences
	}
	// A change in a secret's hidden text does not show in Values, but is a difference all the same.
	for name, old := range before.Secrets {
		now, kept := after.Secrets[name]
		if kept && !old.equal(now) && old.Describe() == now.Describe() {
			unseen := Difference{keyed("secrets", name), new(old.Describe()), new(now.Describe())}
			differences = append(differences, unseen)
		}
	}
	slices.SortFunc(differences, func(a, b Difference) int { return strings.Compare(a.Field, b.Field) })
	return differences
}

// DiffValues compares two maps of the kind that Values returns.
func DiffValues(before, after map[string]string) []Difference {
	either := map[string]string{}
	maps.Copy(either, before)
	maps.Copy(either, after)
	var differences []Difference
	for _, field := range sortedKeys(either) {
		difference := Difference{Field: field}
		if value, set := before[field]; set {
			difference.Old = &value
		}
		if value, set := after[field]; set {
			difference.New = &value
		}
		if !ptr.Equal(difference.Old, difference.New) {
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
	if secret, ok := reflect.TypeAssert[Secret](value); ok {
		into[path] = secret.Describe()
		return
	}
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
		encoded, _ := json.Marshal(value.Interface())
		// An empty list says nothing, unless it is a list of globs.
		if string(encoded) != "[]" || value.Type() == reflect.TypeFor[Globs]() {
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
