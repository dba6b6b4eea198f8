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

// Lookup has the form that profiles.Secret.Render takes.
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
				missing = append(missing, profiles.Problem{
					Cause:  fmt.Sprintf("profile %q: secrets[%s]: global secret %s does not exist", profile.Name, key, name),
					Remedy: fmt.Sprintf(`add that key to a Secret labelled %s: "true" beside the profiles`, profiles.GlobalSecretsLabel),
				})
			}
		}
	}
	return missing
}

// Check is Missing as one error.
func (g Globals) Check(profile *profiles.Profile) (err error) {
	for _, problem := range g.Missing(profile) {
		err = errors.Join(err, problem)
	}
	return err
}

// CheckScope returns a profiles.Problem if the server may not copy the profile's secrets into the namespace.
func CheckScope(profile *profiles.Profile, namespace string, scope Namespaces) error {
	if scope.Has(namespace) {
		return nil
	}
	return profiles.Problem{
		Cause:  fmt.Sprintf("profile %q has secrets that must be copied, but namespace %q is not in the server's --secret-namespaces", profile.Name, namespace),
		Remedy: "add it to the chart's secretNamespaces, or refer to a Secret that is already there with {secret: NAME, key: KEY}",
	}
}
