package profiles

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

func (c *checker) checkEnv(p *Profile) {
	c.checkVariables("env", p.Env)
	for _, role := range Roles() {
		c.checkVariables("containers."+role+".env", p.Containers.For(role).Env)
	}
	for _, name := range sortedKeys(p.Secrets) {
		c.checkSecret(name, p)
	}
}

func (c *checker) checkVariables(path string, env map[string]string) {
	for _, name := range sortedKeys(env) {
		at := keyed(path, name)
		c.checkVariableName(at, name)
		if globalReference.MatchString(env[name]) {
			c.warn(at, "{{secret:NAME}} stays plain text here; move the variable under secrets")
		}
		if strings.ContainsRune(env[name], 0) {
			c.fail(at, "holds a NUL character, with which no container can start")
		}
	}
}

func (c *checker) checkVariableName(at, name string) {
	if len(validation.IsEnvVarName(name)) > 0 {
		c.failKey(at, "is not a variable name: letters, digits, '_', '-' or '.', not starting with a digit")
	}
}

func (c *checker) checkSecret(name string, p *Profile) {
	at, secret := keyed("secrets", name), p.Secrets[name]
	c.checkVariableName(at, name)
	switch {
	case c.failed[at]:
	case !secret.IsCopied():
		// A profile that extends others may give only the name or only the key, and inherit the other.
		if secret.Name != "" || len(p.Extends) == 0 {
			c.checkObjectName(at+".secret", secret.Name)
		}
		if (secret.Key != "" || len(p.Extends) == 0) && len(validation.IsConfigMapKey(secret.Key)) > 0 {
			c.fail(at+".key", "must be a key of the Secret: letters, digits, '-', '_' or '.'")
		}
	case len(validation.IsConfigMapKey(name)) > 0:
		c.failKey(at, "is too long to be a key of a Secret")
	case len(secret.Globals()) == 0 && !c.InSecret:
		c.fail(
			at,
			`is a literal, which only a profile stored in a Secret may hold; move the profile into a Secret, or write "{{secret:NAME}}" or {secret: NAME, key: KEY}`,
		)
	}
}
