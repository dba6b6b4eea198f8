package prune

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/podlife"
)

// watched is all that is kept of a job pod: about 400 bytes of its 30 KB.
type watched struct {
	metav1.ObjectMeta
	podlife.Staleness
}

func (*watched) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (w *watched) DeepCopyObject() runtime.Object { return new(*w) }

func watchedOf(pod *corev1.Pod) *watched {
	return &watched{
		metav1.ObjectMeta{
			Name:            pod.Name,
			Namespace:       pod.Namespace,
			UID:             pod.UID,
			ResourceVersion: pod.ResourceVersion,
			Generation:      pod.Generation,
		},
		podlife.StalenessOf(pod),
	}
}

func newInformer(client kubernetes.Interface) cache.SharedIndexInformer {
	return cluster.JobPodInformer(client, func(pod *corev1.Pod) kube.Object { return watchedOf(pod) }, nil)
}
