package pools

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/podlife"
)

// pageSize bounds how many whole pods or claims are in memory during a listing.
const pageSize = 100

// Watch follows the claims of caches, and the pods that name them. Every replica runs one: it must not lend a name that
// a pod is waiting on, and it knows how pods have ended if it becomes the leader.
type Watch struct {
	API
	// Changed is raised whenever a claim changes, or a pod that names one.
	Changed kube.Signal
	classes cache.SharedIndexInformer
	// areas has one for each namespace in the scope or, if that is all namespaces, a single one under "".
	areas map[string]*area
	began time.Time

	mu sync.Mutex
	// users holds the pods that name each claim. One that is gone is kept for as long as the claim is lent to it.
	users map[cache.ObjectName]map[types.UID]*User
}

// area is the informers of one namespace, since a Role allows no cluster-wide list.
type area struct {
	claims, pods cache.SharedIndexInformer
	hasUsers     func() bool
	// listedAt is when the pods were last listed. Watch.mu guards it.
	listedAt time.Time
}

// NewWatch returns a Watch that is empty until Start.
func NewWatch(client kubernetes.Interface, scope decide.Namespaces) *Watch {
	classes := kube.Watch[*storagev1.StorageClass]{Client: client.StorageV1().RESTClient(), Resource: "storageclasses"}
	w := &Watch{
		API:     API{client},
		Changed: kube.NewSignal(),
		classes: classes.Informer(&storagev1.StorageClass{}, nil),
		areas:   map[string]*area{},
		began:   time.Now(),
		users:   map[cache.ObjectName]map[types.UID]*User{},
	}
	for _, namespace := range scope.Listable() {
		w.areas[namespace] = w.newArea(namespace)
	}
	return w
}

func (w *Watch) newArea(namespace string) *area {
	a, core := &area{}, w.Client.CoreV1().RESTClient()
	claims := kube.Watch[*corev1.PersistentVolumeClaim]{
		Client:        core,
		Resource:      "persistentvolumeclaims",
		Namespace:     namespace,
		LabelSelector: PoolLabel,
		PageSize:      pageSize,
	}
	a.claims = claims.Informer(
		&corev1.PersistentVolumeClaim{},
		func(c *corev1.PersistentVolumeClaim) kube.Object { return Read(c) },
	)
	w.Changed.RaiseOn(a.claims)

	// All the pods are watched, since one that podtailor never saw can mount a claim too.
	pods := kube.Watch[*corev1.Pod]{Client: core, Resource: "pods", Namespace: namespace, PageSize: pageSize}
	pods.OnListed = func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		a.listedAt = time.Now()
	}
	a.pods = pods.Informer(&corev1.Pod{}, func(pod *corev1.Pod) kube.Object { return UserOf(pod) })
	// This fails only on an informer that has stopped.
	handler, _ := a.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(added any) { w.see(added.(*User), false, false) },
		UpdateFunc: func(before, now any) {
			if before.(*User).UID != now.(*User).UID {
				w.see(before.(*User), true, true)
			}
			w.see(now.(*User), false, false)
		},
		DeleteFunc: func(deleted any) {
			if missed, isMissed := deleted.(cache.DeletedFinalStateUnknown); isMissed {
				w.see(missed.Obj.(*User), true, true)
			} else {
				w.see(deleted.(*User), true, false)
			}
		},
	})
	a.hasUsers = handler.HasSynced
	return a
}

// see takes in a pod's newest state.
func (w *Watch) see(pod *User, isGone, wentUnseen bool) {
	if pod.Use == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	user := &User{ObjectMeta: pod.ObjectMeta, Use: new(*pod.Use)}
	user.IsGone, user.WentUnseen = isGone, wentUnseen && pod.MayRun
	if isGone || pod.HasFinished {
		user.EndedAt = time.Now()
	}
	if pod.IsMisplaced {
		user.MisplacedSince = time.Now()
	}
	for _, claim := range pod.Claims {
		name := cache.NewObjectName(pod.Namespace, claim.Name)
		if earlier := w.users[name][pod.UID]; earlier != nil {
			user.keepFrom(earlier.Use)
		}
		if w.users[name] == nil {
			w.users[name] = map[types.UID]*User{}
		}
		w.users[name][pod.UID] = user
	}
	w.Changed.Raise()
}

// keepFrom keeps what a later state of a pod can have lost.
func (u *Use) keepFrom(earlier *Use) {
	u.Token = cmp.Or(earlier.Token, u.Token)
	u.EndedAt = cmp.Or(earlier.EndedAt, u.EndedAt)
	u.HasRun = u.HasRun || earlier.HasRun
	if u.IsMisplaced && earlier.IsMisplaced {
		u.MisplacedSince = earlier.MisplacedSince
	}
	if earlier.WasCutOff() {
		u.Ending = earlier.Ending
	}
}

// WasCutOff reports whether the pod was stopped in a way that may have left its files half written.
func (u *Use) WasCutOff() bool {
	cutOff := []podlife.Ending{
		podlife.EndedOOMKilled,
		podlife.EndedEvicted,
		podlife.EndedPreempted,
		podlife.EndedNodeLost,
	}
	return slices.Contains(cutOff, u.Ending)
}

// Start watches until ctx ends.
func (w *Watch) Start(ctx context.Context) {
	go w.classes.RunWithContext(ctx)
	for _, a := range w.areas {
		go a.claims.RunWithContext(ctx)
		go a.pods.RunWithContext(ctx)
	}
	for kube.Sleep(ctx, time.Minute) {
		w.forgetGone()
	}
}

// forgetGone drops the pods that have long been gone, unless a claim is still lent to them.
func (w *Watch) forgetGone() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for name, users := range w.users {
		claim := w.claim(name)
		maps.DeleteFunc(users, func(_ types.UID, user *User) bool {
			isHolder := claim != nil && claim.IsLent && claim.Token == user.Token
			return user.IsGone && !isHolder && !user.IsActive(now) && now.Sub(user.EndedAt) > afterForce
		})
		if len(users) == 0 {
			delete(w.users, name)
		}
	}
}

// IsSettled reports whether the watch has loaded, or has had its time to. A replica waits that long to be ready, but
// missing rights in one namespace must not stop CI.
func (w *Watch) IsSettled() bool {
	const patience = 10 * time.Second
	isLoading := func(a *area) bool { return !w.hasLoaded(a) }
	return time.Since(w.began) > patience || !slices.ContainsFunc(slices.Collect(maps.Values(w.areas)), isLoading)
}

func (w *Watch) hasLoaded(a *area) bool {
	return w.classes.HasSynced() && a.claims.HasSynced() && a.hasUsers()
}

// areaOf returns nil for a namespace outside the scope.
func (w *Watch) areaOf(namespace string) *area {
	return cmp.Or(w.areas[namespace], w.areas[metav1.NamespaceAll])
}

// claim returns nil if there is none of that name.
func (w *Watch) claim(name cache.ObjectName) *Claim {
	cached, _, _ := w.areaOf(name.Namespace).claims.GetStore().GetByKey(name.String()) // A store's lookup cannot fail.
	claim, _ := cached.(*Claim)
	return claim
}

func (w *Watch) usersOf(name cache.ObjectName) []*User {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.users[name]))
}

// isClaimAwaited reports whether a pod of the namespace has lost its claim, and cannot start until that is made anew.
func (w *Watch) isClaimAwaited(namespace string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for name, users := range w.users {
		for _, user := range users {
			// A younger pod's claim may only be late in the watch.
			hasWaited := !user.IsScheduled && now.Sub(user.CreationTimestamp.Time) >= podlife.MisplacedFor
			if hasWaited && name.Namespace == namespace && user.IsActive(now) &&
				user.Claim(name.Name).Pool != nil && w.claim(name) == nil {
				return true
			}
		}
	}
	return false
}

// Slot is the name of a claim, and all that is known under it.
type Slot struct {
	cache.ObjectName
	// Claim is nil if only pods name it.
	Claim *Claim
	Users []*User
	// WatchedSince is since when no pod of its namespace has come and gone unseen.
	WatchedSince time.Time
}

// Slots returns those of the namespaces that have loaded.
func (w *Watch) Slots() (slots []Slot) {
	// The claims are read before the pods, so that a claim's state is never newer than its users'.
	claims := map[cache.ObjectName]*Claim{}
	isLoaded := map[*area]bool{}
	for _, a := range w.areas {
		isLoaded[a] = w.hasLoaded(a)
		for _, claim := range kube.Typed[*Claim](a.claims.GetStore().List()) {
			claims[cache.MetaObjectToName(claim)] = claim
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	add := func(name cache.ObjectName) {
		if a := w.areaOf(name.Namespace); isLoaded[a] {
			slots = append(slots, Slot{name, claims[name], slices.Collect(maps.Values(w.users[name])), a.listedAt})
		}
	}
	for name := range claims {
		add(name)
	}
	for name := range w.users {
		if claims[name] == nil {
			add(name)
		}
	}
	return slots
}

// hasClass reports whether the StorageClass exists or, for "", a default one.
func (w *Watch) hasClass(name string) bool {
	suits := func(class *storagev1.StorageClass) bool { return Serves(class, name) }
	return slices.ContainsFunc(kube.Typed[*storagev1.StorageClass](w.classes.GetStore().List()), suits)
}

// Serves reports whether a claim that names this class, or "" for none, gets the StorageClass.
func Serves(class *storagev1.StorageClass, name string) bool {
	isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	return class.Name == name || name == "" && isDefault
}
