package profiles

import corev1 "k8s.io/api/core/v1"

// Setting is a quantity together with the field that holds it.
type Setting struct {
	Field string
	Quantity
}

// Resource ties a Kubernetes resource to the fields that govern it.
type Resource struct {
	Name corev1.ResourceName

	requestField, limitField, maxField, maxPodField string

	defaults func(*Defaults) (request, limit Quantity)
	caps     func(*Profile) (container, pod Quantity)
}

var resources = [...]Resource{
	{
		corev1.ResourceCPU, "default_cpu_request", "default_cpu_limit", "max_cpu", "max_pod_cpu",
		func(d *Defaults) (Quantity, Quantity) { return d.CPURequest, d.CPULimit },
		func(p *Profile) (Quantity, Quantity) { return p.MaxCPU, p.MaxPodCPU },
	},
	{
		corev1.ResourceMemory, "default_mem_request", "default_mem_limit", "max_mem", "max_pod_mem",
		func(d *Defaults) (Quantity, Quantity) { return d.MemRequest, d.MemLimit },
		func(p *Profile) (Quantity, Quantity) { return p.MaxMem, p.MaxPodMem },
	},
	{
		corev1.ResourceEphemeralStorage, "default_ephemeral_request", "default_ephemeral_limit", "max_ephemeral", "",
		func(d *Defaults) (Quantity, Quantity) { return d.EphemeralRequest, d.EphemeralLimit },
		func(p *Profile) (Quantity, Quantity) { return p.MaxEphemeral, Quantity{} },
	},
}

// Resources lists the resources that have defaults and caps.
func Resources() []Resource {
	list := resources
	return list[:]
}

// Defaults returns the default request and limit for containers of one of Roles.
func (r Resource) Defaults(p *Profile, role string) (request, limit Setting) {
	if role == "job" {
		request.Quantity, limit.Quantity = r.defaults(&p.Defaults)
		request.Field, limit.Field = r.requestField, r.limitField
	}
	roleRequest, roleLimit := r.defaults(&p.Containers.For(role).Defaults)
	if roleRequest.IsSet() {
		request = Setting{"containers." + role + "." + r.requestField, roleRequest}
	}
	if roleLimit.IsSet() {
		limit = Setting{"containers." + role + "." + r.limitField, roleLimit}
	}
	return request, limit
}

// Caps returns the cap on each container and the cap on the pod's total request.
func (r Resource) Caps(p *Profile) (container, pod Setting) {
	container.Quantity, pod.Quantity = r.caps(p)
	container.Field, pod.Field = r.maxField, r.maxPodField
	return container, pod
}

// IsGoverned reports whether the profile has a default or a container cap for the resource.
func (r Resource) IsGoverned(p *Profile) bool {
	c := &p.Containers
	all := [...]*Defaults{
		&p.Defaults, &c.Job.Defaults, &c.Helper.Defaults, &c.Service.Defaults, &c.Dind.Defaults, &c.Init.Defaults,
	}
	for _, defaults := range all {
		if request, limit := r.defaults(defaults); request.IsSet() || limit.IsSet() {
			return true
		}
	}
	most, _ := r.caps(p)
	return most.IsSet()
}
