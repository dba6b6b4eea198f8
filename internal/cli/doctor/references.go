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
	"k8s.io/client-go/rest"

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
		list = append(
			list,
			reference{field, "configmaps", mount.ConfigMap, ""},
			reference{field, "secrets", mount.Secret, ""},
			reference{field, "persistentvolumeclaims", mount.Claim, ""},
		)
	}
	return slices.DeleteFunc(list, func(r reference) bool { return r.name == "" })
}

func (e *exam) checkReferences(ctx context.Context) (string, error) {
	// Many profiles inherit the same reference.
	found := map[reference]map[string]string{}
	for _, profile := range e.validProfiles() {
		for _, ref := range referencesOf(profile) {
			object := reference{"", ref.resource, ref.name, ref.key}
			if found[object] == nil {
				found[object] = map[string]string{}
			}
			if err := e.checkReference(ctx, profile, ref, found[object]); err != nil {
				return "", err
			}
		}
	}
	return "the Secrets, ConfigMaps, claims and accounts that profiles name are in the namespaces that use them", nil
}

// checkReference keeps in faults what it has found of the object in each namespace, with "" for no fault.
func (e *exam) checkReference(
	ctx context.Context,
	profile *profiles.Profile,
	ref reference,
	faults map[string]string,
) error {
	subject := fmt.Sprintf("profile %q: %s: %s/%s", profile.Name, ref.field, ref.resource, ref.name)
	faultIn := func(namespace string) (fault string, err error) {
		if _, known := faults[namespace]; !known {
			faults[namespace], err = e.faultOf(ctx, ref, namespace)
		}
		return faults[namespace], err
	}
	users := e.usersOf(profile)
	for _, namespace := range users {
		if fault, err := faultIn(namespace); err != nil {
			return err
		} else if fault != "" {
			e.report(
				Error,
				fmt.Sprintf("%s in namespace %q %s", subject, namespace, fault),
				"create it, mend the profile, or keep the namespace out with allowed_namespaces",
			)
		}
	}
	if len(users) > 0 {
		return nil
	}
	// Nothing says yet where it will be used, but it has to work somewhere.
	for i := range e.namespaces {
		if namespace := &e.namespaces[i]; !e.runsNoJobs(namespace) && profile.Allows(namespace.Name) {
			if fault, err := faultIn(namespace.Name); err != nil || fault == "" {
				return err
			}
		}
	}
	e.report(
		Error,
		subject+" does not exist in any namespace that may use the profile",
		"create it in the jobs' namespace, or mend the profile",
	)
	return nil
}

func (e *exam) faultOf(ctx context.Context, ref reference, namespace string) (string, error) {
	object, err := e.Client.CoreV1().
		RESTClient().
		Get().
		Namespace(namespace).
		Resource(ref.resource).
		Name(ref.name).
		Do(ctx).
		Get()
	if apierrors.IsNotFound(err) {
		return "does not exist", nil
	}
	if secret, isSecret := object.(*corev1.Secret); isSecret && ref.key != "" &&
		!slices.Contains(slices.Collect(maps.Keys(secret.Data)), ref.key) {
		return "has no key " + ref.key, nil
	}
	return "", err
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
			if err := class.api.Get().
				Resource(class.resource).
				Name(class.name).
				Do(ctx).
				Error(); kube.IgnoreNotFound(
				err,
			) != nil {
				return "", err
			} else if err != nil {
				e.report(
					Error,
					fmt.Sprintf(
						"profile %q: %s: %s %q does not exist, so its pods are refused",
						p.Name,
						class.field,
						class.kind,
						class.name,
					),
					"create it, or mend the profile",
				)
			}
		}
	}
	return "the storage, priority and runtime classes that profiles name exist", nil
}

func (e *exam) checkStorageClass(
	classes []storagev1.StorageClass,
	profile, field, name string,
	size profiles.Quantity,
) {
	suits := func(class storagev1.StorageClass) bool {
		return class.Name == name ||
			name == "" && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}
	switch {
	case slices.ContainsFunc(classes, suits):
	case name != "":
		e.report(
			Error,
			fmt.Sprintf(
				"profile %q: %s: StorageClass %q does not exist, so its pods stay Pending",
				profile,
				field,
				name,
			),
			"create it, or name one from `kubectl get storageclass`",
		)
	case size.IsSet():
		e.report(
			Warning,
			fmt.Sprintf("profile %q has no %s, and the cluster has no default StorageClass", profile, field),
			"set the field, or mark a class as the default",
		)
	}
}
