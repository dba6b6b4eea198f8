package profiles

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// KindServiceAccount is the kind of a Credential that is not a Secret.
const KindServiceAccount = "ServiceAccount"

// Credential is a Secret or ServiceAccount in a job's namespace.
type Credential struct{ Kind, Name string }

// tokenName matches the usual names of a Secret that holds an account's token: the one that Kubernetes before 1.24
// made, the two that OpenShift makes, and the one that people give to a token that they make themselves.
var tokenName = regexp.MustCompile(`^(.+)-(token|(token|dockercfg)-[bcdfghj-np-tv-xz24-9]{5})$`)

// Account returns the ServiceAccount whose token a Secret of this name usually holds, if there is one. podtailor may
// not read jobs' Secrets, so the name is all that it has to go by.
func (c Credential) Account() (account Credential, found bool) {
	parts := tokenName.FindStringSubmatch(c.Name)
	if c.Kind != KindSecret || parts == nil {
		return Credential{}, false
	}
	return Credential{KindServiceAccount, parts[1]}, true
}

// Credentials lists the Secrets and the ServiceAccount that the profile gives its pods. One may be listed twice.
func (p *Profile) Credentials() []Credential {
	list := []Credential{{KindServiceAccount, p.ServiceAccount}}
	if p.NeedsCopy() {
		list = append(list, Credential{KindSecret, p.CopyName()})
	}
	for _, key := range sortedKeys(p.Secrets) {
		list = append(list, Credential{KindSecret, p.Secrets[key].Name})
	}
	for _, name := range p.ImagePullSecrets {
		list = append(list, Credential{KindSecret, name})
	}
	for _, mount := range p.Mounts {
		list = append(list, Credential{KindSecret, mount.Secret})
	}
	return slices.DeleteFunc(list, func(c Credential) bool { return c.Name == "" })
}

// giver is a profile that gives some credential.
type giver struct {
	*Profile
	// label is the profile's name or, if it has no valid one, its source's.
	label string
	// isPrecaution is set if it reserves only because it is invalid, and what cannot be read may hold allowed_jobs.
	isPrecaution bool
	// isFromInvalidText is set if its own text or an ancestor's has errors.
	isFromInvalidText bool
}

// reaches reports whether the profile is allowed in a namespace, or in those that a glob stands for. A glob with
// brackets does not match its own text.
func (g giver) reaches(namespace string) bool {
	return g.Allows(namespace) || strings.Contains(namespace, "[") && slices.Contains(g.AllowedNamespaces, namespace)
}

// givers are the profiles that give one credential: those with allowed_jobs, and those without.
type givers struct {
	guarded, open []giver
	// isGuardedCopy is set for the copy of a guarded profile's secrets, which no other profile can give.
	isGuardedCopy bool
}

// giverIndex holds the givers of each credential.
type giverIndex map[Credential]givers

// giverIndex builds the index on first use, so that loading many sources builds it only once.
func (c *Catalogue) giverIndex() giverIndex {
	if index := c.givers.Load(); index != nil {
		return *index
	}
	index := giverIndex{}
	for _, entry := range c.winnersAndNameless() {
		if lastValid := c.lastValid[entry.Name]; lastValid != nil {
			index.addGuarded(giver{Profile: lastValid, label: entry.Name})
		}
		index.add(entry)
	}
	delete(index, Credential{KindServiceAccount, DefaultAccount})
	c.givers.Store(&index)
	return index
}

// add indexes as much as is known of a profile. An invalid one that has or may have allowed_jobs reserves what it
// names, so that a typo cannot free a signing key.
func (x giverIndex) add(entry *Entry) {
	g := giver{
		Profile:           entry.values,
		label:             cmp.Or(entry.Name, entry.Source.String()),
		isFromInvalidText: entry.hasInvalidText,
	}
	switch {
	case entry.values == nil:
	case entry.values.AllowedJobs != nil:
		x.addGuarded(g)
	case entry.mayBeGuarded:
		g.Profile = new(*entry.values)
		g.ImagePullSecrets = nil // These stay free, since pods that have no profile often share them.
		g.isPrecaution = true
		x.addGuarded(g)
	case entry.Profile != nil && !entry.Profile.Abstract:
		for _, given := range g.Credentials() {
			known := x[given]
			known.open = append(known.open, g)
			x[given] = known
		}
	}
}

func (x giverIndex) addGuarded(g giver) {
	ownCopy := Credential{KindSecret, g.CopyName()}
	for _, given := range append(g.Credentials(), ownCopy) {
		known := x[given]
		known.guarded = append(known.guarded, g)
		known.isGuardedCopy = known.isGuardedCopy || given == ownCopy
		x[given] = known
	}
}

// giversOf returns the profiles that give the credential. One that gives an account also gives that account's token.
func (c *Catalogue) giversOf(credential Credential) givers {
	index := c.giverIndex()
	known := index[credential]
	if account, isToken := credential.Account(); isToken {
		known.guarded = slices.Concat(known.guarded, index[account].guarded)
		known.open = slices.Concat(known.open, index[account].open)
	}
	return known
}

// winnersAndNameless returns the resolved entries that can reserve credentials: the winner of each name, and every
// entry that lacks a valid name. The oldest come first.
func (c *Catalogue) winnersAndNameless() (entries []*Entry) {
	for _, source := range c.Sources() {
		for _, entry := range source.Entries {
			if entry.Name == "" || entry == c.winner(entry.Name) {
				entries = append(entries, c.resolved(entry))
			}
		}
	}
	return entries
}

var copyName = regexp.MustCompile(`^podtailor-.+-[0-9a-f]{10}$`)

// IsReserved reports whether, in the namespace, only the pods of a profile that gives the credential may refer to it.
func (c *Catalogue) IsReserved(credential Credential, namespace string) bool {
	known := c.giversOf(credential)
	if known.isGuardedCopy {
		return true
	}
	// A copy of secrets is reserved by its name alone, since it outlives a profile that can no longer be read.
	isCopy := credential.Kind == KindSecret && copyName.MatchString(credential.Name)
	reaches := func(g giver) bool { return g.reaches(namespace) }
	isGuarded := isCopy || slices.ContainsFunc(known.guarded, reaches)
	return isGuarded && !slices.ContainsFunc(known.open, reaches)
}

// ReservedBy names a profile that reserves the credential in the namespace, or the source of one that has no valid
// name. It returns "" if there is none, as for a copy of secrets that has outlived its profile.
func (c *Catalogue) ReservedBy(credential Credential, namespace string) string {
	return c.giversOf(credential).reserverIn(namespace).label
}

// reserverIn returns the oldest guarded giver in the namespace, or the zero value. A precaution comes last.
func (g givers) reserverIn(namespace string) (found giver) {
	for _, candidate := range g.guarded {
		if !g.isGuardedCopy && !candidate.reaches(namespace) {
			continue
		}
		if !candidate.isPrecaution {
			return candidate
		}
		found = cmp.Or(found, candidate)
	}
	return found
}

// Given returns the profile's credentials, less any copy of another profile's guarded secrets.
func (c *Catalogue) Given(p *Profile) []Credential {
	own := p.CopyName()
	isAnothersCopy := func(given Credential) bool { return given.Name != own && c.giversOf(given).isGuardedCopy }
	return slices.DeleteFunc(p.Credentials(), isAnothersCopy)
}
