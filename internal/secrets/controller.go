package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/internal/kube"
	"github.com/podtailor/podtailor/internal/store"
)

// Controller keeps the copies. Each pass compares all that should exist with
// all that does, so it also repairs whatever happened while it was not running.
type Controller struct {
	copies     *Copies
	profiles   *store.Store
	namespaces *store.Namespaces
	state      kube.State
	changed    kube.Signal
}

// NewController must be called before the caches start.
func NewController(copies *Copies, profiles *store.Store, namespaces *store.Namespaces, state kube.State) *Controller {
	c := &Controller{copies, profiles, namespaces, state, kube.NewSignal()}
	profiles.OnWrite(c.changed.Raise)
	namespaces.Notify(c.changed)
	for _, informer := range copies.informers {
		c.changed.RaiseOn(informer)
	}
	return c
}

// Run works until ctx ends. The profile and namespace caches must be synced.
func (c *Controller) Run(ctx context.Context) {
	go c.sweepFormerScope(ctx)
	if len(c.copies.scope) == 0 {
		return
	}
	const settle, retry, resync = 50 * time.Millisecond, 2 * time.Second, 10 * time.Minute
	reported := ""
	for kube.Sleep(ctx, settle) {
		pause, problem := resync, ""
		if err := c.reconcile(ctx); err != nil && ctx.Err() == nil {
			if pause, problem = retry, err.Error(); problem != reported {
				slog.Error("could not keep every secret copy; retrying", "error", problem)
			}
		}
		reported = problem
		c.changed.Wait(ctx, pause)
	}
}

func (c *Controller) reconcile(ctx context.Context) error {
	var failures []error
	wanted := map[types.NamespacedName]bool{}
	for _, secret := range c.wanted() {
		wanted[client.ObjectKeyFromObject(secret)] = true
		if err := c.ensure(ctx, secret); err != nil {
			failures = append(failures, fmt.Errorf("copy %s/%s: %w", secret.Namespace, secret.Name, err))
		}
	}
	for _, informer := range c.copies.informers {
		for _, secret := range kube.Typed[*corev1.Secret](informer.GetStore().List()) {
			if !wanted[client.ObjectKeyFromObject(secret)] {
				failures = append(failures, c.delete(ctx, secret))
			}
		}
	}
	return errors.Join(failures...)
}

func (c *Controller) wanted() []*corev1.Secret {
	var targets []string
	for _, namespace := range c.namespaces.All() {
		// The pod webhooks never see the two exempt namespaces.
		exempt := namespace.Name == c.state.Namespace || namespace.Name == metav1.NamespaceSystem
		if !exempt && namespace.DeletionTimestamp == nil && c.copies.scope.Has(namespace.Name) {
			targets = append(targets, namespace.Name)
		}
	}
	slices.Sort(targets)
	snapshot := c.profiles.Snapshot()
	var wanted []*corev1.Secret
	for _, entry := range snapshot.Profiles.Entries() {
		if entry.Profile == nil || !entry.Profile.NeedsCopy() {
			continue
		}
		data := render(entry.Profile, snapshot.Globals)
		for _, namespace := range targets {
			if len(data) > 0 && entry.Profile.Allows(namespace) {
				wanted = append(wanted, &corev1.Secret{
					ObjectMeta: metav1.ObjectMeta{
						Namespace: namespace, Name: entry.Profile.CopyName(),
						Labels: map[string]string{kube.ManagedByLabel: kube.AppName, copyOfLabel: entry.Name},
					},
					Type: CopyType, Data: data,
				})
			}
		}
	}
	return wanted
}

// ensure only updates a Secret that the watch, which sees nothing but our
// type, has shown it. A create fails if the name is someone else's.
func (c *Controller) ensure(ctx context.Context, wanted *corev1.Secret) error {
	secrets := c.copies.client.CoreV1().Secrets(wanted.Namespace)
	have := c.copies.cached(wanted.Namespace, wanted.Name)
	var err error
	switch {
	case !c.copies.informerOf(wanted.Namespace).HasSynced():
		return errors.New("the namespace's Secrets are not listed yet; if this lasts, check podtailor's rights there")
	case have == nil:
		_, err = secrets.Create(ctx, wanted, metav1.CreateOptions{})
	case maps.EqualFunc(have.Data, wanted.Data, bytes.Equal) && labels.SelectorFromSet(wanted.Labels).Matches(labels.Set(have.Labels)):
		return nil
	case ptr.Deref(have.Immutable, false):
		return c.delete(ctx, have) // The next pass creates it again.
	default:
		update := have.DeepCopy()
		update.Data, update.Labels = wanted.Data, labels.Merge(update.Labels, wanted.Labels)
		_, err = secrets.Update(ctx, update, metav1.UpdateOptions{})
	}
	if err == nil {
		slog.Info("secret copy written", "namespace", wanted.Namespace, "secret", wanted.Name, "profile", wanted.Labels[copyOfLabel])
	}
	return err
}

func (c *Controller) delete(ctx context.Context, secret *corev1.Secret) error {
	if !isOurs(secret) || secret.DeletionTimestamp != nil {
		return nil
	}
	err := c.copies.client.CoreV1().Secrets(secret.Namespace).Delete(ctx, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
	if err == nil {
		slog.Info("secret copy deleted", "namespace", secret.Namespace, "secret", secret.Name)
	}
	return client.IgnoreNotFound(err)
}
