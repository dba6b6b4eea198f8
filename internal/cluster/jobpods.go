package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// EachJobPod visits the pods that carry the profile label, and returns the listing's version.
func EachJobPod(
	ctx context.Context,
	client kubernetes.Interface,
	namespace string,
	visit func(*corev1.Pod),
) (string, error) {
	options := metav1.ListOptions{LabelSelector: profiles.ProfileLabel, Limit: 100}
	return kube.Each(ctx, client.CoreV1().Pods(namespace).List, options, visit)
}

// Contact is told of each sign that an informer is in touch with the API server.
type Contact interface {
	// Listed is called after each listing, and Heard for each event of a watch, even a bookmark.
	Listed()
	Heard()
}

// JobPodInformer watches the pods that carry the profile label, and caches what slim makes of each. It does its own
// listing, because client-go would hold every whole pod in memory before slimming any. contact may be nil.
func JobPodInformer(
	client kubernetes.Interface,
	slim func(*corev1.Pod) kube.Object,
	contact Contact,
) cache.SharedIndexInformer {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (_ runtime.Object, err error) {
			list := &metainternal.List{}
			keep := func(pod *corev1.Pod) { list.Items = append(list.Items, slim(pod)) }
			list.ResourceVersion, err = EachJobPod(ctx, client, metav1.NamespaceAll, keep)
			if err == nil && contact != nil {
				contact.Listed()
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = profiles.ProfileLabel
			events, err := client.CoreV1().Pods(metav1.NamespaceAll).Watch(ctx, options)
			if err != nil || contact == nil {
				return events, err
			}
			return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
				if event.Type != watch.Error {
					contact.Heard()
				}
				return event, true
			}), nil
		},
	}
	transform := func(pod *corev1.Pod) metav1.Object { return slim(pod) }
	return kube.NewInformer(kube.PagedOnly(kube.Steady(source)), &corev1.Pod{}, transform)
}

// EachLivePod visits the pods that have not finished, and that carry the profile label or are in a CI namespace.
func EachLivePod(ctx context.Context, client kubernetes.Interface, namespace string, visit func(*corev1.Pod)) error {
	each := func(namespace, labels string) error {
		options := metav1.ListOptions{
			LabelSelector: labels,
			FieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
			Limit:         100,
		}
		_, err := kube.Each(ctx, client.CoreV1().Pods(namespace).List, options, visit)
		return err
	}
	var ci []string
	note := func(found *corev1.Namespace) {
		if decide.IsCI(found) {
			ci = append(ci, found.Name)
		}
	}
	err := each(namespace, profiles.ProfileLabel)
	if err == nil && namespace == metav1.NamespaceAll {
		options := metav1.ListOptions{LabelSelector: profiles.CILabel}
		_, err = kube.Each(ctx, client.CoreV1().Namespaces().List, options, note)
	} else if err == nil {
		var found *corev1.Namespace
		found, err = client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
		if err == nil {
			note(found)
		}
	}
	for i := 0; err == nil && i < len(ci); i++ {
		err = each(ci[i], "!"+profiles.ProfileLabel)
	}
	return err
}
