// Package pools keeps the claims of caches: their stored form, which pods use them, and lending them at admission.
package pools

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// These, and a claim's name, are the stored format, in version 1. A later version will have a label of its own.
const (
	// PoolLabel holds the ID of the claim's pool.
	PoolLabel       = profiles.KeyPrefix + "cache-pool"
	poolAnnotation  = profiles.KeyPrefix + "cache"
	stateAnnotation = profiles.KeyPrefix + "cache-state"
)

// protection is the finalizer that keeps a claim for as long as any scheduled pod names it, even a finished one.
const protection = "kubernetes.io/pvc-protection"

// State is all that changes of a claim. It is one annotation, so that one test makes a write conditional.
type State struct {
	// Token is that of the present loan or, if there is none, of the last.
	Token  string `json:"token"`
	IsLent bool   `json:"lent,omitempty"`
	// Since is when it was lent, or given back.
	Since time.Time `json:"since"`
	// Jobs counts the jobs that have run with it and given it back.
	Jobs int `json:"jobs,omitempty"`
	// IsCleared is set if it is to be deleted as soon as it is idle.
	IsCleared bool `json:"cleared,omitempty"`
}

// Claim is the little that is kept of the claim of a cache.
type Claim struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// IsOurs is false if it only looks like a claim that podtailor made. The rest is then not to be relied on.
	IsOurs bool
	Pool   profiles.CachePool
	// Number is its place in the pool.
	Number int
	State
	Phase corev1.PersistentVolumeClaimPhase

	stateText string
}

// DeepCopyObject lets an informer list claims. A Claim never changes, so it is its own copy.
func (c *Claim) DeepCopyObject() runtime.Object { return c }

// Read reduces a claim. One is ours only if its name is the hash of what it says of itself. One that has an owner was
// made for a pod's ephemeral volume, and one with a source did not begin empty.
func Read(stored *corev1.PersistentVolumeClaim) *Claim {
	c := &Claim{
		ObjectMeta: metav1.ObjectMeta{
			Name:              stored.Name,
			Namespace:         stored.Namespace,
			UID:               stored.UID,
			ResourceVersion:   stored.ResourceVersion,
			CreationTimestamp: stored.CreationTimestamp,
			DeletionTimestamp: stored.DeletionTimestamp,
			Finalizers:        stored.Finalizers,
		},
		Phase:     stored.Status.Phase,
		stateText: stored.Annotations[stateAnnotation],
	}
	c.Number = numberIn(c.Name)
	poolErr := json.Unmarshal([]byte(stored.Annotations[poolAnnotation]), &c.Pool)
	stateErr := json.Unmarshal([]byte(c.stateText), &c.State)
	isNamedRightly := c.Pool.Namespace == c.Namespace && c.Name == c.Pool.ClaimName(c.Number)
	isPlain := len(stored.OwnerReferences) == 0 && stored.Spec.DataSource == nil && stored.Spec.DataSourceRef == nil
	c.IsOurs = poolErr == nil && stateErr == nil && isNamedRightly && isPlain
	return c
}

// numberIn returns the number that ends a claim's name, or 0.
func numberIn(name string) int {
	number, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:]) // The name is then found not to be ours.
	return number
}

// Hits counts the jobs that have found what an earlier one left.
func (c *Claim) Hits() int {
	if c.IsLent {
		return c.Jobs
	}
	return max(0, c.Jobs-1)
}

// CacheOf finds a pool's cache. It is nil, but not gone, while a mistake may be hiding it.
func CacheOf(pool profiles.CachePool, catalogue *profiles.Catalogue) (cache *profiles.Cache, isGone bool) {
	cache, isGone = CacheNamed(pool.Profile, pool.Cache, catalogue)
	if cache != nil && !catalogue.Lookup(pool.Profile).Profile.Allows(pool.Namespace) {
		return nil, true
	}
	return cache, isGone
}

// CacheNamed is CacheOf for any namespace.
func CacheNamed(profile, name string, catalogue *profiles.Catalogue) (cache *profiles.Cache, isGone bool) {
	entry := catalogue.Lookup(profile)
	if entry == nil {
		return nil, !catalogue.MayHideProfiles()
	}
	if entry.Profile == nil {
		return nil, false
	}
	i := slices.IndexFunc(entry.Profile.Caches, func(c profiles.Cache) bool { return c.Name == name })
	if i < 0 {
		return nil, true
	}
	return &entry.Profile.Caches[i], false
}

// WhyUnfit says why the claim is not to be lent again, or returns "". cache is nil if the profile cannot be read.
func (c *Claim) WhyUnfit(cache *profiles.Cache, now time.Time) string {
	maxAge := c.Pool.MaxAge
	if cache != nil {
		maxAge = cache.Lifetime()
	}
	isTooOld := now.Sub(c.CreationTimestamp.Time) >= time.Duration(maxAge)
	switch {
	case c.IsCleared:
		return "cleared"
	case c.Phase == corev1.ClaimLost:
		return "lost"
	case isTooOld:
		return "max_age"
	case cache != nil && (c.Pool.IsOutdated(cache) || c.Number >= cache.MostVolumes()):
		return "changed"
	}
	return ""
}

// IsProtected reports whether Kubernetes is keeping the claim for the pods that name it.
func (c *Claim) IsProtected() bool { return slices.Contains(c.Finalizers, protection) }

// API writes claims. Each write fails if the claim has changed since it was read.
type API struct{ Client kubernetes.Interface }

// Create makes a claim of the pool, which is lent under the token.
func (a API) Create(ctx context.Context, pool profiles.CachePool, name, token string) error {
	size, err := resource.ParseQuantity(pool.Size)
	if err != nil {
		return err
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{PoolLabel: pool.ID(), kube.ManagedByLabel: kube.AppName},
			Annotations: map[string]string{
				poolAnnotation:  toJSON(pool),
				stateAnnotation: toJSON(State{Token: token, IsLent: true, Since: time.Now().UTC()}),
			},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	}
	if pool.StorageClass != "" {
		claim.Spec.StorageClassName = &pool.StorageClass
	}
	_, err = a.Client.CoreV1().PersistentVolumeClaims(pool.Namespace).Create(ctx, claim, metav1.CreateOptions{})
	return err
}

// SetState changes the claim's state, and returns the claim as it then is. Changes to the rest of the claim, such as a
// provisioner makes, do not get in its way.
func (a API) SetState(ctx context.Context, c *Claim, state State) (*Claim, error) {
	pointer := "/metadata/annotations/" + strings.ReplaceAll(stateAnnotation, "/", "~1")
	return a.patch(ctx, c,
		jsonpatch.NewOperation("test", pointer, c.stateText),
		jsonpatch.NewOperation("replace", pointer, toJSON(state)),
	)
}

// Unprotect lets a claim that is being deleted go, though finished pods still name it.
func (a API) Unprotect(ctx context.Context, c *Claim) error {
	pointer := "/metadata/finalizers/" + strconv.Itoa(slices.Index(c.Finalizers, protection))
	_, err := a.patch(ctx, c,
		jsonpatch.NewOperation("test", pointer, protection),
		jsonpatch.NewOperation("remove", pointer, nil),
	)
	return err
}

func (a API) patch(ctx context.Context, c *Claim, operations ...jsonpatch.Operation) (*Claim, error) {
	operations = slices.Insert(operations, 0, jsonpatch.NewOperation("test", "/metadata/uid", c.UID))
	claims := a.Client.CoreV1().PersistentVolumeClaims(c.Namespace)
	patched, err := claims.Patch(ctx, c.Name, types.JSONPatchType, []byte(toJSON(operations)), metav1.PatchOptions{})
	if err != nil {
		return nil, err
	}
	return Read(patched), nil
}

// Delete deletes the claim.
func (a API) Delete(ctx context.Context, c *Claim) error {
	unchanged := &metav1.Preconditions{UID: &c.UID, ResourceVersion: &c.ResourceVersion}
	options := metav1.DeleteOptions{Preconditions: unchanged}
	return a.Client.CoreV1().PersistentVolumeClaims(c.Namespace).Delete(ctx, c.Name, options)
}

// Holders asks the API server for the pods that were admitted under a loan's token.
func (a API) Holders(ctx context.Context, namespace, token string) ([]corev1.Pod, error) {
	selector := labels.SelectorFromValidatedSet(labels.Set{profiles.CacheLoanLabel: token})
	pods, err := a.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// HasChanged reports whether a write failed only because another came first.
func HasChanged(err error) bool {
	// The API server calls a patch whose test fails invalid.
	return apierrors.IsInvalid(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.IsNotFound(err)
}

func toJSON[T any](value T) string {
	text, _ := json.Marshal(value) // None of these types can fail to encode.
	return string(text)
}
