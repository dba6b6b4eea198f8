package preview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	applier "github.com/evanphx/json-patch/v5"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cli/files"
	"github.com/podtailor/podtailor/internal/webhook/review"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Pod is a pod to preview.
type Pod struct {
	// Kind and Name are those of the pod, or of the object whose template it is.
	Kind, Name string
	// Namespace is empty if the manifest gives none.
	Namespace string
	JSON      []byte
	// IsManager is set for the pod of a Deployment, ReplicaSet, StatefulSet or DaemonSet.
	IsManager bool
	// Applied is the revision that shaped a live pod.
	Applied string
	// Stored is set for a pod that a cluster has stored, with its status.
	Stored *corev1.Pod
	// HidesWhatWasSent is set if JSON still holds what podtailor added, since nothing tells that from what was sent.
	HidesWhatWasSent bool
	// MarksComeLater is set for a template whose controller may add the marks that tell its project and ref.
	MarksComeLater bool

	// pullSecrets are those that a stored pod ended up with.
	pullSecrets []corev1.LocalObjectReference
}

// String returns, for example, "Pod ci/build-1".
func (p *Pod) String() string {
	if p.Namespace == "" {
		return p.Kind + " " + p.Name
	}
	return p.Kind + " " + p.Namespace + "/" + p.Name
}

var managerKinds = []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"}

// template is a pod, or a pod template, with its fields left as they were written.
type template struct {
	Metadata json.RawMessage `json:"metadata"`
	Spec     json.RawMessage `json:"spec"`
}

// hasContainers tells a pod template from other things that objects call a template.
func (t *template) hasContainers() bool {
	var spec struct{ Containers []json.RawMessage }
	return t != nil && json.Unmarshal(t.Spec, &spec) == nil && len(spec.Containers) > 0
}

type templateHolder struct {
	Template *template `json:"template"`
}

// PodsIn returns the pods among the manifests, and one for each object that has a pod template.
func PodsIn(manifests []profiles.Manifest) ([]*Pod, error) {
	var pods []*Pod
	for _, manifest := range manifests {
		pod, err := podOf(manifest)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.Position, err)
		}
		if pod != nil {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

// podOf returns the pod that a manifest is, or that its template would make. It returns nil for any other manifest.
func podOf(manifest profiles.Manifest) (*Pod, error) {
	if manifest.JSON == nil {
		return nil, files.ErrUnconvertible
	}
	var object struct {
		Metadata struct {
			Name, GenerateName, Namespace, UID, ResourceVersion string
			Annotations                                         map[string]string
			OwnerReferences                                     []metav1.OwnerReference
		}
		templateHolder
		Spec struct {
			templateHolder
			JobTemplate     struct{ Spec templateHolder }
			GitHubConfigURL string
		}
	}
	_ = json.Unmarshal(manifest.JSON, &object) // Another kind may have any shape. A pod's faults are found below.
	meta := object.Metadata
	pod := &Pod{
		Kind:      manifest.Kind,
		Name:      cmp.Or(meta.Name, meta.GenerateName),
		Namespace: meta.Namespace,
		JSON:      manifest.JSON,
	}
	if manifest.Kind == "Pod" {
		pod.IsManager = hasManager(meta.OwnerReferences)
		if err := pod.checkAndDefault(); err != nil {
			return pod, err
		}
		isSaved := meta.UID != "" || meta.ResourceVersion != "" || meta.Annotations[profiles.AppliedAnnotation] != ""
		if !isSaved {
			return pod, nil
		}
		return savedPod(pod)
	}

	found := cmp.Or(object.Template, object.Spec.Template, object.Spec.JobTemplate.Spec.Template)
	if !found.hasContainers() {
		return nil, nil
	}
	pod.IsManager = slices.Contains(managerKinds, manifest.Kind)
	if len(found.Metadata) == 0 || string(found.Metadata) == "null" {
		found.Metadata = json.RawMessage("{}")
	}
	pod.JSON = fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Pod","metadata":%s,"spec":%s}`, found.Metadata, found.Spec)
	added := metav1.ObjectMeta{GenerateName: pod.Name + "-", Namespace: pod.Namespace}
	labels, hasAllMarks := controllerLabels(manifest.Kind, pod.Name, object.Spec.GitHubConfigURL)
	added.Labels = labels
	pod.MarksComeLater = !hasAllMarks
	if err := pod.checkAndDefault(); err != nil {
		return pod, err
	}
	err := pod.Merge(added)
	return pod, err
}

func hasManager(owners []metav1.OwnerReference) bool {
	isManager := func(owner metav1.OwnerReference) bool { return slices.Contains(managerKinds, owner.Kind) }
	return slices.ContainsFunc(owners, isManager)
}

// checkAndDefault fails unless JSON is a pod with containers. It makes an emptyDir of each volume that has no source,
// as the API server does.
func (p *Pod) checkAndDefault() error {
	typed, err := review.Unmarshal[corev1.Pod](p.JSON)
	if err != nil {
		return fmt.Errorf("%s is not a valid pod: %w", p, err)
	}
	if len(typed.Spec.Containers) == 0 {
		return fmt.Errorf("%s has no containers", p)
	}
	var defaults []jsonpatch.Operation
	for i, volume := range typed.Spec.Volumes {
		if volume.VolumeSource == (corev1.VolumeSource{}) && isBare(p.JSON, i) {
			path := fmt.Sprintf("/spec/volumes/%d/emptyDir", i)
			defaults = append(defaults, jsonpatch.NewOperation("add", path, struct{}{}))
		}
	}
	if len(defaults) > 0 {
		p.JSON, err = apply(p.JSON, defaults)
	}
	return err
}

// isBare reports whether a volume has only a name. It reads the JSON, since a volume of a kind that is newer than our
// types also decodes as one with no source.
func isBare(pod []byte, index int) bool {
	var raw struct {
		Spec struct {
			Volumes []map[string]*json.RawMessage
		}
	}
	_ = json.Unmarshal(pod, &raw) // It has already been decoded as a pod.
	for key, value := range raw.Spec.Volumes[index] {
		if key != "name" && value != nil {
			return false
		}
	}
	return true
}

// Merge adds metadata to the pod.
func (p *Pod) Merge(meta metav1.ObjectMeta) error {
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": meta})
	if err == nil {
		p.JSON, err = applier.MergePatch(p.JSON, patch)
	}
	return err
}
