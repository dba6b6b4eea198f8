package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Surroundings are what is known of the cluster, apart from its namespaces.
type Surroundings struct {
	decide.Settings
	// KnowsSettings is false if SecretNamespaces is only a default, and so proves nothing.
	KnowsSettings bool
	OwnNamespace  string
	// KubernetesMinor is 34 for Kubernetes 1.34. Zero stands for an old version.
	KubernetesMinor int
	Profiles        *profiles.Catalogue
	// Globals is nil if the global secrets are not known.
	Globals decide.Globals
	// Client, if set, supplies the namespaces that the manifests do not.
	Client kubernetes.Interface
}

// World is the cluster that a pod is previewed in, put together from files, a live cluster or both.
type World struct {
	Surroundings
	namespaces  map[string]*corev1.Namespace
	limitRanges map[string][]*corev1.LimitRange
}

// NewWorld takes Namespaces and LimitRanges from the manifests.
func NewWorld(surroundings Surroundings, manifests []profiles.Manifest) (*World, error) {
	namespaces, faults := files.OfKind[corev1.Namespace](manifests, "Namespace")
	limitRanges, moreFaults := files.OfKind[corev1.LimitRange](manifests, "LimitRange")
	if faults = append(faults, moreFaults...); len(faults) > 0 {
		return nil, errors.New(faults.String())
	}
	w := &World{surroundings, map[string]*corev1.Namespace{}, map[string][]*corev1.LimitRange{}}
	for _, found := range namespaces {
		w.namespaces[found.Object.Name] = found.Object
	}
	for _, found := range limitRanges {
		w.limitRanges[found.Object.Namespace] = append(w.limitRanges[found.Object.Namespace], withDefaults(found.Object))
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

// Admit previews one pod.
func (w *World) Admit(ctx context.Context, pod *Pod) (*Outcome, error) {
	name := w.NamespaceOf(pod)
	if w.namespaces[name] == nil && w.Client != nil {
		namespace, limitRanges, err := cluster.ReadNamespace(ctx, w.Client, name)
		if err != nil {
			return nil, fmt.Errorf("reading namespace %s: %w", name, err)
		}
		w.namespaces[name], w.limitRanges[name] = namespace, append(w.limitRanges[name], limitRanges...)
	}
	return apiServer{w.KubernetesMinor}.admit(pod, &decide.Facts{
		Settings: w.Settings, Profiles: w.Profiles,
		Namespace: cmp.Or(w.namespaces[name], &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}),
		// A LimitRange with no namespace goes wherever it is applied.
		LimitRanges: slices.Concat(w.limitRanges[name], w.limitRanges[""]),
		CheckCopy: func(profile *profiles.Profile) (err error) {
			if w.Globals != nil {
				err = w.Globals.Check(profile)
			}
			if w.KnowsSettings {
				err = errors.Join(err, decide.CheckScope(profile, name, w.SecretNamespaces))
			}
			return err
		},
	}, w.OwnNamespace)
}
