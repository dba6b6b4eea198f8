package profiles

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Reservation is a credential that one profile keeps from the pods of all others.
type Reservation struct {
	Credential
	// Profile is the profile's name or, if it has no valid one, its source's.
	Profile string
	// Namespaces holds names and globs, as allowed_namespaces does, and Except those within them that are left out.
	Namespaces, Except []string
	// IsPrecaution is set if the profile is invalid, and reserves only because it may have allowed_jobs.
	IsPrecaution bool
	// IsFromInvalidText is set if the credential's name must not be shown: in such text, it may be a secret's value.
	IsFromInvalidText bool
	// IsPullSecret is set if the profile gives it under image_pull_secrets.
	IsPullSecret bool
}

// ReservationsSince returns what is reserved now and was not in the earlier catalogue, or was only as a precaution. It
// also returns what is no longer reserved at all. Both are sorted by credential.
func (c *Catalogue) ReservationsSince(earlier *Catalogue) (begun, ended []Reservation) {
	credentials := slices.Collect(maps.Keys(c.giverIndex()))
	credentials = slices.AppendSeq(credentials, maps.Keys(earlier.giverIndex()))
	slices.SortFunc(credentials, func(a, b Credential) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	for _, credential := range slices.Compact(credentials) {
		was, is := earlier.giversOf(credential), c.giversOf(credential)
		begins := func(namespace string) bool {
			if !earlier.IsReserved(credential, namespace) {
				return c.IsReserved(credential, namespace)
			}
			// A profile's own copy is left out, since no other pod has reason to use it.
			isNowMeant := was.reserverIn(namespace).isPrecaution && !is.reserverIn(namespace).isPrecaution
			return isNowMeant && !is.isGuardedCopy && c.IsReserved(credential, namespace)
		}
		ends := func(namespace string) bool {
			return earlier.IsReserved(credential, namespace) && !c.IsReserved(credential, namespace)
		}
		namespaces := namespacesToTry(was, is)
		begun = append(begun, is.reservations(credential, namespaces, begins)...)
		ended = append(ended, was.reservations(credential, namespaces, ends)...)
	}
	return begun, ended
}

// namespacesToTry returns the names and globs at which one credential's reservation may have changed, the widest first.
// A glob stands for the namespaces that it matches, so no list of real ones is needed.
func namespacesToTry(before, after givers) []string {
	isUnchanged := slices.Equal(before.guarded, after.guarded) && slices.Equal(before.open, after.open)
	if isUnchanged || len(before.guarded)+len(after.guarded) == 0 {
		return nil
	}
	all := slices.Concat(before.guarded, before.open, after.guarded, after.open)
	namespaces := []string{"*"}
	for _, g := range all {
		namespaces = append(namespaces, g.AllowedNamespaces...)
		for _, inherited := range g.InheritedAccess {
			namespaces = append(namespaces, inherited.AllowedNamespaces...)
		}
	}
	namespaces = widestFirst(namespaces)
	namespaces = widestFirst(append(namespaces, overlapsOf(namespaces)...))
	// Each is tried against each giver, which must not hold up a write.
	const mostTries = 1 << 19
	return namespaces[:min(len(namespaces), 1+mostTries/len(all))]
}

// widestFirst sorts names and globs so that a glob comes before those that it covers, and drops repeats.
func widestFirst(namespaces []string) []string {
	fixed := func(glob string) int { return len(glob) - strings.Count(glob, "*") }
	slices.SortFunc(namespaces, func(a, b string) int {
		return cmp.Or(cmp.Compare(fixed(a), fixed(b)), cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
	})
	return slices.Compact(namespaces)
}

// overlapsOf returns a glob for what each pair of globs has in common, such as ci-*-dev for ci-* and *-dev.
func overlapsOf(namespaces []string) (overlaps []string) {
	const mostGlobs = 20
	globs := slices.DeleteFunc(slices.Clone(namespaces), func(n string) bool { return !strings.Contains(n, "*") })
	globs = globs[:min(len(globs), mostGlobs)]
	for _, outer := range globs {
		for _, inner := range globs {
			both := strings.Replace(outer, "*", inner, 1)
			if !isListed([]string{outer}, inner) && !isListed([]string{inner}, outer) &&
				isListed([]string{inner}, both) {
				overlaps = append(overlaps, both)
			}
		}
	}
	return overlaps
}

// reservations returns the credential's reservations in those of the namespaces that pass the test.
func (g givers) reservations(credential Credential, namespaces []string, test func(string) bool) []Reservation {
	var found []Reservation
	for _, namespace := range namespaces {
		covering := slices.IndexFunc(found, func(r Reservation) bool { return isListed(r.Namespaces, namespace) })
		reserver := g.reserverIn(namespace)
		switch {
		case covering >= 0:
			r := &found[covering]
			isExcepted := len(r.Except) > 0 && isListed(r.Except, namespace)
			if !test(namespace) && !isExcepted {
				r.Except = append(r.Except, namespace)
			}
		case reserver.Profile != nil && test(namespace):
			i := slices.IndexFunc(found, func(r Reservation) bool { return r.Profile == reserver.label })
			if i < 0 {
				i = len(found)
				found = append(found, reserver.reservationOf(credential))
			}
			found[i].Namespaces = append(found[i].Namespaces, namespace)
		}
	}
	return found
}

func (g giver) reservationOf(credential Credential) Reservation {
	return Reservation{
		Credential:        credential,
		Profile:           g.label,
		IsPrecaution:      g.isPrecaution,
		IsFromInvalidText: g.isFromInvalidText,
		IsPullSecret:      credential.Kind == KindSecret && slices.Contains(g.ImagePullSecrets, credential.Name),
	}
}
