package profiles

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

// AllFaults returns the faults of the source and of its profiles, in the order of the text. If there are more than 100,
// it returns that many and a last one that says so.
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

// HasSameProfiles reports whether two sources are written with the same profiles, in the same order.
func (s *Source) HasSameProfiles(other *Source) bool {
	return slices.EqualFunc(s.Entries, other.Entries, func(a, b *Entry) bool {
		return reflect.DeepEqual(a.own(), b.own()) && slices.Equal(a.off, b.off)
	})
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
	holdsGlobals := meta.Labels[GlobalSecretsLabel] == "true"
	for _, key := range sortedKeys(data) {
		content := newText(source.String()+"/"+key, data[key], kind == KindSecret, used)
		source.readKey(key, content, holdsGlobals)
	}
	source.refuseRepeats()
	return source
}

// HasProfileExtension reports whether a file or key of this name is read.
func HasProfileExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
}

// readKey reads the profiles in one key of an object. A key without a profile's extension gets a warning, unless the
// object also holds global secrets.
func (s *Source) readKey(key string, t *text, holdsGlobals bool) {
	if !HasProfileExtension(key) {
		if !holdsGlobals {
			const notRead = "the key %q is not read; only keys ending in .yaml, .yml or .json hold profiles"
			message := fmt.Sprintf(notRead, key)
			s.Faults = append(s.Faults, Fault{Position: Position(t.Locate(0, 0)), Warning: true, Message: message})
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

// fail records an error that belongs to no one profile.
func (s *Source) fail(at Position, field, message string) {
	s.Faults = append(s.Faults, Fault{Position: at, Field: field, Message: message})
}

func (s *Source) add(entry *Entry) {
	entry.Source = s
	s.Entries = append(s.Entries, entry)
}

// refuseRepeats leaves one entry for each name. A name that the source defines twice becomes invalid, since there is no
// telling which definition is meant. A guessed entry is dropped if its name has another.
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
			// Keep the definition with allowed_jobs, so that its credentials stay reserved.
			earlier.values, earlier.places = entry.values, entry.places
		}
		earlier.Faults = append(earlier.Faults, entry.Faults...)
		earlier.Faults = append(earlier.Faults, Fault{
			Position: entry.Position, Profile: entry.Name, Field: "name",
			Message: "is already defined at " + earlier.Position.String() + "; keep one, or rename it",
		})
		return true
	})
}
