package secrets

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	// copyOfLabel tells which profile a copy belongs to.
	copyOfLabel = profiles.KeyPrefix + "copy-of"
	// These say where a copy's values came from, so that it can be kept or revoked when its profile cannot be read.
	sourceAnnotation    = profiles.KeyPrefix + "copied-from"
	globalsAnnotation   = profiles.KeyPrefix + "copied-globals"
	ancestorsAnnotation = profiles.KeyPrefix + "copied-ancestors"
)

// originals is what one snapshot says that the copies must be.
type originals struct {
	*cluster.Snapshot
	valid []original
	// invalid holds the names of the copies whose profiles are invalid, or whose values would not fit a Secret.
	invalid map[string]bool
	// unreadable holds the sources with errors, which may hide a profile.
	unreadable map[string]bool
	// hasUnreadableText is set if a Secret cannot be parsed, and so may hide any profile. A ConfigMap does not count,
	// since the names of its profiles can be guessed.
	hasUnreadableText bool
}

// original is what a profile's copies must hold. Its values are rendered anew for each write and not kept, since
// many profiles may share a large one.
type original struct {
	*profiles.Entry
	globals decide.Globals
	digest  []byte
	// used lists the global secrets in its values, with commas between them.
	used string
	// ancestors lists the values that it inherits, each as ANCESTOR/KEY, with commas between them.
	ancestors string
}

func originalsOf(snapshot *cluster.Snapshot) *originals {
	all := &originals{Snapshot: snapshot, invalid: map[string]bool{}, unreadable: map[string]bool{}}
	for _, entry := range snapshot.Profiles.Entries() {
		o := original{Entry: entry, globals: snapshot.Globals}
		switch {
		case entry.Profile == nil || entry.Profile.CopySize(o.globals.Lookup) > profiles.MaxCopySize:
			all.invalid[(&profiles.Profile{Name: entry.Name}).CopyName()] = true
		case entry.Profile.NeedsCopy() && !entry.Profile.Abstract:
			if data, used := o.render(); len(data) > 0 {
				o.digest = cluster.DigestOf(data)
				o.used = strings.Join(used, ",")
				o.ancestors = inheritedIn(entry, data)
				all.valid = append(all.valid, o)
			}
		}
	}
	for _, source := range snapshot.Profiles.Sources() {
		// One profile's typo can swallow the next, which then seems to be gone.
		if len(source.AllFaults().Errors()) > 0 {
			all.unreadable[source.String()] = true
			if source.Kind == profiles.KindSecret && len(source.Faults.Errors()) > 0 {
				all.hasUnreadableText = true
			}
		}
	}
	return all
}

// inheritedIn returns the value of ancestorsAnnotation for a copy that holds data.
func inheritedIn(entry *profiles.Entry, data map[string][]byte) string {
	const most = 500 // Annotations may total 256 KiB.
	var inherited []string
	for _, key := range slices.Sorted(maps.Keys(data)) {
		for _, ancestor := range entry.InheritedFrom("secrets[" + key + "]") {
			inherited = append(inherited, ancestor+"/"+key)
		}
	}
	if len(inherited) > most {
		return tooMany
	}
	return strings.Join(inherited, ",")
}

// tooMany stands in for a list of ancestors that is too long to store. No profile has this name, so such a copy is
// treated like one whose ancestor is gone.
const tooMany = "(too many)"

// render returns a copy's data, and the names of the global secrets in it. It leaves out a value whose global secret
// is gone, so that deleting a global secret revokes its copies.
func (o original) render() (data map[string][]byte, globals []string) {
	data = map[string][]byte{}
	for key, secret := range o.Profile.Secrets {
		if value, err := secret.Render(o.globals.Lookup); err == nil {
			data[key] = value
			globals = append(globals, secret.Globals()...)
		}
	}
	slices.Sort(globals)
	return data, slices.Compact(globals)
}

// copyIn returns the Secret that the namespace should have.
func (o original) copyIn(namespace string) *corev1.Secret {
	data, _ := o.render()
	annotations := map[string]string{sourceAnnotation: o.Source.String(), globalsAnnotation: o.used}
	if o.ancestors != "" {
		annotations[ancestorsAnnotation] = o.ancestors
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   namespace,
			Name:        o.Profile.CopyName(),
			Labels:      map[string]string{kube.ManagedByLabel: kube.AppName, copyOfLabel: o.Name},
			Annotations: annotations,
		},
		Type: cluster.CopyType,
		Data: data,
	}
}

// isCopiedTo reports whether a copy is up to date. Labels and annotations that are not ours make no difference.
func (o original) isCopiedTo(secret *corev1.Secret) bool {
	return bytes.Equal(cluster.DigestOf(secret.Data), o.digest) &&
		secret.Annotations[sourceAnnotation] == o.Source.String() &&
		secret.Annotations[globalsAnnotation] == o.used &&
		secret.Annotations[ancestorsAnnotation] == o.ancestors &&
		secret.Labels[kube.ManagedByLabel] == kube.AppName &&
		secret.Labels[copyOfLabel] == o.Name
}
