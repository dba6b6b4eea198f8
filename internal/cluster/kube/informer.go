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
	LabelSelector string
	// OnListed, if set, is called after each listing. Changes that came and went before that have not been seen.
	OnListed func()
	// PageSize bounds how many whole objects are in memory during a listing.
	PageSize int64
}

// Informer builds the informer. slim, which may be nil, turns each object into the smaller one that is cached. It must
// accept its own result, since it may be given that again.
func (w Watch[T]) Informer(example T, slim func(T) Object) cache.SharedIndexInformer {
	selectFields := func(options *metav1.ListOptions) {
		options.FieldSelector, options.LabelSelector = w.FieldSelector, w.LabelSelector
	}
	source := cache.NewFilteredListWatchFromClient(w.Client, w.Resource, w.Namespace, selectFields)
	if slim == nil {
		return NewInformer(Steady(source), example, nil)
	}
	listUntyped := source.ListWithContextFunc
	page := func(ctx context.Context, options metav1.ListOptions) (list, error) {
		items, err := listUntyped(ctx, options)
		if err != nil {
			return nil, err
		}
		return items.(list), nil
	}
	// List and slim a page at a time. Left to itself, an informer would hold the whole listing before it slims any of
	// it, and an API server ignores the page size that it asks for.
	source.ListWithContextFunc = func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &metainternal.List{}
		keep := func(item T) { all.Items = append(all.Items, slim(item)) }
		var err error
		all.ResourceVersion, err = Each(ctx, page, metav1.ListOptions{Limit: w.PageSize}, keep)
		if err == nil && w.OnListed != nil {
			w.OnListed()
		}
		return all, err
	}
	var steady cache.ListerWatcher = Steady(source)
	if w.OnListed != nil {
		steady = PagedOnly(Steady(source))
	}
	return NewInformer(steady, example, func(item T) metav1.Object { return slim(item) })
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
	indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	informer := cache.NewSharedIndexInformer(source, example, 0, indexers)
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
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    tell,
		UpdateFunc: func(_, now any) { tell(now) },
		DeleteFunc: tell,
	}
	// AddEventHandler fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(handler)
}

// Typed converts what an informer's store returns.
func Typed[T metav1.Object](cached []any) []T {
	list := make([]T, len(cached))
	for i := range cached {
		list[i] = cached[i].(T)
	}
	return list
}

// Steady wraps a source so that it retries every second while the API server is away. Left to itself, an informer backs
// off for up to a minute, and after a restart a lowered cap would wait that long to take effect.
func Steady(source *cache.ListWatch) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc:  retrying[runtime.Object](source.ListWithContext),
		WatchFuncWithContext: retrying[watch.Interface](source.WatchWithContext),
	}
}

// isAway reports whether the error may mean only that the API server is down, busy or starting. One that has just
// started forbids requests until it has loaded its roles.
func isAway(err error) bool {
	answered := errors.As(err, new(*apierrors.StatusError))
	return !answered ||
		apierrors.IsForbidden(err) ||
		apierrors.IsServiceUnavailable(err) ||
		apierrors.IsTooManyRequests(err)
}

func retrying[T any](
	call func(context.Context, metav1.ListOptions) (T, error),
) func(context.Context, metav1.ListOptions) (T, error) {
	return func(ctx context.Context, options metav1.ListOptions) (T, error) {
		const logEvery = 60
		for attempt := 0; ; attempt++ {
			result, err := call(ctx, options)
			if err == nil || !isAway(err) {
				return result, err
			}
			if !Sleep(ctx, time.Second) {
				return result, err
			}
			if attempt%logEvery == 0 {
				slog.Error("cannot watch; retrying every second", "error", err)
			}
		}
	}
}

// PagedOnly turns off the streamed first listing, so that every Kubernetes version takes the same path.
func PagedOnly(source *cache.ListWatch) cache.ListerWatcher { return pagedOnly{source} }

type pagedOnly struct{ *cache.ListWatch }

func (pagedOnly) IsWatchListSemanticsUnSupported() bool { return true }
