package profiles

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// places holds where each of a profile's values is written, sorted by path. It is all that is kept of the text.
type places []place

type place struct {
	path         string
	line, column int32
}

// places collects the position of each field, list item and map entry. What lies inside an item or entry is left out.
func (w *written) places() places {
	all := make(places, 0, len(w.nodes))
	for path, node := range w.nodes {
		end := strings.IndexByte(path, ']')
		isInsideItem := end >= 0 && end < len(path)-1
		if path == "" || isInsideItem {
			continue
		}
		if key := w.keys[path]; key != nil && node.Kind != yaml.ScalarNode {
			node = key
		}
		at := w.source.at(node)
		all = append(all, place{path, int32(at.Line), int32(at.Column)})
	}
	slices.SortFunc(all, func(a, b place) int { return strings.Compare(a.path, b.path) })
	return slices.Clone(all)
}

// positionOf returns where the field stands in the profile's own text. For a field that is not there, it returns the
// position of the nearest enclosing one.
func (e *Entry) positionOf(path string) Position {
	byPath := func(p place, path string) int { return strings.Compare(p.path, path) }
	for ; path != ""; path = parentOf(path) {
		if i, found := slices.BinarySearchFunc(e.places, path, byPath); found {
			return Position{e.Position.File, int(e.places[i].line), int(e.places[i].column)}
		}
	}
	return e.Position
}

// Origin is where a value is written.
type Origin struct {
	Profile string `json:"profile"`
	Position
}

// Origins says which profile wrote the value at a path such as max_mem, env[A] or mounts[0]: this one, or an ancestor.
// A whole list or map can have several, the nearest first. A field that is unset has none.
func (e *Entry) Origins(path string) []Origin {
	var origins []Origin
	for _, found := range e.trace(path) {
		origins = append(origins, found.origin())
	}
	return origins
}

// InheritedFrom names the ancestors among the value's Origins.
func (e *Entry) InheritedFrom(path string) (names []string) {
	if e.lineage == nil {
		return nil
	}
	for _, found := range e.trace(path) {
		if found.Entry != e {
			names = append(names, found.Name)
		}
	}
	return names
}

// writer is a profile that gives a value, and the value's path there.
type writer struct {
	*Entry
	path string
}

func (w writer) origin() Origin { return Origin{w.Name, w.positionOf(w.path)} }

// trace returns the profiles that wrote the value at the path, nearest first. It searches this one and its ancestors.
func (e *Entry) trace(path string) (writers []writer) {
	if e.values == nil {
		return nil
	}
	find, isShared := finderOf(e.values, path)
	seen := map[*Entry]bool{}
	// visit collects the writers among a profile and its ancestors, and reports whether the profile has the value.
	var visit func(*Entry) bool
	visit = func(next *Entry) bool {
		if next == nil || next.values == nil || seen[next] || find(next.values) == "" {
			return false
		}
		seen[next] = true
		if own := find(next.own()); own != "" {
			writers = append(writers, writer{next, own})
			if !isShared || slices.Contains(next.own().Without, path) {
				return true
			}
		}
		if next.lineage != nil {
			for _, parent := range slices.Backward(next.lineage.parents) {
				hasValue := visit(parent)
				if hasValue && !isShared {
					break
				}
			}
		}
		return true
	}
	visit(e)
	return writers
}

// finderOf returns a function that looks for the resolved profile's value in another profile. That function returns the
// path there, which for a list item may have another index, or "". isShared is set for a whole list or map, to which
// each ancestor may add.
func finderOf(resolved *Profile, path string) (find func(*Profile) string, isShared bool) {
	field, rest, hasKey := strings.Cut(path, "[")
	key, _, _ := strings.Cut(rest, "]")
	whole := resolved.at(field)
	index, notIndex := strconv.Atoi(key)
	find = func(p *Profile) string {
		switch value := p.at(field); {
		case !value.IsValid() || isUnset(value):
		case !hasKey:
			return field
		case value.Kind() == reflect.Map && value.MapIndex(reflect.ValueOf(key)).IsValid():
			return field + "[" + key + "]"
		case value.Kind() == reflect.Slice && notIndex == nil && index >= 0 && index < whole.Len():
			for i := range value.Len() {
				if reflect.DeepEqual(value.Index(i).Interface(), whole.Index(index).Interface()) {
					return indexed(field, i)
				}
			}
		}
		return ""
	}
	isShared = whole.IsValid() && !hasKey && addsUp(whole.Type())
	return find, isShared
}
