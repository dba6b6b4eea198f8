package preview

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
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

// applyDefaults imitates the API server's defaulting of containers: values are rounded up to thousandths, and a lone
// limit is also the request.
func applyDefaults(pod *corev1.Pod) {
	for _, c := range runners.Containers(pod) {
		for _, list := range []corev1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
			for name, value := range list {
				exact := value.RoundUp(resource.Milli)
				if !exact {
					list[name] = value
				}
			}
		}
		fillAbsent(&c.Resources.Requests, c.Resources.Limits)
	}
}

// sumsLimitsFrom is the first minor version of Kubernetes that defaults pod-level resources once, after the mutating
// webhooks, and that sums the containers' limits too.
const sumsLimitsFrom = 37

// apiServer stands in for Kubernetes 1.minor.
type apiServer struct {
	minor int
	// findClass returns nil for a RuntimeClass that is not known, with an error if it could not be read.
	findClass func(name string) (*nodev1.RuntimeClass, error)
}

// beforeMutation applies the defaults that a pod has by the time a mutating webhook sees it.
func (a apiServer) beforeMutation(pod *corev1.Pod) {
	applyDefaults(pod)
	if own := pod.Spec.Resources; a.minor < sumsLimitsFrom && own != nil && len(own.Limits) > 0 {
		defaultPodRequests(pod)
	}
}

// afterMutation applies the defaults that a pod has by the time a validating webhook sees it.
func (a apiServer) afterMutation(pod *corev1.Pod) {
	a.beforeMutation(pod)
	if own := pod.Spec.Resources; a.minor >= sumsLimitsFrom && own != nil && len(own.Requests)+len(own.Limits) > 0 {
		defaultPodRequests(pod)
		defaultPodLimits(pod)
	}
}

// defaultPodRequests fills in each missing pod-level request from the containers' total, or else the pod-level limit.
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
			limit := sum[name]
			if request.Cmp(limit) > 0 {
				limit = request
			}
			fillAbsent(&pod.Spec.Resources.Limits, corev1.ResourceList{name: limit})
		}
	}
}

// withDefaults fills in a LimitRange as the API server does when it stores one. One read from a file needs this.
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

// applyLimitRanges imitates the LimitRanger plugin, which fills in missing requests and limits and notes them in an
// annotation. Each LimitRange that fills something in replaces the note of the one before.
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
		filled := fillAbsent(list, from)
		if len(filled) > 0 {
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
		note := "LimitRanger plugin set: " + strings.Join(entries, "; ")
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, mutate.LimitRangerAnnotation, note)
	}
}

// claimOwnership gives the pod the managedFields that the API server records for its creator, by which the webhook
// tells what was sent from what admission added. It uses the API server's own library and, like the API server, writes
// none for a pod that does not fit the schema.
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
