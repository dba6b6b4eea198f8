// Package kube holds the few ways of talking to the API server that several controllers share.
package kube

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// The names of an installation. There is one for each cluster.
const (
	// AppName names the Deployment, the Service, the lease and both webhook configurations.
	AppName = "podtailor"
	// DefaultNamespace is where podtailor is installed, and where profiles live.
	DefaultNamespace = "podtailor-system"
	// ManagedByLabel marks, for people, the objects that the server creates.
	ManagedByLabel = "app.kubernetes.io/managed-by"
)

// Watch describes an informer on objects of type T.
type Watch[T runtime.Object] struct {
	Client        cache.Getter
	Resource      string
	Namespace     string
	FieldSelector string
}

// Informer builds the informer. slim replaces each object before it is cached, and may be nil.
func (w Watch[T]) Informer(example T, slim func(T) metav1.Object) cache.SharedIndexInformer {
	source := cache.NewFilteredListWatchFromClient(w.Client, w.Resource, w.Namespace, func(options *metav1.ListOptions) {
		options.FieldSelector = w.FieldSelector
	})
	return NewInformer(source, example, slim)
}

// NewInformer builds an informer that is indexed by namespace.
func NewInformer[T runtime.Object](source cache.ListerWatcher, example T, slim func(T) metav1.Object) cache.SharedIndexInformer {
	informer := cache.NewSharedIndexInformer(source, example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	// SetTransform fails only on an informer that has started.
	_ = informer.SetTransform(func(object any) (any, error) {
		typed, isRaw := object.(T)
		if isRaw && slim != nil {
			return slim(typed), nil
		}
		if meta, ok := object.(metav1.Object); ok {
			meta.SetManagedFields(nil)
		}
		return object, nil
	})
	return informer
}

// Signal wakes a loop. Wake-ups that arrive while it works merge into one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// RaiseOn raises the signal at every event of the informer.
func (s Signal) RaiseOn(informer cache.SharedIndexInformer) {
	// AddEventHandler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { s.Raise() },
		UpdateFunc: func(any, any) { s.Raise() },
		DeleteFunc: func(any) { s.Raise() },
	})
}

// Wait returns true once the signal is raised or the time is up, and false once ctx ends.
// A nil Signal is never raised, so it only sleeps.
func (s Signal) Wait(ctx context.Context, atMost time.Duration) bool {
	timer := time.NewTimer(atMost)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-s:
	case <-timer.C:
	}
	return ctx.Err() == nil
}

// Sleep returns false if ctx ends first.
func Sleep(ctx context.Context, length time.Duration) bool { return Signal(nil).Wait(ctx, length) }

// Announce creates an Event. It bypasses client-go's recorder, whose spam filter would drop records.
func Announce(ctx context.Context, client kubernetes.Interface, about corev1.ObjectReference, eventType, reason, message string) {
	const longest = 1024
	now := metav1.Now()
	if runes := []rune(message); len(runes) > longest {
		message = string(runes[:longest-1]) + "…"
	}
	_, err := client.CoreV1().Events(about.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: AppName + "-"},
		InvolvedObject: about, Type: eventType, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: AppName}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if err != nil {
		slog.Error("could not create an Event", "reason", reason, "namespace", about.Namespace, "error", err)
	}
}

// Typed converts what an informer's store returns.
func Typed[T metav1.Object](cached []any) []T {
	list := make([]T, len(cached))
	for i := range cached {
		list[i] = cached[i].(T)
	}
	return list
}
