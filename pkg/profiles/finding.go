package profiles

import (
	"fmt"
	"strconv"
	"strings"
)

// finding is what a check says of a field. It knows nothing of the text that the field was read from.
type finding struct {
	// isAboutOrder is passed on as the Fault's.
	isAboutOrder   bool
	field, message string
	about          subject
	warning        bool
	// with lists the other fields that it rests on.
	with []string
	// isInert marks a warning that the value has no effect, which is no mistake in an inherited one.
	isInert bool
}

type subject int

const (
	_ subject = iota
	// aboutValue has a message that continues a sentence which begins with the value.
	aboutValue
	// aboutKey is a fault in the key of a map entry.
	aboutKey
)

const unquotedValue = "the value"

// text completes the message, given how the field's value may be named.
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

// printable escapes what would break a line of output, and cuts short what no valid key is as long as.
func printable(text string) string {
	if longest := 400; len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
