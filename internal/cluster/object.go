package cluster

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// object is what is kept of a ConfigMap or Secret.
type object struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	id       profiles.SourceID
	source   *profiles.Source
	globals  map[string][]byte
	content  Fingerprint
	labelled bool
}

// DeepCopyObject lets an informer list objects. An object never changes, so it can serve as its own copy.
func (o *object) DeepCopyObject() runtime.Object { return o }

func newObject(kind string, meta *metav1.ObjectMeta) *object {
	return &object{
		ObjectMeta: metav1.ObjectMeta{
			Name: meta.Name, Namespace: meta.Namespace, UID: meta.UID,
			ResourceVersion: meta.ResourceVersion, CreationTimestamp: meta.CreationTimestamp,
		},
		id:       profiles.SourceID{Kind: kind, Name: meta.Name},
		labelled: meta.Labels[profiles.SourceLabel] == "true",
	}
}

func fromConfigMap(configMap *corev1.ConfigMap) *object {
	o := newObject(profiles.KindConfigMap, &configMap.ObjectMeta)
	o.source = profiles.FromConfigMap(configMap)
	o.content = FingerprintOf(&configMap.ObjectMeta, configMap.Data, configMap.BinaryData)
	return o
}

func fromSecret(secret *corev1.Secret) *object {
	o := newObject(profiles.KindSecret, &secret.ObjectMeta)
	o.source = profiles.FromSecret(secret)
	o.content = FingerprintOf(&secret.ObjectMeta, nil, secret.Data)
	if secret.Labels[profiles.GlobalSecretsLabel] == "true" {
		o.globals = secret.Data
	}
	return o
}

// matters reports whether the object holds profiles or global secrets.
func (o *object) matters() bool { return o != nil && (o.source != nil || o.globals != nil) }

func (o *object) applyTo(catalogue *profiles.Catalogue) {
	if o.source == nil {
		catalogue.Remove(o.id)
	} else {
		catalogue.Put(o.source)
	}
}

// Fingerprint is a hash that tells one written state of an object from any other. It is kept only in memory.
type Fingerprint [sha256.Size]byte

// FingerprintOf hashes the parts of an object that both the profile webhook and the watch see. Those include the field
// managers and their times, so two people's identical edits usually differ.
func FingerprintOf(meta *metav1.ObjectMeta, text map[string]string, binary map[string][]byte) Fingerprint {
	state := struct {
		Labels, Annotations, Text map[string]string `json:",omitempty"`
		Binary                    map[string]string `json:",omitempty"`
		Managers                  []metav1.ManagedFieldsEntry
	}{Labels: meta.Labels, Annotations: meta.Annotations, Text: text, Binary: map[string]string{}}
	for key, value := range binary {
		state.Binary[key] = base64.StdEncoding.EncodeToString(value)
	}
	for _, entry := range meta.ManagedFields {
		manager := metav1.ManagedFieldsEntry{Manager: entry.Manager, Operation: entry.Operation, Time: entry.Time}
		state.Managers = append(state.Managers, manager)
	}
	encoded, _ := json.Marshal(state) // Maps of strings always encode.
	return sha256.Sum256(encoded)
}

// WriteID identifies a write by what is known both before and after it is stored.
type WriteID struct {
	UID types.UID
	// Replaces is the resource version written over, or "" for a create.
	Replaces string
	// Content is zero for a delete.
	Content Fingerprint
}

// Write is the write to a ConfigMap or Secret that caused a Change.
type Write struct {
	WriteID
	Object profiles.SourceID
	// ResourceVersion is the object's after the write or, for a delete, its last.
	ResourceVersion string
	Deleted         bool
	// Reviewed is set if the API server would have sent the write to the profile webhook.
	Reviewed bool
}

// write describes the write that turned before into o. before is nil for a create.
func (o *object) write(before *object) Write {
	w := Write{
		WriteID:         WriteID{UID: o.UID, Content: o.content},
		Object:          o.id,
		ResourceVersion: o.ResourceVersion,
		Reviewed:        o.labelled,
	}
	if before != nil {
		w.Replaces = before.ResourceVersion
		w.Reviewed = o.labelled || before.labelled
	}
	return w
}

// deletion describes the write that deleted o. One that the watch missed does not count as reviewed, so history names
// no user for it: the last version that we saw may not be the one that was deleted.
func (o *object) deletion(seen bool) Write {
	return Write{
		WriteID:         WriteID{UID: o.UID, Replaces: o.ResourceVersion},
		Object:          o.id,
		ResourceVersion: o.ResourceVersion,
		Deleted:         true,
		Reviewed:        o.labelled && seen,
	}
}
