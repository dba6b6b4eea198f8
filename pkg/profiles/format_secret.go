package profiles

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// hidden stands wherever a secret's value would be printed or stored.
const hidden = "(hidden)"

// Secret is one value under secrets: either a key of a Secret in the job's
// namespace, or text that is copied there. The text never prints or encodes.
type Secret struct {
	Name string `json:"secret" jsonschema:"A Secret that is already in the job's namespace."`
	Key  string `json:"key" jsonschema:"The key in that Secret."`

	// text is a pointer so that printing by reflection shows only an address.
	text *string
}

var (
	globalReference = regexp.MustCompile(`\{\{\s*secret:([A-Z_][A-Z0-9_]*)\s*\}\}`)
	brokenReference = regexp.MustCompile(`(?i)\{\{\s*secrets?\b|\{\s*secret\s*:\s*\w*\s*\}`)
)

// UnmarshalText reads a literal, or text with {{secret:NAME}} references.
func (s *Secret) UnmarshalText(data []byte) error {
	text := string(data)
	if text == "" {
		return errors.New(`is empty; write "{{secret:NAME}}" or {secret: NAME, key: KEY}`)
	}
	for _, between := range globalReference.Split(text, -1) {
		if brokenReference.MatchString(between) {
			return errors.New(
				"has a malformed reference; write {{secret:NAME}}, with NAME in capitals, digits and underscores",
			)
		}
	}
	*s = Secret{text: &text}
	return nil
}

// MarshalText hides the value.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// String hides the value.
func (Secret) String() string { return hidden }

// Describe shows the names and keys that the value refers to, and hides any text around them.
func (s Secret) Describe() string {
	if !s.IsCopied() {
		return fmt.Sprintf("{secret: %s, key: %s}", s.Name, s.Key)
	}
	var shown strings.Builder
	text, done := *s.text, 0
	for _, at := range globalReference.FindAllStringSubmatchIndex(text, -1) {
		if at[0] > done {
			shown.WriteString(hidden)
		}
		shown.WriteString("{{secret:" + text[at[2]:at[3]] + "}}")
		done = at[1]
	}
	if done < len(text) {
		shown.WriteString(hidden)
	}
	return shown.String()
}

// IsCopied reports whether the value must be copied into the job's namespace.
func (s Secret) IsCopied() bool { return s.text != nil }

// Globals returns the names of the global secrets that the value refers to, sorted.
func (s Secret) Globals() []string {
	if s.text == nil {
		return nil
	}
	var names []string
	for _, match := range globalReference.FindAllStringSubmatch(*s.text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Render returns a copied value with each reference replaced, in one pass.
// It fails if a global secret is missing, so nothing is ever half expanded.
func (s Secret) Render(global func(name string) ([]byte, bool)) ([]byte, error) {
	if s.text == nil {
		return nil, errors.New("the value is a reference to a Secret, and is not copied")
	}
	text, done := *s.text, 0
	var value []byte
	for _, at := range globalReference.FindAllStringSubmatchIndex(text, -1) {
		name := text[at[2]:at[3]]
		part, found := global(name)
		if !found {
			return nil, fmt.Errorf("global secret %s does not exist", name)
		}
		value = append(value, text[done:at[0]]...)
		value = append(value, part...)
		done = at[1]
	}
	return append(value, text[done:]...), nil
}

// MaxCopySize is the most that Kubernetes lets one Secret hold.
const MaxCopySize = 1 << 20

// CopySize returns how many bytes the profile's copied values come to, without rendering them. A missing global secret
// counts as empty.
func (p *Profile) CopySize(global func(name string) ([]byte, bool)) (size int) {
	for _, secret := range p.Secrets {
		if !secret.IsCopied() {
			continue
		}
		size += len(*secret.text)
		for _, match := range globalReference.FindAllStringSubmatch(*secret.text, -1) {
			value, _ := global(match[1])
			size += len(value) - len(match[0])
		}
	}
	return size
}

func (s Secret) equal(other Secret) bool {
	if s.IsCopied() && other.IsCopied() {
		return *s.text == *other.text
	}
	return s == other
}

// NeedsCopy reports whether any of the profile's secrets is copied.
func (p *Profile) NeedsCopy() bool {
	for _, secret := range p.Secrets {
		if secret.IsCopied() {
			return true
		}
	}
	return false
}

var nameSeparators = strings.NewReplacer("_", "-", ".", "-")

// Slug turns a profile's name into part of an object name. Its hash keeps
// Team_A and team-a apart.
func Slug(profile string) string {
	return nameSeparators.Replace(strings.ToLower(profile)) + "-" + shortHash([]byte(profile))
}

// CopyName is the Secret that holds the profile's copied values in a job's namespace.
func (p *Profile) CopyName() string { return "podtailor-" + Slug(p.Name) }
