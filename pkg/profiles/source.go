package profiles

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/pkg/profiles/internal/yamltext"
)

// chartKey is the key that gocdnext's chart renders, in a ConfigMap with no label of ours.
const chartKey = "runner-profiles.yaml"

// The kinds of Source.
const (
	KindConfigMap = "ConfigMap"
	KindSecret    = "Secret"
	KindFile      = "file"
)

// SourceID names a Source.
type SourceID struct{ Kind, Name string }

// String returns, for example, ConfigMap/ci-profiles.
func (id SourceID) String() string {
	if id.Kind == KindFile {
		return id.Name
	}
	return id.Kind + "/" + id.Name
}

// Source is a ConfigMap, Secret or file that holds profiles.
type Source struct {
	SourceID
	// Created, UID and ResourceVersion are set for an object of a cluster.
	Created         time.Time
	UID             types.UID
	ResourceVersion string

	Entries []*Entry
	// Faults are those that belong to no one profile.
	Faults Faults

	// guesses counts the entries that were only guessed, and full is set once maxProfiles has been passed.
	guesses int
	full    bool
	// setsRunFirst is set for Helm values that turn webhook.runFirst on.
	setsRunFirst bool
}

// AllFaults returns the faults of the source and of its profiles, in the order of the text. Past 100, a last one says that there are more.
func (s *Source) AllFaults() Faults {
	all := slices.Clone(s.Faults)
	for _, entry := range s.Entries {
		all = append(all, entry.ownFaults()...)
	}
	if s.setsRunFirst {
		all = all.WhenRunFirst()
	}
	all.Sort()
	if len(all) == 0 {
		return all
	}
	return all.abridged(Position{File: all[len(all)-1].File})
}

// FromConfigMap reads a ConfigMap's profiles. It returns nil if the ConfigMap is not meant to hold any.
func FromConfigMap(object *corev1.ConfigMap) *Source {
	_, inData := object.Data[chartKey]
	_, inBinaryData := object.BinaryData[chartKey]
	if object.Labels[SourceLabel] != "true" && !inData && !inBinaryData {
		return nil
	}
	data := make(map[string][]byte, len(object.Data)+len(object.BinaryData))
	for key, value := range object.Data {
		data[key] = []byte(value)
	}
	for key, value := range object.BinaryData {
		data[key] = value
	}
	return fromObject(KindConfigMap, &object.ObjectMeta, data)
}

// FromSecret reads a Secret's profiles. It returns nil if the Secret is not labelled as holding any.
func FromSecret(object *corev1.Secret) *Source {
	if object.Labels[SourceLabel] != "true" {
		return nil
	}
	return fromObject(KindSecret, &object.ObjectMeta, object.Data)
}

func fromObject(kind string, meta *metav1.ObjectMeta, data map[string][]byte) *Source {
	source := &Source{
		SourceID: SourceID{kind, meta.Name},
		Created:  meta.CreationTimestamp.Time, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
	}
	used := newBudget(maxObjectMarks)
	for _, key := range sortedKeys(data) {
		source.readKey(
			key,
			newText(source.String()+"/"+key, data[key], kind == KindSecret, used),
			meta.Labels[GlobalSecretsLabel] == "true",
		)
	}
	source.refuseRepeats()
	return source
}

// HasProfileExtension reports whether a file or key of this name is read.
func HasProfileExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
}

func (s *Source) readKey(key string, t *text, holdsGlobals bool) {
	if !HasProfileExtension(key) {
		if !holdsGlobals {
			s.Faults = append(s.Faults, Fault{
				Position: Position(t.Locate(0, 0)),
				Warning:  true,
				Message: fmt.Sprintf(
					"the key %q is not read; only keys ending in .yaml, .yml or .json hold profiles",
					key,
				),
			})
		}
		return
	}
	documents, fault := t.documents()
	for _, d := range documents {
		s.readDocument(t, d.Root)
	}
	if fault != nil {
		s.unreadable(t, *fault)
	}
}

// listKeys are the keys under which a document may hold its list of profiles.
var listKeys = []string{"profiles", "runnerProfiles"}

func (s *Source) readDocument(t *text, root *yaml.Node) {
	s.setsRunFirst = s.setsRunFirst || yamltext.ChildText(root, "webhook", "runFirst") == "true"
	isList := false
	for _, m := range yamltext.Members(root) {
		if meant := misspeltListKey(root, m); meant != "" {
			isList = true
			s.Faults = append(
				s.Faults,
				Fault{
					Position: t.at(m.Key),
					Field:    printable(m.Key.Value),
					Message:  "is not read, but seems to hold profiles; did you mean " + meant + "?",
				},
			)
		}
		if !slices.Contains(listKeys, m.Key.Value) {
			continue
		}
		isList = true
		switch {
		case m.Repeats != nil:
			s.Faults = append(s.Faults, Fault{
				Position: t.at(m.Key),
				Field:    m.Key.Value,
				Message: fmt.Sprintf(
					"the key is repeated (first on line %d); join the two lists",
					t.at(m.Repeats).Line,
				),
			})
		case !yamltext.IsNull(m.Value) && m.Value.Kind != yaml.SequenceNode:
			s.Faults = append(
				s.Faults,
				Fault{
					Position: t.at(m.Value),
					Field:    m.Key.Value,
					Message:  "must be a list, with - before each profile",
				},
			)
		default:
			s.readProfiles(t, m.Value.Content...)
		}
	}
	root = yamltext.Resolve(root)
	switch {
	case isList:
		s.refuseStrayFields(t, root)
	case root.Kind == yaml.SequenceNode:
		s.readProfiles(t, root.Content...)
	default:
		s.readProfiles(t, root)
	}
}

// refuseStrayFields catches a field that lost its indentation. Other keys beside
// the list are left alone: they are Helm values, or hold anchors.
func (s *Source) refuseStrayFields(t *text, root *yaml.Node) {
	isValues := yamltext.Child(root, "runnerProfiles") != nil
	for _, m := range yamltext.Members(root) {
		_, isField := profileFields().byName[m.Key.Value]
		if isField && m.Value.Anchor == "" &&
			(!isValues || isDistinctiveField(m.Key.Value) || m.Key.Value == "enforcement") {
			s.Faults = append(
				s.Faults,
				Fault{
					Position: t.at(m.Key),
					Field:    m.Key.Value,
					Message:  "is outside any profile; indent it under one",
				},
			)
		}
	}
}

func (s *Source) readProfiles(t *text, nodes ...*yaml.Node) {
	for _, node := range nodes {
		switch {
		case yamltext.IsNull(node):
		case len(s.Entries)-s.guesses < maxProfiles:
			s.add(parseProfile(t, node).check())
		case !s.full:
			s.full = true
			s.Faults = append(
				s.Faults,
				Fault{
					Position: t.at(node),
					Message: fmt.Sprintf(
						"passes the limit of %d profiles in one object or file; split it",
						maxProfiles,
					),
				},
			)
		}
	}
}

func (s *Source) add(entry *Entry) {
	entry.Source = s
	s.Entries = append(s.Entries, entry)
}

var nameLine = regexp.MustCompile(`(?m)(?:^[ \t-]*|[{,]\s*)"?name"?:[ \t]*["']?([\w.-]+)`)

// unreadable records a syntax fault, and marks the profiles that the text seems
// to name as invalid, so that their pods are told the cause and `default` does
// not silently vanish. A Secret's text is not searched: a match could be a value.
func (s *Source) unreadable(t *text, fault Fault) {
	s.Faults = append(s.Faults, fault)
	if t.secret {
		return
	}
	faults := Faults{fault}
	for _, match := range nameLine.FindAllSubmatch(t.Data, maxProfiles-s.guesses) {
		if name := string(match[1]); CheckName(name) == nil {
			s.guesses++
			s.add(&Entry{Name: name, Faults: faults, Position: fault.Position, Guessed: true})
		}
	}
}

// refuseRepeats makes a name that the source gives twice unusable: neither is more likely meant.
func (s *Source) refuseRepeats() {
	defined := map[string]bool{}
	for _, entry := range s.Entries {
		defined[entry.Name] = defined[entry.Name] || !entry.Guessed
	}
	first := map[string]*Entry{}
	s.Entries = slices.DeleteFunc(s.Entries, func(entry *Entry) bool {
		if entry.Guessed {
			known := defined[entry.Name]
			defined[entry.Name] = true
			return known
		}
		earlier := first[entry.Name]
		if earlier == nil || entry.Name == "" {
			first[entry.Name] = entry
			return false
		}
		earlier.Profile = nil
		if earlier.values.AllowedJobs == nil && entry.values.AllowedJobs != nil {
			earlier.values, earlier.places = entry.values, entry.places // The guarded one says what stays reserved.
		}
		earlier.Faults = append(append(earlier.Faults, entry.Faults...), Fault{
			Position: entry.Position, Profile: entry.Name, Field: "name",
			Message: "is already defined at " + earlier.Position.String() + "; keep one, or rename it",
		})
		return true
	})
}
