package profiles

import (
	"encoding"
	"fmt"
	"reflect"
	"regexp"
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

// parseProfile reads what one profile says. It finds the faults of form, and checks no value against another.
func parseProfile(t *text, node *yaml.Node) *written {
	w := newWritten(t, yamltext.Resolve(node))
	decoder{w}.fields("", w.nodes[""], reflect.ValueOf(w.profile).Elem())
	// A Profile value cannot tell this from a field that was left out.
	if field := "allowed_namespaces"; w.profile.AllowedNamespaces == nil && w.keys[field] != nil {
		w.place(
			finding{
				field:   field,
				warning: true,
				message: "has no value, so every namespace may use the profile; name one, or leave the field out",
			},
		)
	}
	w.findBareKeys()
	return w
}

// findBareKeys reports each guard whose list has gone, as when its last item is commented out. That would open what it closed.
func (w *written) findBareKeys() {
	isBare := func(field string, list Globs) bool { return list == nil && w.keys[field] != nil }
	if w.profile.AllowedJobs == nil && w.keys["allowed_jobs"] != nil {
		w.fail("allowed_jobs", noJobs)
	}
	for i, rule := range w.profile.AllowedJobs {
		for _, condition := range rule.keys() {
			if field := dotted(indexed("allowed_jobs", i), string(condition.fact)); isBare(field, condition.globs) {
				w.fail(field, noValues)
			}
		}
	}
	for path, allow := range map[string]*Allow{"allow": &w.profile.Allow, "trial.allow": &w.profile.Trial.Allow} {
		for _, list := range allow.lists() {
			if field := dotted(path, list.key); isBare(field, list.globs) {
				w.place(
					finding{
						field:   field,
						warning: true,
						message: "has no value, so it allows anything; write [] to allow nothing",
					},
				)
			}
		}
	}
}

// ParseField returns a profile with one field set from YAML or JSON, such as a list of tolerations.
// The faults are those of form. Profile.Check finds the rest.
func ParseField(field string, data []byte) (*Profile, Faults) {
	known, found := profileFields().byName[field]
	if !found {
		return nil, Faults{{Field: field, Message: "unknown field"}}
	}
	t := newText("", data, false, newBudget(maxObjectMarks))
	documents, fault := t.documents()
	switch {
	case fault != nil:
		return nil, Faults{*fault}
	case len(documents) != 1:
		return nil, Faults{{Field: field, Message: "needs exactly one value"}}
	}
	w := newWritten(t, documents[0].Root)
	decoder{w}.value(field, documents[0].Root, reflect.ValueOf(w.profile).Elem().FieldByIndex(known.Index))
	return w.profile, w.faults
}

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
			*target, d.nodes[indexed(path, 0)] = Names{node.Value}, node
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

// scalar keeps the typed text of a string, so 010 and yes are not reinterpreted.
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

var plainKey = regexp.MustCompile(`^[\w./-]{1,317}$`)

func (d decoder) entries(path string, node *yaml.Node, into reflect.Value) {
	if !d.expect(path, node, yaml.MappingNode) {
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, m := range yamltext.Members(node) {
		// A missing space or a stray comma turns part of a value into a key.
		if d.isPrivate(path) &&
			(!plainKey.MatchString(m.Key.Value) || yamltext.IsNull(m.Value) && (path == "secrets" || node.Style&yaml.FlowStyle != 0)) {
			d.failAt(
				m.Key,
				path,
				"has an entry that is not NAME: value (not shown, as it may hold a secret); check its quotes and the space after its colon",
			)
			continue
		}
		at := keyed(path, m.Key.Value)
		if d.isRepeated(at, m) {
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		d.value(at, m.Value, value)
		d.keys[at] = m.Key
		into.SetMapIndex(reflect.ValueOf(m.Key.Value), value)
	}
}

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
		if at := dotted(path, m.Key.Value); !d.isRepeated(at, m) {
			d.value(at, m.Value, into.FieldByIndex(field.Index))
			d.keys[at] = m.Key
			d.warnOfReplacedMap(at, m)
			if at == "extends" && m.Value.Kind == yaml.ScalarNode && (yamltext.IsNull(m.Value) || m.Value.Value == "") {
				d.place(
					finding{
						field:   at,
						warning: true,
						message: "is empty, so the profile inherits nothing; name a parent, or leave it out",
					},
				)
			}
		}
	}
}

// warnOfReplacedMap is for those who expect a merge key to merge at every depth. An empty map replaces on purpose.
func (d decoder) warnOfReplacedMap(path string, m yamltext.Member) {
	for _, replaced := range m.Replaces {
		if lost := firstLost(replaced.Value, m.Value); lost != nil {
			d.place(finding{field: path, warning: true, message: fmt.Sprintf(
				"replaces the whole map that the merge key << brings from line %d, so the key on line %d is lost; use extends, which merges by key, or repeat << inside this map",
				d.source.at(replaced.Key).Line,
				d.source.at(lost).Line,
			)})
			return
		}
	}
}

// firstLost returns a key, at any depth, that the replaced map has and its replacement lacks.
func firstLost(replaced, replacement *yaml.Node) *yaml.Node {
	if replacement.Kind != yaml.MappingNode || len(replacement.Content) == 0 || replaced == replacement {
		return nil
	}
	kept := map[string]*yaml.Node{}
	for _, own := range yamltext.Members(replacement) {
		kept[own.Key.Value] = own.Value
	}
	for _, other := range yamltext.Members(replaced) {
		if kept[other.Key.Value] == nil {
			return other.Key
		} else if lost := firstLost(other.Value, kept[other.Key.Value]); lost != nil {
			return lost
		}
	}
	return nil
}

func (d decoder) isRepeated(path string, m yamltext.Member) bool {
	if m.Repeats != nil {
		d.failAt(
			m.Key,
			path,
			fmt.Sprintf("the key is repeated (first on line %d); keep one", d.source.at(m.Repeats).Line),
		)
	}
	return m.Repeats != nil
}

func (d decoder) unknownField(path string, key *yaml.Node, known *fieldSet) {
	message := "unknown field"
	near := ""
	if d.source.budget.faults < maxFaults { // The search is slow.
		near = known.nearest(key.Value)
	}
	d.mayBeGuarded = d.mayBeGuarded || path == "" && (near == "allowed_jobs" || near == "extends")
	switch {
	case near != "":
		message += "; did you mean " + near + "?"
	case path == "":
		message += "; `podtailor schema` lists the fields"
	default:
		message += "; the fields here are " + strings.Join(known.names, ", ")
	}
	if d.isPrivate(path) && near == "" {
		d.failAt(key, path, message+" (its name is not shown, as it may hold a secret)")
		return
	}
	d.failAt(key, dotted(path, printable(key.Value)), message)
}
