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
type givers struct{ guarded, open []*Profile }

// giversOf builds its index when first asked, so that loading many sources builds it once.
func (c *Catalogue) giversOf(credential Credential) givers {
	if index := c.givers.Load(); index != nil {
		return (*index)[credential]
	}
	index := map[Credential]givers{}
	for _, entries := range c.byName {
		profile := entries[0].Profile
		if profile == nil {
			profile = entries[0].draft
		}
		if profile == nil {
			continue
		}
		for _, given := range profile.Credentials() {
			known := index[given]
			if profile.AllowedJobs != nil {
				known.guarded = append(known.guarded, profile)
			} else {
				known.open = append(known.open, profile)
			}
			index[given] = known
		}
	}
	delete(index, Credential{KindServiceAccount, DefaultAccount})
	c.givers.Store(&index)
	return index[credential]
}

var copyName = regexp.MustCompile(`^podtailor-.+-[0-9a-f]{10}$`)

// IsReserved reports whether, in the namespace, only the pods of a profile that gives the credential may refer to it.
func (c *Catalogue) IsReserved(credential Credential, namespace string) bool {
	known := c.giversOf(credential)
	allows := func(p *Profile) bool { return p.Allows(namespace) }
	// A copy outlives a profile that cannot be read, and nothing then says who it was for.
	isCopy := credential.Kind == KindSecret && copyName.MatchString(credential.Name)
	return (isCopy || slices.ContainsFunc(known.guarded, allows)) && !slices.ContainsFunc(known.open, allows)
}

// draft returns what a profile with allowed_jobs still reserves if it turns out invalid, or nil. A typo must not set a signing key free.
func (w *written) draft() *Profile {
	if w.keys["allowed_jobs"] == nil {
		return nil
	}
	if w.profile.AllowedJobs == nil {
		w.profile.AllowedJobs = []JobRule{}
	}
	for field := range w.failed {
		if parentOf(field) == "allowed_namespaces" {
			w.profile.AllowedNamespaces = nil
		}
	}
	return w.profile
}
