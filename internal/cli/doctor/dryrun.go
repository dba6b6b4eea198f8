package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// checkDryRun creates a pod as a dry run, which passes through admission as a job's pod does but is not stored.
func (e *exam) checkDryRun(ctx context.Context) (string, error) {
	namespace := cmp.Or(e.podNamespace, e.jobNamespace())
	profile := e.profileToTry(namespace)
	if profile == nil {
		message := fmt.Sprintf("no profile is open to any job in namespace %q, so no pod was tried", namespace)
		e.report(Warning, message, "add a profile with no allowed_jobs, or give --pod-namespace")
		return "", nil
	}
	pod, err := e.tryPod(ctx, func() (*corev1.Pod, error) {
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		return e.Client.CoreV1().Pods(namespace).Create(ctx, probePod(profile), dryRun)
	})
	if apierrors.IsForbidden(err) && !e.mayCreatePods(ctx, namespace) {
		return "", err
	}
	subject := fmt.Sprintf("a pod with profile %q in namespace %q", profile.Name, namespace)
	return e.judgeDryRun(subject, pod, err), nil
}

// profileToTry picks a profile that any job in the namespace may use: the default one if possible, else the first.
// It returns nil if there is none.
func (e *exam) profileToTry(namespace string) *profiles.Profile {
	var first *profiles.Profile
	for _, profile := range e.validProfiles() {
		if !profile.Allows(namespace) || profile.AllowedJobs != nil {
			continue
		}
		if profile.Name == profiles.DefaultName {
			return profile
		}
		first = cmp.Or(first, profile)
	}
	return first
}

// judgeDryRun reports the API server's answer to the dry run, unless that is a shaped pod.
func (e *exam) judgeDryRun(subject string, pod *corev1.Pod, err error) (fine string) {
	switch {
	case apierrors.IsInternalError(err):
		const remedy = "mend the findings above, and let the API server reach the webhook's port (9443 by default), which on an overlay network may need hostNetwork; docs/runbook.md gets CI moving meanwhile"
		e.report(Error, subject+" failed: "+err.Error(), remedy)
	case err != nil:
		const remedy = "follow the message, or try another namespace with --pod-namespace"
		e.report(Error, subject+" was refused: "+err.Error(), remedy)
	case pod.Annotations[profiles.AppliedAnnotation] == "":
		const remedy = "check that the webhook configurations exist, that webhook.namespaceSelector covers the namespace, and that the server is up"
		e.report(Error, subject+" was admitted unshaped", remedy)
	default:
		return subject + " was shaped by " + pod.Annotations[profiles.AppliedAnnotation]
	}
	return ""
}

// mayCreatePods asks whether the user has the right to create pods. The API server answers Forbidden both to a user
// who lacks it and to a pod that a quota or a policy refuses.
func (e *exam) mayCreatePods(ctx context.Context, namespace string) bool {
	action := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "pods"}
	question := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: action},
	}
	answer, err := e.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed
}

// serviceLag is how long the Service may take to lead to a replica that has just become ready.
const serviceLag = 15 * time.Second

// tryPod calls create, and calls it again for up to serviceLag while a replica is ready but the API server cannot
// reach it. The API server reports that as an internal error.
func (e *exam) tryPod(ctx context.Context, create func() (*corev1.Pod, error)) (*corev1.Pod, error) {
	deadline := time.Now().Add(serviceLag)
	for {
		pod, err := create()
		mayBeLag := apierrors.IsInternalError(err) && e.readyReplicas != 0
		if !mayBeLag || time.Now().After(deadline) {
			return pod, err
		}
		if !kube.Sleep(ctx, time.Second/2) {
			return pod, err
		}
	}
}

// jobNamespace returns the first namespace that is marked for CI or has jobs' pods, or else default.
func (e *exam) jobNamespace() string {
	for i := range e.namespaces {
		namespace := &e.namespaces[i]
		isForJobs := decide.IsCI(namespace) || len(e.inUse[namespace.Name]) > 0
		if isForJobs && !e.runsNoJobs(namespace) {
			return namespace.Name
		}
	}
	return metav1.NamespaceDefault
}

// probeAccount returns a service account that the profile permits, or "" to leave the pod with the default one.
func probeAccount(profile *profiles.Profile) string {
	allowed := profile.Allow.ServiceAccounts
	i := slices.IndexFunc(allowed, func(name string) bool { return !strings.Contains(name, "*") })
	if i < 0 || allowed.Permits(profiles.DefaultAccount) {
		return ""
	}
	return allowed[i]
}

// probePod returns the pod of the dry run. It passes the restricted pod security level, and its image is never pulled.
func probePod(profile *profiles.Profile) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "podtailor-doctor-",
			Labels:       map[string]string{profiles.ProfileLabel: profile.Name},
		},
		Spec: corev1.PodSpec{
			RestartPolicy:      corev1.RestartPolicyNever,
			ServiceAccountName: probeAccount(profile),
			Containers: []corev1.Container{{
				Name:  "job",
				Image: "busybox",
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot:             new(true),
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
}
