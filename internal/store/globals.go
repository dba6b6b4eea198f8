package store

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Globals holds the values of {{secret:NAME}}, by NAME.
type Globals map[string][]byte

// Lookup has the form that profiles.Secret.Render takes.
func (g Globals) Lookup(name string) ([]byte, bool) {
	value, found := g[name]
	return value, found
}

// globalsOf lets the oldest Secret win a name, as with profiles.
func globalsOf(objects map[profiles.SourceID]*object) Globals {
	var holders []*object
	for _, o := range objects {
		if o.globals != nil {
			holders = append(holders, o)
		}
	}
	age := func(o *object) *profiles.Source {
		return &profiles.Source{SourceID: o.id, Created: o.CreationTimestamp.Time}
	}
	slices.SortFunc(holders, func(a, b *object) int { return profiles.CompareAge(age(b), age(a)) })
	globals := Globals{}
	for _, o := range holders {
		maps.Copy(globals, o.globals)
	}
	return globals
}

// SnapshotOf builds a snapshot from listed objects, for the CLI.
func SnapshotOf(configMaps []corev1.ConfigMap, secrets []corev1.Secret) *Snapshot {
	objects := map[profiles.SourceID]*object{}
	catalogue := &profiles.Catalogue{}
	add := func(o *object) {
		objects[o.id] = o
		o.applyTo(catalogue)
	}
	for i := range configMaps {
		add(fromConfigMap(&configMaps[i]))
	}
	for i := range secrets {
		add(fromSecret(&secrets[i]))
	}
	return &Snapshot{catalogue, globalsOf(objects)}
}
