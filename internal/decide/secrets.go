package decide

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// Globals holds the values of {{secret:NAME}}, by NAME.
type Globals map[string][]byte

// Lookup returns a global secret's value, and whether it exists.
func (g Globals) Lookup(name string) ([]byte, bool) {
	value, found := g[name]
	return value, found
}

// Missing names each global secret that the profile refers to and that does not exist.
func (g Globals) Missing(profile *profiles.Profile) []profiles.Problem {
	var missing []profiles.Problem
	for _, key := range slices.Sorted(maps.Keys(profile.Secrets)) {
		for _, name := range profile.Secrets[key].Globals() {
			if _, found := g[name]; !found {
				missing = append(missing, missingGlobal(profile, key, name))
			}
		}
	}
	return missing
}

func missingGlobal(profile *profiles.Profile, key, name string) profiles.Problem {
	return profiles.Problem{
		Cause:  fmt.Sprintf("profile %q: secrets[%s]: global secret %s does not exist", profile.Name, key, name),
		Remedy: `add that key to a Secret labelled ` + profiles.GlobalSecretsLabel + `: "true" beside the profiles`,
	}
}

// Check says why the profile's values cannot be copied: a global secret is missing, or they do not fit a Secret.
func (g Globals) Check(profile *profiles.Profile) (err error) {
	missing := g.Missing(profile)
	for _, problem := range missing[:min(len(missing), mostFaults)] {
		err = errors.Join(err, problem)
	}
	if profile.CopySize(g.Lookup) <= profiles.MaxCopySize {
		return err
	}
	cause := fmt.Sprintf("profile %q: its secrets together pass the limit of %d MiB for a Secret",
		profile.Name, profiles.MaxCopySize>>20)
	return errors.Join(
		err,
		profiles.Problem{Cause: cause, Remedy: "refer to the largest with {secret: NAME, key: KEY}"},
	)
}

// CheckScope returns a profiles.Problem if the server may not copy the profile's secrets into the namespace.
func CheckScope(profile *profiles.Profile, namespace string, scope Namespaces) error {
	if scope.Has(namespace) {
		return nil
	}
	return profiles.Problem{
		Cause: fmt.Sprintf(
			"profile %q has secrets that must be copied, but namespace %q is not in the server's --secret-namespaces",
			profile.Name,
			namespace,
		),
		Remedy: "add it to the chart's secretNamespaces, or refer to a Secret that is already there with {secret: NAME, key: KEY}",
	}
}
