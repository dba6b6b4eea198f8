package preview

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/mutate"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/runners"
)

// converter knows the schemas of the built-in kinds, which managedFields refer to. It is built on first use.
var converter = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(scheme.Scheme)
})

// AsSubmitted works back from a stored pod to what its creator sent, by keeping
// only the fields that some field manager owns: admission's additions have no
// owner. A value that admission replaced, or added to a list that is owned as
// a whole, such as tolerations, cannot be told apart and stays.
// The exceptions are an image and a runner's automatic requests, which we note on the pod.
func AsSubmitted(live *corev1.Pod) (*Pod, error) {
	pod := &Pod{
		Kind:      "Pod",
		Name:      live.Name,
		Namespace: live.Namespace,
		IsManager: hasManager(live.OwnerReferences),
		Applied:   live.Annotations[profiles.AppliedAnnotation],

		pullSecrets: live.Spec.ImagePullSecrets,
	}
	owned := ownedFields(live)
	live = live.DeepCopy()
	live.APIVersion, live.Kind = "v1", "Pod"
	live.ManagedFields = nil
	live.Status = corev1.PodStatus{}

	var err error
	if owned.Empty() {
		pod.HidesWhatWasSent = pod.Applied != ""
		pod.JSON, err = json.Marshal(live)
		return pod, err
	}
	whole, err := converter().ObjectToTyped(live, typed.AllowDuplicates)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pod, err)
	}
	sent := whole.ExtractItems(owned.Leaves(), typed.WithAppendKeyFields())
	pod.JSON, err = json.Marshal(sent.AsValue().Unstructured())
	if err != nil {
		return nil, err
	}
	// Decoding and encoding again drops the nulls that stand for owned but empty objects.
	submitted := corev1.Pod{TypeMeta: live.TypeMeta}
	if err := json.Unmarshal(pod.JSON, &submitted); err != nil {
		return pod, err
	}
	restorePlaceholders(&submitted, live)
	restoreAutomaticRequests(&submitted, live)
	pod.JSON, err = json.Marshal(submitted)
	if err != nil {
		return pod, err
	}
	if err := pod.Merge(metav1.ObjectMeta{Name: live.Name, Namespace: live.Namespace}); err != nil {
		return pod, err
	}
	err = pod.checkAndDefault()
	return pod, err
}

// ownedFields returns the fields that any manager has written to the pod itself, as opposed to a subresource.
func ownedFields(pod *corev1.Pod) *fieldpath.Set {
	owned := fieldpath.NewSet()
	for _, entry := range pod.ManagedFields {
		if entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		var fields fieldpath.Set
		if err := fields.FromJSON(entry.FieldsV1.GetRawReader()); err == nil {
			owned = owned.Union(&fields)
		}
	}
	return owned
}

// savedPod prepares a pod from a file that was saved from a cluster, or that podtailor has already shaped. If the pod
// still has its managedFields, it works back to what was sent.
func savedPod(pod *Pod) (*Pod, error) {
	stored, err := review.Unmarshal[corev1.Pod](pod.JSON)
	if err != nil {
		return nil, err
	}
	if len(stored.ManagedFields) == 0 {
		pod.Stored = stored
		pod.Applied = stored.Annotations[profiles.AppliedAnnotation]
		pod.HidesWhatWasSent = pod.Applied != ""
		return pod, nil
	}
	submitted, err := AsSubmitted(stored)
	if err == nil {
		submitted.Stored = stored
		submitted.Name = pod.Name
	}
	return submitted, err
}

// DropPlacement takes out of a shaped pod the selectors, tolerations and preferences that its profile gives, and
// reports whether it had any. AsSubmitted cannot remove them where the runner set some of its own.
func (p *Pod) DropPlacement(catalogue *profiles.Catalogue) (bool, error) {
	name, _, _ := strings.Cut(p.Applied, "@")
	entry := catalogue.Lookup(name)
	if entry == nil || entry.Profile == nil {
		return false, nil
	}
	// Shaping an empty pod shows what the profile gives.
	given := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "job", Image: "job"}}}}
	placement := &profiles.Profile{
		Name:                  name,
		NodeSelector:          entry.Profile.NodeSelector,
		Tolerations:           entry.Profile.Tolerations,
		PreferredNodeAffinity: entry.Profile.PreferredNodeAffinity,
	}
	if _, err := mutate.Apply(given, mutate.Input{Profile: placement}); err != nil {
		return false, err
	}
	pod, err := review.Unmarshal[corev1.Pod](p.JSON)
	if err != nil {
		return false, err
	}
	before := pod.Spec.DeepCopy()
	isGiven := func(key, value string) bool { return given.Spec.NodeSelector[key] == value }
	maps.DeleteFunc(pod.Spec.NodeSelector, isGiven)
	pod.Spec.Tolerations = without(pod.Spec.Tolerations, given.Spec.Tolerations)
	if own := pod.Spec.Affinity; own != nil && own.NodeAffinity != nil && given.Spec.Affinity != nil {
		preferred := &own.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		givenTerms := given.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		*preferred = without(*preferred, givenTerms)
	}
	if reflect.DeepEqual(before, &pod.Spec) {
		return false, nil
	}
	p.JSON, err = json.Marshal(pod)
	return true, err
}

// RestorePullSecrets gives a stored pod back the pull secrets that came neither from its creator nor from its profile.
// Its ServiceAccount added those, and would again.
func (p *Pod) RestorePullSecrets(catalogue *profiles.Catalogue) error {
	if len(p.pullSecrets) == 0 {
		return nil
	}
	pod, err := review.Unmarshal[corev1.Pod](p.JSON)
	if err != nil {
		return err
	}
	var given []string
	name, _, _ := strings.Cut(p.Applied, "@")
	if entry := catalogue.Lookup(name); entry != nil && entry.Profile != nil {
		given = entry.Profile.ImagePullSecrets
	}
	for _, stored := range p.pullSecrets {
		if !slices.Contains(given, stored.Name) && !slices.Contains(pod.Spec.ImagePullSecrets, stored) {
			pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, stored)
		}
	}
	p.JSON, err = json.Marshal(pod)
	return err
}

func without[T any](items, others []T) []T {
	return slices.DeleteFunc(items, func(item T) bool {
		return slices.ContainsFunc(others, func(other T) bool { return reflect.DeepEqual(item, other) })
	})
}

// restorePlaceholders undoes default_image in the containers that our annotation lists. It ignores an annotation that
// the creator itself sent, since that was copied from another pod.
func restorePlaceholders(submitted, live *corev1.Pod) {
	note := live.Annotations[profiles.DefaultImageAnnotation]
	if note == submitted.Annotations[profiles.DefaultImageAnnotation] {
		return
	}
	names := strings.Split(note, ",")
	for _, c := range runners.Containers(submitted) {
		if slices.Contains(names, c.Name) {
			c.Image = profiles.PlaceholderImage
		}
	}
}

// restoreAutomaticRequests gives a Jenkins agent back the requests that its plugin sent.
func restoreAutomaticRequests(submitted, live *corev1.Pod) {
	const key = runners.AutomaticRequestsAnnotation
	if live.Annotations[key] == submitted.Annotations[key] {
		return
	}
	layout, err := runners.Detect(submitted, runners.Owners{})
	if err != nil {
		return // The preview will say what is wrong with the pod.
	}
	if c, requests := layout.AutomaticRequests(); requests != nil {
		c.Resources.Requests = requests.DeepCopy()
	}
}
