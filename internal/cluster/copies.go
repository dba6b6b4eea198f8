package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// CopyType marks a Secret as ours. A type, unlike a label, cannot be edited away or added later.
const CopyType corev1.SecretType = profiles.KeyPrefix + "profile-secrets"

const ofCopyType = "type=" + string(CopyType)

var copyName = regexp.MustCompile(`^podtailor-.+-[0-9a-f]{10}$`)

// IsCopy reports whether podtailor made the Secret. It checks the name too, since someone may have duplicated a copy
// for their own use.
func IsCopy(secret *corev1.Secret) bool {
	return secret.Type == CopyType && copyName.MatchString(secret.Name)
}

// Copies caches the Secrets that podtailor has copied into jobs' namespaces. Every replica runs one.
type Copies struct {
	client kubernetes.Interface
	scope  decide.Namespaces
	// informers has one informer for each namespace in the scope, since a Role allows no cluster-wide list. If the
	// scope is all namespaces, it has a single one, under "".
	informers map[string]cache.SharedIndexInformer
}

// NewCopies returns a cache that is empty until Start.
func NewCopies(client kubernetes.Interface, scope decide.Namespaces) *Copies {
	c := &Copies{client, scope, map[string]cache.SharedIndexInformer{}}
	for _, namespace := range scope.Listable() {
		secrets := kube.Watch[*corev1.Secret]{
			Client:        client.CoreV1().RESTClient(),
			Resource:      "secrets",
			Namespace:     namespace,
			FieldSelector: ofCopyType,
			PageSize:      kube.PageOfLarge,
		}
		c.informers[namespace] = secrets.Informer(&corev1.Secret{}, outline)
	}
	return c
}

// digestKey is the only key of a cached copy's data. No Secret can have it.
const digestKey = "(digest)"

// outline shrinks a copy for the cache, and replaces its data with a digest. That is enough to tell whether the copy is
// right, and the values of the copies in every namespace would not fit in memory.
func outline(secret *corev1.Secret) kube.Object {
	if _, done := secret.Data[digestKey]; !done {
		secret.Data = map[string][]byte{digestKey: DigestOf(secret.Data)}
	}
	maps.DeleteFunc(secret.Annotations, isForeign)
	secret.ManagedFields = nil
	return secret
}

// DigestOf hashes a copy's data. Given the data of a cached copy, which is a digest already, it returns that digest.
func DigestOf(data map[string][]byte) []byte {
	if digest, isOutline := data[digestKey]; isOutline {
		return digest
	}
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(data)) {
		hash.Write(fmt.Appendf(nil, "%s %d ", key, len(data[key])))
		hash.Write(data[key])
	}
	return hash.Sum(nil)
}

// Start watches until ctx ends. Readiness does not wait for it: missing rights in one namespace must not stop CI.
func (c *Copies) Start(ctx context.Context) {
	for _, informer := range c.informers {
		go informer.RunWithContext(ctx)
	}
	<-ctx.Done()
}

// OnChange calls listen with the namespace of each copy that is added, changed or deleted.
func (c *Copies) OnChange(listen func(namespace string)) {
	for _, informer := range c.informers {
		kube.OnEvent(informer, func(secret cache.ObjectName) { listen(secret.Namespace) })
	}
}

// In returns the copies in a namespace, which must be in the scope, with a digest in place of their data. listed is
// false until the first listing is loaded.
func (c *Copies) In(namespace string) (copies []*corev1.Secret, listed bool) {
	informer := c.informerOf(namespace)
	listed = informer.HasSynced()
	cached, _ := informer.GetIndexer().ByIndex(cache.NamespaceIndex, namespace) // The index exists.
	return kube.Typed[*corev1.Secret](cached), listed
}

func (c *Copies) informerOf(namespace string) cache.SharedIndexInformer {
	if c.scope.All() {
		namespace = metav1.NamespaceAll
	}
	return c.informers[namespace]
}

func (c *Copies) cached(namespace, name string) *corev1.Secret {
	store := c.informerOf(namespace).GetStore()
	cached, _, _ := store.GetByKey(namespace + "/" + name) // An informer's store cannot fail.
	secret, _ := cached.(*corev1.Secret)
	return secret
}

// Check returns an error if the profile's secrets cannot be copied into the namespace. A copy that is merely not there
// yet is no error, because the kubelet waits for it.
func (c *Copies) Check(ctx context.Context, profile *profiles.Profile, namespace string) error {
	if err := decide.CheckScope(profile, namespace, c.scope); err != nil {
		return err
	}
	if c.cached(namespace, profile.CopyName()) != nil {
		return nil
	}
	secret, err := c.client.CoreV1().Secrets(namespace).Get(ctx, profile.CopyName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && IsCopy(secret):
		return nil
	case err == nil:
		return fmt.Errorf(
			"the secrets of profile %q cannot be copied: Secret %s/%s exists and is not podtailor's; delete or rename it",
			profile.Name,
			namespace,
			secret.Name,
		)
	case apierrors.IsForbidden(err):
		return fmt.Errorf(
			"the secrets of profile %q cannot be copied: podtailor has no rights to Secrets in namespace %q; the chart's secretNamespaces grants them",
			profile.Name,
			namespace,
		)
	}
	return fmt.Errorf("%w: %w", decide.ErrUndecided, err)
}

// Strays lists the copies that lie outside the scope. It looks in the namespace where, or in all if where is "*".
func Strays(
	ctx context.Context,
	client kubernetes.Interface,
	where string,
	scope decide.Namespaces,
) ([]corev1.Secret, error) {
	var strays []corev1.Secret
	options := metav1.ListOptions{FieldSelector: ofCopyType, Limit: kube.PageOfLarge}
	secrets := client.CoreV1().Secrets(decide.Namespaces{where}.Listable()[0])
	_, err := kube.Each(ctx, secrets.List, options, func(secret *corev1.Secret) {
		if IsCopy(secret) && !scope.Has(secret.Namespace) {
			outline(secret)
			strays = append(strays, *secret)
		}
	})
	return strays, err
}
