package kube

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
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
	return NewInformer(Steady(source), example, slim)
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

// OnEvent calls listen with each object that is added, changed or deleted, once the informer's store shows it.
func OnEvent(informer cache.SharedIndexInformer, listen func(cache.ObjectName)) {
	tell := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			listen(name)
		}
	}
	// AddEventHandler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: tell, UpdateFunc: func(_, now any) { tell(now) }, DeleteFunc: tell})
}

// Typed converts what an informer's store returns.
func Typed[T metav1.Object](cached []any) []T {
	list := make([]T, len(cached))
	for i := range cached {
		list[i] = cached[i].(T)
	}
	return list
}

// Steady retries every second while the API server is away. Left to itself, an
// informer backs off for up to a minute, and a lowered cap would wait that long after a restart.
func Steady(source *cache.ListWatch) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc:  retrying[runtime.Object](source.ListWithContext),
		WatchFuncWithContext: retrying[watch.Interface](source.WatchWithContext),
	}
}

func retrying[T any](call func(context.Context, metav1.ListOptions) (T, error)) func(context.Context, metav1.ListOptions) (T, error) {
	return func(ctx context.Context, options metav1.ListOptions) (T, error) {
		const logEvery = 60
		for attempt := 0; ; attempt++ {
			result, err := call(ctx, options)
			// A server that has just started forbids requests until it has loaded its roles.
			away := !errors.As(err, new(*apierrors.StatusError)) || apierrors.IsForbidden(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
			if err == nil || !away || !Sleep(ctx, time.Second) {
				return result, err
			}
			if attempt%logEvery == 0 {
				slog.Error("cannot watch; retrying every second", "error", err)
			}
		}
	}
}
