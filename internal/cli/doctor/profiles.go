package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func statusOf(isWarning bool) Status {
	if isWarning {
		return Warning
	}
	return Error
}

func (e *exam) checkProfiles(ctx context.Context) (string, error) {
	catalogue := e.snapshot.Profiles
	for _, source := range catalogue.Sources() {
		// Those warnings go by webhooks' usual names, and checkOrder goes by the real ones.
		for _, fault := range catalogue.Resolved(source).AllFaults().WhenRunFirst() {
			e.report(
				statusOf(fault.Warning),
				fault.String(),
				"mend it in git; `podtailor lint` finds this before it is applied",
			)
		}
	}
	for _, winner := range catalogue.Entries() {
		for _, shadowed := range catalogue.Definitions(winner.Name)[1:] {
			e.report(
				Warning,
				fmt.Sprintf(
					"profile %q in %s has no effect, since the older %s defines it too",
					winner.Name,
					shadowed.Source,
					winner.Source,
				),
				"remove one of the two",
			)
		}
	}
	unlabelled, err := e.Client.CoreV1().
		ConfigMaps(e.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: profiles.SourceLabel + "!=true"})
	if err != nil {
		return "", err
	}
	for _, configMap := range unlabelled.Items {
		configMap.APIVersion, configMap.Kind = "v1", profiles.KindConfigMap
		manifest, _ := json.Marshal(configMap) // A ConfigMap always encodes.
		if profiles.FromConfigMap(&configMap) == nil &&
			len(profiles.ReadFile("", manifest, profiles.FileOptions{}).Sources) > 0 {
			e.report(
				Warning,
				"ConfigMap/"+configMap.Name+" seems to hold profiles, but is not read",
				fmt.Sprintf(`add the label %s: "true"`, profiles.SourceLabel),
			)
		}
	}
	if len(catalogue.Entries()) == 0 {
		e.report(
			Warning,
			"there are no profiles in namespace "+e.Namespace,
			fmt.Sprintf(`apply a ConfigMap labelled %s: "true"`, profiles.SourceLabel),
		)
	}
	return fmt.Sprintf("all %d are valid", len(catalogue.Entries())), nil
}

func (e *exam) checkNamespaces(context.Context) (string, error) {
	for i := range e.namespaces {
		namespace := &e.namespaces[i]
		for _, fault := range decide.CheckNamespace(namespace, e.snapshot.Profiles) {
			e.reportProblem(statusOf(fault.Warning), fault.Problem)
		}
		if age, _ := podlife.PruneAge(namespace); age > 0 && e.settings != nil && !e.settings.Prune {
			e.report(
				Warning,
				fmt.Sprintf(
					"namespace %q is annotated %s, but the server does not prune",
					namespace.Name,
					profiles.PruneAfterAnnotation,
				),
				"set the chart's prune.enabled",
			)
		}
	}
	return "their labels and annotations are well formed", nil
}

func (e *exam) checkSecrets(ctx context.Context) (string, error) {
	if !e.sawSecrets {
		return "", errors.New("you may not list Secrets in " + e.Namespace)
	}
	for _, profile := range slices.DeleteFunc(e.validProfiles(), func(p *profiles.Profile) bool { return !p.NeedsCopy() }) {
		if missing := e.snapshot.Globals.Missing(profile); len(missing) > 0 {
			for _, problem := range missing {
				e.reportProblem(Error, problem)
			}
			continue
		}
		for _, namespace := range e.usersOf(profile) {
			if err := e.checkCopy(ctx, profile, namespace); err != nil {
				return "", err
			}
		}
	}
	if e.settings != nil {
		strays, err := cluster.Strays(ctx, e.Client, "*", e.settings.SecretNamespaces)
		if err != nil {
			return "", err
		}
		for i := range strays {
			e.report(
				Warning,
				fmt.Sprintf(
					"Secret %s/%s is a copy left in a namespace that the server no longer manages",
					strays[i].Namespace,
					strays[i].Name,
				),
				fmt.Sprintf("kubectl -n %s delete secret %s", strays[i].Namespace, strays[i].Name),
			)
		}
	}
	return "every global secret and copy is there", nil
}

func (e *exam) checkCopy(ctx context.Context, profile *profiles.Profile, namespace string) error {
	if e.settings != nil {
		var outOfScope profiles.Problem
		if errors.As(decide.CheckScope(profile, namespace, e.settings.SecretNamespaces), &outOfScope) {
			e.reportProblem(Error, outOfScope)
			return nil
		}
	}
	secret, err := e.Client.CoreV1().Secrets(namespace).Get(ctx, profile.CopyName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		e.report(
			Error,
			fmt.Sprintf("the secrets of profile %q are not copied to namespace %q", profile.Name, namespace),
			"read the leading replica's log",
		)
	case err != nil:
		return err
	case secret.Type != cluster.CopyType:
		e.report(
			Error,
			fmt.Sprintf(
				"Secret %s/%s is not podtailor's, and blocks the copy for profile %q",
				namespace,
				secret.Name,
				profile.Name,
			),
			"delete or rename it",
		)
	}
	return nil
}
