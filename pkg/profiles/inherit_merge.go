package profiles

import (
	"cmp"
	"path"
	"reflect"
	"slices"
)

// merger lays profiles over one another. The result shares every list and map that only one of them has.
type merger struct {
	// copied counts the values that could not be shared.
	copied int
	// replaced lists the paths at which a later value replaced another.
	replaced []string
}

// merge lays the profiles over one another, weakest first. It leaves out the fields that are never inherited, and the
// access fields, which narrow combines.
func (m *merger) merge(layers ...*Profile) *Profile {
	values := make([]reflect.Value, len(layers))
	for i, layer := range layers {
		part := *layer
		part.Name, part.Description, part.Deprecated = "", "", ""
		part.Abstract, part.Extends, part.Without = false, nil, nil
		part.AllowedNamespaces, part.AllowedJobs, part.InheritedAccess = nil, nil, nil
		values[i] = reflect.ValueOf(&part).Elem()
	}
	merged := &Profile{}
	m.set("", reflect.ValueOf(merged).Elem(), values)
	return merged
}

// set merges the layers' values of the field at one path. The layers come weakest first, and none is unset.
func (m *merger) set(at string, into reflect.Value, layers []reflect.Value) {
	if len(layers) == 0 {
		return
	}
	last := layers[len(layers)-1]
	differs := func(layer reflect.Value) bool { return !isEqual(layer, last) }
	switch {
	case len(layers) > 1 && isGroup(into.Type()):
		var inner []reflect.Value
		for name, field := range fieldsOf(into.Type()).byName {
			inner = inner[:0]
			for _, layer := range layers {
				if value := layer.FieldByIndex(field.Index); !isUnset(value) {
					inner = append(inner, value)
				}
			}
			if len(inner) > 0 {
				m.set(dotted(at, name), into.FieldByIndex(field.Index), inner)
			}
		}
	case !slices.ContainsFunc(layers[:len(layers)-1], differs):
		into.Set(last)
	case into.Kind() == reflect.Map:
		into.Set(m.mergeMaps(at, layers))
	case addsUp(into.Type()):
		into.Set(m.mergeLists(layers))
	default:
		m.replaced = append(m.replaced, at)
		into.Set(last)
	}
}

func isEqual(a, b reflect.Value) bool { return reflect.DeepEqual(a.Interface(), b.Interface()) }

// mergeMaps returns a new map with the keys of all the layers. A later layer's value wins.
func (m *merger) mergeMaps(at string, layers []reflect.Value) reflect.Value {
	merged := reflect.MakeMapWithSize(layers[0].Type(), layers[0].Len())
	key, value := reflect.New(merged.Type().Key()).Elem(), reflect.New(merged.Type().Elem()).Elem()
	for i, layer := range layers {
		for entries := layer.MapRange(); entries.Next(); {
			key.SetIterKey(entries)
			value.SetIterValue(entries)
			if i > 0 {
				m.overlay(at, key, merged.MapIndex(key), value)
			}
			merged.SetMapIndex(key, value)
		}
	}
	m.copied += merged.Len()
	return merged
}

// overlay notes that a map's later value replaces an earlier one, if there is one and it differs. It also completes a
// reference to a Secret that gives only its name or only its key, from the earlier value.
func (m *merger) overlay(at string, key, earlier, later reflect.Value) {
	if !earlier.IsValid() || isEqual(earlier, later) {
		return
	}
	m.replaced = append(m.replaced, keyed(at, key.String()))
	if secret, isSecret := reflect.TypeAssert[*Secret](later.Addr()); isSecret && !secret.IsCopied() {
		inherited, _ := reflect.TypeAssert[Secret](earlier)
		secret.Name, secret.Key = cmp.Or(secret.Name, inherited.Name), cmp.Or(secret.Key, inherited.Key)
	}
}

// mergeLists joins the layers' lists, keeping each item once, where it first came. A mount replaces all those that
// earlier layers have at its path, and a cache those of its name.
func (m *merger) mergeLists(layers []reflect.Value) reflect.Value {
	type item struct {
		value           reflect.Value
		identity, place string
	}
	var items []item
	// These hold the last layer that has an item at each place, and of each identity.
	lastAt, lastOf := map[string]int{}, map[string]int{}
	for i, layer := range layers {
		for _, value := range layer.Seq2() {
			identity, place := identify(value)
			if _, seen := lastOf[identity]; !seen {
				items = append(items, item{value, identity, place})
			}
			lastAt[place], lastOf[identity] = i, i
		}
	}
	merged := reflect.MakeSlice(layers[0].Type(), 0, len(items))
	for _, it := range items {
		if lastOf[it.identity] == lastAt[it.place] {
			merged = reflect.Append(merged, it.value)
		}
	}
	m.copied += merged.Len()
	return merged
}

// identify returns two keys for a list item. Items with the same identity are duplicates, and an item replaces those of
// earlier layers that have the same place. The two differ only for a mount, whose place is its path, and for a cache,
// whose place is its name.
func identify(value reflect.Value) (identity, place string) {
	switch item := value.Interface().(type) {
	case Mount:
		return string(encoded(item)), path.Clean(item.Path)
	case Cache:
		return string(encoded(item)), item.Name
	case Toleration:
		item.Operator = cmp.Or(item.Operator, "Equal")
		identity = string(encoded(item))
	default:
		identity = string(encoded(item))
	}
	return identity, identity
}

// turnOff clears the booleans that a later layer sets to false, which merge cannot tell from ones left out. It returns
// the fields that end up explicitly false.
func turnOff(merged *Profile, layers []*Entry) (off []string) {
	for _, layer := range layers {
		isSetHere := func(field string) bool {
			return !layer.values.at(field).IsZero() || slices.Contains(layer.off, field)
		}
		off = slices.DeleteFunc(off, isSetHere)
		off = append(off, layer.off...)
	}
	off = slices.DeleteFunc(off, func(field string) bool { return field == "abstract" })
	for _, field := range off {
		merged.at(field).SetZero()
	}
	return off
}
