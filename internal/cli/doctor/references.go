package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// reference is an object that a profile expects in the job's namespace.
type reference struct{ field, resource, name, key string }

func referencesOf(p *profiles.Profile) []reference {
	list := []reference{{"service_account", "serviceaccounts", p.ServiceAccount, ""}}
	for _, name := range slices.Sorted(maps.Keys(p.Secrets)) {
		list = append(list, reference{"secrets[" + name + "]", "secrets", p.Secrets[name].Name, p.Secrets[name].Key})
	}
	for _, name := range p.ImagePullSecrets {
		list = append(list, reference{"image_pull_secrets", "secrets", name, ""})
	}
	for i, mount := range p.Mounts {
		field := fmt.Sprintf("mounts[%d]", i)
		list = append(list, reference{field, "configmaps", mount.ConfigMap, ""}, reference{field, "secrets", mount.Secret, ""}, reference{field, "persistentvolumeclaims", mount.Claim, ""})
	}
	return slices.DeleteFunc(list, func(r reference) bool { return r.name == "" })
}

func (e *exam) checkReferences(ctx context.Context) (string, error) {
	for _, profile := range e.validProfiles() {
		for _, ref := range referencesOf(profile) {
			for _, namespace := range e.usersOf(profile) {
				object, err := e.Client.CoreV1().RESTClient().Get().Namespace(namespace).Resource(ref.resource).Name(ref.name).Do(ctx).Get()
				where := fmt.Sprintf("profile %q: %s: %s/%s in namespace %q", profile.Name, ref.field, ref.resource, ref.name, namespace)
				if apierrors.IsNotFound(err) {
					e.report(Error, where+" does not exist", "create it, or keep the namespace out with allowed_namespaces")
				} else if err != nil {
					return "", err
				} else if secret, isSecret := object.(*corev1.Secret); isSecret && ref.key != "" && !slices.Contains(slices.Collect(maps.Keys(secret.Data)), ref.key) {
					e.report(Error, where+" has no key "+ref.key, "add the key, or mend the profile")
				}
			}
		}
	}
	return "the Secrets, ConfigMaps, claims and accounts that profiles name are in the namespaces that use them", nil
}

func (e *exam) checkClasses(ctx context.Context) (string, error) {
	storage, err := e.Client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, p := range e.validProfiles() {
		e.checkStorageClass(storage.Items, p.Name, "workspace_storage_class", p.WorkspaceStorageClass, p.WorkspaceSize)
		e.checkStorageClass(storage.Items, p.Name, "dind_storage_class", p.DindStorageClass, p.DindStorageSize)
		for _, class := range []struct {
			field, kind, resource, name string
			api                         rest.Interface
		}{
			{"priority_class", "PriorityClass", "priorityclasses", p.PriorityClass, e.Client.SchedulingV1().RESTClient()},
			{"runtime_class", "RuntimeClass", "runtimeclasses", p.RuntimeClass, e.Client.NodeV1().RESTClient()},
		} {
			if class.name == "" {
				continue
			}
			if err := class.api.Get().Resource(class.resource).Name(class.name).Do(ctx).Error(); kube.IgnoreNotFound(err) != nil {
				return "", err
			} else if err != nil {
				e.report(Error, fmt.Sprintf("profile %q: %s: %s %q does not exist, so its pods are refused", p.Name, class.field, class.kind, class.name), "create it, or mend the profile")
			}
		}
	}
	return "the storage, priority and runtime classes that profiles name exist", nil
}

func (e *exam) checkStorageClass(classes []storagev1.StorageClass, profile, field, name string, size profiles.Quantity) {
	suits := func(class storagev1.StorageClass) bool {
		return class.Name == name || name == "" && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}
	switch {
	case slices.ContainsFunc(classes, suits):
	case name != "":
		e.report(Error, fmt.Sprintf("profile %q: %s: StorageClass %q does not exist, so its pods stay Pending", profile, field, name), "create it, or name one from `kubectl get storageclass`")
	case size.IsSet():
		e.report(Warning, fmt.Sprintf("profile %q has no %s, and the cluster has no default StorageClass", profile, field), "set the field, or mark a class as the default")
	}
}

// checkNodes only warns, since an autoscaled pool may have no node just now.
func (e *exam) checkNodes(ctx context.Context) (string, error) {
	nodes, err := e.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	var baseline map[string]string
	if e.settings != nil {
		baseline = e.settings.Baseline.NodeSelector
	}
	for _, profile := range e.validProfiles() {
		wanted := labels.Merge(baseline, profile.NodeSelector)
		satisfies := func(node corev1.Node) bool { return labels.SelectorFromSet(wanted).Matches(labels.Set(node.Labels)) }
		if len(wanted) > 0 && !slices.ContainsFunc(nodes.Items, satisfies) {
			e.report(Warning, fmt.Sprintf("profile %q: node_selector: no node has %s, so its pods stay Pending unless an autoscaler adds one", profile.Name, wanted),
				"label a node pool so, or mend the selector or the fleet baseline")
		} else if len(profile.RequiredNodeAffinity) > 0 && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return satisfies(node) && meetsAffinity(&node, profile) }) {
			e.report(Warning, fmt.Sprintf("profile %q: required_node_affinity: no node meets it, so its pods stay Pending unless an autoscaler adds one", profile.Name),
				"label a node pool so, or mend the expressions")
		}
	}
	return "some node satisfies each selector", nil
}

func meetsAffinity(node *corev1.Node, profile *profiles.Profile) bool {
	var term corev1.NodeSelectorTerm
	for _, expression := range profile.RequiredNodeAffinity {
		term.MatchExpressions = append(term.MatchExpressions, expression.Kubernetes())
	}
	// A valid profile's expressions parse.
	meets, _ := scheduling.MatchNodeSelectorTerms(node, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	return meets
}
