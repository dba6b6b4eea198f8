package edit

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/internal/usage/advice"
)

// draft is a document with edits. They change the file's own bytes, since encoding its YAML again would lose its
// layout.
type draft struct {
	*document
	splices []splice
	// additions holds the entries to add to each mapping, in the order in which the mappings were met.
	additions map[*yaml.Node]*entry
	extended  []located
}

// splice replaces the bytes from one index up to another.
type splice struct {
	from, to int
	text     string
}

// entry is a key to add, with its value or the entries beneath it.
type entry struct {
	key, value string
	beneath    []*entry
}

var (
	errEncoded = errors.New("the profile is quoted or base64 there, and cannot be edited in place")
	errShared  = errors.New("an alias elsewhere shares that value, and would change too")
)

// set gives a profile its own value, and moves the edit's position to the value that this replaces, if there is one.
func (d *draft) set(edit *advice.Edit) error {
	mapping, isFound := d.mappings[place{edit.At.Line, edit.At.Column}]
	if d.err != nil {
		return d.err
	} else if !isFound {
		return errEncoded
	}
	for path := strings.Split(edit.Path, "."); ; path = path[1:] {
		own := -1
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if mapping.Content[i].Value == path[0] {
				own = i + 1
			}
		}
		switch {
		case d.aliased[mapping.Node] || own >= 0 && d.aliased[mapping.Content[own]]:
			return errShared
		case own < 0:
			d.add(mapping, path, edit.New)
			return nil
		case len(path) == 1:
			at := mapping.child(own).place()
			edit.At.Line, edit.At.Column = at.line, at.column
			return d.replace(mapping.child(own), edit.New)
		case mapping.Content[own].Kind != yaml.MappingNode:
			return errors.New(path[0] + " is an alias or is empty there")
		}
		mapping = mapping.child(own)
	}
}

var (
	// quantityAt matches an alias, or a quantity with any anchor, tag and quote before it. Its groups are the anchor
	// and the tag together, and the quote.
	quantityAt = regexp.MustCompile(`^(?:\*[^\s,\]}]+|((?:[&!]\S+[ \t]+)*)(["']?)[+.\d][\w.+-]{0,40})`)
	// tag matches one such as !!float, which a new value may not fit.
	tag = regexp.MustCompile(`(^|[ \t]+)!\S+`)
	// jsonKey matches text that ends with a quoted key, as the text before a value in JSON does.
	jsonKey = regexp.MustCompile(`"\s*:\s*$`)
	// shortScalar matches a value that ends on its line.
	shortScalar = regexp.MustCompile(`^("[\w.+-]*"|'[\w.+-]*'|[\w.+-]+)[ \t]*(?:[,}#\r\n]|$)`)
)

// near returns the bytes from an index on, but few enough to search quickly.
func (d *document) near(start int) []byte { return d.text[start:min(start+300, len(d.text))] }

func (d *document) followsJSONKey(start int) bool {
	return jsonKey.Match(d.text[max(0, start-80):start])
}

// replace puts the value in place of a quantity or an alias.
func (d *draft) replace(node located, value string) error {
	start := d.offsetOf(node)
	found := quantityAt.FindSubmatch(d.near(start))
	if found == nil {
		return errEncoded
	}
	anchor, quote := strings.TrimLeft(tag.ReplaceAllString(string(found[1]), ""), " \t"), string(found[2])
	if quote == "" && d.followsJSONKey(start) {
		value = `"` + value + `"`
	}
	d.splices = append(d.splices, splice{start, start + len(found[0]), anchor + quote + value})
	return nil
}

func (d *draft) add(mapping located, path []string, value string) {
	if d.additions == nil {
		d.additions = map[*yaml.Node]*entry{}
	}
	if d.additions[mapping.Node] == nil {
		d.additions[mapping.Node] = &entry{}
		d.extended = append(d.extended, mapping)
	}
	at := d.additions[mapping.Node]
	for _, key := range path {
		i := slices.IndexFunc(at.beneath, func(e *entry) bool { return e.key == key })
		if i < 0 {
			i = len(at.beneath)
			at.beneath = append(at.beneath, &entry{key: key})
		}
		at = at.beneath[i]
	}
	at.value = value
}

// result returns the file with all its edits.
func (d *draft) result() []byte {
	lineEnd := "\n"
	if bytes.Contains(d.text, []byte("\r\n")) {
		lineEnd = "\r\n"
	}
	splices := slices.Clone(d.splices)
	for _, mapping := range d.extended {
		splices = append(splices, d.insertion(mapping, d.additions[mapping.Node], lineEnd))
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return a.from - b.from })
	var result []byte
	done := 0
	for _, s := range splices {
		result = append(append(result, d.text[done:max(done, s.from)]...), s.text...)
		done = max(done, s.to)
	}
	return append(result, d.text[done:]...)
}

// insertion adds entries to a mapping, in the mapping's own style. They go after the last of the keys name, extends and
// default_* (other than default_image), or first if there is none.
func (d *draft) insertion(mapping located, added *entry, lineEnd string) splice {
	if len(mapping.Content) == 0 {
		start := d.offsetOf(mapping)
		at := start + bytes.IndexByte(d.text[start:], '{') + 1
		return splice{at, at, added.text(", ", d.followsJSONKey(start))}
	}
	first := mapping.child(0)
	isFlow := mapping.Style&yaml.FlowStyle != 0
	separator := ", "
	if !isFlow || first.Line > mapping.Line {
		separator = lineEnd + strings.Repeat(" ", first.place().column-1)
		if isFlow {
			separator = "," + separator
		}
	}
	text := added.text(separator, first.Style&yaml.DoubleQuotedStyle != 0)
	after := -1
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key := mapping.Content[i].Value
		isDefault := strings.HasPrefix(key, "default_") && key != "default_image"
		if !isDefault && key != "name" && key != "extends" || mapping.Content[i+1].Kind != yaml.ScalarNode {
			continue
		}
		start := d.offsetOf(mapping.child(i + 1))
		if found := shortScalar.FindSubmatchIndex(d.near(start)); found != nil {
			after = start + found[3]
		}
	}
	if after < 0 {
		return splice{d.offsetOf(first), d.offsetOf(first), text + separator}
	}
	for !isFlow && after < len(d.text) && d.text[after] != '\r' && d.text[after] != '\n' {
		after++ // That passes any comment.
	}
	return splice{after, after, separator + text}
}

// text returns the entries beneath this one, such as "containers: {dind: {default_cpu_request: 2}}".
func (e *entry) text(separator string, isJSON bool) string {
	var parts []string
	for _, one := range e.beneath {
		key, value := one.key, one.value
		if isJSON {
			key, value = `"`+key+`"`, `"`+value+`"`
		}
		if len(one.beneath) > 0 {
			value = "{" + one.text(", ", isJSON) + "}"
		}
		parts = append(parts, key+": "+value)
	}
	return strings.Join(parts, separator)
}
