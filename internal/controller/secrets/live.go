package secrets

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
)

// caches is what a Controller knows of the cluster without a call.
type caches interface {
	snapshot() *cluster.Snapshot
	allNamespaces() []*corev1.Namespace
	// namespace returns nil for one that does not exist.
	namespace(name string) *corev1.Namespace
	// copiesIn returns a namespace's Secrets of our type. listed is false until they are known.
	copiesIn(namespace string) (copies []*corev1.Secret, listed bool)
}

// apiServer is the calls that a Controller makes.
type apiServer interface {
	get(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	create(ctx context.Context, secret *corev1.Secret) error
	update(ctx context.Context, secret *corev1.Secret) error
	// delete spares a newer Secret of the same name.
	delete(ctx context.Context, secret *corev1.Secret) error
	// strays lists the copies in a namespace, or with "*" in all, that are outside the scope.
	strays(ctx context.Context, where string, scope decide.Namespaces) ([]corev1.Secret, error)
	// updateState changes one key of the server's state.
	updateState(ctx context.Context, key string, change func(old string) (string, error)) error
}

type liveCaches struct {
	copies     *cluster.Copies
	profiles   *cluster.Store
	namespaces *cluster.Namespaces
}

func (c liveCaches) snapshot() *cluster.Snapshot { return c.profiles.Snapshot() }

func (c liveCaches) allNamespaces() []*corev1.Namespace { return c.namespaces.All() }

func (c liveCaches) namespace(name string) *corev1.Namespace {
	namespace, _ := c.namespaces.Cached(name)
	return namespace
}

func (c liveCaches) copiesIn(namespace string) ([]*corev1.Secret, bool) {
	return c.copies.In(namespace)
}

type liveServer struct{ kube.State }

func (s liveServer) get(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return s.Client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
}

func (s liveServer) create(ctx context.Context, secret *corev1.Secret) error {
	_, err := s.Client.CoreV1().Secrets(secret.Namespace).Create(ctx, secret, metav1.CreateOptions{})
	return err
}

func (s liveServer) update(ctx context.Context, secret *corev1.Secret) error {
	_, err := s.Client.CoreV1().Secrets(secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
	return err
}

func (s liveServer) delete(ctx context.Context, secret *corev1.Secret) error {
	sameUID := metav1.NewPreconditionDeleteOptions(string(secret.UID))
	return s.Client.CoreV1().Secrets(secret.Namespace).Delete(ctx, secret.Name, *sameUID)
}

func (s liveServer) strays(ctx context.Context, where string, scope decide.Namespaces) ([]corev1.Secret, error) {
	return cluster.Strays(ctx, s.Client, where, scope)
}

func (s liveServer) updateState(ctx context.Context, key string, change func(string) (string, error)) error {
	return s.Update(ctx, key, change)
}
