package cluster

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
)

// Owners checks pods' owner references against the API server.
type Owners struct{ Client kubernetes.Interface }

// IsManaged reports whether a ReplicaSet, StatefulSet or DaemonSet really made the pod. Anyone who may
// update a pod can write an owner reference, so the owner must exist, select the pod, and have named it.
func (o Owners) IsManaged(ctx context.Context, pod *corev1.Pod) (bool, error) {
	reference := metav1.GetControllerOfNoCopy(pod)
	if reference == nil || reference.APIVersion != "apps/v1" || !isNamedBy(reference, pod.Name) {
		return false, nil
	}
	owner, selector, err := o.owner(ctx, pod.Namespace, reference)
	if kube.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("%w: reading the pod's owner: %w", decide.ErrUndecided, err)
	}
	selects, invalid := metav1.LabelSelectorAsSelector(selector)
	if err != nil || invalid != nil {
		return false, nil // An owner that is gone, or whose selector is invalid, manages no pod.
	}
	return owner.UID == reference.UID && selects.Matches(labels.Set(pod.Labels)), nil
}

var (
	ordinal         = regexp.MustCompile(`^\d+$`)
	generatedSuffix = regexp.MustCompile(`^[a-z0-9]{5}$`)
)

// isNamedBy reports whether name has the form that the owner gives to its pods' names.
func isNamedBy(owner *metav1.OwnerReference, name string) bool {
	// The API server cuts a generated name's prefix to this length.
	const longestPrefix = 58
	prefix, ending := owner.Name+"-", ordinal
	if owner.Kind != "StatefulSet" {
		prefix, ending = prefix[:min(len(prefix), longestPrefix)], generatedSuffix
	}
	rest, found := strings.CutPrefix(name, prefix)
	return found && ending.MatchString(rest)
}

func (o Owners) owner(
	ctx context.Context,
	namespace string,
	reference *metav1.OwnerReference,
) (metav1.ObjectMeta, *metav1.LabelSelector, error) {
	switch apps := o.Client.AppsV1(); reference.Kind {
	case "ReplicaSet":
		owner, err := apps.ReplicaSets(namespace).Get(ctx, reference.Name, metav1.GetOptions{})
		return owner.ObjectMeta, owner.Spec.Selector, err
	case "StatefulSet":
		owner, err := apps.StatefulSets(namespace).Get(ctx, reference.Name, metav1.GetOptions{})
		return owner.ObjectMeta, owner.Spec.Selector, err
	case "DaemonSet":
		owner, err := apps.DaemonSets(namespace).Get(ctx, reference.Name, metav1.GetOptions{})
		return owner.ObjectMeta, owner.Spec.Selector, err
	}
	return metav1.ObjectMeta{}, nil, nil
}
