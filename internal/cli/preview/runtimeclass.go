package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// runtimeClasses finds a RuntimeClass among the manifests, or else in the live cluster.
type runtimeClasses struct {
	byName map[string]*nodev1.RuntimeClass
	// list reads the cluster's. It is nil if there is no cluster, or once it has been called.
	list func(context.Context, metav1.ListOptions) (*nodev1.RuntimeClassList, error)
	// unread is why the cluster's could not be read.
	unread error
}

// find returns nil for a class that is not known, with an error if the cluster may have it.
func (r *runtimeClasses) find(ctx context.Context, name string) (*nodev1.RuntimeClass, error) {
	if r.byName[name] == nil && r.list != nil {
		var live *nodev1.RuntimeClassList
		live, r.unread = r.list(ctx, metav1.ListOptions{})
		r.list = nil
		for i := 0; r.unread == nil && i < len(live.Items); i++ {
			if class := &live.Items[i]; r.byName[class.Name] == nil {
				r.byName[class.Name] = class
			}
		}
	}
	if r.byName[name] == nil && r.unread != nil {
		return nil, fmt.Errorf("what RuntimeClass %q adds to the pod was not checked: %w", name, r.unread)
	}
	return r.byName[name], nil
}

// applyRuntimeClass gives the pod its class's overhead, selector and tolerations, as the API server does before the
// mutating webhooks and again after them. It returns the changes, or the API server's refusal. class may be nil.
func applyRuntimeClass(pod *corev1.Pod, class *nodev1.RuntimeClass) ([]jsonpatch.Operation, error) {
	var changes []jsonpatch.Operation
	if class != nil && class.Overhead != nil && len(pod.Spec.Overhead) == 0 {
		pod.Spec.Overhead = class.Overhead.PodFixed.DeepCopy()
		changes = append(changes, jsonpatch.NewOperation("add", "/spec/overhead", class.Overhead.PodFixed))
	}
	if class == nil || class.Scheduling == nil {
		return changes, nil
	}
	selector := class.Scheduling.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if own, isSet := pod.Spec.NodeSelector[key]; isSet && own != selector[key] {
			const conflict = "the API server would refuse it: RuntimeClass %q selects %s=%s, and the pod %s=%s"
			return nil, fmt.Errorf(conflict, class.Name, key, selector[key], key, own)
		}
	}
	if len(selector) > 0 {
		pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, selector)
		changes = append(
			changes,
			jsonpatch.NewOperation("add", "/spec/nodeSelector", maps.Clone(pod.Spec.NodeSelector)),
		)
	}
	if added := without(slices.Clone(class.Scheduling.Tolerations), pod.Spec.Tolerations); len(added) > 0 {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, added...)
		changes = append(
			changes,
			jsonpatch.NewOperation("add", "/spec/tolerations", slices.Clone(pod.Spec.Tolerations)),
		)
	}
	return changes, nil
}
