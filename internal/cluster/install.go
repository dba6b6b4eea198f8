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
	"k8s.io/client-go/rest"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Install reads a running installation, for the CLI.
type Install struct {
	Client    kubernetes.Interface
	Namespace string
	// Config is the client's, for a port-forward.
	Config *rest.Config
}

// State returns the server's own ConfigMap.
func (i Install) State() kube.State { return kube.State{Client: i.Client, Namespace: i.Namespace} }

// Blindspots says what a snapshot lacks because the caller may not read it.
type Blindspots struct {
	// Secrets is set if profiles that are stored in Secrets, and global secrets, are missing.
	Secrets bool
	// History is set if some profile is invalid, and may reserve more than the snapshot shows.
	History bool
}

// Snapshot reads the profiles.
func (i Install) Snapshot(ctx context.Context) (*Snapshot, Blindspots, error) {
	var blind Blindspots
	objects := map[profiles.SourceID]*object{}
	keep := func(o *object) { objects[o.id] = o }
	keepConfigMap := func(c *corev1.ConfigMap) { keep(fromConfigMap(c)) }
	keepSecret := func(s *corev1.Secret) { keep(fromSecret(s)) }
	core := i.Client.CoreV1()
	options := metav1.ListOptions{Limit: kube.PageOfLarge}
	if _, err := kube.Each(ctx, core.ConfigMaps(i.Namespace).List, options, keepConfigMap); err != nil {
		return nil, blind, fmt.Errorf("reading profiles in namespace %s: %w", i.Namespace, err)
	}
	for _, label := range []string{profiles.SourceLabel, profiles.GlobalSecretsLabel} {
		options.LabelSelector = label + "=true"
		_, err := kube.Each(ctx, core.Secrets(i.Namespace).List, options, keepSecret)
		blind.Secrets = apierrors.IsForbidden(err)
		if err != nil && !blind.Secrets {
			return nil, blind, fmt.Errorf("reading profiles in namespace %s: %w", i.Namespace, err)
		}
	}
	snapshot := snapshotOf(objects)
	err := recall(ctx, i.Client, i.Namespace, snapshot.Profiles)
	blind.History = apierrors.IsForbidden(err)
	if err != nil && !blind.History {
		return nil, blind, err
	}
	return snapshot, blind, nil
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
