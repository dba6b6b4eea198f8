package gitlab

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podtailor/podtailor/pkg/profiles"
)

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|pwd|pass\b|passphrase|key|cred|auth|cert|private|dsn|session|cookie|webhook|(^|_)(pat|pw)($|_)`)
	// Well-known token prefixes, a password or token in a URL, a PEM block, or a JSON Web Token.
	secretText = regexp.MustCompile(`\b(gl(rt|rtr|pat|ptt|dt|cbt|oas|agent)-|gh[pousr]_|github_pat_|GR1348941|AKIA|xox[abp]-)[\w.-]{4,}|://[^/\s]+@|-----BEGIN|\beyJ[\w-]{10,}|(?i:(token|secret|passw(or)?d|api[_-]?key)=\S)`)
	// A user and password, a header, or an option that takes one.
	secretValue = regexp.MustCompile(`(?i)\S:\S+@|bearer\s|basic\s|authorization|passw|token|secret|(-u|--user)[\s=]\S+:`)
	// An unbroken run of letters and digits, too long to be a word.
	randomText = regexp.MustCompile(`[A-Za-z0-9+_=]{20,}`)
)

func (c *converter) holdsSecret(text string) bool {
	return secretText.MatchString(text) || slices.ContainsFunc(c.tokens, func(token string) bool { return strings.Contains(text, token) })
}

func (c *converter) unlessSecret(text string) string {
	if c.holdsSecret(text) {
		return "(a key that seems to hold a credential)"
	}
	return text
}

// isCredential errs towards yes: a variable left out is listed, but one copied ends up in git.
func (c *converter) isCredential(name, value string) bool {
	return secretName.MatchString(name) || secretValue.MatchString(value) || c.holdsSecret(value) ||
		slices.ContainsFunc(randomText.FindAllString(value, -1), func(run string) bool { return strings.ContainsAny(run, "0123456789") })
}

func (c *converter) environment(entry table) {
	entries, _ := take[[]string](c, entry, "environment")
	for _, text := range entries {
		switch name, value, found := strings.Cut(text, "="); {
		case !found:
			c.leave("environment", "an entry is not NAME=value")
		case len(validation.IsEnvVarName(name)) > 0:
			c.leave("environment", "an entry's name is not a variable name")
		case c.isCredential(name, value):
			c.leave("environment "+name, "it may be a credential; if so give it under secrets, and if not add it to env")
		case strings.Contains(value, "$") || strings.HasPrefix(name, "FF_"):
			c.leave("environment "+name, "the runner itself reads or expands it; keep it in config.toml")
		default:
			c.try("environment "+name, func(p *profiles.Profile) { p.Env = labels.Merge(p.Env, labels.Set{name: value}) })
		}
	}
}
