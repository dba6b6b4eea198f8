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

// checkDryRun goes the whole way that a job's pod does, and stores nothing.
func (e *exam) checkDryRun(ctx context.Context) (string, error) {
	namespace := cmp.Or(e.podNamespace, e.jobNamespace())
	usable := slices.DeleteFunc(
		e.validProfiles(),
		func(p *profiles.Profile) bool { return !p.Allows(namespace) || p.AllowedJobs != nil },
	)
	if len(usable) == 0 {
		e.report(
			Warning,
			fmt.Sprintf("no profile is open to any job in namespace %q, so no pod was tried", namespace),
			"add a profile with no allowed_jobs, or give --pod-namespace",
		)
		return "", nil
	}
	profile := usable[max(0, slices.IndexFunc(usable, func(p *profiles.Profile) bool { return p.Name == profiles.DefaultName }))]
	subject := fmt.Sprintf("a pod with profile %q in namespace %q", profile.Name, namespace)

	pod, err := e.tryPod(ctx, namespace, profile)
	switch {
	case apierrors.IsForbidden(err) && !e.mayCreatePods(ctx, namespace):
		return "", err
	case apierrors.IsInternalError(err):
		e.report(
			Error,
			subject+" failed: "+err.Error(),
			"mend the findings above, and let the API server reach the webhook's port (9443 by default), which on an overlay network may need hostNetwork; docs/runbook.md gets CI moving meanwhile",
		)
	case err != nil:
		e.report(
			Error,
			subject+" was refused: "+err.Error(),
			"follow the message, or try another namespace with --pod-namespace",
		)
	case pod.Annotations[profiles.AppliedAnnotation] == "":
		e.report(
			Error,
			subject+" was admitted unshaped",
			"check that the webhook configurations exist, that webhook.namespaceSelector covers the namespace, and that the server is up",
		)
	default:
		return subject + " was shaped by " + pod.Annotations[profiles.AppliedAnnotation], nil
	}
	return "", nil
}

// mayCreatePods tells a user who lacks the right from a pod that a quota or a policy forbids.
func (e *exam) mayCreatePods(ctx context.Context, namespace string) bool {
	answer, err := e.Client.AuthorizationV1().
		SelfSubjectAccessReviews().
		Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: namespace,
					Verb:      "create",
					Resource:  "pods",
				},
			},
		}, metav1.CreateOptions{})
	return err == nil && answer.Status.Allowed
}

// serviceLag is how long the Service may take to lead to a replica that has just become ready.
const serviceLag = 15 * time.Second

// tryPod tries again while a replica is ready but the API server cannot call it, which it reports as an internal error.
func (e *exam) tryPod(ctx context.Context, namespace string, profile *profiles.Profile) (*corev1.Pod, error) {
	for deadline := time.Now().Add(serviceLag); ; {
		pod, err := e.Client.CoreV1().
			Pods(namespace).
			Create(ctx, probePod(profile), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsInternalError(err) || e.readyReplicas == 0 || time.Now().After(deadline) ||
			!kube.Sleep(ctx, time.Second/2) {
			return pod, err
		}
	}
}

func (e *exam) jobNamespace() string {
	for i := range e.namespaces {
		if namespace := &e.namespaces[i]; !e.runsNoJobs(namespace) &&
			(decide.IsCI(namespace) || len(e.inUse[namespace.Name]) > 0) {
			return namespace.Name
		}
	}
	return metav1.NamespaceDefault
}

// probePod passes the restricted pod security level. Its image is never pulled.
func probePod(profile *profiles.Profile) *corev1.Pod {
	account, allowed := "", profile.Allow.ServiceAccounts
	if i := slices.IndexFunc(
		allowed,
		func(name string) bool { return !strings.Contains(name, "*") },
	); i >= 0 &&
		!allowed.Permits(profiles.DefaultAccount) {
		account = allowed[i]
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "podtailor-doctor-",
			Labels:       map[string]string{profiles.ProfileLabel: profile.Name},
		},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: account,
			Containers: []corev1.Container{{
				Name: "job", Image: "busybox",
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
}
