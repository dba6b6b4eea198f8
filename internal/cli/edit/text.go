package edit

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// The functions here edit a file's own bytes, because encoding its YAML again would lose its layout.

var errEncoded = errors.New("the profile is quoted or base64 there, and cannot be edited in place")

const byteOrderMark = "\ufeff"

// offsetOf turns a line and a column, which counts characters, into an index of the text's bytes.
func offsetOf(text []byte, line, column int) (int, error) {
	if !utf8.Valid(text) {
		return 0, errors.New("only a file that is saved as UTF-8 can be edited")
	}
	offset := 0
	for range line - 1 {
		offset += bytes.IndexByte(text[offset:], '\n') + 1
	}
	if bytes.HasPrefix(text[offset:], []byte(byteOrderMark)) {
		offset += len(byteOrderMark)
	}
	for range column - 1 {
		_, size := utf8.DecodeRune(text[offset:])
		offset += size
	}
	return offset, nil
}

var (
	// quantityAt matches an alias, or a quantity with any anchor, tag and quote before it. Its groups are the alias,
	// the quote and the quantity.
	quantityAt = regexp.MustCompile(
		`^(?:(\*[^\s,\]}]+)|(?:[&!]\S+[ \t]+)*(["']?)([+.\d][\w.+-]{0,40}))(?:["'\s,\]}]|$)`,
	)
	// jsonKey matches text that ends with a quoted key, as the text before a value in JSON does.
	jsonKey = regexp.MustCompile(`"\s*:\s*$`)
	// shortScalar matches a value that ends on its line.
	shortScalar = regexp.MustCompile(`^("[\w.+-]*"|'[\w.+-]*'|[\w.+-]+)[ \t]*(?:[,}#\r\n]|$)`)
)

// replaceQuantity puts the value in place of the quantity or alias at the position.
func replaceQuantity(text []byte, at profiles.Position, value string) ([]byte, error) {
	start, err := offsetOf(text, at.Line, at.Column)
	if err != nil {
		return nil, err
	}
	found := quantityAt.FindSubmatchIndex(text[start:])
	if found == nil {
		return nil, errEncoded
	}
	// Either the alias or the quantity matched, and the other's indexes are -1.
	from, to := max(found[2], found[6]), max(found[3], found[7])
	isQuoted := found[5] > found[4]
	if !isQuoted && jsonKey.Match(text[max(0, start-80):start]) {
		value = `"` + value + `"`
	}
	return slices.Concat(text[:start+from], []byte(value), text[start+to:]), nil
}

// located is a YAML node of a file, or of a | block in it.
type located struct {
	*yaml.Node
	// lines and columns are the block's offset, which turns the node's position in the block into one in the file.
	lines, columns int
}

func (l located) position() profiles.Position {
	return profiles.Position{Line: l.Line + l.lines, Column: l.Column + l.columns}
}

func (l located) child(i int) located { return located{l.Content[i], l.lines, l.columns} }

// mappingAt returns the mapping that begins at a position in the file, or one with a nil Node. It searches text, which
// is the whole file or a | block in it. outer gives the offset of that block.
func mappingAt(file, text []byte, outer located, at profiles.Position) located {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		outer.Node = &yaml.Node{}
		if err := decoder.Decode(outer.Node); err != nil {
			return located{}
		}
		if found := outer.find(file, at); found.Node != nil {
			return found
		}
	}
}

// isBlockAround reports whether the node is a | block that holds this line of the file. A block within a block is not
// searched.
func (l located) isBlockAround(line int) bool {
	isOuterBlock := l.Style&yaml.LiteralStyle != 0 && l.lines == 0
	return isOuterBlock && l.Line < line && line <= l.Line+1+strings.Count(l.Value, "\n")
}

// find searches the node, and all beneath it, for the mapping that begins at the position.
func (l located) find(file []byte, at profiles.Position) located {
	switch here := l.position(); {
	case l.Kind == yaml.MappingNode && here.Line == at.Line && here.Column == at.Column:
		return l
	case l.isBlockAround(at.Line):
		// The block's indent is what the file's line has more than the value's.
		lines := strings.Split(l.Value, "\n")
		start, _ := offsetOf(file, at.Line, 1) // The file is known to be UTF-8.
		whole, _, _ := bytes.Cut(file[start:], []byte("\n"))
		indent := len(bytes.TrimSuffix(whole, []byte("\r"))) - len(lines[at.Line-l.Line-1])
		return mappingAt(file, []byte(l.Value), located{lines: l.Line, columns: indent}, at)
	}
	for i := range l.Content {
		if found := l.child(i).find(file, at); found.Node != nil {
			return found
		}
	}
	return located{}
}

// setInProfile gives the profile that begins at the position a value of its own.
func setInProfile(text []byte, at profiles.Position, path []string, value string) ([]byte, error) {
	if _, err := offsetOf(text, 1, 1); err != nil {
		return nil, err
	}
	mapping := mappingAt(text, text, located{}, at)
	if mapping.Node == nil {
		return nil, errEncoded
	}
	for {
		own := -1
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if mapping.Content[i].Value == path[0] {
				own = i + 1
			}
		}
		switch {
		case own < 0:
			return insert(text, mapping, path, value), nil
		case len(path) == 1:
			return replaceQuantity(text, mapping.child(own).position(), value)
		case mapping.Content[own].Kind != yaml.MappingNode:
			return nil, errors.New(path[0] + " is an alias or is empty there")
		}
		mapping, path = mapping.child(own), path[1:]
	}
}

// insert adds an entry to a mapping, in the mapping's own style. It goes after the last of the keys name, extends and
// default_* (other than default_image), or first if there is none.
func insert(text []byte, mapping located, path []string, value string) []byte {
	offset := func(node located) int {
		offset, _ := offsetOf(text, node.position().Line, node.position().Column) // The file is known to be UTF-8.
		return offset
	}
	if len(mapping.Content) == 0 {
		at := offset(mapping) + bytes.IndexByte(text[offset(mapping):], '{') + 1
		entry := entryText(path, value, jsonKey.Match(text[:offset(mapping)]))
		return slices.Concat(text[:at], []byte(entry), text[at:])
	}
	first := mapping.child(0)
	entry := entryText(path, value, first.Style&yaml.DoubleQuotedStyle != 0)
	isFlow := mapping.Style&yaml.FlowStyle != 0
	separator := ", "
	if !isFlow || first.Line > mapping.Line {
		separator = lineEndOf(text) + strings.Repeat(" ", first.position().Column-1)
		if isFlow {
			separator = "," + separator
		}
	}
	after := -1
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, start := mapping.Content[i].Value, offset(mapping.child(i+1))
		isDefault := strings.HasPrefix(key, "default_") && key != "default_image"
		mayPrecede := isDefault || key == "name" || key == "extends"
		found := shortScalar.FindSubmatchIndex(text[start:])
		if mayPrecede && found != nil && mapping.Content[i+1].Kind == yaml.ScalarNode {
			after = start + found[3]
		}
	}
	if after < 0 {
		return slices.Concat(text[:offset(first)], []byte(entry+separator), text[offset(first):])
	}
	if !isFlow {
		after += bytes.IndexAny(slices.Concat(text[after:], []byte("\n")), "\r\n") // Past any comment.
	}
	return slices.Concat(text[:after], []byte(separator+entry), text[after:])
}

func lineEndOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// entryText returns, for example, "containers: {dind: {default_cpu_request: 2}}".
func entryText(path []string, value string, isJSON bool) string {
	key := path[0]
	if isJSON {
		key = `"` + key + `"`
	}
	switch {
	case len(path) > 1:
		value = "{" + entryText(path[1:], value, isJSON) + "}"
	case isJSON:
		value = `"` + value + `"`
	}
	return key + ": " + value
}
