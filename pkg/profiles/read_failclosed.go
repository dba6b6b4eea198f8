package profiles

import (
	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// failClosed makes a profile that has errors reserve as much as it might have meant to. Its values serve nothing else.
func (w *written) failClosed() {
	if len(w.failed) == 0 {
		return
	}
	// A broken allowed_jobs counts as given, and a broken allowed_namespaces as all namespaces.
	if w.keys["allowed_jobs"] != nil && w.profile.AllowedJobs == nil {
		w.profile.AllowedJobs = []JobRule{}
	}
	for field := range w.failed {
		if field == "allowed_namespaces" || parentOf(field) == "allowed_namespaces" {
			w.profile.AllowedNamespaces = nil
		}
	}
	if w.failed["extends"] {
		w.mayBeGuarded = true
	}
	// A Secret may be named under a key that is repeated or misspelt, and so was not read. Listing each as a mount
	// reserves it, for the profile's heirs too.
	eachSecretName(w.nodes[""], func(name string) {
		w.profile.Mounts = append(w.profile.Mounts, Mount{Path: name, Secret: name})
	})
}

// eachSecretName visits the value of every key named secret, at any depth.
func eachSecretName(node *yaml.Node, visit func(name string)) {
	node = yamltext.Resolve(node)
	for i, child := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		if isValue && node.Content[i-1].Value == "secret" {
			visit(yamltext.Resolve(child).Value)
		}
		eachSecretName(child, visit)
	}
}
