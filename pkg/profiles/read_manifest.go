package profiles

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// dataKey is one key of a ConfigMap or Secret manifest.
type dataKey struct {
	name    string
	content *text
}

// readObject reads the profiles in a ConfigMap or Secret manifest, as the server would once it is applied. It also
// reports an object that holds profiles but that the server would pass over.
func (f *File) readObject(t *text, node *yaml.Node, encoded []byte, kind string) {
	source := &Source{SourceID: SourceID{kind, yamltext.ChildText(node, "metadata", "name")}}
	label := yamltext.Child(node, "metadata", "labels", SourceLabel)
	labelled := label != nil && label.Value == "true"
	if yamltext.Child(node, "sops") != nil {
		if labelled {
			f.Faults = append(f.Faults, Fault{
				Position: t.at(node),
				Warning:  true,
				Message:  source.String() + " is encrypted and was not checked; pipe `sops decrypt` into `podtailor lint -`",
			})
		}
		return
	}

	keys := source.dataKeys(t, node)
	fromChart := kind == KindConfigMap && slices.ContainsFunc(keys, func(k dataKey) bool { return k.name == chartKey })
	switch {
	case labelled && label.ShortTag() != "!!str":
		source.fail(t.at(label), "", `the label's value must be text; write "true" in quotes`)
	case labelled || fromChart:
	case slices.ContainsFunc(keys, dataKey.holdsValues):
		// The server never reads this object, so it stands for a file.
		source.SourceID = SourceID{KindFile, source.String()}
		keys = slices.DeleteFunc(keys, func(k dataKey) bool { return !k.holdsValues() })
	case slices.ContainsFunc(keys, dataKey.holdsProfiles):
		const unlabelled = `%s holds profiles, but the server will not read it; add the label %s: "true"`
		source.fail(t.at(node), "", fmt.Sprintf(unlabelled, source, SourceLabel))
	default:
		return
	}
	source.Faults = append(source.Faults, unquotedMetadata(t, node, encoded)...)
	used := newBudget(maxObjectMarks)
	holdsGlobals := yamltext.ChildText(node, "metadata", "labels", GlobalSecretsLabel) == "true"
	for _, key := range keys {
		key.content.budget = used
		source.readKey(key.name, key.content, holdsGlobals)
	}
	source.refuseRepeats()
	f.Sources = append(f.Sources, source)
}

// holdsValues reports whether the key holds Helm values with profiles, as in an object for Flux's valuesFrom.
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
	used := newBudget(maxObjectMarks)
	indexOf := map[string]int{}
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
				s.fail(outer.at(m.Key), keyed(section, m.Key.Value), problem)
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
				indexOf[m.Key.Value] = len(keys)
				keys = append(keys, dataKey{m.Key.Value, content})
			}
		}
	}
	return keys
}

// itemsOf splits the JSON of a Kubernetes list into that of its items. If the list does not have count of them, or
// cannot be decoded, it returns count nils.
func itemsOf(list []byte, count int) []json.RawMessage {
	var decoded struct {
		Items []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(list, &decoded) != nil || len(decoded.Items) != count {
		return make([]json.RawMessage, count)
	}
	return decoded.Items
}

// unquotedMetadata finds the labels and annotations, such as team: yes, for which kubectl would refuse the object.
func unquotedMetadata(t *text, object *yaml.Node, encoded []byte) Faults {
	var decoded struct {
		Metadata struct{ Labels, Annotations map[string]json.RawMessage }
	}
	_ = json.Unmarshal(encoded, &decoded) // What has another shape is left empty.
	var faults Faults
	sections := map[string]map[string]json.RawMessage{
		"labels":      decoded.Metadata.Labels,
		"annotations": decoded.Metadata.Annotations,
	}
	for section, values := range sections {
		for key, value := range values {
			node := yamltext.Child(object, "metadata", section, key)
			if node == nil || key == SourceLabel { // readObject has a message of its own for that label.
				continue
			}
			if err := json.Unmarshal(value, new(string)); err != nil {
				faults = append(faults, Fault{
					Position: t.at(node),
					Field:    keyed("metadata."+section, key),
					Message:  "kubectl does not read the value as text; put it in quotes",
				})
			}
		}
	}
	faults.Sort()
	return faults
}
