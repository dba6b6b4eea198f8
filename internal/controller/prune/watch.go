package prune

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// watched is all that is kept of a job pod: about 400 bytes of its 30 KB.
type watched struct {
	metav1.ObjectMeta
	decide.Staleness
}

func (*watched) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (w *watched) DeepCopyObject() runtime.Object { return new(*w) }

func watchedOf(pod *corev1.Pod) *watched {
	return &watched{
		metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, ResourceVersion: pod.ResourceVersion, Generation: pod.Generation},
		decide.StalenessOf(pod),
	}
}

// newInformer lists in its own way: client-go would hold every whole pod in memory before slimming any.
func newInformer(client kubernetes.Interface) cache.SharedIndexInformer {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (_ runtime.Object, err error) {
			list := &metainternal.List{}
			list.ResourceVersion, err = cluster.EachJobPod(ctx, client, metav1.NamespaceAll, func(pod *corev1.Pod) { list.Items = append(list.Items, watchedOf(pod)) })
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = profiles.ProfileLabel
			return client.CoreV1().Pods(metav1.NamespaceAll).Watch(ctx, options)
		},
	}
	return kube.NewInformer(pagedOnly{kube.Steady(source)}, &corev1.Pod{}, func(pod *corev1.Pod) metav1.Object { return watchedOf(pod) })
}

// pagedOnly turns off the streamed first listing, so that every Kubernetes version takes the same path.
type pagedOnly struct{ *cache.ListWatch }

func (pagedOnly) IsWatchListSemanticsUnSupported() bool { return true }
