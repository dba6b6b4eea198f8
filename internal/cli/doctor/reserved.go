package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cli/preview"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
	"github.com/podtailor/podtailor/pkg/validate"
)

// checkReservations finds the reservations that stop other profiles' pods, and the tokens that get round one.
func (e *exam) checkReservations(ctx context.Context) error {
	reservations, _ := e.snapshot.Profiles.ReservationsSince(&profiles.Catalogue{})
	if len(reservations) == 0 {
		return nil
	}
	e.judgeInvalidReservers(reservations)

	clashes := podClashes{}
	notePod := func(pod *corev1.Pod) { e.notePod(pod, clashes) }
	if err := cluster.EachLivePod(ctx, e.Client, metav1.NamespaceAll, notePod); err != nil {
		return err
	}
	e.reportClashes(clashes)

	core := e.Client.CoreV1()
	options := metav1.ListOptions{Limit: kube.PageOfSmall}
	if _, err := kube.Each(ctx, core.ServiceAccounts(metav1.NamespaceAll).List, options, e.judgeAccount); err != nil {
		return err
	}
	isAccount := func(r profiles.Reservation) bool { return r.Kind == profiles.KindServiceAccount }
	if !slices.ContainsFunc(reservations, isAccount) {
		return nil
	}
	options.FieldSelector = "type=" + string(corev1.SecretTypeServiceAccountToken)
	_, err := kube.Each(ctx, core.Secrets(metav1.NamespaceAll).List, options, e.judgeToken)
	return err
}

// judgeInvalidReservers names each invalid profile that reserves something, since its text may not show that it does.
func (e *exam) judgeInvalidReservers(reservations []profiles.Reservation) {
	counts := map[string]int{}
	for _, r := range reservations {
		if entry := e.snapshot.Profiles.Lookup(r.Profile); entry == nil || entry.Profile == nil {
			counts[r.Profile]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		// The credentials are not named: in a Secret that is invalid, what seems to be a name may be a value.
		message := fmt.Sprintf("profile %q is invalid, and meanwhile keeps its Secrets and account from all pods", name)
		e.reportOn(name, Warning, message, "mend it, or delete it to end that")
	}
}

// clash is a reserved credential that the pods of another profile use.
type clash struct {
	profiles.Credential
	namespace, reservedBy string
}

// podClashes holds the names of the pods that have each clash.
type podClashes map[clash][]string

// notePod notes each reserved credential for which the pod would be refused, if it were created again.
func (e *exam) notePod(pod *corev1.Pod, clashes podClashes) {
	namespace := e.namespaceNamed(pod.Namespace)
	if namespace == nil || preview.Exemption(pod, namespace, e.Namespace) != "" {
		return
	}
	input := validate.Input{Pod: pod, Namespace: namespace, Catalogue: e.snapshot.Profiles}
	kind, name := decide.Wanted(pod, namespace)
	if entry := e.snapshot.Profiles.Lookup(name); entry != nil && kind != decide.Fallback {
		if entry.Profile == nil {
			return // Its pods are refused for that already.
		}
		input.Profile = entry.Profile
	}
	for _, fault := range validate.Check(input).Faults {
		if fault.ReservedBy != "" {
			found := clash{fault.Credential, pod.Namespace, fault.ReservedBy}
			clashes[found] = append(clashes[found], pod.Name)
		}
	}
}

func (e *exam) reportClashes(clashes podClashes) {
	var messages []string
	for found, pods := range clashes {
		messages = append(messages, fmt.Sprintf(
			"profile %q reserves %s %q in namespace %q, so pods like these, which use it, are now refused: %s",
			found.reservedBy, found.Kind, found.Name, found.namespace, decide.ListOf(pods)))
	}
	slices.Sort(messages)
	for _, message := range messages {
		e.report(Warning, message, "if they should have it, "+decide.SharePullSecret)
	}
}

// judgeAccount warns of a ServiceAccount that ordinary jobs may have, and that adds a reserved pull secret to its pods.
func (e *exam) judgeAccount(account *corev1.ServiceAccount) {
	catalogue, namespace := e.snapshot.Profiles, account.Namespace
	own := profiles.Credential{Kind: profiles.KindServiceAccount, Name: account.Name}
	for _, reference := range account.ImagePullSecrets {
		secret := profiles.Credential{Kind: profiles.KindSecret, Name: reference.Name}
		if !catalogue.IsReserved(secret, namespace) || catalogue.IsReserved(own, namespace) {
			continue
		}
		reserver := catalogue.ReservedBy(secret, namespace)
		if e.expectsJobs(namespace, reserver) {
			message := fmt.Sprintf(
				"profile %q reserves Secret %q in namespace %q, so the job pods of ServiceAccount %q, which adds it to them, are refused",
				reserver,
				secret.Name,
				namespace,
				account.Name,
			)
			e.report(Warning, message, decide.SharePullSecret)
		}
	}
}

// judgeToken warns of a Secret that holds a reserved account's token, under a name that does not show it.
func (e *exam) judgeToken(secret *corev1.Secret) {
	catalogue, namespace := e.snapshot.Profiles, secret.Namespace
	account := profiles.Credential{
		Kind: profiles.KindServiceAccount,
		Name: secret.Annotations[corev1.ServiceAccountNameKey],
	}
	token := profiles.Credential{Kind: profiles.KindSecret, Name: secret.Name}
	if !catalogue.IsReserved(account, namespace) || catalogue.IsReserved(token, namespace) {
		return
	}
	if reserver := catalogue.ReservedBy(account, namespace); e.expectsJobs(namespace, reserver) {
		message := fmt.Sprintf(
			"Secret %s/%s holds a token of ServiceAccount %q, which profile %q reserves, and any job there can use it",
			namespace,
			secret.Name,
			account.Name,
			reserver,
		)
		e.report(
			Warning,
			message,
			fmt.Sprintf("delete it, or name it %s-token, which is reserved with the account", account.Name),
		)
	}
}

// expectsJobs reports whether the namespace has job pods, is labelled for them, or is one that the profile lists.
func (e *exam) expectsJobs(name, profile string) bool {
	namespace := e.namespaceNamed(name)
	if namespace == nil || e.runsNoJobs(namespace) {
		return false
	}
	entry := e.snapshot.Profiles.Lookup(profile)
	isListed := entry != nil && entry.Profile != nil && slices.Contains(e.usersOf(entry.Profile), name)
	return isListed || decide.IsCI(namespace) || len(e.inUse[name]) > 0
}

func (e *exam) namespaceNamed(name string) *corev1.Namespace {
	if i := slices.IndexFunc(e.namespaces, func(n corev1.Namespace) bool { return n.Name == name }); i >= 0 {
		return &e.namespaces[i]
	}
	return nil
}
