package doctor

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// secretReader reads one Secret, and fails with NotFound if there is none.
type secretReader func(namespace, name string) (*corev1.Secret, error)

// checkSecrets checks that profiles' secrets are copied to the namespaces that use them, and that no copy is left in a
// namespace that the server does not manage.
func (e *exam) checkSecrets(ctx context.Context) (string, error) {
	if e.blind.Secrets {
		return "", errors.New("you may not list Secrets in " + e.Namespace)
	}
	read := func(namespace, name string) (*corev1.Secret, error) {
		return e.Client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	}
	if err := e.judgeCopies(read); err != nil {
		return "", err
	}
	if e.settings != nil {
		strays, err := cluster.Strays(ctx, e.Client, "*", e.settings.SecretNamespaces)
		if err != nil {
			return "", err
		}
		for i := range strays {
			e.reportStray(&strays[i])
		}
	}
	return "every global secret and copy is there", nil
}

// judgeCopies reports the global secrets that each profile lacks or, if it lacks none, what is wrong with its copies.
func (e *exam) judgeCopies(read secretReader) error {
	for _, profile := range e.validProfiles() {
		if !profile.NeedsCopy() {
			continue
		}
		if missing := e.snapshot.Globals.Missing(profile); len(missing) > 0 {
			for _, problem := range missing {
				e.reportOn(profile.Name, Error, problem.Cause, problem.Remedy)
			}
			continue
		}
		for _, namespace := range e.usersOf(profile) {
			if err := e.judgeCopy(profile, namespace, read); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *exam) judgeCopy(profile *profiles.Profile, namespace string, read secretReader) error {
	if e.settings != nil {
		err := decide.CheckScope(profile, namespace, e.settings.SecretNamespaces)
		if outOfScope, ok := errors.AsType[profiles.Problem](err); ok {
			e.reportOn(profile.Name, Error, outOfScope.Cause, outOfScope.Remedy)
			return nil
		}
	}
	secret, err := read(namespace, profile.CopyName())
	switch {
	case apierrors.IsNotFound(err):
		message := fmt.Sprintf("the secrets of profile %q are not copied to namespace %q", profile.Name, namespace)
		e.reportOn(profile.Name, Error, message, "read the leading replica's log")
	case err != nil:
		return err
	case secret.Type != cluster.CopyType:
		message := fmt.Sprintf("Secret %s/%s is not podtailor's, and blocks the copy for profile %q",
			namespace, secret.Name, profile.Name)
		e.report(Error, message, "delete or rename it")
	}
	return nil
}

func (e *exam) reportStray(stray *corev1.Secret) {
	message := fmt.Sprintf("Secret %s/%s is a copy left in a namespace that the server no longer manages",
		stray.Namespace, stray.Name)
	e.report(Warning, message, fmt.Sprintf("kubectl -n %s delete secret %s", stray.Namespace, stray.Name))
}
