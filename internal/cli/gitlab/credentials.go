package gitlab

import (
	"regexp"
	"slices"
	"strings"
)

var (
	secretName = regexp.MustCompile(
		`(?i)token|secret|passw|pwd|pass\b|passphrase|key|cred|auth|cert|private|dsn|session|cookie|webhook|(^|_)(pat|pw)($|_)`,
	)
	// Well-known token prefixes, a password or token in a URL, a PEM block, or a JSON Web Token.
	secretText = regexp.MustCompile(
		`\b(gl(rt|rtr|pat|ptt|dt|cbt|oas|agent)-|gh[pousr]_|github_pat_|GR1348941|AKIA|xox[abp]-)[\w.-]{4,}|://[^/\s]+@|-----BEGIN|\beyJ[\w-]{10,}|(?i:(token|secret|passw(or)?d|api[_-]?key)=\S)`,
	)
	// A user and password, a header, or an option that takes one.
	secretValue = regexp.MustCompile(
		`(?i)\S:\S+@|bearer\s|basic\s|authorization|passw|token|secret|(-u|--user)[\s=]\S+:`,
	)
	// An unbroken run of letters and digits, too long to be a word.
	randomText = regexp.MustCompile(`[A-Za-z0-9+_=]{20,}`)
	// A name that says that its value is a place, as DOCKER_TLS_CERTDIR does.
	placeName = regexp.MustCompile(`(?i)(dir|path|file|sock|bundle|certs|cainfo|_cert)$`)
)

func (c *converter) holdsSecret(text string) bool {
	return secretText.MatchString(text) ||
		slices.ContainsFunc(c.tokens, func(token string) bool { return strings.Contains(text, token) })
}

func (c *converter) unlessSecret(text string) string {
	if c.holdsSecret(text) {
		return "(a key that seems to hold a credential)"
	}
	return text
}

// isCredential errs towards yes: a variable left out is listed, but one copied ends up in git.
func (c *converter) isCredential(name, value string) bool {
	return secretName.MatchString(name) && !isOnlyASetting(name, value) || secretValue.MatchString(value) ||
		c.holdsSecret(value) ||
		slices.ContainsFunc(
			randomText.FindAllString(value, -1),
			func(run string) bool { return strings.ContainsAny(run, "0123456789") },
		)
}

// isOnlyASetting reports whether a variable with a name like a credential's just says where one is, or turns something on or off.
func isOnlyASetting(name, value string) bool {
	return slices.Contains([]string{"", "0", "1", "true", "false"}, strings.ToLower(value)) ||
		placeName.MatchString(name) && strings.HasPrefix(value, "/")
}
