package yamltext

import "go.yaml.in/yaml/v4"

// Resolve follows aliases to the node that they stand for.
func Resolve(node *yaml.Node) *yaml.Node {
	for node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return node
}

// IsNull reports whether a value is missing or null.
func IsNull(node *yaml.Node) bool {
	node = Resolve(node)
	return node == nil || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Member is one key of a mapping.
type Member struct {
	Key, Value *yaml.Node
	// Repeats is the earlier key of the same name in the same mapping, if any.
	Repeats *yaml.Node
	// Replaces holds the members of the same name that merge keys would have brought in.
	Replaces []Member
}

// Members returns a mapping's own keys, then those that merge keys bring in.
func Members(node *yaml.Node) []Member {
	node = Resolve(node)
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	var list []Member
	var merged []*yaml.Node
	seen := make(map[string]int, len(node.Content)/2)
	for i := 0; i+1 < len(node.Content); i += 2 {
		m := Member{Key: Resolve(node.Content[i]), Value: Resolve(node.Content[i+1])}
		if bases, ok := mergeBases(m.Key, m.Value); ok {
			merged = append(merged, bases...)
			continue
		}
		if earlier, found := seen[m.Key.Value]; found {
			m.Repeats = list[earlier].Key
		}
		seen[m.Key.Value] = len(list)
		list = append(list, m)
	}
	for _, base := range merged {
		inherited := len(list)
		for _, m := range Members(base) {
			if stronger, found := seen[m.Key.Value]; found {
				list[stronger].Replaces = append(list[stronger].Replaces, m)
			} else {
				list = append(list, m)
			}
		}
		for i := inherited; i < len(list); i++ {
			seen[list[i].Key.Value] = i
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
		if Resolve(base).Kind != yaml.MappingNode {
			return nil, false
		}
	}
	return bases, true
}

// Child follows keys down from a mapping, and returns nil if one is missing.
func Child(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		list := Members(node)
		node = nil
		for _, m := range list {
			if m.Key.Value == key {
				node = m.Value
			}
		}
	}
	return node
}

// ChildText returns the text of the value that Child finds, or "" if that is missing or null.
func ChildText(node *yaml.Node, keys ...string) string {
	node = Child(node, keys...)
	if IsNull(node) {
		return ""
	}
	return node.Value
}
