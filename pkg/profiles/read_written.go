package profiles

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// written is a profile as it was parsed: its values, where each stands, and what could not be read.
// It alone decides whether a fault may quote a value.
type written struct {
	profile *Profile
	source  *text
	// nodes and keys hold each field's value and key, by field path.
	nodes, keys map[string]*yaml.Node
	failed      map[string]bool
	faults      Faults
	// off lists the fields that are written as false, which a Profile value cannot tell from those left out.
	off []string
	// mayBeGuarded is set if a misspelt key may have been meant to guard the profile.
	mayBeGuarded bool
}

func newWritten(source *text, root *yaml.Node) *written {
	return &written{
		profile: &Profile{}, source: source,
		nodes: map[string]*yaml.Node{"": root}, keys: map[string]*yaml.Node{}, failed: map[string]bool{},
	}
}

// isHopeless reports whether the profile has more errors than are shown, so that finding others is wasted work.
func (w *written) isHopeless() bool { return len(w.failed) > maxFaults }

// check runs the checks on the parsed values, and places each finding in the text.
func (w *written) check() *Entry {
	if w.nodes[""].Kind == yaml.MappingNode && !w.isHopeless() {
		for _, f := range findingsOf(w.profile, CheckOptions{InSecret: w.source.secret}, maps.Clone(w.failed)) {
			w.place(f)
		}
	}
	w.failClosed()
	entry := &Entry{
		Position:       w.source.at(w.nodes[""]),
		Faults:         w.faults,
		values:         w.profile,
		places:         w.places(),
		off:            w.off,
		inSecret:       w.source.secret,
		mayBeGuarded:   w.mayBeGuarded,
		hasInvalidText: len(w.failed) > 0,
	}
	if CheckName(w.profile.Name) == nil && !w.failed["name"] {
		entry.Name = w.profile.Name
	}
	for i := range entry.Faults {
		entry.Faults[i].Profile = entry.Name
	}
	entry.Faults.Sort()
	if len(w.failed) == 0 && !entry.isHeir() {
		entry.Profile = w.profile
	}
	return entry
}

// place turns a finding into a fault at the field's key or value.
func (w *written) place(f finding) {
	switch {
	case w.failed[f.field]:
	case f.warning:
		at := cmp.Or(w.keys[f.field], w.nodeOf(f.field))
		w.note(Fault{
			Position:     w.source.at(at),
			Field:        f.field,
			Message:      f.message,
			Warning:      true,
			isAboutOrder: f.isAboutOrder,
		})
	case f.about == aboutKey:
		w.failAt(w.keys[f.field], f.field, f.message)
	case !w.followsFromParent(f.field):
		w.failAt(w.nodeOf(f.field), f.field, f.text(w.nameValue(f.field)))
	}
}

func (w *written) fail(path, message string) { w.place(finding{field: path, message: message}) }

func (w *written) warn(path, message string) {
	w.place(finding{field: path, message: message, warning: true})
}

func (w *written) failValue(path, message string) {
	w.place(finding{field: path, message: message, about: aboutValue})
}

func (w *written) failAt(node *yaml.Node, path, message string) {
	w.note(Fault{Position: w.source.at(node), Field: path, Message: message})
	w.failed[path] = true
}

// note records a fault. Past the limit on faults it keeps only a profile's first error, because that is what the
// profile's pods are told.
func (w *written) note(fault Fault) {
	w.source.budget.faults++
	if w.source.budget.faults <= maxFaults+1 || !fault.Warning && len(w.failed) == 0 {
		w.faults = append(w.faults, fault)
	}
}

// nodeOf returns the field's node or, for a field left out, its nearest parent's.
func (w *written) nodeOf(path string) *yaml.Node {
	for w.nodes[path] == nil {
		path = parentOf(path)
	}
	return w.nodes[path]
}

func parentOf(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// followsFromParent reports whether the field is missing only because an enclosing field has a fault.
func (w *written) followsFromParent(path string) bool {
	for ; path != "" && w.nodes[path] == nil; path = parentOf(path) {
		if w.failed[parentOf(path)] && parentOf(path) != "" {
			return true
		}
	}
	return false
}

// isPrivate reports whether the text at the path may be a secret, and so must not be quoted.
func (w *written) isPrivate(path string) bool {
	return w.source.secret || strings.HasPrefix(path, "secrets")
}

// nameValue returns how a message names the field's value: in quotes, unless it is long or may be a secret.
func (w *written) nameValue(path string) string {
	const longest = 80
	node := w.nodes[path]
	if node == nil || node.Kind != yaml.ScalarNode || w.isPrivate(path) || len(node.Value) > longest {
		return unquotedValue
	}
	return strconv.Quote(node.Value)
}
