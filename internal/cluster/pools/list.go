package pools

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// These serve the CLI, which has no watch.

// List returns the claims that have the label of a pool, in one namespace or, for "", in all.
func (a API) List(ctx context.Context, namespace string) (claims []*Claim, err error) {
	options := metav1.ListOptions{LabelSelector: PoolLabel, Limit: pageSize}
	_, err = kube.Each(ctx, a.Client.CoreV1().PersistentVolumeClaims(namespace).List, options,
		func(stored *corev1.PersistentVolumeClaim) { claims = append(claims, Read(stored)) })
	return claims, err
}

// Borrowers returns the names of the namespace's pods that were lent claims, by their loans' tokens.
func (a API) Borrowers(ctx context.Context, namespace string) (map[string]string, error) {
	byToken := map[string]string{}
	options := metav1.ListOptions{LabelSelector: profiles.CacheLoanLabel, Limit: pageSize}
	_, err := kube.Each(ctx, a.Client.CoreV1().Pods(namespace).List, options, func(pod *corev1.Pod) {
		// A copy of a pod has its label, but not its claims.
		if user := UserOf(pod); user.Use != nil {
			byToken[user.Token] = pod.Name
		}
	})
	return byToken, err
}

// Clear deletes a claim if it is idle. If it is lent, it is marked, so that the leader deletes it when it comes back.
func (a API) Clear(ctx context.Context, name cache.ObjectName) (isDeleted bool, err error) {
	err = retry.OnError(retry.DefaultRetry, HasChanged, func() error {
		stored, err := a.Client.CoreV1().PersistentVolumeClaims(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil {
			isDeleted = true
			return kube.IgnoreNotFound(err)
		}
		claim := Read(stored)
		isDeleted = !claim.IsLent
		switch {
		case !claim.IsOurs:
			return nil
		case !claim.IsLent:
			return a.Delete(ctx, claim)
		}
		state := claim.State
		state.IsCleared = true
		_, err = a.SetState(ctx, claim, state)
		return err
	})
	return isDeleted, err
}
