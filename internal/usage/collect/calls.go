package collect

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// saver reads one of the ledger's ConfigMaps, lets change edit it, and writes it if change says to. If the ConfigMap
// does not exist yet, change is given an empty one with no resource version.
type saver func(ctx context.Context, name string, change func(*corev1.ConfigMap) (bool, error)) error

func saverFor(configMaps typedv1.ConfigMapInterface) saver {
	return func(ctx context.Context, name string, change func(*corev1.ConfigMap) (bool, error)) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		object, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			labels := map[string]string{kube.ManagedByLabel: kube.AppName}
			object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		} else if err != nil {
			return err
		}
		shouldWrite, err := change(object)
		if !shouldWrite {
			return err
		}
		if object.ResourceVersion == "" {
			_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, object, metav1.UpdateOptions{})
		}
		return err
	}
}
