package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// EachJobPod visits the pods that carry the profile label, and returns the listing's version.
func EachJobPod(ctx context.Context, client kubernetes.Interface, namespace string, visit func(*corev1.Pod)) (string, error) {
	return kube.Each(ctx, client.CoreV1().Pods(namespace).List, metav1.ListOptions{LabelSelector: profiles.ProfileLabel, Limit: 100}, visit)
}
