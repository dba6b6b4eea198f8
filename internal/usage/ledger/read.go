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

// Contents is what a reading found besides the entries.
type Contents struct {
	Status Status
	// Unreadable holds the error of each page that has one.
	Unreadable []error
}

// Each visits every job's entry, for the CLI.
func Each(
	ctx context.Context,
	client kubernetes.Interface,
	installation string,
	visit func(*Entry),
) (found Contents, err error) {
	namespace := NamespaceFor(installation)
	_, err = kube.Each(
		ctx,
		client.CoreV1().ConfigMaps(namespace).List,
		metav1.ListOptions{Limit: kube.PageOfLarge},
		func(object *corev1.ConfigMap) {
			if object.Name == StatusName {
				found.Status = DecodeStatus(object)
			} else if isPage(object.Name) {
				page, err := Decode(object)
				if err != nil {
					found.Unreadable = append(found.Unreadable, err)
				}
				for _, entry := range page {
					visit(entry)
				}
			}
		},
	)
	if err != nil {
		return found, fmt.Errorf("reading the records of runs in namespace %s: %w", namespace, err)
	}
	return found, nil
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

// digest is all that admission keeps of one of the ledger's ConfigMaps.
type digest struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	status Status
	sizes  map[usage.ID]sizing.Size
	err    error
}

// DeepCopyObject lets an informer list digests. One never changes, so it is its own copy.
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

// sizesFrom takes a function that finds a ConfigMap's digest, which is empty if there is no such object.
func sizesFrom(find func(name string) *digest) sizing.Sizes {
	return func(job usage.Job) (sizing.Size, error) {
		now, id, status := time.Now(), job.ID(), find(StatusName)
		if err := cmp.Or(status.err, status.status.Check(now)); err != nil {
			return sizing.Size{}, err
		}
		page := find(PageName(PageOf(id)))
		if size := page.sizes[id]; now.Sub(size.Last) <= sizing.KeepFor {
			return size, nil
		}
		return sizing.Size{}, page.err
	}
}

// Watch keeps every job's size in memory, for the server. Admission never waits for it.
func Watch(client kubernetes.Interface, installation string) (sizes sizing.Sizes, run func(context.Context)) {
	namespace, none := NamespaceFor(installation), &digest{}
	informer := kube.Watch[*corev1.ConfigMap]{
		Client:    client.CoreV1().RESTClient(),
		Resource:  "configmaps",
		Namespace: namespace,
		PageSize:  kube.PageOfLarge,
	}.
		Informer(
			&corev1.ConfigMap{},
			func(object *corev1.ConfigMap) kube.Object { return digestOf(object) },
		)
	return sizesFrom(func(name string) *digest {
		if found, exists, _ := informer.GetStore().
			GetByKey(namespace + "/" + name); exists { // A store in memory has no error.
			return found.(*digest)
		}
		return none
	}), informer.RunWithContext
}

// Live reads each page when it is first needed, for the CLI.
func Live(ctx context.Context, client kubernetes.Interface, installation string) sizing.Sizes {
	namespace, read := NamespaceFor(installation), map[string]*digest{}
	return sizesFrom(func(name string) *digest {
		if read[name] == nil {
			object, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
			read[name] = (&digest{})
			if err == nil {
				read[name] = digestOf(object)
			} else if kube.IgnoreNotFound(err) != nil {
				read[name].err = fmt.Errorf(
					"the server may size it, but the records could not be read from here (%w)",
					err,
				)
			}
		}
		return read[name]
	})
}
