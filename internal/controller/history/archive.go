package history

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/metadata"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// archive is the storage that all replicas share. Its errors are the API server's, such as NotFound.
type archive interface {
	get(ctx context.Context, name string) (*appsv1.ControllerRevision, error)
	// create fails with AlreadyExists if the name is taken.
	create(ctx context.Context, object *appsv1.ControllerRevision) error
	// annotate adds annotations to a record, and keeps those that it has.
	annotate(ctx context.Context, name string, annotations map[string]string) error
	delete(ctx context.Context, name string) error
	// eachName visits the names of the records that the label selector matches.
	eachName(ctx context.Context, selector string, visit func(slug string, number int64, created time.Time)) error

	readBacklogs(ctx context.Context) (records.Backlogs, error)
	updateBacklogs(ctx context.Context, change func(records.Backlogs)) error

	// sealKey returns the key that seals are made with, and creates it on first use.
	sealKey(ctx context.Context) ([]byte, error)
	// announce creates an Event.
	announce(ctx context.Context, about corev1.ObjectReference, reason, message string)
}

// sealSecret names the Secret that holds the key of the seals.
const sealSecret = kube.AppName + "-history-key"

// liveArchive is the archive in podtailor's own namespace.
type liveArchive struct {
	client    kubernetes.Interface
	metadata  metadata.Interface
	namespace string
}

func (a liveArchive) revisions() typedappsv1.ControllerRevisionInterface {
	return a.client.AppsV1().ControllerRevisions(a.namespace)
}

func (a liveArchive) state() kube.State { return kube.State{Client: a.client, Namespace: a.namespace} }

func (a liveArchive) get(ctx context.Context, name string) (*appsv1.ControllerRevision, error) {
	return a.revisions().Get(ctx, name, metav1.GetOptions{})
}

func (a liveArchive) create(ctx context.Context, object *appsv1.ControllerRevision) error {
	_, err := a.revisions().Create(ctx, object, metav1.CreateOptions{})
	return err
}

func (a liveArchive) annotate(ctx context.Context, name string, annotations map[string]string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = a.revisions().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (a liveArchive) delete(ctx context.Context, name string) error {
	return a.revisions().Delete(ctx, name, metav1.DeleteOptions{})
}

func (a liveArchive) eachName(ctx context.Context, selector string, visit func(string, int64, time.Time)) error {
	return records.EachName(ctx, a.metadata, a.namespace, selector, visit)
}

func (a liveArchive) readBacklogs(ctx context.Context) (records.Backlogs, error) {
	return records.ReadBacklogs(ctx, a.state())
}

func (a liveArchive) updateBacklogs(ctx context.Context, change func(records.Backlogs)) error {
	return records.UpdateBacklogs(ctx, a.state(), change)
}

func (a liveArchive) sealKey(ctx context.Context) ([]byte, error) {
	secrets := a.client.CoreV1().Secrets(a.namespace)
	secret, err := secrets.Get(ctx, sealSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		first := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   sealSecret,
				Labels: map[string]string{kube.ManagedByLabel: kube.AppName},
			},
			Data:      map[string][]byte{"key": []byte(rand.Text())},
			Immutable: new(true),
		}
		secret, err = secrets.Create(ctx, first, metav1.CreateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return secret.Data["key"], nil
}

func (a liveArchive) announce(ctx context.Context, about corev1.ObjectReference, reason, message string) {
	kube.Announce(ctx, a.client, about, corev1.EventTypeNormal, reason, message)
}
