package validate

import (
	"cmp"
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

func (j *judging) notAllowed(key, subject string, allowed profiles.Globs) {
	field := "allow." + key
	j.Faults = append(j.Faults, Fault{
		Field:  field,
		Remedy: "leave it out, or choose another profile",
		Message: fmt.Sprintf(
			"%s is not in profile %s %.200v (profile %q)",
			subject,
			field,
			fmt.Sprint([]string(allowed)),
			j.Profile.Name,
		),
	})
}

// AddsToleration reports whether an update gives a toleration to a pod whose tolerations are closed.
func AddsToleration(before, after *corev1.Pod) bool {
	_, closed := before.Annotations[profiles.ClosedTolerationsAnnotation]
	// The API server lets none be removed, and only their seconds be changed.
	had := setOf(before.Spec.Tolerations)
	return closed &&
		slices.ContainsFunc(after.Spec.Tolerations, func(t corev1.Toleration) bool { return !had[valueOf(t)] })
}

// valueOf is what decides which taints a toleration covers.
func valueOf(t corev1.Toleration) corev1.Toleration {
	t.Operator, t.TolerationSeconds = cmp.Or(t.Operator, corev1.TolerationOpEqual), nil
	return t
}

func setOf(lists ...[]corev1.Toleration) map[corev1.Toleration]bool {
	set := map[corev1.Toleration]bool{}
	for _, t := range slices.Concat(lists...) {
		set[valueOf(t)] = true
	}
	return set
}

func (j *judging) tolerations() {
	allowed := j.Profile.Allow.Tolerations
	if allowed == nil {
		return
	}
	var excused map[corev1.Toleration]bool
	for _, t := range j.Pod.Spec.Tolerations {
		if isFromAPIServer(t) || allowed.Permits(t.Key) {
			continue
		}
		if excused == nil {
			excused = j.excusedTolerations()
		}
		switch {
		case excused[valueOf(t)]:
		case t.Key == "":
			j.notAllowed("tolerations", "a toleration of every taint", allowed)
		default:
			j.notAllowed("tolerations", fmt.Sprintf("a toleration of taint %.317q", t.Key), allowed)
		}
		excused[valueOf(t)] = true // Once is enough.
	}
}

// isFromAPIServer recognises the tolerations that the API server's own plugins give to ordinary pods.
func isFromAPIServer(t corev1.Toleration) bool {
	switch t.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable:
		return t.Effect == corev1.TaintEffectNoExecute
	case corev1.TaintNodeMemoryPressure:
		// PodTolerationRestriction, which AKS and OpenShift enable, gives this to every pod that is not BestEffort.
		return t.Effect == corev1.TaintEffectNoSchedule && t.Operator == corev1.TolerationOpExists
	}
	return false
}

// excusedTolerations are those that the pod had, and those that admission gives it.
func (j *judging) excusedTolerations() map[corev1.Toleration]bool {
	list := slices.Clone(j.Baseline)
	if j.Before != nil {
		list = append(list, j.Before.Spec.Tolerations...)
	}
	for _, giver := range j.givers() {
		for _, t := range giver.Tolerations {
			list = append(list, t.Kubernetes())
		}
		if giver.RuntimeClass != "" {
			list = append(list, j.Classes().RuntimeTolerations[giver.RuntimeClass]...)
		}
	}
	// The ExtendedResourceToleration plugin adds these. Asking for none of an invented resource must not open the taint of its name.
	for name, isWanted := range extendedResourcesOf(j.Pod) {
		isNamed := slices.Contains(j.Profile.Allow.ExtendedResources, name) || j.givesResource(name)
		if isNamed || isWanted && j.allowsResource(name) {
			list = append(
				list,
				corev1.Toleration{Key: name, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			)
		}
	}
	return setOf(list)
}

// closedPlacement keeps a pod from getting round allow.tolerations, now or later.
func (j *judging) closedPlacement() {
	if j.Profile.Allow.Tolerations == nil {
		return
	}
	if j.Pod.Spec.NodeName != "" && !j.Profile.Allow.NodeName {
		j.Faults = append(j.Faults, Fault{
			Field:  "allow.node_name",
			Remedy: "leave it out, or choose a profile with allow.node_name",
			Message: fmt.Sprintf(
				"nodeName skips the scheduler, which would get round profile allow.tolerations (profile %q)",
				j.Profile.Name,
			),
		})
	}
	if _, marked := j.Pod.Annotations[profiles.ClosedTolerationsAnnotation]; !marked &&
		j.shaper().Allow.Tolerations != nil {
		j.notApplied("allow.tolerations", "the annotation "+profiles.ClosedTolerationsAnnotation)
	}
}

// extendedResourcesOf says, for each resource without fields of its own in a profile, whether the pod wants more than none.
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

// asksPastWarnMode reports whether the pod wants more than its profile gives, which no cap refuses under enforcement: warn.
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
			j.notAllowed(
				"extended_resources",
				fmt.Sprintf("more of the resource %.317q than the profile gives", name),
				allowed,
			)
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
	if !allowed.Permits(account) && !isDefault &&
		!j.isGiven(func(p *profiles.Profile) bool { return p.ServiceAccount == account }) {
		j.notAllowed("service_accounts", fmt.Sprintf("the service account %.253q", account), allowed)
	}
}

func (j *judging) priorityClass() {
	allowed, class := j.Profile.Allow.PriorityClasses, j.Pod.Spec.PriorityClassName
	if class != "" && !allowed.Permits(class) &&
		!j.isGiven(func(p *profiles.Profile) bool { return p.PriorityClass == class }) &&
		!slices.Contains(j.Classes().DefaultPriorities, class) {
		j.notAllowed("priority_classes", fmt.Sprintf("the priority class %.253q", class), allowed)
	}
}
