package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/tools"
)

// Connect makes the clients for an API server. The methods of this file and of objects.go also work on a Cluster that
// was only connected, and not made by Start.
func (c *Cluster) Connect(config *rest.Config) (err error) {
	config.WarningHandler = rest.NoWarnings{}
	c.Config = config
	c.Client, err = kubernetes.NewForConfig(config)
	if err == nil {
		c.Objects, err = client.New(config, client.Options{})
	}
	return err
}

// WriteKubeconfig writes a kubeconfig that logs in to the server with a token.
func WriteKubeconfig(path, server string, ca []byte, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u"}},
		CurrentContext: "x",
	}, path)
}

// Environment points kubectl, Helm and podtailor at the cluster, and keeps their caches in Dir.
func (c *Cluster) Environment() []string {
	// A variable such as HELM_KUBEAPISERVER would send Helm to the user's own cluster.
	isHelms := func(variable string) bool { return strings.HasPrefix(variable, "HELM_") }
	inherited := slices.DeleteFunc(os.Environ(), isHelms)
	return append(
		inherited,
		"KUBECONFIG="+c.Kubeconfig,
		"KUBECACHEDIR="+c.Dir,
		"HELM_CACHE_HOME="+c.Dir,
		"HELM_PLUGINS="+filepath.Join(c.Dir, "plugins"),
	)
}

// Apply applies YAML documents, in order, on the server side.
func (c *Cluster) Apply(ctx context.Context, manifests string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(object.Object) == 0 {
			continue
		}
		configuration := client.ApplyConfigurationFromUnstructured(object)
		err = c.Objects.Apply(ctx, configuration, client.FieldOwner("e2e"), client.ForceOwnership)
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// ApplyFile applies a file under the repository's root.
func (c *Cluster) ApplyFile(ctx context.Context, path string) error {
	text, err := os.ReadFile(tools.Path(path))
	if err != nil {
		return err
	}
	return c.Apply(ctx, string(text))
}

// Helm runs a Helm command on podtailor's namespace, and returns its output.
func (c *Cluster) Helm(ctx context.Context, args ...string) (string, error) {
	helm, err := tools.Find("helm")
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, helm, append(args, "--namespace", Namespace)...)
	command.Env = c.Environment()
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("helm %s: %w\n%s", args[0], err, bytes.TrimSpace(output))
	}
	return string(output), err
}
