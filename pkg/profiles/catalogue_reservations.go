package profiles

import (
	"cmp"
	"maps"
	"slices"
)

// Reservation is a credential that one profile keeps from the pods of all others.
type Reservation struct {
	Credential
	// Profile is the profile's name or, if it has no valid one, its source's.
	Profile string
	// Namespaces holds names and globs, as allowed_namespaces does. It is only * for every namespace.
	Namespaces []string
	// IsInDoubt is set if the profile is invalid, and reserves only because it may have allowed_jobs.
	IsInDoubt bool
	// IsPullSecret is set if the profile gives it under image_pull_secrets.
	IsPullSecret bool
}

// ReservationsSince returns what is reserved now and was not in the earlier catalogue, and the other way round. Both
// are sorted by credential.
func (c *Catalogue) ReservationsSince(earlier *Catalogue) (begun, ended []Reservation) {
	credentials := slices.Collect(maps.Keys(c.giverIndex()))
	credentials = slices.AppendSeq(credentials, maps.Keys(earlier.giverIndex()))
	slices.SortFunc(credentials, func(a, b Credential) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	for _, credential := range slices.Compact(credentials) {
		namespaces := namespacesToTry(earlier.giversOf(credential), c.giversOf(credential))
		begun = append(begun, c.reservedUnlike(earlier, credential, namespaces)...)
		ended = append(ended, earlier.reservedUnlike(c, credential, namespaces)...)
	}
	return begun, ended
}

// everyNamespace stands for all the namespaces that no list names.
const everyNamespace = "*"

// namespacesToTry returns the names and globs at which one credential's reservation may have changed. A glob stands for
// the namespaces that it matches, so no list of real ones is needed.
func namespacesToTry(before, after givers) []string {
	isUnchanged := slices.Equal(before.guarded, after.guarded) && slices.Equal(before.open, after.open)
	if isUnchanged || len(before.guarded)+len(after.guarded) == 0 {
		return nil
	}
	all := slices.Concat(before.guarded, before.open, after.guarded, after.open)
	namespaces := []string{everyNamespace}
	for _, g := range all {
		namespaces = append(namespaces, g.AllowedNamespaces...)
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	// Each is tried against each giver, which must not hold up a write.
	const mostTries = 1 << 19
	return namespaces[:min(len(namespaces), 1+mostTries/len(all))]
}

// reservedUnlike returns where, among the namespaces, this catalogue reserves the credential and the other does not.
func (c *Catalogue) reservedUnlike(other *Catalogue, credential Credential, namespaces []string) []Reservation {
	var found []Reservation
	for _, namespace := range namespaces {
		if !c.IsReserved(credential, namespace) || other.IsReserved(credential, namespace) {
			continue
		}
		reserver := c.giversOf(credential).reserverIn(namespace)
		if reserver.Profile == nil {
			continue
		}
		i := slices.IndexFunc(found, func(r Reservation) bool { return r.Profile == reserver.label })
		switch {
		case i < 0:
			found = append(found, Reservation{
				Credential: credential,
				Profile:    reserver.label,
				Namespaces: []string{namespace},
				IsInDoubt:  reserver.isInDoubt,
				IsPullSecret: credential.Kind == KindSecret &&
					slices.Contains(reserver.ImagePullSecrets, credential.Name),
			})
		case found[i].Namespaces[0] != everyNamespace: // It sorts first, and covers the rest.
			found[i].Namespaces = append(found[i].Namespaces, namespace)
		}
	}
	return found
}
