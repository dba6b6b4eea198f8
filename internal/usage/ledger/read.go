package ledger

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/sizing"
)

// Fetch reads the ledger's pages and the collector's status, for the CLI.
func Fetch(
	ctx context.Context,
	client kubernetes.Interface,
	installation string,
) (pages Stored, status Status, err error) {
	namespace := NamespaceFor(installation)
	keep := func(object *corev1.ConfigMap) {
		if object.Name == StatusName {
			status = DecodeStatus(object)
		} else if isPage(object.Name) {
			pages = append(pages, object)
		}
	}
	list := client.CoreV1().ConfigMaps(namespace).List
	_, err = kube.Each(ctx, list, metav1.ListOptions{Limit: kube.PageOfLarge}, keep)
	if err != nil {
		err = fmt.Errorf("reading the records of runs in namespace %s: %w", namespace, err)
	}
	return pages, status, err
}

var pageNumbers = func() map[string]int {
	numbers := map[string]int{}
	for page := range Pages {
		numbers[PageName(page)] = page
	}
	return numbers
}()

func isPage(name string) bool {
	_, found := pageNumbers[name]
	return found
}

// digest is all that admission keeps of one of the ledger's ConfigMaps: the collector's status, or the sizes of a
// page's jobs.
type digest struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	status Status
	sizes  map[usage.ID]sizing.Size
	err    error
}

// DeepCopyObject lets an informer list digests. A digest never changes, so it is its own copy.
func (d *digest) DeepCopyObject() runtime.Object { return d }

func digestOf(object *corev1.ConfigMap) *digest {
	d := &digest{
		ObjectMeta: metav1.ObjectMeta{
			Name:            object.Name,
			Namespace:       object.Namespace,
			ResourceVersion: object.ResourceVersion,
		},
	}
	if object.Name == StatusName {
		d.status.ValidUntil = DecodeStatus(object).ValidUntil
	} else if isPage(object.Name) {
		var page Page
		page, d.err = Decode(object)
		d.sizes = make(map[usage.ID]sizing.Size, len(page))
		for _, entry := range page {
			d.sizes[entry.ID()] = entry.Size(time.Now())
		}
	}
	return d
}

// sizesFrom looks up jobs' sizes in the ledger, provided that the collector's status is still valid. find returns the
// digest of a ConfigMap, or an empty one if there is no such object.
func sizesFrom(find func(name string) *digest) sizing.Sizes {
	return func(job usage.Job) (sizing.Size, error) {
		now := time.Now()
		status := find(StatusName)
		if err := cmp.Or(status.err, status.status.Check(now)); err != nil {
			return sizing.Size{}, err
		}
		id := job.ID()
		page := find(PageName(PageOf(id)))
		if size := page.sizes[id]; now.Sub(size.Last) <= sizing.KeepFor {
			return size, nil
		}
		return sizing.Size{}, page.err
	}
}

// Watch keeps every job's size in memory, for the server, while run is running. Admission never waits for it.
func Watch(client kubernetes.Interface, installation string) (sizes sizing.Sizes, run func(context.Context)) {
	namespace := NamespaceFor(installation)
	watch := kube.Watch[*corev1.ConfigMap]{
		Client:    client.CoreV1().RESTClient(),
		Resource:  "configmaps",
		Namespace: namespace,
		PageSize:  kube.PageOfLarge,
	}
	slim := func(object *corev1.ConfigMap) kube.Object { return digestOf(object) }
	informer := watch.Informer(&corev1.ConfigMap{}, slim)
	none := &digest{}
	find := func(name string) *digest {
		found, exists, _ := informer.GetStore().GetByKey(namespace + "/" + name) // A store in memory has no error.
		if !exists {
			return none
		}
		return found.(*digest)
	}
	return sizesFrom(find), informer.RunWithContext
}

// Live looks up jobs' sizes for the CLI. It fetches each page once, when it is first needed.
func Live(ctx context.Context, client kubernetes.Interface, installation string) sizing.Sizes {
	namespace := NamespaceFor(installation)
	fetch := func(name string) *digest {
		object, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			return digestOf(object)
		case kube.IgnoreNotFound(err) == nil:
			return &digest{}
		}
		err = fmt.Errorf("the server may size it, but the records could not be read from here (%w)", err)
		return &digest{err: err}
	}
	fetched := map[string]*digest{}
	return sizesFrom(func(name string) *digest {
		if fetched[name] == nil {
			fetched[name] = fetch(name)
		}
		return fetched[name]
	})
}
