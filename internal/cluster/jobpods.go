package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// EachJobPod visits the pods that carry the profile label, and returns the listing's version.
func EachJobPod(ctx context.Context, client kubernetes.Interface, namespace string, visit func(*corev1.Pod)) (string, error) {
	return kube.Each(ctx, client.CoreV1().Pods(namespace).List, metav1.ListOptions{LabelSelector: profiles.ProfileLabel, Limit: 100}, visit)
}

// EachLivePod visits the pods that have not finished, and that carry the profile label or are in a CI namespace.
func EachLivePod(ctx context.Context, client kubernetes.Interface, namespace string, visit func(*corev1.Pod)) error {
	each := func(namespace, labels string) error {
		options := metav1.ListOptions{LabelSelector: labels, FieldSelector: "status.phase!=Succeeded,status.phase!=Failed", Limit: 100}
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
		_, err = kube.Each(ctx, client.CoreV1().Namespaces().List, metav1.ListOptions{LabelSelector: profiles.CILabel}, note)
	} else if err == nil {
		var found *corev1.Namespace
		if found, err = client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}); err == nil {
			note(found)
		}
	}
	for i := 0; err == nil && i < len(ci); i++ {
		err = each(ci[i], "!"+profiles.ProfileLabel)
	}
	return err
}
