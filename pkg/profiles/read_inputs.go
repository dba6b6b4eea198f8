package profiles

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// Inputs records the files from which a tool such as kustomize builds manifests, so that a fault in the result can be
// reported in the file that it came from.
type Inputs struct {
	// texts finds each file, and each key of a ConfigMap or Secret, by the hash of its content.
	texts map[[sha256.Size]byte][]dataKey
	// objects holds where each object's name is first written.
	objects map[SourceID]Position
	// budget bounds the aliases of all the files together, since the tool holds them all expanded.
	budget *budget
	// Faults are those of the files that do not parse as YAML. They matter only if the tool reads those files as YAML.
	Faults Faults
}

// Add records a file that the tool is about to read. It returns an error if the file is past the limits on reading, and
// the tool must then not parse it.
func (in *Inputs) Add(name string, data []byte) error {
	if in.texts == nil {
		in.texts, in.objects = map[[sha256.Size]byte][]dataKey{}, map[SourceID]Position{}
		in.budget = newBudget(maxFileMarks)
		in.budget.MostExpansion = maxBuiltExpansion
	}
	in.budget.NextText()
	t := newText(name, data, true, in.budget)
	in.addText(dataKey{filepath.Base(name), t})
	documents, fault := t.documents()
	if !in.budget.IsOverrun {
		fault = cmp.Or(in.overrunWithin(t, documents, 1), fault)
	}
	if fault != nil && (HasProfileExtension(name) || in.budget.IsOverrun) {
		in.Faults = append(in.Faults, *fault)
		if in.budget.IsOverrun {
			return errors.New(fault.String())
		}
	}
	for _, d := range documents {
		in.addObject(t, d.Root)
	}
	return nil
}

// overrunWithin returns a fault if a string in the documents, read as YAML, passes a limit. kustomize parses such
// strings as patches, and as plugins' settings, which may hold a patch in turn.
func (in *Inputs) overrunWithin(t *text, documents []yamltext.Document, depth int) *Fault {
	const deepest = 3
	if depth > deepest {
		return nil
	}
	for _, d := range documents {
		for node, value := range yamltext.StringsWithAliases(d.Root) {
			in.budget.NextText()
			inner := newText("", []byte(value), true, in.budget)
			inner.Locate = t.LocateWithin(node, true)
			innerDocuments, fault := inner.documents()
			if !in.budget.IsOverrun {
				fault = in.overrunWithin(inner, innerDocuments, depth+1)
			}
			if fault != nil {
				return fault
			}
		}
	}
	return nil
}

// addText records where a text with this content lies. It keeps only the locator, and not the content.
func (in *Inputs) addText(key dataKey) {
	sum := sha256.Sum256(key.content.Data)
	in.texts[sum] = append(in.texts[sum], dataKey{key.name, &text{Text: &yamltext.Text{Locate: key.content.Locate}}})
}

// addObject records the objects that a document defines: a manifest, a list's items, or a kustomization's generators.
func (in *Inputs) addObject(t *text, node *yaml.Node) {
	note := func(kind string, name *yaml.Node) {
		if yamltext.IsNull(name) {
			return
		}
		if id := (SourceID{kind, name.Value}); in.objects[id] == (Position{}) {
			in.objects[id] = t.at(name)
		}
	}
	each := func(key string, visit func(*yaml.Node)) {
		if list := yamltext.Child(node, key); list != nil {
			for _, item := range list.Content {
				visit(item)
			}
		}
	}
	each("configMapGenerator", func(item *yaml.Node) { note(KindConfigMap, yamltext.Child(item, "name")) })
	each("secretGenerator", func(item *yaml.Node) { note(KindSecret, yamltext.Child(item, "name")) })
	each("items", func(item *yaml.Node) { in.addObject(t, item) })
	source := &Source{SourceID: SourceID{Kind: yamltext.ChildText(node, "kind")}}
	note(source.Kind, yamltext.Child(node, "metadata", "name"))
	if source.Kind == KindConfigMap || source.Kind == KindSecret {
		for _, key := range source.dataKeys(t, node) {
			in.addText(key)
		}
	}
}

// ReadBuilt reads one object that the tool has built. What cannot be traced to an input is placed in the file with this
// name.
func (in *Inputs) ReadBuilt(name string, id SourceID, manifest []byte) File {
	at := in.positionOf(id, name)
	t := newText(name, manifest, false, newBudget(maxFileMarks))
	t.Locate = func(int, int) yamltext.Position { return yamltext.Position(at) }
	t.locateKey = func(key dataKey) yamltext.Locator {
		same := in.texts[sha256.Sum256(key.content.Data)]
		if len(same) == 0 {
			return func(line, column int) yamltext.Position {
				return yamltext.Position{File: name + ": " + id.String() + "/" + key.name, Line: line, Column: column}
			}
		}
		// Of several inputs with this content, prefer the one with the key's name.
		named := slices.IndexFunc(same, func(other dataKey) bool { return other.name == key.name })
		return same[max(0, named)].content.Locate
	}
	return readText(name, t, FileOptions{})
}

// positionOf returns where a built object is named in the inputs, or else the fallback file. The tool may have added a
// prefix or a suffix, so without an exact match it takes the longest name that the built one contains.
func (in *Inputs) positionOf(built SourceID, fallback string) Position {
	if at, found := in.objects[built]; found {
		return at
	}
	best, at := "", Position{File: fallback}
	for id, where := range in.objects {
		isBetter := len(id.Name) > len(best) || len(id.Name) == len(best) && id.Name < best
		if isBetter && id.Kind == built.Kind && strings.Contains(built.Name, id.Name) {
			best, at = id.Name, where
		}
	}
	return at
}
