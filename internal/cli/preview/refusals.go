package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"github.com/podtailor/podtailor/pkg/runners"
)

// checkResources imitates the API server's own checks of a pod's resources, which come between our two hooks.
func checkResources(pod *corev1.Pod, limitRanges []*corev1.LimitRange) error {
	faults := contradictions(pod)
	for _, limitRange := range limitRanges {
		for _, item := range limitRange.Spec.Limits {
			for _, bound := range boundBy(item.Type, pod) {
				for _, fault := range outside(item, bound.resources) {
					faults = append(faults, fmt.Sprintf("%s: %s (LimitRange %q)", bound.name, fault, limitRange.Name))
				}
			}
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("the API server would refuse it: %s", strings.Join(faults, "; "))
}

// sized is a container, or the pod as a whole.
type sized struct {
	name      string
	resources corev1.ResourceRequirements
}

// boundBy returns what a LimitRange item of this kind applies to: each container, or the pod's total.
func boundBy(kind corev1.LimitType, pod *corev1.Pod) []sized {
	var list []sized
	switch kind {
	case corev1.LimitTypeContainer:
		for _, c := range runners.Containers(pod) {
			list = append(list, sized{fmt.Sprintf("container %q", c.Name), c.Resources})
		}
	case corev1.LimitTypePod:
		options := helpers.PodResourcesOptions{ExcludeOverhead: true}
		total := corev1.ResourceRequirements{
			Requests: helpers.PodRequests(pod, options),
			Limits:   helpers.PodLimits(pod, options),
		}
		list = append(list, sized{"the pod's total", total})
	}
	return list
}

// contradictions finds the requests that are above their limits, and the containers that do not fit the pod-level
// resources.
func contradictions(pod *corev1.Pod) []string {
	var faults []string
	for _, c := range boundBy(corev1.LimitTypeContainer, pod) {
		faults = append(faults, above(c.name+": ", c.resources.Requests, "request", c.resources.Limits, "its limit")...)
	}
	own := pod.Spec.Resources
	if own == nil {
		return faults
	}
	faults = append(faults, above("the pod-level ", own.Requests, "request", own.Limits, "its limit")...)
	total := helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})
	faults = append(faults, above("the containers' total ", total, "request", own.Requests, "the pod-level request")...)
	for _, c := range pod.Spec.Containers {
		prefix := fmt.Sprintf("container %q: ", c.Name)
		faults = append(faults, above(prefix, c.Resources.Limits, "limit", own.Limits, "the pod-level limit")...)
	}
	return faults
}

// above describes each of the values that is above the bound for its resource.
func above(
	prefix string,
	values corev1.ResourceList,
	side string,
	bounds corev1.ResourceList,
	boundName string,
) []string {
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(bounds)) {
		if value, most := values[name], bounds[name]; value.Cmp(most) > 0 {
			fault := fmt.Sprintf("%s%s %s %s is above %s of %s", prefix, name, side, &value, boundName, &most)
			faults = append(faults, fault)
		}
	}
	return faults
}

// outside describes each way in which a container or pod breaks one item of a LimitRange, as LimitRanger judges it.
func outside(item corev1.LimitRangeItem, r corev1.ResourceRequirements) []string {
	faults := slices.Concat(
		above("", r.Limits, "limit", item.Max, "the maximum"),
		above("", r.Requests, "request", item.Max, "the maximum"),
	)
	for _, name := range slices.Sorted(maps.Keys(item.Max)) {
		if _, limited := r.Limits[name]; !limited {
			fault := fmt.Sprintf("there is no %s limit, and the maximum is %s", name, new(item.Max[name]))
			faults = append(faults, fault)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.Min)) {
		least := item.Min[name]
		request, requested := r.Requests[name]
		limit, limited := r.Limits[name]
		switch {
		case !requested:
			faults = append(faults, fmt.Sprintf("there is no %s request, and the minimum is %s", name, &least))
		case request.Cmp(least) < 0:
			faults = append(faults, fmt.Sprintf("%s request %s is below the minimum of %s", name, &request, &least))
		case limited && limit.Cmp(least) < 0:
			faults = append(faults, fmt.Sprintf("%s limit %s is below the minimum of %s", name, &limit, &least))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.MaxLimitRequestRatio)) {
		most := item.MaxLimitRequestRatio[name]
		request, limit := r.Requests[name], r.Limits[name]
		switch {
		case request.IsZero() || limit.IsZero():
			fault := fmt.Sprintf("%s needs both a request and a limit, with a ratio of at most %s", name, &most)
			faults = append(faults, fault)
		case exceedsRatio(request, limit, most):
			fault := fmt.Sprintf("%s limit %s is over %s times its request of %s", name, &limit, &most, &request)
			faults = append(faults, fault)
		}
	}
	return faults
}

// exceedsRatio reports whether the limit is more than most times the request. It computes in floating point as
// LimitRanger does, so that the two agree on a value right at the bound.
func exceedsRatio(request, limit, most resource.Quantity) bool {
	return float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(most.MilliValue())
}
