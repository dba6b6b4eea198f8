package profiles

import (
	"encoding"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// decoder fills one Profile from YAML nodes. The YAML library's own decoding
// gives no field paths, and quotes values in its errors.
type decoder struct {
	*written
}

// value decodes the node into the field at the path, by the field's Go type.
func (d decoder) value(path string, node *yaml.Node, into reflect.Value) {
	node = yamltext.Resolve(node)
	d.nodes[path] = node
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		d.fail(path, "starts with !, which YAML reads as a tag; put the value in quotes")
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *Ignored:
		*target = Ignored(!yamltext.IsNull(node) && (node.Kind == yaml.ScalarNode || len(node.Content) > 0))
		return
	case *Secret:
		if node.Kind == yaml.MappingNode && !isTemplate(node) {
			d.fields(path, node, into)
		} else {
			d.text(path, node, target)
		}
		return
	case *Names:
		if node.Kind == yaml.ScalarNode && !yamltext.IsNull(node) && node.Value != "" {
			*target = Names{node.Value}
			d.nodes[indexed(path, 0)] = node
			return
		}
	case encoding.TextUnmarshaler:
		d.text(path, node, target)
		return
	}
	// As in gocdnext, an empty string leaves a field of any type unset.
	if yamltext.IsNull(node) || node.Kind == yaml.ScalarNode && node.Value == "" {
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.value(path, node, into.Elem())
	case reflect.Struct:
		d.fields(path, node, into)
	case reflect.Map:
		d.entries(path, node, into)
	case reflect.Slice:
		d.items(path, node, into)
	default:
		d.scalar(path, node, into)
	}
}

// isTemplate recognises {{secret:A}}, which YAML reads as a mapping whose key is a mapping.
func isTemplate(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Kind == yaml.MappingNode
}

// expect reports whether the node is of the kind, and records a fault if it is not.
func (d decoder) expect(path string, node *yaml.Node, kind yaml.Kind) bool {
	switch {
	case isTemplate(node):
		d.fail(path, yamltext.QuoteTemplate)
	case node.Kind == kind:
		return true
	case path == "":
		d.fail(path, "a profile must be a mapping with a name, such as name: default")
	case kind == yaml.MappingNode:
		d.fail(path, "must be a mapping, written key: value")
	case kind == yaml.SequenceNode:
		d.fail(path, "must be a list, with - before each item")
	default:
		d.fail(path, "must be a single value; put it in quotes if it is text")
	}
	return false
}

// text decodes a value of a type that parses itself, such as a Quantity.
func (d decoder) text(path string, node *yaml.Node, into encoding.TextUnmarshaler) {
	if !d.expect(path, node, yaml.ScalarNode) {
		return
	}
	typed := node.Value
	if yamltext.IsNull(node) {
		typed = ""
	}
	if err := into.UnmarshalText([]byte(typed)); err != nil {
		d.failValue(path, err.Error())
	}
}

// scalar decodes a string, boolean or integer. A string keeps the text as typed, so 010 and yes are not reinterpreted.
func (d decoder) scalar(path string, node *yaml.Node, into reflect.Value) {
	if !d.expect(path, node, yaml.ScalarNode) {
		return
	}
	switch into.Kind() {
	case reflect.String:
		into.SetString(node.Value)
	case reflect.Bool:
		switch strings.ToLower(node.Value) {
		case "true", "yes", "on":
			into.SetBool(true)
		case "false", "no", "off":
			if !strings.Contains(path, "[") {
				d.off = append(d.off, path)
			}
		default:
			d.failValue(path, "must be true or false")
		}
	default:
		number, err := strconv.ParseInt(node.Value, 10, into.Type().Bits())
		if err != nil {
			d.failValue(path, "must be a whole number")
		}
		into.SetInt(number)
	}
}

// items decodes a list.
func (d decoder) items(path string, node *yaml.Node, into reflect.Value) {
	if !d.expect(path, node, yaml.SequenceNode) {
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if d.isHopeless() {
			return
		}
		d.value(indexed(path, i), item, into.Index(i))
	}
}

// entries decodes a map.
func (d decoder) entries(path string, node *yaml.Node, into reflect.Value) {
	if !d.expect(path, node, yaml.MappingNode) {
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, m := range yamltext.Members(node) {
		if d.isPrivate(path) && mayBePartOfValue(path, node, m) {
			d.failAt(
				m.Key,
				path,
				"has an entry that is not NAME: value (not shown, as it may hold a secret); check its quotes and the space after its colon",
			)
			continue
		}
		at := keyed(path, m.Key.Value)
		if m.Repeats != nil {
			d.failRepeated(at, m)
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.value(at, m.Value, value)
		d.keys[at] = m.Key
		into.SetMapIndex(reflect.ValueOf(m.Key.Value), value)
	}
}

// fields decodes a struct.
func (d decoder) fields(path string, node *yaml.Node, into reflect.Value) {
	if !d.expect(path, node, yaml.MappingNode) {
		return
	}
	known := fieldsOf(into.Type())
	for _, m := range yamltext.Members(node) {
		field, found := known.byName[m.Key.Value]
		if !found || isDerived(field) {
			d.unknownField(path, m.Key, known)
			continue
		}
		at := dotted(path, m.Key.Value)
		if m.Repeats != nil {
			d.failRepeated(at, m)
			continue
		}
		d.value(at, m.Value, into.FieldByIndex(field.Index))
		d.keys[at] = m.Key
		d.warnOfReplacedMap(at, m)
		if at == "extends" && m.Value.Kind == yaml.ScalarNode && (yamltext.IsNull(m.Value) || m.Value.Value == "") {
			d.warn(at, "is empty, so the profile inherits nothing; name a parent, or leave it out")
		}
	}
}
