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
			set.names = append(set.names, name)
			set.byName[name] = field
		}
	}
	fieldSets.Store(structType, set)
	return set
}

// Kubernetes' spellings, which people carry over, differ from ours in these ways.
var (
	separators = strings.NewReplacer("_", "", "-", "", " ", "")
	synonyms   = strings.NewReplacer("memory", "mem", "classname", "class", "mountpath", "path", "ephemeralstorage", "ephemeral")
)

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
