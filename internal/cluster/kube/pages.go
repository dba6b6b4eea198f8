package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// The sizes of a page. A ConfigMap or Secret often holds a megabyte, and other objects seldom do.
const (
	PageOfLarge = 10
	PageOfSmall = 100
)

type list interface {
	runtime.Object
	metav1.ListInterface
}

// Each visits the items of a listing a page at a time, so that memory does not grow
// with their number. options.Limit is the size of a page. It returns the listing's version.
func Each[T runtime.Object, L list](
	ctx context.Context,
	page func(context.Context, metav1.ListOptions) (L, error),
	options metav1.ListOptions,
	visit func(T),
) (string, error) {
	var version string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		items, err := page(ctx, options)
		if err == nil {
			version = items.GetResourceVersion()
		}
		return items, err
	})
	pages.PageBufferSize = 0
	visitItem := func(item runtime.Object) error {
		visit(item.(T))
		return nil
	}
	if err := pages.EachListItemWithAlloc(ctx, options, visitItem); err != nil {
		return "", err
	}
	return version, nil
}
