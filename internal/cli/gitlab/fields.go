package gitlab

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/pkg/profiles"
)

// slots gives each resource key of the config its field, limits first, so that a bad pair loses only the request.
var slots = []struct {
	key   string
	field func(*profiles.Defaults) *profiles.Quantity
}{
	{"cpu_limit", func(d *profiles.Defaults) *profiles.Quantity { return &d.CPULimit }},
	{"cpu_request", func(d *profiles.Defaults) *profiles.Quantity { return &d.CPURequest }},
	{"memory_limit", func(d *profiles.Defaults) *profiles.Quantity { return &d.MemLimit }},
	{"memory_request", func(d *profiles.Defaults) *profiles.Quantity { return &d.MemRequest }},
	{"ephemeral_storage_limit", func(d *profiles.Defaults) *profiles.Quantity { return &d.EphemeralLimit }},
	{"ephemeral_storage_request", func(d *profiles.Defaults) *profiles.Quantity { return &d.EphemeralRequest }},
}

func (c *converter) quantity(section table, key string, set func(*profiles.Profile, profiles.Quantity)) {
	text, _ := take[string](c, section, key)
	var value profiles.Quantity
	if err := value.UnmarshalText([]byte(text)); err != nil {
		c.leave(key, "the value "+err.Error())
	} else if value.IsSet() {
		c.try(key, func(p *profiles.Profile) { set(p, value) })
	}
}

func (c *converter) resources(section table) {
	for _, slot := range slots {
		c.quantity(section, slot.key, func(p *profiles.Profile, q profiles.Quantity) { *slot.field(&p.Defaults) = q })
		// The runner gives its init container the helper's resources, and to it dind is one more service.
		c.quantity(section, "helper_"+slot.key, func(p *profiles.Profile, q profiles.Quantity) {
			*slot.field(&p.Containers.Helper.Defaults), *slot.field(&p.Containers.Init.Defaults) = q, q
		})
		c.quantity(section, "service_"+slot.key, func(p *profiles.Profile, q profiles.Quantity) {
			*slot.field(&p.Containers.Service.Defaults), *slot.field(&p.Containers.Dind.Defaults) = q, q
		})
	}
	c.maximum(section, "cpu", func(p *profiles.Profile) *profiles.Quantity { return &p.MaxCPU })
	c.maximum(section, "memory", func(p *profiles.Profile) *profiles.Quantity { return &p.MaxMem })
	c.maximum(section, "ephemeral_storage", func(p *profiles.Profile) *profiles.Quantity { return &p.MaxEphemeral })
}

// maximum takes the largest maximum, since a profile's binds the requests and limits of all
// containers. With none for the job's limit it sets nothing: it would impose a limit.
func (c *converter) maximum(section table, resource string, field func(*profiles.Profile) *profiles.Quantity) {
	const suffix = "_overwrite_max_allowed"
	var limit string
	if raw, present := section[resource+"_limit"+suffix]; !present || c.meta.PrimitiveDecode(raw, &limit) != nil || limit == "" {
		return
	}
	var most profiles.Quantity
	for _, role := range []string{"", "helper_", "service_"} {
		for _, side := range []string{"_limit", "_request"} {
			c.quantity(section, role+resource+side+suffix, func(_ *profiles.Profile, q profiles.Quantity) {
				if value := q.Value(); value.Cmp(most.Value()) > 0 {
					most = q
				}
			})
		}
	}
	c.try(resource+"_limit"+suffix, func(p *profiles.Profile) { *field(p) = most })
}

// carry copies a key whose value has the type of its field.
func carry[T any](c *converter, section table, key string, field func(*profiles.Profile) *T) {
	if value, found := take[T](c, section, key); found {
		c.try(key, func(p *profiles.Profile) { *field(p) = value })
	}
}

// carryMap copies a table entry by entry, so that one bad entry does not lose the rest.
func (c *converter) carryMap(section table, key string, field func(*profiles.Profile) *map[string]string) {
	entries, _ := take[map[string]string](c, section, key)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		switch value := entries[name]; {
		case strings.Contains(name+value, "$"):
			c.leave(key+"."+name, "the runner expands it for each job; keep it in config.toml")
		case key != "node_selector" && c.isCredential(name, value):
			c.leave(key+"."+name, "it may be a credential; if not, add it by hand")
		default:
			c.try(key+"."+name, func(p *profiles.Profile) { *field(p) = labels.Merge(*field(p), labels.Set{name: value}) })
		}
	}
}

func (c *converter) podFields(section table) {
	carry(c, section, "image", func(p *profiles.Profile) *string { return &p.DefaultImage })
	carry(c, section, "image_pull_secrets", func(p *profiles.Profile) *[]string { return &p.ImagePullSecrets })
	carry(c, section, "priority_class_name", func(p *profiles.Profile) *string { return &p.PriorityClass })
	carry(c, section, "runtime_class_name", func(p *profiles.Profile) *string { return &p.RuntimeClass })
	carry(c, section, "pod_termination_grace_period_seconds", func(p *profiles.Profile) **int64 { return &p.TerminationGraceSeconds })
	c.carryMap(section, "pod_labels", func(p *profiles.Profile) *map[string]string { return &p.Labels })
	c.carryMap(section, "pod_annotations", func(p *profiles.Profile) *map[string]string { return &p.Annotations })
}

type preference struct {
	Weight     int32 `toml:"weight"`
	Preference struct {
		MatchExpressions []profiles.Expression `toml:"match_expressions"`
		MatchFields      []profiles.Expression `toml:"match_fields"`
	} `toml:"preference"`
}

func (c *converter) placement(section table) {
	c.carryMap(section, "node_selector", func(p *profiles.Profile) *map[string]string { return &p.NodeSelector })

	taints, _ := take[map[string]string](c, section, "node_tolerations")
	for _, taint := range slices.Sorted(maps.Keys(taints)) {
		toleration := profiles.Toleration{Operator: "Exists", Effect: taints[taint]}
		var hasValue bool
		if toleration.Key, toleration.Value, hasValue = strings.Cut(taint, "="); hasValue {
			toleration.Operator = "Equal"
		}
		c.try("node_tolerations."+taint, func(p *profiles.Profile) { p.Tolerations = append(p.Tolerations, toleration) })
	}

	const preferred = "preferred_during_scheduling_ignored_during_execution"
	affinity, _ := take[table](c, section, "affinity")
	nodes, _ := take[table](c, affinity, "node_affinity")
	terms, _ := take[[]preference](c, nodes, preferred)
	for _, term := range terms {
		if len(term.Preference.MatchFields) > 0 {
			c.leave(preferred, "a term has match_fields, which profiles lack")
			continue
		}
		c.try(preferred, func(p *profiles.Profile) {
			p.PreferredNodeAffinity = append(p.PreferredNodeAffinity, profiles.AffinityTerm{Weight: term.Weight, MatchExpressions: term.Preference.MatchExpressions})
		})
	}
	c.leaveRest("kubernetes.affinity.node_affinity.", nodes)
	c.leaveRest("kubernetes.affinity.", affinity)
}

type volume struct {
	Name      string            `toml:"name"`
	MountPath string            `toml:"mount_path"`
	SubPath   string            `toml:"sub_path"`
	ReadOnly  bool              `toml:"read_only"`
	Items     map[string]string `toml:"items"`
}

func (c *converter) volumes(section table) {
	kinds, _ := take[table](c, section, "volumes")
	for _, kind := range []string{"config_map", "secret", "pvc"} {
		volumes, _ := take[[]volume](c, kinds, kind)
		for _, v := range volumes {
			key, mount := "volumes."+kind+" "+v.Name, profiles.Mount{Path: v.MountPath, SubPath: v.SubPath, ReadOnly: v.ReadOnly}
			*map[string]*string{"config_map": &mount.ConfigMap, "secret": &mount.Secret, "pvc": &mount.Claim}[kind] = v.Name
			if len(v.Items) > 0 {
				c.leave(key, "it maps items, which mounts cannot; use one mount with sub_path for each")
				continue
			}
			c.try(key, func(p *profiles.Profile) { p.Mounts = append(p.Mounts, mount) })
		}
	}
	c.leaveRest("kubernetes.volumes.", kinds)
}
