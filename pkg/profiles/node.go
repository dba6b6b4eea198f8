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
	// replaces holds the members of the same name that merge keys would have brought in.
	replaces []member
}

// members returns a mapping's own keys, then those that merge keys bring in.
func members(node *yaml.Node) []member {
	node = resolve(node)
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	var list []member
	var merged []*yaml.Node
	seen := make(map[string]int, len(node.Content)/2)
	for i := 0; i+1 < len(node.Content); i += 2 {
		m := member{key: resolve(node.Content[i]), value: resolve(node.Content[i+1])}
		if bases, ok := mergeBases(m.key, m.value); ok {
			merged = append(merged, bases...)
			continue
		}
		if earlier, found := seen[m.key.Value]; found {
			m.repeats = list[earlier].key
		}
		seen[m.key.Value], list = len(list), append(list, m)
	}
	for _, base := range merged {
		inherited := len(list)
		for _, m := range members(base) {
			if stronger, found := seen[m.key.Value]; found {
				list[stronger].replaces = append(list[stronger].replaces, m)
			} else {
				list = append(list, m)
			}
		}
		for i := inherited; i < len(list); i++ {
			seen[list[i].key.Value] = i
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
