package profiles

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// report gathers the faults of one profile. It alone decides whether a value may be quoted.
type report struct {
	source *text
	// nodes and keys hold each field's value and key, by field path.
	nodes, keys map[string]*yaml.Node
	failed      map[string]bool
	faults      Faults
}

func newReport(source *text, root *yaml.Node) *report {
	return &report{
		source: source,
		nodes:  map[string]*yaml.Node{"": root},
		keys:   map[string]*yaml.Node{},
		failed: map[string]bool{},
	}
}

func (r *report) isPrivate(path string) bool {
	return r.source.secret || strings.HasPrefix(path, "secrets")
}

// nodeOf returns the field's node or, for a field left out, its nearest parent's.
func (r *report) nodeOf(path string) *yaml.Node {
	for r.nodes[path] == nil {
		path = parentOf(path)
	}
	return r.nodes[path]
}

func parentOf(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

func (r *report) failAt(node *yaml.Node, path, message string) {
	r.failed[path] = true
	r.faults = append(r.faults, Fault{Position: r.source.at(node), Field: path, Message: message})
}

// isExplained reports whether a fault on the field would only follow from an earlier one.
func (r *report) isExplained(path string) bool {
	for ; path != "" && r.nodes[path] == nil; path = parentOf(path) {
		if r.failed[parentOf(path)] && parentOf(path) != "" {
			return true
		}
	}
	return false
}

// fail records the first fault of a field.
func (r *report) fail(path, message string) {
	if !r.failed[path] && !r.isExplained(path) {
		r.failAt(r.nodeOf(path), path, message)
	}
}

// failValue records a fault whose message continues a sentence about the value.
func (r *report) failValue(path, message string) { r.fail(path, r.subject(path)+message) }

// failKey records a fault in the key of a map entry.
func (r *report) failKey(path, message string) {
	if !r.failed[path] {
		r.failAt(r.keys[path], path, message)
	}
}

func (r *report) warn(path, message string) {
	if r.failed[path] {
		return
	}
	node := r.keys[path]
	if node == nil {
		node = r.nodeOf(path)
	}
	r.faults = append(r.faults, Fault{Position: r.source.at(node), Field: path, Message: message, Warning: true})
}

const longestQuote = 80

func (r *report) subject(path string) string {
	node := r.nodes[path]
	if node == nil || node.Kind != yaml.ScalarNode || r.isPrivate(path) || len(node.Value) > longestQuote {
		return "the value "
	}
	return strconv.Quote(node.Value) + " "
}

func dotted(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func indexed(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

func keyed(path, key string) string { return path + "[" + printable(key) + "]" }

// printable escapes what would break a line of output.
func printable(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
