package profiles

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// check finds every fault that is not one of syntax.
func (r *report) check(p *Profile) {
	r.checkIdentity(p)
	r.checkResources(p)
	r.checkPlacement(p)
	r.checkEnv(p)
	r.checkStorage(p)
	r.checkPodFields(p)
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
		return fmt.Errorf("is not a tag: it must fit the label %s<tag>, so %s", TagLabelPrefix, strings.Replace(labelValueRule, "63", "59", 1))
	}
	return nil
}

var namespaceGlob = regexp.MustCompile(`^[a-z0-9*?\[\]^-]{1,63}$`)

func (r *report) checkIdentity(p *Profile) {
	if p.Name == "" {
		r.fail("name", "is required")
	} else if err := CheckName(p.Name); err != nil {
		r.failValue("name", err.Error())
	}
	if p.Engine != "" {
		r.checkOneOf("engine", p.Engine, "kubernetes")
	}
	if p.Config {
		r.warn("config", "has no effect")
	}
	for i, tag := range p.Tags {
		if err := CheckTag(tag); err != nil {
			r.failValue(indexed("tags", i), err.Error())
		}
	}
	if p.AllowedNamespaces != nil && len(p.AllowedNamespaces) == 0 {
		r.fail("allowed_namespaces", "is empty, which could mean all or none; name a namespace, or leave the field out to allow all")
	}
	if p.AllowedNamespaces == nil && r.keys["allowed_namespaces"] != nil {
		r.warn("allowed_namespaces", "has no value, so every namespace may use the profile; name one, or leave the field out")
	}
	for i, glob := range p.AllowedNamespaces {
		if _, err := path.Match(glob, ""); err != nil || !namespaceGlob.MatchString(glob) {
			r.failValue(indexed("allowed_namespaces", i), "is not a namespace name or a glob such as ci-*")
		}
	}
}

func (r *report) checkOneOf(path, value string, allowed ...string) bool {
	if slices.Contains(allowed, value) {
		return true
	}
	r.failValue(path, "must be "+oneOf(allowed))
	return false
}

func oneOf(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func (r *report) checkObjectName(path, name string) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		r.failValue(path, "is not a Kubernetes name: lower-case letters, digits, '-' and '.', starting and ending with a letter or digit")
	}
}

func (r *report) checkOptionalName(path, name string) {
	if name != "" {
		r.checkObjectName(path, name)
	}
}

const notALabelKey = "is not a label key: an optional lower-case DNS prefix and '/', then " + labelValueRule

func isLabelKey(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }

func (r *report) checkLabelValue(path, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		r.failValue(path, "is not a label value: "+labelValueRule)
	}
}

func (r *report) checkLabels(path string, labels map[string]string) {
	for _, key := range sortedKeys(labels) {
		if !isLabelKey(key) {
			r.failKey(keyed(path, key), "the key "+notALabelKey)
		}
		r.checkLabelValue(keyed(path, key), labels[key])
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
