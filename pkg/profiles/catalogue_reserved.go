package profiles

import (
	"regexp"
	"slices"
)

// KindServiceAccount is the kind of a Credential that is not a Secret.
const KindServiceAccount = "ServiceAccount"

// Credential is a Secret or ServiceAccount in a job's namespace.
type Credential struct{ Kind, Name string }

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

// givers are the profiles that give one credential: those with allowed_jobs, and those without.
type givers struct {
	guarded, open []*Profile
	// isGuardedCopy is set for the copy of a guarded profile's secrets, which no other profile can give.
	isGuardedCopy bool
}

// giversOf returns the profiles that give the credential. It builds the index on first use, so that loading many
// sources builds it only once.
func (c *Catalogue) giversOf(credential Credential) givers {
	if index := c.givers.Load(); index != nil {
		return (*index)[credential]
	}
	index := map[Credential]givers{}
	for _, entry := range c.winnersAndNameless() {
		profile, isGuarded := entry.reserves()
		if !isGuarded && (entry.Profile == nil || profile.Abstract) {
			continue
		}
		for _, given := range profile.Credentials() {
			known := index[given]
			if isGuarded {
				known.guarded = append(known.guarded, profile)
			} else {
				known.open = append(known.open, profile)
			}
			index[given] = known
		}
		if own := (Credential{KindSecret, profile.CopyName()}); isGuarded {
			known := index[own]
			known.isGuardedCopy = true
			index[own] = known
		}
	}
	delete(index, Credential{KindServiceAccount, DefaultAccount})
	c.givers.Store(&index)
	return index[credential]
}

// winnersAndNameless returns the resolved entries that can reserve credentials: the winner of each name, and every
// entry that lacks a valid name.
func (c *Catalogue) winnersAndNameless() (entries []*Entry) {
	for _, source := range c.sources {
		for _, entry := range source.Entries {
			if entry.Name == "" || entry == c.winner(entry.Name) {
				entries = append(entries, c.resolved(entry))
			}
		}
	}
	return entries
}

// reserves returns as much as is known of the profile, and whether its credentials are reserved for its allowed_jobs.
// An invalid profile that has or may have allowed_jobs still reserves them, so that a typo cannot free a signing key.
func (e *Entry) reserves() (known *Profile, isGuarded bool) {
	if !e.mayBeGuarded || e.values.AllowedJobs != nil {
		return e.values, e.values != nil && e.values.AllowedJobs != nil
	}
	known = new(*e.values)
	known.ImagePullSecrets = nil // These stay free, since pods that have no profile often share them.
	return known, true
}

var copyName = regexp.MustCompile(`^podtailor-.+-[0-9a-f]{10}$`)

// IsReserved reports whether, in the namespace, only the pods of a profile that gives the credential may refer to it.
func (c *Catalogue) IsReserved(credential Credential, namespace string) bool {
	known := c.giversOf(credential)
	allows := func(p *Profile) bool { return p.Allows(namespace) }
	// A copy of secrets is reserved by its name alone, since it outlives a profile that can no longer be read.
	isCopy := credential.Kind == KindSecret && copyName.MatchString(credential.Name)
	if known.isGuardedCopy {
		return true
	}
	isGuarded := isCopy || slices.ContainsFunc(known.guarded, allows)
	return isGuarded && !slices.ContainsFunc(known.open, allows)
}

// Given returns the profile's credentials, less any copy of another profile's guarded secrets.
func (c *Catalogue) Given(p *Profile) []Credential {
	own := p.CopyName()
	isAnothersCopy := func(given Credential) bool { return given.Name != own && c.giversOf(given).isGuardedCopy }
	return slices.DeleteFunc(p.Credentials(), isAnothersCopy)
}

// failClosed makes a profile whose access rules cannot be read reserve as much as it might have. A broken allowed_jobs
// counts as given, and a broken allowed_namespaces as all namespaces.
func (w *written) failClosed() {
	if w.keys["allowed_jobs"] != nil && w.profile.AllowedJobs == nil {
		w.profile.AllowedJobs = []JobRule{}
	}
	for field := range w.failed {
		if parentOf(field) == "allowed_namespaces" {
			w.profile.AllowedNamespaces = nil
		}
	}
}
