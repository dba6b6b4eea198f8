// Package secrets copies profiles' secret values into the namespaces that may have them.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Controller keeps the copies, one namespace at a time. It compares all that should exist
// there with all that does, so it also repairs whatever happened while it was not running.
type Controller struct {
	client     kubernetes.Interface
	state      kube.State
	scope      decide.Namespaces
	copies     *cluster.Copies
	profiles   *cluster.Store
	namespaces *cluster.Namespaces
	queue      queue

	// originals is worked out once for each snapshot, not once for each namespace.
	originals *originals
}

// NewController must be called before the caches start.
func NewController(
	state kube.State,
	scope decide.Namespaces,
	copies *cluster.Copies,
	store *cluster.Store,
	namespaces *cluster.Namespaces,
) *Controller {
	c := &Controller{
		client:     state.Client,
		state:      state,
		scope:      scope,
		copies:     copies,
		profiles:   store,
		namespaces: namespaces,
		queue:      newQueue(),
	}
	store.OnWrite(func() { c.queue.add(everyNamespace) })
	copies.OnChange(c.queue.add)
	namespaces.OnChange(func(name string) {
		if scope.Has(name) {
			c.queue.add(name)
		}
	})
	return c
}

// Run works until ctx ends. The profile and namespace caches must be synced.
func (c *Controller) Run(ctx context.Context) {
	go c.sweepFormerScope(ctx)
	c.queue.work(ctx, c.namespacesInScope, c.reconcile)
}

func (c *Controller) namespacesInScope() []string {
	var names []string
	for _, namespace := range c.namespaces.All() {
		if c.scope.Has(namespace.Name) {
			names = append(names, namespace.Name)
		}
	}
	return names
}

func (c *Controller) reconcile(ctx context.Context, namespace string) error {
	have, listed := c.copies.In(namespace)
	todo := planFor(namespace, c.originalsFor(namespace), have)
	if !listed && len(todo.create) > 0 {
		return errors.New("the namespace's Secrets are not listed yet; if this lasts, check podtailor's rights there")
	}
	secrets := c.client.CoreV1().Secrets(namespace)
	var failures []error
	for _, o := range todo.create {
		secret := o.copyIn(namespace)
		_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
		failures = append(failures, noteWrite(secret, err))
	}
	for _, o := range todo.update {
		secret := o.copyIn(namespace)
		failures = append(failures, noteWrite(secret, c.update(ctx, secret)))
	}
	for _, secret := range todo.remove {
		failures = append(failures, c.delete(ctx, secret))
	}
	return errors.Join(failures...)
}

// update reads the copy first, since the cache lacks the annotations that others have put on it.
func (c *Controller) update(ctx context.Context, wanted *corev1.Secret) error {
	secrets := c.client.CoreV1().Secrets(wanted.Namespace)
	secret, err := secrets.Get(ctx, wanted.Name, metav1.GetOptions{})
	if err != nil || !cluster.IsCopy(secret) {
		return err
	}
	secret.Data, secret.Labels, secret.Annotations = wanted.Data, labels.Merge(
		secret.Labels,
		wanted.Labels,
	), labels.Merge(
		secret.Annotations,
		wanted.Annotations,
	)
	_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	return err
}

func (c *Controller) originalsFor(name string) *originals {
	if namespace, _ := c.namespaces.Cached(name); !runsJobs(namespace, c.state.Namespace) {
		return originalsOf(&cluster.Snapshot{Profiles: &profiles.Catalogue{}})
	}
	if snapshot := c.profiles.Snapshot(); c.originals == nil || snapshot != c.originals.Snapshot {
		c.originals = originalsOf(snapshot)
	}
	return c.originals
}

func noteWrite(secret *corev1.Secret, err error) error {
	if err != nil {
		return fmt.Errorf("copy %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	slog.Info(
		"secret copy written",
		"namespace",
		secret.Namespace,
		"secret",
		secret.Name,
		"profile",
		secret.Labels[copyOfLabel],
	)
	return nil
}

func (c *Controller) delete(ctx context.Context, secret *corev1.Secret) error {
	if secret.DeletionTimestamp != nil {
		return nil
	}
	err := c.client.CoreV1().
		Secrets(secret.Namespace).
		Delete(ctx, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
	if err == nil {
		slog.Info("secret copy deleted", "namespace", secret.Namespace, "secret", secret.Name)
	}
	return kube.IgnoreNotFound(err)
}
