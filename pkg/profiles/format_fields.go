package profiles

import (
	"reflect"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

// fieldSet is a struct's fields under the names that users type.
type fieldSet struct {
	names  []string
	byName map[string]reflect.StructField
}

var fieldSets sync.Map

func fieldsOf(structType reflect.Type) *fieldSet {
	if cached, found := fieldSets.Load(structType); found {
		return cached.(*fieldSet)
	}
	set := &fieldSet{byName: map[string]reflect.StructField{}}
	for _, field := range reflect.VisibleFields(structType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			set.byName[name] = field
			if !isDerived(field) {
				set.names = append(set.names, name)
			}
		}
	}
	fieldSets.Store(structType, set)
	return set
}

func isDerived(field reflect.StructField) bool { return field.Tag.Get("derived") != "" }

// isGroup reports whether the type holds fields of its own, as containers and allow do.
func isGroup(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[Quantity]()
}

// at returns the field with a path such as containers.job.env, or the zero Value if there is none.
func (p *Profile) at(path string) reflect.Value {
	value := reflect.ValueOf(p).Elem()
	for name := range strings.SplitSeq(path, ".") {
		if !isGroup(value.Type()) {
			return reflect.Value{}
		}
		field, found := fieldsOf(value.Type()).byName[name]
		if !found {
			return reflect.Value{}
		}
		value = value.FieldByIndex(field.Index)
	}
	return value
}

// isUnset reports whether a field says nothing. An empty list or map counts as unset, except for empty Globs, which
// mean that nothing is allowed.
func isUnset(value reflect.Value) bool {
	return value.IsZero() || addsUp(value.Type()) && value.Len() == 0
}

// addsUp reports whether an heir's value of this type is added to the inherited one, instead of replacing it.
func addsUp(t reflect.Type) bool {
	return t.Kind() == reflect.Map || t.Kind() == reflect.Slice && t != reflect.TypeFor[Globs]()
}

// These smooth over the ways in which Kubernetes' spellings, which people carry over, differ from ours.
var (
	separators = strings.NewReplacer("_", "", "-", "", " ", "")
	synonyms   = strings.NewReplacer(
		"memory", "mem",
		"classname", "class",
		"mountpath", "path",
		"ephemeralstorage", "ephemeral",
	)
)

// simplified returns a field's name in the form in which spellings are compared.
func simplified(name string) string {
	return synonyms.Replace(separators.Replace(strings.ToLower(name)))
}

// nearest returns the field that a misspelt name probably means, or "".
func (s *fieldSet) nearest(name string) string {
	const longestName = 64
	if len(name) > longestName {
		return ""
	}
	name = simplified(name)
	best, bestDistance := "", min(3, 1+len(name)/4)+1
	for _, candidate := range s.names {
		distance := levenshtein.ComputeDistance(name, simplified(candidate))
		if "default"+name == simplified(candidate) {
			distance = 1
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
