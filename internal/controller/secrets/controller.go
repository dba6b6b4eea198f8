// Package secrets copies profiles' secret values into the namespaces that may have them.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Controller keeps the copies, one namespace at a time. It compares all that should exist
// there with all that does, so it also repairs whatever happened while it was not running.
type Controller struct {
	api          apiServer
	caches       caches
	ownNamespace string
	// scope is the namespaces in which copies may be made.
	scope decide.Namespaces
	queue queue

	// originals is worked out once for each snapshot, not once for each namespace.
	originals *originals
}

// NewController returns a Controller that listens to the caches. It must be called before they start.
func NewController(
	state kube.State,
	scope decide.Namespaces,
	copies *cluster.Copies,
	store *cluster.Store,
	namespaces *cluster.Namespaces,
) *Controller {
	c := &Controller{
		api:          liveServer{state},
		caches:       liveCaches{copies, store, namespaces},
		ownNamespace: state.Namespace,
		scope:        scope,
		queue:        newQueue(),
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
	for _, namespace := range c.caches.allNamespaces() {
		if c.scope.Has(namespace.Name) {
			names = append(names, namespace.Name)
		}
	}
	return names
}

// reconcile brings one namespace's copies up to date. A write that fails does not stop the others.
func (c *Controller) reconcile(ctx context.Context, namespace string) error {
	have, listed := c.caches.copiesIn(namespace)
	todo := planFor(namespace, c.originalsFor(namespace), have)
	if !listed && len(todo.create) > 0 {
		return errors.New("the namespace's Secrets are not listed yet; if this lasts, check podtailor's rights there")
	}
	var failures []error
	for _, o := range todo.create {
		secret := o.copyIn(namespace)
		err := c.api.create(ctx, secret)
		failures = append(failures, noteWrite(secret, err))
	}
	for _, o := range todo.update {
		secret := o.copyIn(namespace)
		err := c.update(ctx, secret)
		failures = append(failures, noteWrite(secret, err))
	}
	for _, secret := range todo.remove {
		err := c.delete(ctx, secret)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// update rewrites a copy, and keeps the labels and annotations that others have put on it. It reads the copy first,
// since the cache lacks those annotations.
func (c *Controller) update(ctx context.Context, wanted *corev1.Secret) error {
	secret, err := c.api.get(ctx, wanted.Namespace, wanted.Name)
	if err != nil {
		return err
	}
	if !cluster.IsCopy(secret) {
		return errors.New("someone else's Secret has taken its name")
	}
	secret.Data = wanted.Data
	secret.Labels = labels.Merge(secret.Labels, wanted.Labels)
	secret.Annotations = labels.Merge(secret.Annotations, wanted.Annotations)
	return c.api.update(ctx, secret)
}

// originalsFor returns the originals to plan a namespace with. One that runs no jobs gets none, and so loses its
// copies.
func (c *Controller) originalsFor(namespace string) *originals {
	if !runsJobs(c.caches.namespace(namespace), c.ownNamespace) {
		return originalsOf(&cluster.Snapshot{Profiles: &profiles.Catalogue{}})
	}
	if snapshot := c.caches.snapshot(); c.originals == nil || snapshot != c.originals.Snapshot {
		c.originals = originalsOf(snapshot)
	}
	return c.originals
}

// noteWrite logs a write that succeeded, or adds the copy's name to the error of one that failed.
func noteWrite(secret *corev1.Secret, err error) error {
	if err != nil {
		return fmt.Errorf("copy %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	slog.Info("secret copy written",
		"namespace", secret.Namespace, "secret", secret.Name, "profile", secret.Labels[copyOfLabel])
	return nil
}

// delete removes a copy, unless it is already gone or going.
func (c *Controller) delete(ctx context.Context, secret *corev1.Secret) error {
	if secret.DeletionTimestamp != nil {
		return nil
	}
	err := c.api.delete(ctx, secret)
	if err == nil {
		slog.Info("secret copy deleted", "namespace", secret.Namespace, "secret", secret.Name)
	}
	return kube.IgnoreNotFound(err)
}
