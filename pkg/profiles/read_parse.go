package profiles

import (
	"reflect"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// parseProfile decodes one profile. It finds the faults of form, such as an unknown field, and leaves the rest to
// check.
func parseProfile(t *text, node *yaml.Node) *written {
	w := newWritten(t, yamltext.Resolve(node))
	decoder{w}.fields("", w.nodes[""], reflect.ValueOf(w.profile).Elem())
	// Only the text can tell a key with no value from a field that was left out.
	if field := "allowed_namespaces"; w.profile.AllowedNamespaces == nil && w.keys[field] != nil {
		w.warn(field, "has no value, so every namespace may use the profile; name one, or leave the field out")
	}
	w.findBareKeys()
	return w
}

// findBareKeys reports each guard that has a key but no list, as when its last item is commented out. Such a key reads
// as left out, and so would silently allow everything.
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
				w.warn(field, "has no value, so it allows anything; write [] to allow nothing")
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
