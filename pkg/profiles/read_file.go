package profiles

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// File is what one file holds.
type File struct {
	Sources []*Source
	// Manifests are the Kubernetes objects in it, with lists unpacked.
	Manifests []Manifest
	// Faults are those that belong to no Source.
	Faults Faults
}

// Manifest is a Kubernetes object as JSON.
type Manifest struct {
	Kind string
	// JSON is what kubectl would send. It is nil if kubectl cannot read the document.
	JSON     []byte
	Position Position
}

// FileOptions say how a file is meant.
type FileOptions struct {
	// MayBeUnrelated skips documents that do not look like profiles. It is for files found in a folder, which may hold
	// any YAML.
	MayBeUnrelated bool
	// Secret reads bare profiles as they would be read from a Secret.
	Secret bool
}

// ReadFile reads bare profiles, Helm values or Kubernetes manifests.
func ReadFile(name string, data []byte, options FileOptions) File {
	return readText(name, newText(name, data, options.Secret, newBudget(maxFileMarks)), options)
}

func readText(name string, t *text, options FileOptions) File {
	var file File
	if options.MayBeUnrelated && t.Unusable == "" && isHugeAndUnrelated(t.Data) {
		return file
	}
	bare := &Source{SourceID: SourceID{KindFile, name}}
	documents, fault := t.documents()
	converter := t.Converter()
	for _, d := range documents {
		switch {
		case isManifest(d.Root):
			file.readManifest(t, d.Root, converter.ToJSON(d), "")
		case holdsProfiles(d.Root) || !options.MayBeUnrelated:
			bare.readDocument(t, d.Root)
		}
	}
	switch {
	case fault == nil, options.MayBeUnrelated && helmTemplate.Match(t.Data):
	case options.MayBeUnrelated && !mentionsProfiles(t.Data):
		fault.Message, fault.Warning = "skipped: "+fault.Message, true
		file.Faults = append(file.Faults, *fault)
	default:
		file.Faults = append(file.Faults, *fault)
	}
	bare.refuseRepeats()
	if len(bare.Entries)+len(bare.Faults) > 0 {
		file.Sources = append(file.Sources, bare)
	}
	return file
}

func isManifest(node *yaml.Node) bool {
	return yamltext.ChildText(node, "kind") != "" && yamltext.ChildText(node, "apiVersion") != ""
}

// readManifest reads one object, or each item of a list. listKind is the kind of the enclosing list, if any, which
// gives the kind of an item that has none, as in a PodList.
func (f *File) readManifest(t *text, node *yaml.Node, encoded []byte, listKind string) {
	kind := yamltext.ChildText(node, "kind")
	if kind == "" {
		kind = strings.TrimSuffix(listKind, "List")
	}
	if items := yamltext.Child(node, "items"); items != nil && strings.HasSuffix(kind, "List") {
		for i, itemJSON := range itemsOf(encoded, len(items.Content)) {
			f.readManifest(t, items.Content[i], itemJSON, kind)
		}
		return
	}
	f.Manifests = append(f.Manifests, Manifest{kind, encoded, t.at(node)})
	if kind == KindConfigMap || kind == KindSecret {
		f.readObject(t, node, encoded, kind)
	}
}
