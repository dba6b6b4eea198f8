package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/usage/sizing"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// Surroundings are what is known of the cluster, apart from its namespaces.
type Surroundings struct {
	decide.Settings
	// KnowsSettings is false if SecretNamespaces is only a default, and so proves nothing.
	KnowsSettings bool
	// KnowsCacheScope says the same of CacheNamespaces.
	KnowsCacheScope bool
	OwnNamespace    string
	// KubernetesMinor is 34 for Kubernetes 1.34. Zero stands for an old version.
	KubernetesMinor int
	Profiles        *profiles.Catalogue
	// Globals is nil if the global secrets are not known.
	Globals decide.Globals
	// Sizes is nil if there are no records of runs.
	Sizes sizing.Sizes
	// Requester is the user that creates the pods, or "" to leave that unchecked.
	Requester string
	// Client, if set, supplies the namespaces and classes that the manifests do not.
	Client kubernetes.Interface
}

// World is the cluster that a pod is previewed in, put together from files, a live cluster or both.
type World struct {
	Surroundings
	namespaces  map[string]*corev1.Namespace
	limitRanges map[string][]*corev1.LimitRange
	// hasLiveRanges holds the namespaces whose live LimitRanges Shape has added.
	hasLiveRanges map[string]bool
	classes       validate.Classes
	// hasLiveClasses is set once the live cluster's classes have been added to classes.
	hasLiveClasses bool
	runtimes       runtimeClasses
}

// NewWorld returns a World with the Namespaces, LimitRanges, PriorityClasses and RuntimeClasses among the manifests.
func NewWorld(surroundings Surroundings, manifests []profiles.Manifest) (*World, error) {
	namespaces, namespaceFaults := files.OfKind[corev1.Namespace](manifests, "Namespace")
	limitRanges, rangeFaults := files.OfKind[corev1.LimitRange](manifests, "LimitRange")
	priorities, priorityFaults := files.OfKind[schedulingv1.PriorityClass](manifests, "PriorityClass")
	runtimes, runtimeFaults := files.OfKind[nodev1.RuntimeClass](manifests, "RuntimeClass")
	if faults := slices.Concat(namespaceFaults, rangeFaults, priorityFaults, runtimeFaults); len(faults) > 0 {
		return nil, errors.New(faults.String())
	}
	w := &World{
		Surroundings:  surroundings,
		namespaces:    map[string]*corev1.Namespace{},
		limitRanges:   map[string][]*corev1.LimitRange{},
		hasLiveRanges: map[string]bool{},
		classes:       cluster.ClassesOf(objectsOf(priorities), objectsOf(runtimes)),
	}
	w.runtimes.byName = map[string]*nodev1.RuntimeClass{}
	for _, found := range runtimes {
		w.runtimes.byName[found.Object.Name] = found.Object
	}
	if w.Client != nil {
		w.runtimes.list = w.Client.NodeV1().RuntimeClasses().List
	}
	for _, found := range namespaces {
		w.namespaces[found.Object.Name] = found.Object
	}
	for _, found := range limitRanges {
		namespace := found.Object.Namespace
		w.limitRanges[namespace] = append(w.limitRanges[namespace], withDefaults(found.Object))
	}
	return w, nil
}

// NamespaceOf returns the pod's namespace: its own, else the only one given, else default.
func (w *World) NamespaceOf(pod *Pod) string {
	var given []string
	for name := range w.namespaces {
		if name != w.OwnNamespace {
			given = append(given, name)
		}
	}
	if len(given) != 1 {
		given = []string{metav1.NamespaceDefault}
	}
	return cmp.Or(pod.Namespace, given[0])
}

func objectsOf[T any](found []files.Located[T]) (objects []*T) {
	for _, one := range found {
		objects = append(objects, one.Object)
	}
	return objects
}

// Admit previews one pod.
func (w *World) Admit(ctx context.Context, pod *Pod) (*Outcome, error) {
	findClass := func(name string) (*nodev1.RuntimeClass, error) { return w.runtimes.find(ctx, name) }
	return w.judge(ctx, w.NamespaceOf(pod), func(facts *decide.Facts) (*Outcome, error) {
		return apiServer{w.KubernetesMinor, findClass}.admit(pod, facts, w.OwnNamespace)
	})
}

// Standing judges a pod that already exists by the profiles as they are now.
func (w *World) Standing(ctx context.Context, pod *corev1.Pod) (*Outcome, error) {
	standing, err := w.judge(ctx, pod.Namespace, func(facts *decide.Facts) (*Outcome, error) {
		return &Outcome{
			Verdict: decide.Standing(pod, facts),
			Exempt:  Exemption(pod, facts.Namespace, w.OwnNamespace),
		}, nil
	})
	if err != nil || len(standing.Trial) == 0 {
		return standing, err
	}
	if pod.Annotations[profiles.AppliedAnnotation] == standing.Name+"@"+standing.Profile.Revision() {
		return standing, nil
	}
	// A trial asks whether the job's next pod would pass, and today's profile may mend what an older one left.
	sent, err := AsSubmitted(pod)
	if err != nil {
		return nil, err
	}
	next, err := w.Admit(ctx, sent)
	if err == nil && next.Refusal == nil {
		standing.Trial = next.Trial
	}
	return standing, err
}

// judge gathers the facts for the named namespace, from the live cluster if need be, and gives them to outcomeOf. It
// fails if the outcome rests on something that could not be read.
func (w *World) judge(
	ctx context.Context,
	name string,
	outcomeOf func(*decide.Facts) (*Outcome, error),
) (*Outcome, error) {
	if w.namespaces[name] == nil && w.Client != nil {
		namespace, limitRanges, err := cluster.ReadNamespace(ctx, w.Client, name)
		if err != nil {
			return nil, fmt.Errorf("reading namespace %s: %w", name, err)
		}
		w.namespaces[name] = namespace
		w.limitRanges[name] = append(w.limitRanges[name], limitRanges...)
	}
	var unread error
	outcome, err := outcomeOf(&decide.Facts{
		Settings:     w.Settings,
		Profiles:     w.Profiles,
		Sizes:        w.Sizes,
		Requester:    w.Requester,
		AnyRequester: w.Requester == "",
		Namespace:    cmp.Or(w.namespaces[name], &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}),
		// A LimitRange with no namespace goes wherever it is applied.
		LimitRanges: slices.Concat(w.limitRanges[name], w.limitRanges[""]),
		Classes: sync.OnceValue(func() validate.Classes {
			unread = w.addLiveClasses(ctx)
			return w.classes
		}),
		CheckCopy: func(profile *profiles.Profile) error { return w.checkCopy(profile, name) },
	})
	return outcome, cmp.Or(err, unread)
}

// checkCopy says why the profile's secrets could not be copied to the namespace, as far as that is known.
func (w *World) checkCopy(profile *profiles.Profile, namespace string) (err error) {
	if w.Globals != nil {
		err = w.Globals.Check(profile)
	}
	if w.KnowsSettings {
		err = errors.Join(err, decide.CheckScope(profile, namespace, w.SecretNamespaces))
	}
	return err
}

// addLiveClasses adds the live cluster's classes, once. A RuntimeClass from the manifests wins over the cluster's.
func (w *World) addLiveClasses(ctx context.Context) error {
	if w.Client == nil || w.hasLiveClasses {
		return nil
	}
	live, err := cluster.ReadClasses(ctx, w.Client)
	if err != nil {
		return err
	}
	live.DefaultPriorities = append(live.DefaultPriorities, w.classes.DefaultPriorities...)
	maps.Copy(live.RuntimeTolerations, w.classes.RuntimeTolerations)
	w.classes = live
	w.hasLiveClasses = true
	return nil
}
