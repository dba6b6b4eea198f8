package gitlab

import (
	"slices"

	"github.com/podtailor/podtailor/pkg/profiles"
)

const maximumSuffix = "_overwrite_max_allowed"

// role is a prefix of the config's resource keys, and the defaults that stand for it.
type role struct {
	prefix   string
	defaults func(*profiles.Profile) []*profiles.Defaults
}

// The runner gives its init container the helper's resources, and to it dind is one more service.
var roles = []role{
	{"", func(p *profiles.Profile) []*profiles.Defaults { return []*profiles.Defaults{&p.Defaults} }},
	{"helper_", func(p *profiles.Profile) []*profiles.Defaults {
		return []*profiles.Defaults{&p.Containers.Helper.Defaults, &p.Containers.Init.Defaults}
	}},
	{"service_", func(p *profiles.Profile) []*profiles.Defaults {
		return []*profiles.Defaults{&p.Containers.Service.Defaults, &p.Containers.Dind.Defaults}
	}},
}

type slot func(*profiles.Defaults) *profiles.Quantity

// resource is a word of the config's resource keys, and the fields that stand for it.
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

func (c *converter) resources(section table) {
	for _, res := range resources {
		// The API server works out a pod's own request from those of its containers, before podtailor adds any.
		hasPodLevel := slices.ContainsFunc(
			[]string{"_limit", "_request", "_limit" + maximumSuffix, "_request" + maximumSuffix},
			func(side string) bool { return peek[string](c, section, "pod_"+res.word+side) != "" },
		)
		for _, r := range roles {
			limit, request := r.prefix+res.word+"_limit", r.prefix+res.word+"_request"
			if hasPodLevel {
				c.leaveIfGiven(section, "it goes with the runner's pod_"+res.word+"_* settings", limit, request)
				continue
			}
			// The API server copies a lone limit into the request, so a request must stay wherever the runner may still send a limit.
			limitStays := !c.quantity(section, limit, r, res.limit)
			switch given := peek[string](c, section, request) != ""; {
			case given && limitStays:
				c.leaveIfGiven(section, "without it, the API server would copy "+limit+" into the request", request)
			case c.quantity(section, request, r, res.request) && given && peek[string](c, section, limit+maximumSuffix) != "":
				c.Moved = slices.DeleteFunc(c.Moved, func(key string) bool { return key == request })
				c.Notes = append(
					c.Notes,
					request+" is in the profile too, but a job that overwrites only its limit would request all of that limit"+keepIt,
				)
			}
		}
		if !hasPodLevel {
			c.maximum(section, res)
		}
	}
}

// quantity returns false if the key has a value that stays in the config.
func (c *converter) quantity(section table, key string, r role, field slot) bool {
	_, present := section[key]
	text, wellTyped := take[string](c, section, key)
	if text == "" {
		return !present || wellTyped
	}
	var value profiles.Quantity
	switch err := value.UnmarshalText([]byte(text)); {
	case helmAction.MatchString(text):
		c.leave(key, "Helm expands it")
	case err != nil:
		c.leave(key, "the value "+err.Error())
	case !c.isPatched(key, "resources"):
		return c.move(key, func(p *profiles.Profile) {
			for _, defaults := range r.defaults(p) {
				*field(defaults) = value
			}
		})
	}
	return false
}

// maximum makes a cap of the largest maximum, since a cap binds the requests and limits of all containers.
// The runner's own maximums stay, so the cap adds nothing that a job could notice.
func (c *converter) maximum(section table, res resource) {
	if peek[string](c, section, res.word+"_limit"+maximumSuffix) == "" {
		return
	}
	var most profiles.Quantity
	for _, r := range roles {
		for _, side := range []string{"_limit", "_request"} {
			var given profiles.Quantity
			if given.UnmarshalText([]byte(peek[string](c, section, r.prefix+res.word+side+maximumSuffix))) != nil {
				return
			}
			if value := given.Value(); value.Cmp(most.Value()) > 0 {
				most = given
			}
		}
	}
	wouldAddLimits := len(c.patches) > 0 ||
		slices.ContainsFunc(roles, func(r role) bool { return !res.limit(r.defaults(c.Profile)[0]).IsSet() })
	if c.try(func(p *profiles.Profile) { *res.most(p) = most }) == "" && wouldAddLimits && c.Profile.Enforcement == "" {
		c.Profile.Enforcement = profiles.Warn
		c.Notes = append(
			c.Notes,
			"the profile has enforcement: warn, since an enforced cap gives a limit to each container that has none; remove that line when you want this",
		)
	}
}
