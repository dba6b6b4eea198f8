package secrets

import (
	"bytes"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// copyOfLabel tells people which profile a copy belongs to.
const copyOfLabel = profiles.KeyPrefix + "copy-of"

// original is what a profile's copies must hold.
type original struct {
	profile *profiles.Profile
	data    map[string][]byte
}

// originalsOf leaves out a value whose global secret is gone, so that deleting one revokes its copies.
func originalsOf(snapshot *cluster.Snapshot) []original {
	var originals []original
	for _, entry := range snapshot.Profiles.Entries() {
		if entry.Profile == nil || !entry.Profile.NeedsCopy() {
			continue
		}
		data := map[string][]byte{}
		for key, secret := range entry.Profile.Secrets {
			if value, err := secret.Render(snapshot.Globals.Lookup); err == nil {
				data[key] = value
			}
		}
		if len(data) > 0 {
			originals = append(originals, original{entry.Profile, data})
		}
	}
	return originals
}

func (o original) copyIn(namespace string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: o.profile.CopyName(),
			Labels: map[string]string{kube.ManagedByLabel: kube.AppName, copyOfLabel: o.profile.Name},
		},
		Type: cluster.CopyType, Data: o.data,
	}
}

// runsJobs is false for a namespace that is gone, going, or exempt. Those get no copies.
func runsJobs(namespace *corev1.Namespace, ownNamespace string) bool {
	return namespace != nil && namespace.DeletionTimestamp == nil && !decide.IsExempt(namespace.Name, ownNamespace)
}

// plan is the writes that bring one namespace up to date.
type plan struct{ create, update, remove []*corev1.Secret }

// planFor updates and removes only what is in have, which holds nothing but Secrets of our type.
// If a name is someone else's, the create fails and their Secret is left alone.
func planFor(namespace string, originals []original, have []*corev1.Secret) plan {
	var p plan
	unwanted := map[string]*corev1.Secret{}
	for _, secret := range have {
		unwanted[secret.Name] = secret
	}
	for _, o := range originals {
		if !o.profile.Allows(namespace) {
			continue
		}
		wanted := o.copyIn(namespace)
		existing := unwanted[wanted.Name]
		switch {
		case existing == nil:
			p.create = append(p.create, wanted)
		case maps.EqualFunc(existing.Data, wanted.Data, bytes.Equal) && labels.SelectorFromSet(wanted.Labels).Matches(labels.Set(existing.Labels)):
		case ptr.Deref(existing.Immutable, false):
			continue // It is removed, and that event has it created again.
		default:
			update := existing.DeepCopy()
			update.Data, update.Labels = wanted.Data, labels.Merge(update.Labels, wanted.Labels)
			p.update = append(p.update, update)
		}
		delete(unwanted, wanted.Name)
	}
	p.remove = slices.DeleteFunc(slices.Clone(have), func(s *corev1.Secret) bool { return unwanted[s.Name] == nil || !cluster.IsCopy(s) })
	return p
}
