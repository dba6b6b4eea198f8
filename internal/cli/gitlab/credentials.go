package gitlab

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// secretName matches the name of a variable that may hold a credential.
	secretName = regexp.MustCompile(
		`(?i)token|secret|passw|pwd|pass\b|passphrase|key|cred|auth|cert|private|dsn|session|cookie|webhook|(^|_)(pat|pw)($|_)`,
	)
	// secretText matches a well-known token prefix, a password or token in a URL, a PEM block, or a JSON Web Token.
	secretText = regexp.MustCompile(
		`\b(gl(rt|rtr|pat|ptt|dt|cbt|oas|agent)-|gh[pousr]_|github_pat_|GR1348941|AKIA|xox[abp]-)[\w.-]{4,}|://[^/\s]+@|-----BEGIN|\beyJ[\w-]{10,}|(?i:(token|secret|passw(or)?d|api[_-]?key)=\S)`,
	)
	// secretValue matches a user and password, an authorization header, or an option that takes a credential.
	secretValue = regexp.MustCompile(
		`(?i)\S:\S+@|bearer\s|basic\s|authorization|passw|token|secret|(-u|--user)[\s=]\S+:`,
	)
	// randomText matches an unbroken run of letters and digits that is too long to be a word.
	randomText = regexp.MustCompile(`[A-Za-z0-9+_=]{20,}`)
	// placeName matches the name of a variable whose value is a path, such as DOCKER_TLS_CERTDIR.
	placeName = regexp.MustCompile(`(?i)(dir|path|file|sock|bundle|certs|cainfo|_cert)$`)
)

func (c *converter) holdsSecret(text string) bool {
	return secretText.MatchString(text) ||
		slices.ContainsFunc(c.tokens, func(token string) bool { return strings.Contains(text, token) })
}

// unlessSecret returns the text for printing, or a stand-in if it seems to hold a credential.
func (c *converter) unlessSecret(text string) string {
	if c.holdsSecret(text) {
		return "(a key that seems to hold a credential)"
	}
	return text
}

// isCredential reports whether a variable, label or annotation may be a credential. It errs towards yes: one that is
// left out is listed, but one that is copied ends up in git.
func (c *converter) isCredential(name, value string) bool {
	hasDigit := func(run string) bool { return strings.ContainsAny(run, "0123456789") }
	isNamedSo := secretName.MatchString(name) && !isOnlyASetting(name, value)
	looksRandom := slices.ContainsFunc(randomText.FindAllString(value, -1), hasDigit)
	return isNamedSo || looksRandom || secretValue.MatchString(value) || c.holdsSecret(value)
}

// isOnlyASetting reports whether a variable with a name like a credential's just says where one is, or turns something
// on or off.
func isOnlyASetting(name, value string) bool {
	return slices.Contains([]string{"", "0", "1", "true", "false"}, strings.ToLower(value)) ||
		placeName.MatchString(name) && strings.HasPrefix(value, "/")
}
