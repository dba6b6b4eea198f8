package profiles

import (
	"errors"
	"reflect"
	"slices"
	"strings"
)

// checkInheritance checks the form of extends and without. Whether the parents exist is known only in a catalogue.
func (c *checker) checkInheritance(p *Profile) {
	named := map[string]bool{}
	for i, name := range p.Extends {
		switch at := indexed("extends", i); {
		case CheckName(name) != nil:
			c.failValue(at, "is not a profile name; write one name, or a list such as [base, arm]")
		case name == p.Name:
			c.fail(at, "is the profile itself, which makes a cycle")
		case named[name]:
			c.failValue(at, "is given twice; keep one")
		}
		named[name] = true
	}
	for i, text := range p.Without {
		if _, err := parseTarget(text); err != nil {
			c.failValue(indexed("without", i), err.Error())
		}
	}
	if len(p.Without) > 0 && len(p.Extends) == 0 && !c.failed["extends"] {
		c.warn("without", "has no effect, since the profile extends no other")
	}
}

// target is what an item of without drops: a field, or one key of it.
type target struct{ field, key string }

// parseTarget reads an item of without, such as tolerations, env.A or env[A]. Its errors do not repeat the text.
func parseTarget(text string) (t target, err error) {
	for group := reflect.TypeFor[Profile](); ; {
		end := strings.IndexAny(text+".", ".[")
		name, rest, known := text[:end], text[end:], fieldsOf(group)
		field, found := known.byName[name]
		t.field = dotted(t.field, name)
		switch {
		case !found || isDerived(field):
			if near := known.nearest(name); near != "" {
				return t, errors.New("is not a field; did you mean " + near + "?")
			}
			return t, errors.New(
				"is not a field; write one such as tolerations, or a map's key such as env.HTTPS_PROXY",
			)
		case t.field == "allowed_namespaces" || t.field == "allowed_jobs":
			return t, errors.New("cannot be dropped, since a profile may only narrow the access that it inherits")
		case slices.Contains([]string{"name", "description", "deprecated", "abstract", "extends", "without"}, t.field):
			return t, errors.New("is never inherited")
		case rest == "":
			return t, nil
		case isGroup(field.Type) && rest[0] == '.':
			group, text = field.Type, rest[1:]
		case field.Type.Kind() != reflect.Map:
			return t, errors.New(
				"names a part of " + t.field + ", which can only be dropped whole; drop it, and write what you keep",
			)
		default:
			t.key = rest[1:]
			if rest[0] == '[' {
				t.key = strings.TrimSuffix(t.key, "]")
			}
			if t.key == "" {
				return t, errors.New("has no key after " + t.field)
			}
			return t, nil
		}
	}
}

// drop removes the items of without from what a profile inherits. It returns the indexes of the items that matched
// nothing.
func (m *merger) drop(inherited *Profile, without []string) (idle []int) {
	copied := map[string]bool{}
	for i, text := range without {
		t, err := parseTarget(text)
		if err != nil {
			continue // The profile has that fault already.
		}
		switch value, key := inherited.at(t.field), reflect.ValueOf(t.key); {
		case isUnset(value) || t.key != "" && !value.MapIndex(key).IsValid():
			idle = append(idle, i)
		case t.key == "":
			value.SetZero()
		default:
			if !copied[t.field] {
				// The map may be shared with a parent, so it is copied before the first change.
				copied[t.field] = true
				value.Set(m.mergeMaps(t.field, []reflect.Value{value}))
			}
			value.SetMapIndex(key, reflect.Value{})
			if value.Len() == 0 {
				value.SetZero()
			}
		}
	}
	return idle
}
