// Package kube holds the names of an installation, and the few ways of talking to the API server that several packages
// share.
package kube

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// The names of an installation. There is one for each cluster.
const (
	// AppName names the Deployment, the Service, the lease and both webhook configurations.
	AppName = "podtailor"
	// CollectorName names the collector's Deployment, and labels its pods.
	CollectorName = AppName + "-usage"
	// FirstName names the mutating configuration that has the rules under webhook.runFirst.
	FirstName = FirstPrefix + AppName
	// FirstPrefix makes that name sort before those of other configurations, so that it is called first.
	FirstPrefix = "0-"
	// DefaultNamespace is where podtailor is installed, and where profiles live.
	DefaultNamespace = "podtailor-system"
	// ManagedByLabel marks, for people, the objects that the server creates.
	ManagedByLabel = "app.kubernetes.io/managed-by"
)

// IgnoreNotFound returns nil for a NotFound error, and any other error as it is.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Announce creates an Event. It bypasses client-go's recorder, whose spam filter would drop records.
func Announce(
	ctx context.Context,
	client kubernetes.Interface,
	about corev1.ObjectReference,
	eventType, reason, message string,
) {
	const longest = 1024
	now := metav1.Now()
	if runes := []rune(message); len(runes) > longest {
		message = string(runes[:longest-1]) + "…"
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: AppName + "-"},
		InvolvedObject: about,
		Type:           eventType,
		Reason:         reason,
		Message:        message,
		Source:         corev1.EventSource{Component: AppName},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	_, err := client.CoreV1().Events(about.Namespace).Create(ctx, event, metav1.CreateOptions{})
	if err != nil {
		slog.Error("could not create an Event", "reason", reason, "namespace", about.Namespace, "error", err)
	}
}
