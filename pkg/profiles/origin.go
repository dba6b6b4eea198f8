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

// places leaves out what lies inside an item of a list or map.
func (w *written) places() places {
	all := make(places, 0, len(w.nodes))
	for path, node := range w.nodes {
		if end := strings.IndexByte(path, ']'); path == "" || end >= 0 && end < len(path)-1 {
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

// positionOf returns where the profile's own text has the field, or else what holds it.
func (e *Entry) positionOf(path string) Position {
	for ; path != ""; path = parentOf(path) {
		if i, found := slices.BinarySearchFunc(
			e.places,
			path,
			func(p place, path string) int { return strings.Compare(p.path, path) },
		); found {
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

func (e *Entry) trace(path string) (writers []writer) {
	if e.values == nil {
		return nil
	}
	find, isShared := finderOf(e.values, path)
	seen := map[*Entry]bool{}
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
				if visit(parent) && !isShared {
					break
				}
			}
		}
		return true
	}
	visit(e)
	return writers
}

// finderOf returns a function that gives the path at which another profile has the value, or "".
// isShared is set for a whole list or map, to which each ancestor may add.
func finderOf(resolved *Profile, path string) (find func(*Profile) string, isShared bool) {
	field, rest, hasKey := strings.Cut(path, "[")
	key, _, _ := strings.Cut(rest, "]")
	whole := resolved.at(field)
	index, notIndex := strconv.Atoi(key)
	return func(p *Profile) string {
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
	}, whole.IsValid() && !hasKey && addsUp(whole.Type())
}
