package kube

import (
	"context"
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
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
	// PageSize bounds how many whole objects are in memory during a listing.
	PageSize int64
}

// Informer builds the informer. slim replaces each object before it is cached. It may be nil, and may be given its own result again.
func (w Watch[T]) Informer(example T, slim func(T) Object) cache.SharedIndexInformer {
	source := cache.NewFilteredListWatchFromClient(
		w.Client,
		w.Resource,
		w.Namespace,
		func(options *metav1.ListOptions) {
			options.FieldSelector = w.FieldSelector
		},
	)
	if slim == nil {
		return NewInformer(Steady(source), example, nil)
	}
	page := source.ListWithContextFunc
	// An informer would hold the whole listing before it slims any of it, and an API server ignores the page size that it asks for.
	source.ListWithContextFunc = func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &metainternal.List{}
		var err error
		all.ResourceVersion, err = Each(ctx, func(ctx context.Context, options metav1.ListOptions) (list, error) {
			items, err := page(ctx, options)
			if err != nil {
				return nil, err
			}
			return items.(list), nil
		}, metav1.ListOptions{Limit: w.PageSize}, func(item T) { all.Items = append(all.Items, slim(item)) })
		return all, err
	}
	return NewInformer(Steady(source), example, func(item T) metav1.Object { return slim(item) })
}

// Object is what an informer keeps.
type Object interface {
	metav1.Object
	runtime.Object
}

// NewInformer builds an informer that is indexed by namespace.
func NewInformer[T runtime.Object](
	source cache.ListerWatcher,
	example T,
	slim func(T) metav1.Object,
) cache.SharedIndexInformer {
	informer := cache.NewSharedIndexInformer(
		source,
		example,
		0,
		cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
	)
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
	_, _ = informer.AddEventHandler(
		cache.ResourceEventHandlerFuncs{AddFunc: tell, UpdateFunc: func(_, now any) { tell(now) }, DeleteFunc: tell},
	)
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

func retrying[T any](
	call func(context.Context, metav1.ListOptions) (T, error),
) func(context.Context, metav1.ListOptions) (T, error) {
	return func(ctx context.Context, options metav1.ListOptions) (T, error) {
		const logEvery = 60
		for attempt := 0; ; attempt++ {
			result, err := call(ctx, options)
			// A server that has just started forbids requests until it has loaded its roles.
			away := !errors.As(err, new(*apierrors.StatusError)) || apierrors.IsForbidden(err) ||
				apierrors.IsServiceUnavailable(err) ||
				apierrors.IsTooManyRequests(err)
			if err == nil || !away || !Sleep(ctx, time.Second) {
				return result, err
			}
			if attempt%logEvery == 0 {
				slog.Error("cannot watch; retrying every second", "error", err)
			}
		}
	}
}
