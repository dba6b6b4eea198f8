package profiles

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// These find and word the mistakes that people make in a mapping's keys, as the decoder meets them.

// unknownField records a fault for a key that names no field, and suggests the field that may be meant.
func (d decoder) unknownField(path string, key *yaml.Node, known *fieldSet) {
	message := "unknown field"
	near := ""
	if d.source.budget.faults < maxFaults { // nearest is slow, so it is skipped for a fault that will not be shown.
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

func (d decoder) failRepeated(path string, m yamltext.Member) {
	message := fmt.Sprintf("the key is repeated (first on line %d); keep one", d.source.at(m.Repeats).Line)
	d.failAt(m.Key, path, message)
}

var plainKey = regexp.MustCompile(`^[\w./-]{1,317}$`)

// mayBePartOfValue reports whether a map's key may really be a piece of a value, as after a missing space or a stray
// comma.
func mayBePartOfValue(path string, mapping *yaml.Node, m yamltext.Member) bool {
	if !plainKey.MatchString(m.Key.Value) {
		return true
	}
	return yamltext.IsNull(m.Value) && (path == "secrets" || mapping.Style&yaml.FlowStyle != 0)
}

// warnOfReplacedMap warns where a map replaces one that the merge key << brings in, and so loses some of its keys. The
// author may expect << to merge at every depth. An empty map is taken to replace on purpose.
func (d decoder) warnOfReplacedMap(path string, m yamltext.Member) {
	for _, replaced := range m.Replaces {
		if lost := firstLost(replaced.Value, m.Value); lost != nil {
			d.warn(path, fmt.Sprintf(
				"replaces the whole map that the merge key << brings from line %d, so the key on line %d is lost; use extends, which merges by key, or repeat << inside this map",
				d.source.at(replaced.Key).Line,
				d.source.at(lost).Line,
			))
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
		}
		if lost := firstLost(other.Value, kept[other.Key.Value]); lost != nil {
			return lost
		}
	}
	return nil
}
