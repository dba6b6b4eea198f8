package secrets

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
)

// spares reports whether a copy that no valid profile wants must stay: admitted pods
// may still need it, and a mistake in its source is no decision to revoke it.
func (all *originals) spares(secret *corev1.Secret) bool {
	for name := range strings.SplitSeq(secret.Annotations[globalsAnnotation], ",") {
		if _, exists := all.Globals[name]; name != "" && !exists {
			return false
		}
	}
	for inherited := range strings.SplitSeq(secret.Annotations[ancestorsAnnotation], ",") {
		ancestor, key, _ := strings.Cut(inherited, "/")
		if inherited != "" && all.revokes(ancestor, key, secret.Namespace) {
			return false
		}
	}
	isMissing := all.Profiles.Lookup(secret.Labels[copyOfLabel]) == nil
	// An older copy does not name its source, so any source with a fault may hide its profile.
	source, namesSource := secret.Annotations[sourceAnnotation]
	mayBeHidden := all.unreadable[source] || !namesSource && len(all.unreadable) > 0
	return all.invalid[secret.Name] || isMissing && mayBeHidden
}

// revokes reports whether an ancestor no longer hands the value down to the namespace. If so, the copy goes
// even though the profile that inherited the value is invalid.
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

// runsJobs reports whether a namespace can have copies. One that is gone, being deleted or exempt cannot.
func runsJobs(namespace *corev1.Namespace, ownNamespace string) bool {
	return namespace != nil && namespace.DeletionTimestamp == nil && !decide.IsExempt(namespace.Name, ownNamespace)
}

// plan is the writes that bring one namespace up to date.
type plan struct {
	create, update []original
	remove         []*corev1.Secret
}

// planFor compares the copies that a namespace should have with those that it has. It updates and removes only what
// is in have, which holds nothing but Secrets of our type. If a name is someone else's, the create fails and their
// Secret is left alone.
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
		case o.isCopiedTo(existing): // It is up to date.
		case ptr.Deref(existing.Immutable, false):
			continue // It cannot be updated, so it is removed. That event leads to a pass that creates it again.
		default:
			p.update = append(p.update, o)
		}
		delete(unwanted, o.Profile.CopyName())
	}
	stays := func(s *corev1.Secret) bool { return unwanted[s.Name] == nil || !cluster.IsCopy(s) || all.spares(s) }
	p.remove = slices.DeleteFunc(slices.Clone(have), stays)
	return p
}
