package preview

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	helpers "k8s.io/component-helpers/resource"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/runners"
)

// fillAbsent adds the values that the list lacks, and returns their names, sorted.
func fillAbsent(list *corev1.ResourceList, from corev1.ResourceList) []string {
	var filled []string
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if _, present := (*list)[name]; present {
			continue
		}
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = from[name]
		filled = append(filled, string(name))
	}
	return filled
}

// applyDefaults is the API server's defaulting of containers: values are rounded up to thousandths, and a lone limit is also the request.
func applyDefaults(pod *corev1.Pod) {
	for _, c := range runners.Containers(pod) {
		for _, list := range []corev1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
			for name, value := range list {
				if exact := value.RoundUp(resource.Milli); !exact {
					list[name] = value
				}
			}
		}
		fillAbsent(&c.Resources.Requests, c.Resources.Limits)
	}
}

// The first Kubernetes that defaults pod-level resources once, after the mutating webhooks, and sums limits too.
const sumsLimitsFrom = 37

// apiServer stands in for Kubernetes 1.minor.
type apiServer struct{ minor int }

// beforeMutation is the defaulting that a mutating webhook sees.
func (a apiServer) beforeMutation(pod *corev1.Pod) {
	applyDefaults(pod)
	if own := pod.Spec.Resources; a.minor < sumsLimitsFrom && own != nil && len(own.Limits) > 0 {
		defaultPodRequests(pod)
	}
}

// afterMutation is the defaulting that a validating webhook sees.
func (a apiServer) afterMutation(pod *corev1.Pod) {
	a.beforeMutation(pod)
	if own := pod.Spec.Resources; a.minor >= sumsLimitsFrom && own != nil && len(own.Requests)+len(own.Limits) > 0 {
		defaultPodRequests(pod)
		defaultPodLimits(pod)
	}
}

func defaultPodRequests(pod *corev1.Pod) {
	sum := helpers.AggregateContainerRequests(pod, helpers.PodResourcesOptions{})
	maps.DeleteFunc(sum, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return !helpers.IsSupportedPodLevelResource(name)
	})
	fillAbsent(&pod.Spec.Resources.Requests, sum)
	fillAbsent(&pod.Spec.Resources.Requests, pod.Spec.Resources.Limits)
}

// defaultPodLimits sums the limits of each resource that the pod requests and that every container limits.
func defaultPodLimits(pod *corev1.Pod) {
	sum := helpers.AggregateContainerLimits(pod, helpers.PodResourcesOptions{})
	for name, request := range pod.Spec.Resources.Requests {
		isUnlimited := func(c runners.Container) bool {
			_, limited := c.Resources.Limits[name]
			return !limited
		}
		if !slices.ContainsFunc(runners.Containers(pod), isUnlimited) {
			limit := slices.MaxFunc(
				[]resource.Quantity{sum[name], request},
				func(a, b resource.Quantity) int { return a.Cmp(b) },
			)
			fillAbsent(&pod.Spec.Resources.Limits, corev1.ResourceList{name: limit})
		}
	}
}

// withDefaults is the API server's defaulting of a LimitRange, which one read from a file has not had.
func withDefaults(limitRange *corev1.LimitRange) *corev1.LimitRange {
	for i := range limitRange.Spec.Limits {
		if item := &limitRange.Spec.Limits[i]; item.Type == corev1.LimitTypeContainer {
			fillAbsent(&item.Default, item.Max)
			fillAbsent(&item.DefaultRequest, item.Default)
			fillAbsent(&item.DefaultRequest, item.Min)
		}
	}
	return limitRange
}

// applyLimitRanges is the LimitRanger plugin. Each LimitRange that fills a slot replaces the annotation.
func applyLimitRanges(pod *corev1.Pod, limitRanges []*corev1.LimitRange) {
	for _, limitRange := range limitRanges {
		applyLimitRange(pod, limitRange)
	}
}

func applyLimitRange(pod *corev1.Pod, limitRange *corev1.LimitRange) {
	var entries []string
	fill := func(c runners.Container, side string, list *corev1.ResourceList, from corev1.ResourceList) {
		kind := "container"
		if c.IsInit {
			kind = "init container"
		}
		if filled := fillAbsent(list, from); len(filled) > 0 {
			entries = append(entries, strings.Join(filled, ", ")+" "+side+" for "+kind+" "+c.Name)
		}
	}
	for _, item := range limitRange.Spec.Limits {
		for _, c := range runners.Containers(pod) {
			if item.Type == corev1.LimitTypeContainer {
				fill(c, "request", &c.Resources.Requests, item.DefaultRequest)
				fill(c, "limit", &c.Resources.Limits, item.Default)
			}
		}
	}
	if len(entries) > 0 {
		metav1.SetMetaDataAnnotation(
			&pod.ObjectMeta,
			mutate.LimitRangerAnnotation,
			"LimitRanger plugin set: "+strings.Join(entries, "; "),
		)
	}
}

// claimOwnership writes the managedFields of a creator who wrote the whole pod, with the API server's own library.
// Like the API server, it writes none for a pod that does not fit the schema.
func claimOwnership(pod *corev1.Pod) {
	whole := *pod
	whole.APIVersion, whole.Kind = "v1", "Pod"
	value, err := converter().ObjectToTyped(&whole, typed.AllowDuplicates)
	if err != nil {
		return
	}
	fields, err := value.ToFieldSet()
	if err != nil {
		return
	}
	if encoded, err := fields.ToJSON(); err == nil {
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(string(encoded))}}
	}
}
