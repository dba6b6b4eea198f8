package gitlab

import (
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

const maximumSuffix = "_overwrite_max_allowed"

// role pairs a prefix of config.toml's resource keys, such as helper_, with the profile's defaults that replace them.
type role struct {
	prefix   string
	defaults func(*profiles.Profile) []*profiles.Defaults
}

// roles has two sets of defaults for some prefixes, since the runner gives its init container the helper's resources,
// and treats dind as one more service.
var roles = []role{
	{"", func(p *profiles.Profile) []*profiles.Defaults { return []*profiles.Defaults{&p.Defaults} }},
	{"helper_", func(p *profiles.Profile) []*profiles.Defaults {
		return []*profiles.Defaults{&p.Containers.Helper.Defaults, &p.Containers.Init.Defaults}
	}},
	{"service_", func(p *profiles.Profile) []*profiles.Defaults {
		return []*profiles.Defaults{&p.Containers.Service.Defaults, &p.Containers.Dind.Defaults}
	}},
}

// slot picks one request or limit out of a role's defaults.
type slot func(*profiles.Defaults) *profiles.Quantity

// resource pairs a resource's word in config.toml's keys, such as memory, with the profile's fields for it.
type resource struct {
	word           string
	request, limit slot
	most           func(*profiles.Profile) *profiles.Quantity
}

var resources = []resource{
	{
		"cpu",
		func(d *profiles.Defaults) *profiles.Quantity { return &d.CPURequest },
		func(d *profiles.Defaults) *profiles.Quantity { return &d.CPULimit },
		func(p *profiles.Profile) *profiles.Quantity { return &p.MaxCPU },
	},
	{
		"memory",
		func(d *profiles.Defaults) *profiles.Quantity { return &d.MemRequest },
		func(d *profiles.Defaults) *profiles.Quantity { return &d.MemLimit },
		func(p *profiles.Profile) *profiles.Quantity { return &p.MaxMem },
	},
	{
		"ephemeral_storage",
		func(d *profiles.Defaults) *profiles.Quantity { return &d.EphemeralRequest },
		func(d *profiles.Defaults) *profiles.Quantity { return &d.EphemeralLimit },
		func(p *profiles.Profile) *profiles.Quantity { return &p.MaxEphemeral },
	},
}

// resources carries over the containers' requests and limits, and makes caps of the most that jobs may ask for.
func (c *converter) resources(section table) {
	for _, res := range resources {
		if c.hasPodLevel(section, res) {
			// The API server works out a pod's own request from those of its containers, before podtailor adds any.
			why := "it goes with the runner's pod_" + res.word + "_* settings"
			for _, r := range roles {
				c.leaveIfGiven(section, why, r.prefix+res.word+"_limit", r.prefix+res.word+"_request")
			}
			continue
		}
		for _, r := range roles {
			c.limitAndRequest(section, res, r)
		}
		c.maximum(section, res)
	}
}

// hasPodLevel reports whether the runner may set the resource on the pod as a whole.
func (c *converter) hasPodLevel(section table, res resource) bool {
	suffixes := []string{"_limit", "_request", "_limit" + maximumSuffix, "_request" + maximumSuffix}
	isGiven := func(suffix string) bool { return peek[string](c, section, "pod_"+res.word+suffix) != "" }
	return slices.ContainsFunc(suffixes, isGiven)
}

// limitAndRequest carries over one role's limit and request. The API server copies a lone limit into the request, so
// the request must stay in config.toml wherever the runner may still send a limit.
func (c *converter) limitAndRequest(section table, res resource, r role) {
	limit := r.prefix + res.word + "_limit"
	request := r.prefix + res.word + "_request"
	hasRequest := peek[string](c, section, request) != ""
	jobsMaySetLimit := peek[string](c, section, limit+maximumSuffix) != ""

	limitStays := c.quantity(section, limit, r, res.limit)
	if hasRequest && limitStays {
		c.leaveIfGiven(section, "without it, the API server would copy "+limit+" into the request", request)
		return
	}
	requestStays := c.quantity(section, request, r, res.request)
	if hasRequest && !requestStays && jobsMaySetLimit {
		c.Moved = slices.DeleteFunc(c.Moved, func(key string) bool { return key == request })
		const why = " is in the profile too, but a job that overwrites only its limit would request all of that limit"
		c.note(request + why + keepIt)
	}
}

// quantity moves one request or limit into the role's defaults. It reports whether a value stays in config.toml.
func (c *converter) quantity(section table, key string, r role, field slot) (stays bool) {
	_, present := section[key]
	text, wellTyped := take[string](c, section, key)
	if text == "" {
		return present && !wellTyped
	}
	if helmAction.MatchString(text) {
		c.leave(key, "Helm expands it")
		return true
	}
	var value profiles.Quantity
	if err := value.UnmarshalText([]byte(text)); err != nil {
		c.leave(key, "the value "+err.Error())
		return true
	}
	moved := c.move(key, "resources", func(p *profiles.Profile) {
		for _, defaults := range r.defaults(p) {
			*field(defaults) = value
		}
	})
	return !moved
}

// maximum gives the profile a cap, such as max_cpu, from the *_overwrite_max_allowed settings. It takes the largest,
// since a cap binds the requests and limits of all containers. The runner's own maximums stay, so the cap adds nothing
// that a job could notice.
func (c *converter) maximum(section table, res resource) {
	if peek[string](c, section, res.word+"_limit"+maximumSuffix) == "" {
		return
	}
	var most profiles.Quantity
	for _, r := range roles {
		for _, side := range []string{"_limit", "_request"} {
			var given profiles.Quantity
			text := peek[string](c, section, r.prefix+res.word+side+maximumSuffix)
			if err := given.UnmarshalText([]byte(text)); err != nil {
				return
			}
			if value := given.Value(); value.Cmp(most.Value()) > 0 {
				most = given
			}
		}
	}
	wouldAddLimits := len(c.patches) > 0 ||
		slices.ContainsFunc(roles, func(r role) bool { return !res.limit(r.defaults(c.Profile)[0]).IsSet() })
	whyNot := c.try(func(p *profiles.Profile) { *res.most(p) = most })
	if whyNot == "" && wouldAddLimits && c.Profile.Enforcement == "" {
		c.Profile.Enforcement = profiles.Warn
		c.note(
			"the profile has enforcement: warn, since an enforced cap gives a limit to each container that has none; remove that line when you want this",
		)
	}
}
