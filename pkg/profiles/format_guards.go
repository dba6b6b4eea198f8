package profiles

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodSecurity is one of Kubernetes' Pod Security levels.
type PodSecurity string

// The levels that a profile can require.
const (
	Baseline   PodSecurity = "baseline"
	Restricted PodSecurity = "restricted"
)

// Allow limits what a pod may set for itself. Each list that is given refuses whatever it does not match.
type Allow struct {
	Tolerations       Globs `json:"tolerations,omitzero" jsonschema:"Taint keys. A toleration of every taint needs *."`
	ExtendedResources Globs `json:"extended_resources,omitzero" jsonschema:"GPUs, huge pages and the like. A device claim is named resourceclaims/NAME or resourceclaimtemplates/NAME."`
	ServiceAccounts   Globs `json:"service_accounts,omitzero" jsonschema:"ServiceAccounts. Every pod needs one, so an empty list leaves only default."`
	PriorityClasses   Globs `json:"priority_classes,omitzero" jsonschema:"PriorityClasses, besides the cluster's default."`
	NodeName          bool  `json:"node_name,omitempty" jsonschema:"Lets a pod set nodeName, and so skip the scheduler, even when allow.tolerations is set."`
}

// allowList is one of the lists of an Allow, with its key.
type allowList struct {
	key   string
	globs Globs
}

func (a *Allow) lists() []allowList {
	return []allowList{
		{"tolerations", a.Tolerations},
		{"extended_resources", a.ExtendedResources},
		{"service_accounts", a.ServiceAccounts},
		{"priority_classes", a.PriorityClasses},
	}
}

// closesAny reports whether any of the lists is given, and so refuses something.
func (a *Allow) closesAny() bool {
	return slices.ContainsFunc(a.lists(), func(list allowList) bool { return list.globs != nil })
}

// Permits reports whether a list under allow lets a pod use the name. Unlike Match, it accepts any name if the list is
// left out or has the item *.
func (g Globs) Permits(name string) bool {
	return g == nil || slices.Contains(g, "*") || g.Match(name)
}

// HasGuards reports whether the profile limits what its pods may do, beyond their size.
func (p *Profile) HasGuards() bool {
	return p.PodSecurity != "" || p.DropPrivileged || p.Allow.closesAny()
}

// Trial holds caps and guards that are warned of, and not enforced.
type Trial struct {
	MaxCPU        Quantity    `json:"max_cpu,omitzero" jsonschema:"As the profile's own."`
	MaxMem        Quantity    `json:"max_mem,omitzero" jsonschema:"As the profile's own."`
	MaxEphemeral  Quantity    `json:"max_ephemeral,omitzero" jsonschema:"As the profile's own."`
	MaxPodCPU     Quantity    `json:"max_pod_cpu,omitzero" jsonschema:"As the profile's own."`
	MaxPodMem     Quantity    `json:"max_pod_mem,omitzero" jsonschema:"As the profile's own."`
	MaxVolumeSize Quantity    `json:"max_volume_size,omitzero" jsonschema:"As the profile's own."`
	PodSecurity   PodSecurity `json:"pod_security,omitempty" jsonschema:"As the profile's own."`
	Allow         Allow       `json:"allow,omitzero" jsonschema:"As the profile's own."`
}

// OnTrial returns a profile that enforces the trial's settings and no others, or nil if there are none.
func (p *Profile) OnTrial() *Profile {
	t := &p.Trial
	caps := []Quantity{t.MaxCPU, t.MaxMem, t.MaxEphemeral, t.MaxPodCPU, t.MaxPodMem, t.MaxVolumeSize}
	if t.PodSecurity == "" && !t.Allow.closesAny() && !slices.ContainsFunc(caps, Quantity.IsSet) {
		return nil
	}
	enforced := &Profile{
		Name:          p.Name,
		PodSecurity:   t.PodSecurity,
		Allow:         t.Allow,
		MaxCPU:        t.MaxCPU,
		MaxMem:        t.MaxMem,
		MaxEphemeral:  t.MaxEphemeral,
		MaxPodCPU:     t.MaxPodCPU,
		MaxPodMem:     t.MaxPodMem,
		MaxVolumeSize: t.MaxVolumeSize,
	}
	enforced.Allow.NodeName = t.Allow.NodeName || p.Allow.NodeName
	return enforced
}

// DefaultAccount is the ServiceAccount of a pod that names none.
const DefaultAccount = "default"

// AccountOf returns the pod's ServiceAccount, also where the API server has yet to fill it in.
func AccountOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, DefaultAccount)
}
