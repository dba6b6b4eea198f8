package validate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// holder is a container, or the pod itself, with its resources. before is set on a resize.
type holder struct {
	container   *runners.Container
	before, now *corev1.ResourceRequirements
}

func (h holder) String() string {
	if h.container == nil {
		return "pod-level resources"
	}
	return fmt.Sprintf("container %q", h.container.Name)
}

func holders(before, pod *corev1.Pod) []holder {
	containers := runners.Containers(pod)
	list := make([]holder, 0, len(containers)+1)
	for i := range containers {
		list = append(list, holder{container: &containers[i], now: &containers[i].Resources})
	}
	list = append(list, holder{now: podLevel(pod)})
	if before == nil {
		return list
	}
	earlier := map[string]*corev1.ResourceRequirements{}
	for _, c := range runners.Containers(before) {
		earlier[c.Name] = &c.Resources
	}
	for i, c := range containers {
		list[i].before = earlier[c.Name]
	}
	list[len(containers)].before = podLevel(before)
	return list
}

func podLevel(pod *corev1.Pod) *corev1.ResourceRequirements {
	return new(ptr.Deref(pod.Spec.Resources, corev1.ResourceRequirements{}))
}

// grew reports whether a resize raises the value. A limit that is absent or 0 counts as unlimited.
func grew(before, now *corev1.ResourceRequirements, slot runners.Slot) bool {
	was, _ := slot.Of(before)
	is, _ := slot.Of(now)
	if slot.IsLimit && (was.IsZero() || is.IsZero()) {
		return !was.IsZero()
	}
	return is.Cmp(was) > 0
}

// Grows reports whether a resize raises any request or limit.
func Grows(before, after *corev1.Pod) bool {
	for _, h := range holders(before, after) {
		for _, res := range profiles.Resources() {
			if h.before == nil || grew(h.before, h.now, runners.Slot{Resource: res.Name}) ||
				grew(h.before, h.now, runners.Slot{Resource: res.Name, IsLimit: true}) {
				return true
			}
		}
	}
	return false
}
