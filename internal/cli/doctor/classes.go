package doctor

import (
	"context"
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// podClass is a PriorityClass or RuntimeClass that a field of a profile names.
type podClass struct{ field, kind, resource, name string }

// checkClasses checks that the storage, priority and runtime classes which profiles name exist.
func (e *exam) checkClasses(ctx context.Context) (string, error) {
	storage, err := e.Client.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	find := func(class podClass) error {
		api := e.Client.SchedulingV1().RESTClient()
		if class.kind == "RuntimeClass" {
			api = e.Client.NodeV1().RESTClient()
		}
		return api.Get().Resource(class.resource).Name(class.name).Do(ctx).Error()
	}
	if err := e.judgeClasses(storage.Items, find); err != nil {
		return "", err
	}
	return "the storage, priority and runtime classes that profiles name exist", nil
}

// judgeClasses reports the classes that are missing. For such a class, find fails with NotFound.
func (e *exam) judgeClasses(storage []storagev1.StorageClass, find func(podClass) error) error {
	for _, p := range e.validProfiles() {
		e.judgeStorage(storage, p.Name, "workspace_storage_class", p.WorkspaceStorageClass, p.WorkspaceSize)
		e.judgeStorage(storage, p.Name, "dind_storage_class", p.DindStorageClass, p.DindStorageSize)
		classes := []podClass{
			{"priority_class", "PriorityClass", "priorityclasses", p.PriorityClass},
			{"runtime_class", "RuntimeClass", "runtimeclasses", p.RuntimeClass},
		}
		for _, class := range classes {
			if class.name == "" {
				continue
			}
			err := find(class)
			if apierrors.IsNotFound(err) {
				message := fmt.Sprintf("profile %q: %s: %s %q does not exist, so its pods are refused",
					p.Name, class.field, class.kind, class.name)
				e.reportOn(p.Name, Error, message, "create it, or mend the profile")
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// judgeStorage reports a StorageClass that is named but missing, or a size for which the cluster has no default class.
func (e *exam) judgeStorage(classes []storagev1.StorageClass, profile, field, name string, size profiles.Quantity) {
	suits := func(class storagev1.StorageClass) bool { return pools.Serves(&class, name) }
	switch {
	case slices.ContainsFunc(classes, suits):
	case name != "":
		message := fmt.Sprintf("profile %q: %s: StorageClass %q does not exist, so its pods stay Pending",
			profile, field, name)
		e.reportOn(profile, Error, message, "create it, or name one from `kubectl get storageclass`")
	case size.IsSet():
		message := fmt.Sprintf("profile %q has no %s, and the cluster has no default StorageClass", profile, field)
		e.reportOn(profile, Warning, message, "set the field, or mark a class as the default")
	}
}
