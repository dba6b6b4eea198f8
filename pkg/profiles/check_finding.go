package profiles

import (
	"fmt"
	"strconv"
	"strings"
)

// finding is what a check says of a field. It knows nothing of the text that the field was read from.
type finding struct {
	field, message string
	about          subject
	warning        bool
	// with lists the other fields that the finding depends on.
	with []string
	// isInert marks a warning that the value has no effect. It is not shown for a value that is inherited.
	isInert bool
	// isAboutOrder marks a warning that does not hold where podtailor is called before other webhooks.
	isAboutOrder bool
}

// subject says which part of a field a finding is about. The zero value is the field as a whole.
type subject int

const (
	_ subject = iota
	// aboutValue is a fault in the value. Its message continues a sentence that begins with the value.
	aboutValue
	// aboutKey is a fault in the key of a map entry.
	aboutKey
)

const unquotedValue = "the value"

// text returns the whole message. value is how to name the field's value: quoted, or as unquotedValue.
func (f finding) text(value string) string {
	if f.about == aboutValue {
		return value + " " + f.message
	}
	return f.message
}

// checker gathers the findings on one profile. A field that has failed gets no more.
type checker struct {
	CheckOptions
	failed   map[string]bool
	findings []finding
}

func (c *checker) add(f finding) {
	if !c.failed[f.field] {
		c.failed[f.field] = !f.warning
		c.findings = append(c.findings, f)
	}
}

func (c *checker) fail(field, message string, with ...string) {
	c.add(finding{field: field, message: message, with: with})
}

func (c *checker) failValue(field, message string) {
	c.add(finding{field: field, message: message, about: aboutValue})
}

func (c *checker) failKey(field, message string) {
	c.add(finding{field: field, message: message, about: aboutKey})
}

func (c *checker) warn(field, message string, with ...string) {
	c.add(finding{field: field, message: message, warning: true, with: with})
}

// inert warns that a field has no effect.
func (c *checker) inert(field, message string, with ...string) {
	c.add(finding{field: field, message: message, warning: true, with: with, isInert: true})
}

func dotted(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func indexed(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

func keyed(path, key string) string { return path + "[" + printable(key) + "]" }

// printable makes user text safe for one line of output. It escapes special characters, and cuts short any text that is
// longer than a valid key can be.
func printable(text string) string {
	if longest := 400; len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
