// Package secrets copies profiles' secret values into the namespaces that may have them.
package secrets

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/store"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// CheckScope says why the server may not copy the profile's secrets into the namespace.
func CheckScope(profile *profiles.Profile, namespace string, scope decide.Namespaces) error {
	if scope.Has(namespace) {
		return nil
	}
	return fmt.Errorf("profile %q has secrets that must be copied, but namespace %q is not in the server's --secret-namespaces; "+
		"add it to the chart's secretNamespaces, or refer to a Secret that is already there with {secret: NAME, key: KEY}", profile.Name, namespace)
}

// CheckGlobals names each global secret that the profile refers to and that does not exist.
func CheckGlobals(profile *profiles.Profile, globals store.Globals) error {
	var missing []error
	for _, key := range slices.Sorted(maps.Keys(profile.Secrets)) {
		for _, name := range profile.Secrets[key].Globals() {
			if _, found := globals[name]; !found {
				missing = append(missing, fmt.Errorf(`profile %q: secrets[%s]: global secret %s does not exist; add that key to a Secret labelled %s: "true" beside the profiles`,
					profile.Name, key, name, profiles.GlobalSecretsLabel))
			}
		}
	}
	return errors.Join(missing...)
}

// render leaves out a value whose global secret is gone, so that deleting one revokes its copies.
func render(profile *profiles.Profile, globals store.Globals) map[string][]byte {
	data := map[string][]byte{}
	for key, secret := range profile.Secrets {
		if value, err := secret.Render(globals.Lookup); err == nil {
			data[key] = value
		}
	}
	return data
}
