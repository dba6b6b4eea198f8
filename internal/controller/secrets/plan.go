package secrets

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	// copyOfLabel tells which profile a copy belongs to.
	copyOfLabel = profiles.KeyPrefix + "copy-of"
	// These say what a copy rests on, for when its profile cannot be read.
	sourceAnnotation    = profiles.KeyPrefix + "copied-from"
	globalsAnnotation   = profiles.KeyPrefix + "copied-globals"
	ancestorsAnnotation = profiles.KeyPrefix + "copied-ancestors"
)

// originals is what one snapshot says that the copies must be.
type originals struct {
	*cluster.Snapshot
	valid []original
	// invalid holds the names of the copies whose profiles are invalid, and unreadable the sources that may hide others.
	invalid    map[string]bool
	unreadable map[string]bool
	// hasUnreadableText is set if a Secret cannot be parsed, and so may hide any profile. A ConfigMap's names can be guessed.
	hasUnreadableText bool
}

// original is what a profile's copies must hold. Its values are rendered only to be written, since many profiles may share a large one.
type original struct {
	*profiles.Entry
	globals decide.Globals
	digest  []byte
	// used lists the global secrets in its values, and ancestors the profiles that it inherits values from, as NAME/KEY.
	used, ancestors string
}

func originalsOf(snapshot *cluster.Snapshot) *originals {
	all := &originals{Snapshot: snapshot, invalid: map[string]bool{}, unreadable: map[string]bool{}}
	for _, entry := range snapshot.Profiles.Entries() {
		switch o := (original{Entry: entry, globals: snapshot.Globals}); {
		case entry.Profile == nil || entry.Profile.CopySize(o.globals.Lookup) > profiles.MaxCopySize:
			all.invalid[(&profiles.Profile{Name: entry.Name}).CopyName()] = true
		case entry.Profile.NeedsCopy() && !entry.Profile.Abstract:
			if data, used := o.render(); len(data) > 0 {
				o.digest, o.used, o.ancestors = cluster.DigestOf(
					data,
				), strings.Join(
					used,
					",",
				), inheritedIn(
					entry,
					data,
				)
				all.valid = append(all.valid, o)
			}
		}
	}
	for _, source := range snapshot.Profiles.Sources() {
		// One profile's typo can swallow the next, which then seems to be gone.
		if len(source.AllFaults().Errors()) > 0 {
			all.unreadable[source.String()] = true
			all.hasUnreadableText = all.hasUnreadableText ||
				source.Kind == profiles.KindSecret && len(source.Faults.Errors()) > 0
		}
	}
	return all
}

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

// tooMany names no ancestor that exists, so such a copy is never spared.
const tooMany = "(too many)"

// render leaves out a value whose global secret is gone, so that deleting one revokes its copies.
func (o original) render() (data map[string][]byte, globals []string) {
	data = map[string][]byte{}
	for key, secret := range o.Profile.Secrets {
		if value, err := secret.Render(o.globals.Lookup); err == nil {
			data[key], globals = value, append(globals, secret.Globals()...)
		}
	}
	slices.Sort(globals)
	return data, slices.Compact(globals)
}

func (o original) copyIn(namespace string) *corev1.Secret {
	data, _ := o.render()
	annotations := map[string]string{sourceAnnotation: o.Source.String(), globalsAnnotation: o.used}
	if o.ancestors != "" {
		annotations[ancestorsAnnotation] = o.ancestors
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: o.Profile.CopyName(),
			Labels:      map[string]string{kube.ManagedByLabel: kube.AppName, copyOfLabel: o.Name},
			Annotations: annotations,
		},
		Type: cluster.CopyType, Data: data,
	}
}

func (o original) isCopiedTo(secret *corev1.Secret) bool {
	return bytes.Equal(cluster.DigestOf(secret.Data), o.digest) && secret.Annotations[sourceAnnotation] == o.Source.String() &&
		secret.Annotations[globalsAnnotation] == o.used &&
		secret.Annotations[ancestorsAnnotation] == o.ancestors &&
		secret.Labels[kube.ManagedByLabel] == kube.AppName &&
		secret.Labels[copyOfLabel] == o.Name
}

// spares reports whether a copy that no valid profile wants must stay: admitted pods
// may still need it, and a mistake in its source is no decision to revoke it.
func (all *originals) spares(secret *corev1.Secret) bool {
	for name := range strings.SplitSeq(secret.Annotations[globalsAnnotation], ",") {
		if _, exists := all.Globals[name]; name != "" && !exists {
			return false
		}
	}
	for inherited := range strings.SplitSeq(secret.Annotations[ancestorsAnnotation], ",") {
		if ancestor, key, _ := strings.Cut(
			inherited,
			"/",
		); inherited != "" &&
			all.revokes(ancestor, key, secret.Namespace) {
			return false
		}
	}
	entry := all.Profiles.Lookup(secret.Labels[copyOfLabel])
	source, known := secret.Annotations[sourceAnnotation]
	return all.invalid[secret.Name] || entry == nil && (all.unreadable[source] || !known && len(all.unreadable) > 0)
}

// revokes reports whether an ancestor no longer hands the value down to the namespace. An invalid heir must not keep it there.
func (all *originals) revokes(ancestor, key, namespace string) bool {
	switch entry := all.Profiles.Lookup(ancestor); {
	case entry == nil:
		return !all.hasUnreadableText
	case entry.Profile == nil:
		return false
	default:
		return !entry.Profile.Allows(namespace) || !entry.Profile.Secrets[key].IsCopied()
	}
}

// runsJobs is false for a namespace that is gone, going, or exempt. Those get no copies.
func runsJobs(namespace *corev1.Namespace, ownNamespace string) bool {
	return namespace != nil && namespace.DeletionTimestamp == nil && !decide.IsExempt(namespace.Name, ownNamespace)
}

// plan is the writes that bring one namespace up to date.
type plan struct {
	create, update []original
	remove         []*corev1.Secret
}

// planFor updates and removes only what is in have, which holds nothing but Secrets of our type.
// If a name is someone else's, the create fails and their Secret is left alone.
func planFor(namespace string, all *originals, have []*corev1.Secret) plan {
	var p plan
	unwanted := map[string]*corev1.Secret{}
	for _, secret := range have {
		unwanted[secret.Name] = secret
	}
	for _, o := range all.valid {
		if !o.Profile.Allows(namespace) {
			continue
		}
		switch existing := unwanted[o.Profile.CopyName()]; {
		case existing == nil:
			p.create = append(p.create, o)
		case o.isCopiedTo(existing):
		case ptr.Deref(existing.Immutable, false):
			continue // It is removed, and that event has it created again.
		default:
			p.update = append(p.update, o)
		}
		delete(unwanted, o.Profile.CopyName())
	}
	p.remove = slices.DeleteFunc(
		slices.Clone(have),
		func(s *corev1.Secret) bool { return unwanted[s.Name] == nil || !cluster.IsCopy(s) || all.spares(s) },
	)
	return p
}
