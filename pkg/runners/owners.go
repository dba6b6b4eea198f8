package runners

import (
	json "github.com/goccy/go-json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Owners tells what the pod's creator wrote from what admission added later.
// The API server fills in managedFields before any admission step runs, so
// whatever they omit came from a built-in plugin or a webhook.
//
// With no managedFields, or unreadable ones, everything counts as the creator's.
type Owners struct {
	managers []ownedFields
	// sizedByRunner names the container that came with its runner's automatic requests. They do not count as the
	// creator's.
	sizedByRunner string
}

// AutomaticRequestsAnnotation names the container that came with only its runner's automatic requests.
// managedFields would show those as the creator's, even once a profile has replaced them.
const AutomaticRequestsAnnotation = "gocdnext.io/automatic-requests"

type ownedFields struct {
	Metadata struct {
		Annotations map[string]struct{} `json:"f:annotations"`
	} `json:"f:metadata"`
	Spec struct {
		ownedContainer                           // the pod-level resources
		NodeName       *struct{}                 `json:"f:nodeName"`
		InitContainers map[string]ownedContainer `json:"f:initContainers"`
		Containers     map[string]ownedContainer `json:"f:containers"`
		Volumes        map[string]ownedVolume    `json:"f:volumes"`
	} `json:"f:spec"`
}

type ownedVolume struct {
	Ephemeral *struct{} `json:"f:ephemeral"`
}

type ownedContainer struct {
	// Env is long and seldom needed, so it is read only when asked for.
	Env       json.RawMessage `json:"f:env"`
	Resources struct {
		Requests map[string]struct{} `json:"f:requests"`
		Limits   map[string]struct{} `json:"f:limits"`
	} `json:"f:resources"`
}

// OwnersOf reads the pod's managedFields. It uses goccy's decoder because every review calls it, and encoding/json
// would take five times as long.
func OwnersOf(pod *corev1.Pod) Owners {
	// A new pod has one manager, unless its client sends others.
	const mostManagers = 100
	if len(pod.ManagedFields) > mostManagers {
		return Owners{}
	}
	managers := make([]ownedFields, len(pod.ManagedFields))
	for i, entry := range pod.ManagedFields {
		if entry.FieldsV1 == nil {
			return Owners{}
		}
		if err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &managers[i]); err != nil {
			return Owners{}
		}
	}
	owners := Owners{managers: managers}
	if !owners.WroteAnnotation(AutomaticRequestsAnnotation) {
		owners.sizedByRunner = pod.Annotations[AutomaticRequestsAnnotation]
	}
	return owners
}

func (f *ownedFields) container(c Container) (ownedContainer, bool) {
	list := f.Spec.Containers
	if c.IsInit {
		list = f.Spec.InitContainers
	}
	owned, found := list[itemKey(c.Name)]
	return owned, found
}

// Injected reports whether another webhook added the container.
func (o Owners) Injected(c Container) bool {
	return !o.wrote(func(f *ownedFields) bool {
		_, found := f.container(c)
		return found
	})
}

// Slot is a container's request or limit for one resource.
type Slot struct {
	Resource corev1.ResourceName
	IsLimit  bool
}

// Of returns the slot's value in the resources, and whether it is set.
func (s Slot) Of(resources *corev1.ResourceRequirements) (resource.Quantity, bool) {
	list := resources.Requests
	if s.IsLimit {
		list = resources.Limits
	}
	value, set := list[s.Resource]
	return value, set
}

// String returns, for example, "memory limit".
func (s Slot) String() string {
	if s.IsLimit {
		return string(s.Resource) + " limit"
	}
	return string(s.Resource) + " request"
}

// wrote reports whether any manager has a field. It is true if no managers are known.
func (o Owners) wrote(has func(*ownedFields) bool) bool {
	for i := range o.managers {
		if has(&o.managers[i]) {
			return true
		}
	}
	return len(o.managers) == 0
}

// Wrote reports whether the pod's creator, not admission, filled the slot.
func (o Owners) Wrote(c Container, slot Slot) bool {
	if o.sizedByRunner != "" && c.Name == o.sizedByRunner && !slot.IsLimit {
		return false
	}
	return o.wrote(func(f *ownedFields) bool {
		owned, _ := f.container(c)
		return owned.has(slot)
	})
}

// WrotePodLevel is Wrote for the resources of the pod as a whole.
func (o Owners) WrotePodLevel(slot Slot) bool {
	return o.wrote(func(f *ownedFields) bool { return f.Spec.has(slot) })
}

func (c ownedContainer) has(slot Slot) bool {
	list := c.Resources.Requests
	if slot.IsLimit {
		list = c.Resources.Limits
	}
	_, found := list["f:"+string(slot.Resource)]
	return found
}

// WroteClaim reports whether the pod's creator, not admission, made the volume an ephemeral claim.
func (o Owners) WroteClaim(volume string) bool {
	return o.wrote(func(f *ownedFields) bool { return f.Spec.Volumes[itemKey(volume)].Ephemeral != nil })
}

// WroteVolume reports whether the pod's creator, not admission, added the volume.
func (o Owners) WroteVolume(name string) bool {
	return o.wrote(func(f *ownedFields) bool {
		_, found := f.Spec.Volumes[itemKey(name)]
		return found
	})
}

// VariablesOf returns a test of whether the pod's creator, not admission, gave the container a variable.
func (o Owners) VariablesOf(c Container) (wrote func(name string) bool) {
	written := map[string]struct{}{}
	areKnown := o.AreKnown()
	for i := range o.managers {
		owned, _ := o.managers[i].container(c)
		if owned.Env == nil {
			continue
		}
		if err := json.Unmarshal(owned.Env, &written); err != nil {
			areKnown = false
		}
	}
	return func(name string) bool {
		_, found := written[itemKey(name)]
		return found || !areKnown
	}
}

// itemKey is how managedFields name the item of a list.
func itemKey(name string) string { return `k:{"name":"` + name + `"}` }

// WroteAnnotation reports whether the pod's creator, not admission, set the annotation.
func (o Owners) WroteAnnotation(key string) bool {
	return o.wrote(func(f *ownedFields) bool {
		_, found := f.Metadata.Annotations["f:"+key]
		return found
	})
}

// WroteNodeName reports whether the pod's creator, not the scheduler, chose its node.
func (o Owners) WroteNodeName() bool {
	return o.wrote(func(f *ownedFields) bool { return f.Spec.NodeName != nil })
}

// AreKnown reports whether the pod has managedFields that could be read.
func (o Owners) AreKnown() bool { return len(o.managers) > 0 }
