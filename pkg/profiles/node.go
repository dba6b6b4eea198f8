package profiles

import "go.yaml.in/yaml/v4"

func resolve(node *yaml.Node) *yaml.Node {
	for node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	node = resolve(node)
	return node == nil || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// member is one key of a mapping.
type member struct {
	key, value *yaml.Node
	// repeats is the earlier key of the same name in the same mapping, if any.
	repeats *yaml.Node
}

// members returns a mapping's own keys, then those that merge keys bring in.
func members(node *yaml.Node) []member {
	node = resolve(node)
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	var list []member
	var merged []*yaml.Node
	seen := make(map[string]*yaml.Node, len(node.Content)/2)
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		if bases, ok := mergeBases(key, value); ok {
			merged = append(merged, bases...)
			continue
		}
		list = append(list, member{key, value, seen[key.Value]})
		seen[key.Value] = key
	}
	for _, base := range merged {
		inherited := len(list)
		for _, m := range members(base) {
			if seen[m.key.Value] == nil {
				list = append(list, m)
			}
		}
		for _, m := range list[inherited:] {
			seen[m.key.Value] = m.key
		}
	}
	return list
}

// mergeBases returns the mappings that a well-formed merge key names.
func mergeBases(key, value *yaml.Node) ([]*yaml.Node, bool) {
	if key.ShortTag() != "!!merge" {
		return nil, false
	}
	bases := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		bases = value.Content
	}
	for _, base := range bases {
		if resolve(base).Kind != yaml.MappingNode {
			return nil, false
		}
	}
	return bases, true
}

// child follows keys down from a mapping, and returns nil if one is missing.
func child(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		list := members(node)
		node = nil
		for _, m := range list {
			if m.key.Value == key {
				node = m.value
			}
		}
	}
	return node
}

func childText(node *yaml.Node, keys ...string) string {
	if node = child(node, keys...); isNull(node) {
		return ""
	}
	return node.Value
}
