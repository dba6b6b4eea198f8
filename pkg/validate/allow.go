package validate

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// Classes is what the API server adds to a pod from the cluster's PriorityClasses and RuntimeClasses.
type Classes struct {
	// DefaultPriorities names the PriorityClasses with globalDefault.
	DefaultPriorities []string
	// RuntimeTolerations holds the tolerations of each RuntimeClass, by its name.
	RuntimeTolerations map[string][]corev1.Toleration
}

// notAllowed records a fault against one of the lists under allow.
func (j *judging) notAllowed(key, subject string, allowed profiles.Globs) {
	field := "allow." + key
	list := fmt.Sprint([]string(allowed))
	j.Faults = append(j.Faults, Fault{
		Field:   field,
		Remedy:  "leave it out, or choose another profile",
		Message: fmt.Sprintf("%s is not in profile %s %.200v (profile %q)", subject, field, list, j.Profile.Name),
	})
}

// extendedResourcesOf lists the resources that the pod names, but for CPU, memory and
// ephemeral storage. Each maps to whether the pod asks for more than 0 of it.
func extendedResourcesOf(pod *corev1.Pod) map[string]bool {
	var found map[string]bool
	note := func(resources *corev1.ResourceRequirements) {
		for _, list := range [...]corev1.ResourceList{resources.Requests, resources.Limits} {
			for name, amount := range list {
				if name == corev1.ResourceCPU || name == corev1.ResourceMemory ||
					name == corev1.ResourceEphemeralStorage {
					continue
				}
				if found == nil {
					found = map[string]bool{}
				}
				found[string(name)] = found[string(name)] || !amount.IsZero()
			}
		}
	}
	for _, c := range runners.Containers(pod) {
		note(&c.Resources)
	}
	note(podLevel(pod))
	return found
}

func (j *judging) allowsResource(name string) bool {
	return j.Profile.Allow.ExtendedResources.Permits(name) || j.givesResource(name)
}

func (j *judging) givesResource(name string) bool {
	return j.isGiven(func(p *profiles.Profile) bool { return p.ExtendedResources[name].IsSet() })
}

// asksPastWarnMode reports whether the pod wants more of a resource than its profile gives, under
// enforcement: warn. That lifts the cap which would refuse it, so allow has to.
func (j *judging) asksPastWarnMode(name string) bool {
	total := helpers.PodRequests(j.Pod, helpers.PodResourcesOptions{})[corev1.ResourceName(name)]
	return !j.isGiven(func(p *profiles.Profile) bool {
		given := p.ExtendedResources[name]
		return given.IsSet() && (p.Enforcement != profiles.Warn || total.Cmp(given.Value()) <= 0)
	})
}

func (j *judging) extendedResources() {
	allowed := j.Profile.Allow.ExtendedResources
	if allowed == nil {
		return
	}
	wanted := extendedResourcesOf(j.Pod)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		switch {
		case !wanted[name] || allowed.Permits(name):
		case !j.givesResource(name):
			j.notAllowed("extended_resources", fmt.Sprintf("the resource %.317q", name), allowed)
		case j.asksPastWarnMode(name):
			subject := fmt.Sprintf("more of the resource %.317q than the profile gives", name)
			j.notAllowed("extended_resources", subject, allowed)
		}
	}
	// Which devices a claim stands for is in another object, so only its name can be judged.
	for _, claim := range j.Pod.Spec.ResourceClaims {
		name := "resourceclaims/"
		if claim.ResourceClaimName != nil {
			name += *claim.ResourceClaimName
		} else if claim.ResourceClaimTemplateName != nil {
			name = "resourceclaimtemplates/" + *claim.ResourceClaimTemplateName
		}
		if !allowed.Permits(name) {
			j.notAllowed("extended_resources", fmt.Sprintf("the device claim %.317q", name), allowed)
		}
	}
}

func (j *judging) serviceAccount() {
	allowed, account := j.Profile.Allow.ServiceAccounts, profiles.AccountOf(j.Pod)
	// Every pod has an account, so one that may bring none is left with the default.
	isDefault := len(allowed) == 0 && account == profiles.DefaultAccount
	givesIt := func(p *profiles.Profile) bool { return p.ServiceAccount == account }
	if !allowed.Permits(account) && !isDefault && !j.isGiven(givesIt) {
		j.notAllowed("service_accounts", fmt.Sprintf("the service account %.253q", account), allowed)
	}
}

func (j *judging) priorityClass() {
	allowed, class := j.Profile.Allow.PriorityClasses, j.Pod.Spec.PriorityClassName
	givesIt := func(p *profiles.Profile) bool { return p.PriorityClass == class }
	if class == "" || allowed.Permits(class) || j.isGiven(givesIt) {
		return
	}
	if !slices.Contains(j.Classes().DefaultPriorities, class) {
		j.notAllowed("priority_classes", fmt.Sprintf("the priority class %.253q", class), allowed)
	}
}
