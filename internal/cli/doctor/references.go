package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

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
		list = append(list, reference{field, "configmaps", mount.ConfigMap, ""})
		list = append(list, reference{field, "secrets", mount.Secret, ""})
		list = append(list, reference{field, "persistentvolumeclaims", mount.Claim, ""})
	}
	return slices.DeleteFunc(list, func(r reference) bool { return r.name == "" })
}

// objectReader reads one object of the core API group, and fails with NotFound if there is none.
type objectReader func(namespace, resource, name string) (runtime.Object, error)

// checkReferences checks that the objects which profiles name exist in the namespaces that use those profiles.
func (e *exam) checkReferences(ctx context.Context) (string, error) {
	read := func(namespace, resource, name string) (runtime.Object, error) {
		return e.Client.CoreV1().RESTClient().Get().Namespace(namespace).Resource(resource).Name(name).Do(ctx).Get()
	}
	if err := e.judgeReferences(read); err != nil {
		return "", err
	}
	return "the Secrets, ConfigMaps, claims and accounts that profiles name are in the namespaces that use them", nil
}

func (e *exam) judgeReferences(read objectReader) error {
	finder := faultFinder{read: read, known: map[target]string{}}
	for _, profile := range e.validProfiles() {
		for _, ref := range referencesOf(profile) {
			if err := e.judgeReference(profile, ref, finder); err != nil {
				return err
			}
		}
	}
	return nil
}

// judgeReference reports each namespace that uses the profile and lacks what the reference names.
func (e *exam) judgeReference(profile *profiles.Profile, ref reference, finder faultFinder) error {
	subject := fmt.Sprintf("profile %q: %s: %s/%s", profile.Name, ref.field, ref.resource, ref.name)
	users := e.usersOf(profile)
	for _, namespace := range users {
		fault, err := finder.faultOf(ref, namespace)
		if err != nil {
			return err
		}
		if fault != "" {
			message := fmt.Sprintf("%s in namespace %q %s", subject, namespace, fault)
			e.reportOn(
				profile.Name,
				Error,
				message,
				"create it, mend the profile, or keep the namespace out with allowed_namespaces",
			)
		}
	}
	if len(users) > 0 {
		return nil
	}
	// Nothing says yet where the profile will be used, but it has to work somewhere.
	for _, namespace := range e.namespacesAllowing(profile) {
		fault, err := finder.faultOf(ref, namespace.Name)
		if err != nil || fault == "" {
			return err
		}
	}
	message := subject + " does not exist in any namespace that may use the profile"
	e.reportOn(profile.Name, Error, message, "create it in the jobs' namespace, or mend the profile")
	return nil
}

// target is what a reference names in one namespace.
type target struct{ namespace, resource, name, key string }

// faultFinder looks references up. It remembers its answers, since many profiles inherit the same reference.
type faultFinder struct {
	read  objectReader
	known map[target]string
}

// faultOf says what is wrong with the reference in the namespace, or returns "" if nothing is.
func (f faultFinder) faultOf(ref reference, namespace string) (string, error) {
	wanted := target{namespace, ref.resource, ref.name, ref.key}
	if fault, isKnown := f.known[wanted]; isKnown {
		return fault, nil
	}
	object, err := f.read(namespace, ref.resource, ref.name)
	var fault string
	switch {
	case apierrors.IsNotFound(err):
		fault = "does not exist"
	case err != nil:
		return "", err
	case ref.key != "" && lacksKey(object, ref.key):
		fault = "has no key " + ref.key
	}
	f.known[wanted] = fault
	return fault, nil
}

func lacksKey(object runtime.Object, key string) bool {
	secret, isSecret := object.(*corev1.Secret)
	if !isSecret {
		return false
	}
	_, hasKey := secret.Data[key]
	return !hasKey
}
