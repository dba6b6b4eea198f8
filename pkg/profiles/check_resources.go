package profiles

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func (c *checker) checkResources(p *Profile) {
	capped := p.MaxVolumeSize.IsSet() || len(p.ExtendedResources) > 0
	for _, res := range resources {
		checkUnit := c.unitCheck(res)
		most, podMost := res.Caps(p)
		capped = capped || most.IsSet() || podMost.IsSet()
		topRequest, topLimit := res.defaults(&p.Defaults)
		top := []Setting{{res.requestField, topRequest}, {res.limitField, topLimit}}
		for _, setting := range []Setting{top[0], top[1], most, podMost} {
			checkUnit(setting)
		}
		var reserved resource.Quantity
		for _, role := range Roles() {
			request, limit := res.Defaults(p, role)
			for i, setting := range []Setting{request, limit} {
				if setting.Field == top[i].Field {
					continue
				}
				checkUnit(setting)
				if role == "job" && top[i].IsSet() {
					c.warn(top[i].Field, "never applies, since "+setting.Field+" replaces it")
				}
			}
			c.checkAtMost(request, limit)
			c.checkAtMost(limit, most)
			c.checkAtMost(request, most)
			if !request.IsSet() {
				request = limit // The limit is then what the container reserves.
			}
			c.checkAtMost(request, podMost)
			if (role == "job" || role == "helper") && !c.failed[request.Field] {
				reserved.Add(request.Value())
			}
		}
		if podMost.IsSet() && reserved.Cmp(podMost.Value()) > 0 {
			c.warn(podMost.Field, "is below the default requests of a job and its helper together, so a pod that asks for nothing would be over it")
		}
	}
	c.checkExtended(p)
	if p.Enforcement != "" && c.checkOneOf("enforcement", string(p.Enforcement), string(Deny), string(Warn)) && !capped {
		c.warn("enforcement", "has no effect, since the profile has no cap")
	}
}

func (c *checker) checkAtMost(low, high Setting) {
	if low.exceeds(high.Quantity) && !c.failed[high.Field] {
		c.fail(low.Field, fmt.Sprintf("%s is above %s %s; lower it or raise %[2]s", low.Quantity, high.Field, high.Quantity))
	}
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
	isVendors := !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix) || strings.HasPrefix(name, "deviceclass.resource.kubernetes.io/")
	return isVendors && strings.Contains(name, "/") && !strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix) && isLabelKey(corev1.DefaultResourceRequestsPrefix+name)
}
