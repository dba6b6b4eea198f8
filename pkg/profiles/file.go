package profiles

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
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
	// MayBeUnrelated skips documents that do not look like profiles, as a folder's may not.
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

// readManifest reads one object. An item of a typed list, such as a PodList, has only the list's kind.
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

// dataKey is one key of a ConfigMap or Secret manifest.
type dataKey struct {
	name    string
	content *text
}

func (f *File) readObject(t *text, node *yaml.Node, encoded []byte, kind string) {
	source := &Source{SourceID: SourceID{kind, yamltext.ChildText(node, "metadata", "name")}}
	label := yamltext.Child(node, "metadata", "labels", SourceLabel)
	labelled := label != nil && label.Value == "true"
	if yamltext.Child(node, "sops") != nil {
		if labelled {
			f.Faults = append(
				f.Faults,
				Fault{
					Position: t.at(node),
					Warning:  true,
					Message:  source.String() + " is encrypted and was not checked; pipe `sops decrypt` into `podtailor lint -`",
				},
			)
		}
		return
	}

	keys := source.dataKeys(t, node)
	fromChart := kind == KindConfigMap && slices.ContainsFunc(keys, func(k dataKey) bool { return k.name == chartKey })
	switch {
	case labelled && label.ShortTag() != "!!str":
		source.Faults = append(
			source.Faults,
			Fault{Position: t.at(label), Message: `the label's value must be text; write "true" in quotes`},
		)
	case labelled || fromChart:
	case slices.ContainsFunc(keys, dataKey.holdsValues):
		// The server never reads this object, so it stands for a file.
		source.SourceID, keys = SourceID{
			KindFile,
			source.String(),
		}, slices.DeleteFunc(
			keys,
			func(k dataKey) bool { return !k.holdsValues() },
		)
	case slices.ContainsFunc(keys, dataKey.holdsProfiles):
		source.Faults = append(source.Faults, Fault{
			Position: t.at(node),
			Message: fmt.Sprintf(
				`%s holds profiles, but the server will not read it; add the label %s: "true"`,
				source,
				SourceLabel,
			),
		})
	default:
		return
	}
	source.Faults = append(source.Faults, unquotedMetadata(t, node, encoded)...)
	used := newBudget(maxObjectMarks)
	for _, key := range keys {
		key.content.budget = used
		source.readKey(
			key.name,
			key.content,
			yamltext.ChildText(node, "metadata", "labels", GlobalSecretsLabel) == "true",
		)
	}
	source.refuseRepeats()
	f.Sources = append(f.Sources, source)
}

// holdsValues recognises the chart's values in an object, as Flux's valuesFrom takes them.
func (k dataKey) holdsValues() bool {
	return strings.HasPrefix(k.name, "values") && bytes.Contains(k.content.Data, []byte("runnerProfiles")) &&
		k.holdsProfiles()
}

func (k dataKey) holdsProfiles() bool {
	if !HasProfileExtension(k.name) {
		return false
	}
	documents, _ := k.content.documents()
	return slices.ContainsFunc(documents, func(d yamltext.Document) bool { return holdsProfiles(d.Root) })
}

// dataKeys returns an object's keys. As on the API server, stringData replaces data.
func (s *Source) dataKeys(outer *text, object *yaml.Node) []dataKey {
	var keys []dataKey
	used, indexOf := newBudget(maxObjectMarks), map[string]int{}
	for _, section := range []string{"data", "binaryData", "stringData"} {
		for _, m := range yamltext.Members(yamltext.Child(object, section)) {
			problem := ""
			data := []byte(m.Value.Value)
			encoded := section == "binaryData" || section == "data" && s.Kind == KindSecret
			if encoded {
				var err error
				data, err = base64.StdEncoding.DecodeString(m.Value.Value)
				if err != nil {
					problem = "is not base64; encode it, or in a Secret use stringData"
				}
			}
			switch {
			case m.Repeats != nil:
				problem = fmt.Sprintf("the key is repeated (first on line %d); keep one", m.Repeats.Line)
			case m.Value.Kind != yaml.ScalarNode:
				problem = "must be text; put | after the key's colon"
			}
			if problem != "" {
				s.Faults = append(
					s.Faults,
					Fault{Position: outer.at(m.Key), Field: keyed(section, m.Key.Value), Message: problem},
				)
				continue
			}
			content := newText("", data, s.Kind == KindSecret, used)
			content.Locate = outer.LocateWithin(m.Value, !encoded)
			if outer.locateKey != nil {
				content.Locate = outer.locateKey(dataKey{m.Key.Value, content})
			}
			if at, given := indexOf[m.Key.Value]; given {
				keys[at].content = content
			} else {
				indexOf[m.Key.Value], keys = len(keys), append(keys, dataKey{m.Key.Value, content})
			}
		}
	}
	return keys
}
