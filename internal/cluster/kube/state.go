package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// StateName is the ConfigMap in which the server keeps what must outlive it.
const StateName = AppName + "-state"

// State reads and writes that ConfigMap's keys.
type State struct {
	Client    kubernetes.Interface
	Namespace string
}

// Read returns the value of a key, or "" if it was never written.
func (s State) Read(ctx context.Context, key string) (string, error) {
	state, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Get(ctx, StateName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return state.Data[key], nil
}

// Update changes one key, and tries again if another replica wrote first.
func (s State) Update(ctx context.Context, key string, change func(old string) (string, error)) error {
	client := s.Client.CoreV1().ConfigMaps(s.Namespace)
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, lostRace, func() error {
		state, err := client.Get(ctx, StateName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			state = &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: StateName, Labels: map[string]string{ManagedByLabel: AppName}},
			}
		} else if err != nil {
			return err
		}
		value, err := change(state.Data[key])
		if err != nil || value == state.Data[key] {
			return err
		}
		if state.Data == nil {
			state.Data = map[string]string{}
		}
		state.Data[key] = value
		if state.ResourceVersion == "" {
			_, err = client.Create(ctx, state, metav1.CreateOptions{})
		} else {
			_, err = client.Update(ctx, state, metav1.UpdateOptions{})
		}
		return err
	})
}
