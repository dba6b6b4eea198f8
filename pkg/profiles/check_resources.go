package profiles

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func (c *checker) checkResources(p *Profile) {
	for _, res := range resources {
		most, podMost := res.Caps(p)
		request, limit := res.defaults(&p.Defaults)
		isTopLevel := func(s Setting) bool { return s.Field == res.requestField || s.Field == res.limitField }
		settings := slices.DeleteFunc(filledBy(res, p), isTopLevel)
		settings = append(settings, most, podMost, Setting{res.requestField, request}, Setting{res.limitField, limit})
		for _, setting := range settings {
			c.unitCheck(res)(setting)
		}
	}
	c.checkExtended(p)
	if p.Sizing != "" {
		c.checkOneOf("sizing", string(p.Sizing), string(Auto), string(Tight))
	}
	if p.Enforcement != "" {
		c.checkOneOf("enforcement", string(p.Enforcement), string(Deny), string(Warn))
	}
}

// filledBy returns the default request and limit of each role.
func filledBy(res Resource, p *Profile) (filled []Setting) {
	for _, role := range Roles() {
		request, limit := res.Defaults(p, role)
		filled = append(filled, request, limit)
	}
	return filled
}

func (c *checker) unitCheck(res Resource) func(Setting) {
	if res.Name == corev1.ResourceCPU {
		return c.checkCPU
	}
	return c.checkBytes
}

func (c *checker) checkCPU(s Setting) {
	const manyCores = 200
	switch value := s.Value(); {
	case !s.IsSet():
	case strings.ContainsAny(s.typed, "kKMGTPi"):
		c.failValue(s.Field, "has a unit of size; write CPU in cores or thousandths, like 2 or 500m")
	case !s.isWhole(resource.Milli):
		c.failValue(s.Field, "is finer than 1m, the smallest amount of CPU")
	case value.CmpInt64(manyCores) >= 0:
		c.warn(s.Field, fmt.Sprintf("means %s whole cores; for thousandths write %dm", s.Quantity, value.Value()))
	}
}

func (c *checker) checkBytes(s Setting) {
	const mebibyte = 1 << 20
	switch value := s.Value(); {
	case !s.IsSet():
	case strings.HasSuffix(s.typed, "m"):
		c.failValue(s.Field, "means thousandths of a byte; write "+strings.TrimSuffix(s.typed, "m")+"Mi")
	case !s.isWhole(0):
		c.failValue(s.Field, "is not a whole number of bytes; add a unit, like Mi or Gi")
	case value.CmpInt64(mebibyte) < 0:
		c.warn(s.Field, fmt.Sprintf("means only %d bytes; add a unit, like Mi or Gi", value.Value()))
	}
}

func (c *checker) checkExtended(p *Profile) {
	for _, name := range sortedKeys(p.ExtendedResources) {
		at, amount := keyed("extended_resources", name), p.ExtendedResources[name]
		switch {
		case !isExtendedResource(name):
			c.failKey(at, "is not an extended resource; write a vendor's name, like nvidia.com/gpu")
		case !amount.IsSet() || !amount.isWhole(0):
			c.failValue(at, "must be a whole number")
		}
	}
}

func isExtendedResource(name string) bool {
	// Each DeviceClass has a resource of this form, the only kind under kubernetes.io.
	isVendors := !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) ||
		strings.HasPrefix(name, "deviceclass.resource.kubernetes.io/")
	return isVendors && strings.Contains(name, "/") && !strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix) &&
		isLabelKey(corev1.DefaultResourceRequestsPrefix+name)
}
