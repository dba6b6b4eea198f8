package profiles

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// CheckOptions say where a profile is stored.
type CheckOptions struct {
	// InSecret allows literal values under secrets.
	InSecret bool
}

// Check returns every fault of the profile's values, by the rules that a profile read from a file must pass.
// The faults have no position, and quote no value. Of a profile with extends, it checks only each value by itself.
func (p *Profile) Check(options CheckOptions) Faults {
	var faults Faults
	for _, f := range findingsOf(p, options, map[string]bool{}) {
		fault := Fault{Field: f.field, Message: f.text(unquotedValue), Warning: f.warning, isAboutOrder: f.isAboutOrder}
		if CheckName(p.Name) == nil {
			fault.Profile = p.Name
		}
		faults = append(faults, fault)
	}
	return faults
}

// findingsOf runs all the checks on a profile. It skips the fields that are marked in failed, and marks those that
// fail.
func findingsOf(p *Profile, options CheckOptions, failed map[string]bool) []finding {
	c := &checker{CheckOptions: options, failed: failed}
	c.checkIdentity(p)
	c.checkDeprecated(p)
	c.checkInheritance(p)
	c.checkAllowedJobs(p)
	c.checkResources(p)
	c.checkPlacement(p)
	c.checkEnv(p)
	c.checkStorage(p)
	c.checkCaches(p)
	c.checkPodFields(p)
	c.checkGuards(p)
	if len(p.Extends) == 0 {
		c.checkTogether(p)
	}
	return c.findings
}

const labelValueRule = "at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit"

// CheckName says why the text cannot name a profile, or returns nil.
func CheckName(name string) error {
	if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
		return fmt.Errorf("is not a profile name: %s", labelValueRule)
	}
	return nil
}

// CheckTag says why the text cannot be a tag, or returns nil.
func CheckTag(tag string) error {
	if CheckName(tag) != nil || len(validation.IsQualifiedName(TagLabelPrefix+tag)) > 0 {
		rule := strings.Replace(labelValueRule, "63", "59", 1)
		return fmt.Errorf("is not a tag: it must fit the label %s<tag>, so %s", TagLabelPrefix, rule)
	}
	return nil
}

var namespaceGlob = regexp.MustCompile(`^[a-z0-9*?\[\]^-]{1,63}$`)

func (c *checker) checkIdentity(p *Profile) {
	if p.Name == "" {
		c.fail("name", "is required")
	} else if err := CheckName(p.Name); err != nil {
		c.failValue("name", err.Error())
	}
	if p.Engine != "" {
		c.checkOneOf("engine", p.Engine, "kubernetes")
	}
	if p.Config {
		c.warn("config", "has no effect")
	}
	for i, tag := range p.Tags {
		if err := CheckTag(tag); err != nil {
			c.failValue(indexed("tags", i), err.Error())
		}
	}
	if p.AllowedNamespaces != nil && len(p.AllowedNamespaces) == 0 {
		c.fail(
			"allowed_namespaces",
			"is empty, which could mean all or none; name a namespace, or leave the field out to allow all",
		)
	}
	for i, glob := range p.AllowedNamespaces {
		if _, err := path.Match(glob, ""); err != nil || !namespaceGlob.MatchString(glob) {
			c.failValue(indexed("allowed_namespaces", i), "is not a namespace name or a glob such as ci-*")
		}
	}
}

func (c *checker) checkDeprecated(p *Profile) {
	// The API server cuts long warnings short.
	const field, longest = "deprecated", 150
	switch {
	case p.Deprecated == "":
	case slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(p.Deprecated)):
		c.failValue(field, "is not a switch, but the text that pods are warned with; write one such as: use large")
	case utf8.RuneCountInString(p.Deprecated) > longest:
		c.fail(
			field,
			fmt.Sprintf("is longer than the limit of %d characters; shorten it, and link to the rest", longest),
		)
	case p.Abstract:
		c.warn(field, "has no effect, since no pod names an abstract profile, and heirs do not inherit it")
	}
}

func (c *checker) checkOneOf(path, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		c.failValue(path, "must be "+oneOf(allowed))
	}
}

func oneOf(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func (c *checker) checkObjectName(path, name string) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		c.failValue(
			path,
			"is not a Kubernetes name: lower-case letters, digits, '-' and '.', starting and ending with a letter or digit",
		)
	}
}

func (c *checker) checkOptionalName(path, name string) {
	if name != "" {
		c.checkObjectName(path, name)
	}
}

const notALabelKey = "is not a label key: an optional lower-case DNS prefix and '/', then " + labelValueRule

func isLabelKey(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }

func (c *checker) checkLabelValue(path, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		c.failValue(path, "is not a label value: "+labelValueRule)
	}
}

func (c *checker) checkLabels(path string, labels map[string]string) {
	for _, key := range sortedKeys(labels) {
		if !isLabelKey(key) {
			c.failKey(keyed(path, key), "the key "+notALabelKey)
		}
		c.checkLabelValue(keyed(path, key), labels[key])
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
