package doctor

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// checkProfiles checks that there are profiles, and that each is valid and is read by the server.
func (e *exam) checkProfiles(ctx context.Context) (string, error) {
	e.judgeCatalogue()
	withoutLabel := metav1.ListOptions{LabelSelector: profiles.SourceLabel + "!=true"}
	unlabelled, err := e.Client.CoreV1().ConfigMaps(e.Namespace).List(ctx, withoutLabel)
	if err != nil {
		return "", err
	}
	return e.judgeUnread(unlabelled.Items), nil
}

// judgeCatalogue reports the profiles' faults, and each definition that an older one of the same name hides.
func (e *exam) judgeCatalogue() {
	catalogue := e.snapshot.Profiles
	for _, source := range catalogue.Sources() {
		// Lint's warnings about order are left out. They go by webhooks' usual names, and checkOrder has the real ones.
		for _, fault := range catalogue.Resolved(source).AllFaults().WhenRunFirst() {
			const remedy = "mend it in git; `podtailor lint` finds this before it is applied"
			e.reportOn(fault.Profile, statusOf(fault.Warning), fault.String(), remedy)
			e.findings[len(e.findings)-1].unplaced = fault.Text()
		}
	}
	for _, winner := range catalogue.Entries() {
		for _, shadowed := range catalogue.Definitions(winner.Name)[1:] {
			message := fmt.Sprintf("profile %q in %s has no effect, since the older %s defines it too",
				winner.Name, shadowed.Source, winner.Source)
			e.reportOn(winner.Name, Warning, message, "remove one of the two")
		}
	}
}

// judgeUnread warns of each ConfigMap whose profiles the server does not read, and warns if it reads none at all.
func (e *exam) judgeUnread(unlabelled []corev1.ConfigMap) (fine string) {
	for _, configMap := range unlabelled {
		if holdsUnreadProfiles(configMap) {
			remedy := fmt.Sprintf(`add the label %s: "true"`, profiles.SourceLabel)
			e.report(Warning, "ConfigMap/"+configMap.Name+" seems to hold profiles, but is not read", remedy)
		}
	}
	count := len(e.snapshot.Profiles.Entries())
	if count == 0 {
		remedy := fmt.Sprintf(`apply a ConfigMap labelled %s: "true"`, profiles.SourceLabel)
		e.report(Warning, "there are no profiles in namespace "+e.Namespace, remedy)
	}
	return fmt.Sprintf("all %d are valid", count)
}

// holdsUnreadProfiles reports whether lint would find profiles in a ConfigMap that the server passes over.
func holdsUnreadProfiles(configMap corev1.ConfigMap) bool {
	configMap.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: profiles.KindConfigMap}
	manifest, _ := json.Marshal(configMap) // A ConfigMap always encodes.
	return profiles.FromConfigMap(&configMap) == nil &&
		len(profiles.ReadFile("", manifest, profiles.FileOptions{}).Sources) > 0
}

// checkNamespaces checks our labels and annotations on each namespace.
func (e *exam) checkNamespaces(context.Context) (string, error) {
	pruningIsOff := e.settings != nil && !e.settings.Prune
	for i := range e.namespaces {
		namespace := &e.namespaces[i]
		for _, fault := range decide.CheckNamespace(namespace, e.snapshot.Profiles) {
			e.reportProblem(statusOf(fault.Warning), fault.Problem)
		}
		if age, _ := podlife.PruneAge(namespace); age > 0 && pruningIsOff {
			message := fmt.Sprintf("namespace %q is annotated %s, but the server does not prune",
				namespace.Name, profiles.PruneAfterAnnotation)
			e.report(Warning, message, "set the chart's prune.enabled")
		}
	}
	return "their labels and annotations are well formed", nil
}
