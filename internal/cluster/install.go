package cluster

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Install reads a running installation, for the CLI.
type Install struct {
	Client    kubernetes.Interface
	Namespace string
}

// State returns the server's own ConfigMap.
func (i Install) State() kube.State { return kube.State{Client: i.Client, Namespace: i.Namespace} }

// Snapshot reads the profiles. sawSecrets is false if the caller may not list
// Secrets, and then profiles stored in them, and global secrets, are missing.
func (i Install) Snapshot(ctx context.Context) (snapshot *Snapshot, sawSecrets bool, err error) {
	objects := map[profiles.SourceID]*object{}
	keep := func(o *object) { objects[o.id] = o }
	keepConfigMap := func(c *corev1.ConfigMap) { keep(fromConfigMap(c)) }
	keepSecret := func(s *corev1.Secret) { keep(fromSecret(s)) }
	core := i.Client.CoreV1()
	options := metav1.ListOptions{Limit: kube.PageOfLarge}
	_, err = kube.Each(ctx, core.ConfigMaps(i.Namespace).List, options, keepConfigMap)
	for _, label := range []string{profiles.SourceLabel, profiles.GlobalSecretsLabel} {
		options.LabelSelector = label + "=true"
		if err == nil {
			_, err = kube.Each(ctx, core.Secrets(i.Namespace).List, options, keepSecret)
			if apierrors.IsForbidden(err) {
				return snapshotOf(objects), false, nil
			}
		}
	}
	if err != nil {
		return nil, false, fmt.Errorf("reading profiles in namespace %s: %w", i.Namespace, err)
	}
	return snapshotOf(objects), true, nil
}

// Deployment returns the server's Deployment.
func (i Install) Deployment(ctx context.Context) (*appsv1.Deployment, error) {
	return i.Client.AppsV1().Deployments(i.Namespace).Get(ctx, kube.AppName, metav1.GetOptions{})
}

// SettingsOf reads the flags that affect verdicts from the Deployment's arguments.
func SettingsOf(deployment *appsv1.Deployment) (decide.Settings, error) {
	var settings decide.Settings
	flags := pflag.NewFlagSet(kube.AppName, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	settings.AddFlags(flags)
	for _, container := range deployment.Spec.Template.Spec.Containers {
		if container.Name == "webhook" {
			if err := flags.Parse(container.Args); err != nil {
				return settings, fmt.Errorf("the arguments of Deployment %s: %w", deployment.Name, err)
			}
		}
	}
	return settings, nil
}
