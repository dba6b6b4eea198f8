package profiles

import (
	"regexp"
	"slices"
)

// KindServiceAccount is the kind of a Credential that is not a Secret.
const KindServiceAccount = "ServiceAccount"

// Credential is a Secret or ServiceAccount in a job's namespace.
type Credential struct{ Kind, Name string }

// Credentials lists those that the profile gives its pods. One may be listed twice.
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

// giversOf builds its index when first asked, so that loading many sources builds it once.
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

// reserves returns as much as is known of the profile, valid or not: a typo must not set a signing key free.
func (e *Entry) reserves() (known *Profile, isGuarded bool) {
	if !e.mayBeGuarded || e.values.AllowedJobs != nil {
		return e.values, e.values != nil && e.values.AllowedJobs != nil
	}
	known = new(*e.values)
	known.ImagePullSecrets = nil // Pods that have no profile often share one.
	return known, true
}

var copyName = regexp.MustCompile(`^podtailor-.+-[0-9a-f]{10}$`)

// IsReserved reports whether, in the namespace, only the pods of a profile that gives the credential may refer to it.
func (c *Catalogue) IsReserved(credential Credential, namespace string) bool {
	known := c.giversOf(credential)
	allows := func(p *Profile) bool { return p.Allows(namespace) }
	// A copy outlives a profile that cannot be read, and nothing then says who it was for.
	isCopy := credential.Kind == KindSecret && copyName.MatchString(credential.Name)
	return known.isGuardedCopy ||
		(isCopy || slices.ContainsFunc(known.guarded, allows)) && !slices.ContainsFunc(known.open, allows)
}

// Given returns the profile's credentials, less any copy of another profile's guarded secrets.
func (c *Catalogue) Given(p *Profile) []Credential {
	own := p.CopyName()
	return slices.DeleteFunc(
		p.Credentials(),
		func(given Credential) bool { return given.Name != own && c.giversOf(given).isGuardedCopy },
	)
}

// failClosed makes a profile whose access cannot be read reserve the most that it might.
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
