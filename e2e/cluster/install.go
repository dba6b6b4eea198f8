package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/e2e/tools"
	"github.com/podtailor/podtailor/internal/cluster/kube"
)

// Namespace is where podtailor is installed.
const Namespace = kube.DefaultNamespace

// serviceGuard keeps the API server from ever dialling a cluster IP, which is no address of ours.
const serviceGuard = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: loopback-services}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}]
  validations:
    - expression: object.metadata.name == 'kubernetes' || object.spec.?externalName.orValue('') == 'localhost'
      message: on this control plane a Service must be an ExternalName for localhost
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: loopback-services}
spec: {policyName: loopback-services, validationActions: [Deny]}
`

// guardServices applies serviceGuard, and waits until the API server enforces it.
func (c *Cluster) guardServices(ctx context.Context) error {
	if err := c.Apply(ctx, serviceGuard); err != nil {
		return err
	}
	probe := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 1}}},
	}
	services := c.Client.CoreV1().Services(metav1.NamespaceDefault)
	return Await(ctx, time.Minute, func() error {
		_, err := services.Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil || !strings.Contains(err.Error(), "ExternalName for localhost") {
			return errors.Join(errors.New("the guard on Services is not in force"), err)
		}
		return nil
	})
}

// loopbackEdits returns pairs of old and new text that point the shipped manifests at a port on localhost. Only the
// Service's type and the port change.
func loopbackEdits(port int) []string {
	return []string{
		"type: ClusterIP", "type: ExternalName\n  externalName: localhost",
		"port: 443", "port: " + strconv.Itoa(port),
	}
}

// Install applies manifests/install.yaml, with the API server calling the port.
func (c *Cluster) Install(ctx context.Context, port int) error {
	text, err := os.ReadFile(tools.Path("manifests", "install.yaml"))
	if err != nil {
		return err
	}
	return c.Apply(ctx, strings.NewReplacer(loopbackEdits(port)...).Replace(string(text)))
}

// HelmRelease runs `helm install` or `helm upgrade` of the chart with these values.
func (c *Cluster) HelmRelease(ctx context.Context, verb, values string) error {
	return c.HelmReleaseWith(ctx, values, verb)
}

// HelmReleaseWith is like HelmRelease, but command holds the verb and then any flags for Helm.
func (c *Cluster) HelmReleaseWith(ctx context.Context, values string, command ...string) error {
	edits := loopbackEdits(c.Service.Port())
	// Helm 4 takes a post-renderer only as a plugin.
	plugin := fmt.Sprintf(
		"apiVersion: v1\ntype: postrenderer/v1\nname: loopback\nversion: 0.1.0\nruntime: subprocess\n"+
			"runtimeConfig:\n  platformCommand:\n    - command: sed\n      args: [-e, %q, -e, %q]\n",
		"s/"+edits[0]+"/"+strings.ReplaceAll(edits[1], "\n", "\\\n")+"/",
		"s/"+edits[2]+"/"+edits[3]+"/",
	)
	pluginDir := filepath.Join(c.Dir, "plugins", "loopback")
	valuesFile := filepath.Join(c.Dir, "values.yaml")
	err := errors.Join(
		os.MkdirAll(pluginDir, 0o755),
		os.WriteFile(filepath.Join(pluginDir, "plugin.yaml"), []byte(plugin), 0o644),
		os.WriteFile(valuesFile, []byte(values), 0o644),
	)
	if err != nil {
		return err
	}
	command = append(command, kube.AppName, tools.Path("manifests", "chart"))
	command = append(command, "--create-namespace", "--values", valuesFile, "--post-renderer", "loopback")
	_, err = c.Helm(ctx, command...)
	return err
}
