// Package manifests_test checks the chart, and what is rendered from it, with no cluster.
package manifests_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/podtailor/podtailor/internal/cli/schema"
	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/decide"
	"github.com/podtailor/podtailor/internal/server"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func tryRender(t *testing.T, values string, flags ...string) (string, error) {
	t.Helper()
	args := strings.Fields("template podtailor chart --namespace podtailor-system --kube-version 1.34.0 --values -")
	command := exec.Command(testkit.Tool(t, "helm"), append(args, flags...)...)
	command.Stdin = strings.NewReader(values)
	output, err := command.CombinedOutput()
	return string(output), err
}

func render(t *testing.T, values string) string {
	t.Helper()
	output, err := tryRender(t, values)
	require.NoError(t, err, output)
	return output
}

// all decodes every object of a kind, refusing fields that its type lacks.
func all[T any](t *testing.T, rendered, kind string) []*T {
	t.Helper()
	var objects []*T
	for _, manifest := range profiles.ReadFile("", []byte(rendered), profiles.FileOptions{}).Manifests {
		if manifest.Kind == kind {
			objects = append(objects, testkit.Object[T](t, string(manifest.JSON)))
		}
	}
	return objects
}

// The schema is checked first: the chart is rendered with it.
func TestGeneratedValuesSchema(t *testing.T) {
	const path, marker = "manifests/chart/values.schema.json", `    "profile": `
	profile, err := schema.Profile()
	require.NoError(t, err)
	generated, err := json.MarshalIndent(profile, "    ", "  ")
	require.NoError(t, err)
	handwritten, _, found := strings.Cut(string(testkit.Read(t, path)), "\n"+marker)
	require.True(t, found)
	testkit.Golden(t, path, handwritten+"\n"+marker+string(generated)+"\n  }\n}\n")
}

func TestGeneratedManifests(t *testing.T) {
	const header = "# Rendered from chart/ by `make generate`. Do not edit.\n"
	rendered := render(t, "createNamespace: true")
	testkit.Golden(t, "manifests/install.yaml", header+rendered)

	name, tag, _ := strings.Cut(
		all[appsv1.Deployment](t, rendered, "Deployment")[0].Spec.Template.Spec.Containers[0].Image,
		":",
	)
	testkit.Golden(
		t,
		"manifests/kustomization.yaml",
		header+fmt.Sprintf(`# In an overlay, give this image a newName in your own registry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
images:
  - name: %s
    newTag: %q
`, name, tag),
	)
}

const everything = `
secretNamespaces: [ci, builds]
prune: {enabled: true}
usage: {enabled: true}
networkPolicy: {enabled: true}
certificates: {mode: cert-manager}
monitoring: {serviceMonitor: {enabled: true}, rules: {enabled: true}, dashboard: {enabled: true}}
runnerProfiles: [{name: a, env: {B: "1", A: "2"}}]
`

func TestTwoRendersAreIdentical(t *testing.T) {
	for _, values := range []string{"", everything} {
		first, second := render(t, values), render(t, values)
		assert.Equal(t, first, second)
		assert.NotContains(t, first, "caBundle:")
	}
}

// OpenShift's restricted-v2 asks for what the restricted level does, and gives the user, the groups and the SELinux
// level itself.
func TestThePodsLeaveTheirUserToOpenShift(t *testing.T) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	require.NoError(t, err)
	deployments := all[appsv1.Deployment](t, render(t, everything), "Deployment")
	require.Len(t, deployments, 2)
	for _, deployment := range deployments {
		pod := deployment.Spec.Template
		verdict := policy.AggregateCheckResults(
			evaluator.EvaluatePod(
				psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()},
				&pod.ObjectMeta,
				&pod.Spec,
			),
		)
		assert.True(t, verdict.Allowed, verdict.ForbiddenDetail())
		assert.NotRegexp(
			t,
			`(RunAsUser|RunAsGroup|FSGroup):\*|SELinuxOptions:&|SupplementalGroups:\[\d`,
			pod.Spec.SecurityContext.String()+pod.Spec.Containers[0].SecurityContext.String(),
		)
	}
}

func TestTheChartExemptsTheNamespacesThatTheCodeDoes(t *testing.T) {
	rendered := render(t, "")
	selectors := map[string]*metav1.LabelSelector{}
	for _, hook := range all[admissionv1.MutatingWebhookConfiguration](t, rendered, "MutatingWebhookConfiguration")[0].Webhooks {
		selectors[hook.Name] = hook.NamespaceSelector
	}
	for _, hook := range all[admissionv1.ValidatingWebhookConfiguration](t, rendered, "ValidatingWebhookConfiguration")[0].Webhooks {
		if *hook.ClientConfig.Service.Path == "/validate-pods" {
			selectors["validating "+hook.Name] = hook.NamespaceSelector
		}
	}
	require.NotEmpty(t, selectors)
	for hook, given := range selectors {
		selector, err := metav1.LabelSelectorAsSelector(given)
		require.NoError(t, err)
		for _, name := range []string{"podtailor-system", "kube-system", "kube-public", "kube-node-lease", "default", "ci"} {
			seen := selector.Matches(labels.Set{corev1.LabelMetadataName: name, profiles.CILabel: "true"})
			assert.Equal(t, decide.IsExempt(name, "podtailor-system"), !seen, "%s in %s", hook, name)
		}
	}
}

// The end-to-end tests replace the Service, so its ports and selector are checked here.
func TestTheServiceReachesTheServer(t *testing.T) {
	for _, values := range []string{"", "ports: null", "ports: {metrics: 19080}", "{hostNetwork: true, ports: {webhook: 10260, metrics: 10261, probes: 10262}}"} {
		t.Run(values, func(t *testing.T) { checkPorts(t, render(t, values)) })
	}
}

func checkPorts(t *testing.T, rendered string) {
	service, template := all[corev1.Service](t, rendered, "Service")[0], all[appsv1.Deployment](t, rendered, "Deployment")[0].Spec.Template
	assert.Subset(t, template.Labels, service.Spec.Selector)

	var options server.Options
	flags := pflag.NewFlagSet("webhook", pflag.ContinueOnError)
	options.AddFlags(flags)
	container := template.Spec.Containers[0]
	require.NoError(t, flags.Parse(container.Args))
	listens := map[string]string{}
	for _, port := range container.Ports {
		listens[port.Name] = fmt.Sprintf(":%d", port.ContainerPort)
	}
	assert.Equal(t, options.WebhookAddress, listens[service.Spec.Ports[0].TargetPort.StrVal])
	assert.Equal(t, options.MetricsAddress, listens[service.Spec.Ports[1].TargetPort.StrVal])
	assert.Equal(t, options.ProbeAddress, listens[container.ReadinessProbe.HTTPGet.Port.StrVal])
	for _, hook := range all[admissionv1.ValidatingWebhookConfiguration](t, rendered, "ValidatingWebhookConfiguration")[0].Webhooks {
		assert.Equal(t, service.Spec.Ports[0].Port, *hook.ClientConfig.Service.Port)
	}
}

func TestCertManagerObjectsFormAChain(t *testing.T) {
	rendered := render(t, everything)
	issuers, certificates := map[string]*cmapi.Issuer{}, map[string]*cmapi.Certificate{}
	for _, issuer := range all[cmapi.Issuer](t, rendered, "Issuer") {
		issuers[issuer.Name] = issuer
	}
	for _, certificate := range all[cmapi.Certificate](t, rendered, "Certificate") {
		certificates[certificate.Spec.SecretName] = certificate
	}
	leaf := certificates[all[appsv1.Deployment](t, rendered, "Deployment")[0].Spec.Template.Spec.Volumes[0].Secret.SecretName]
	assert.Equal(t, []string{"podtailor.podtailor-system.svc"}, leaf.Spec.DNSNames)
	ca := certificates[issuers[leaf.Spec.IssuerRef.Name].Spec.CA.SecretName]
	assert.True(t, ca.Spec.IsCA)
	assert.NotNil(t, issuers[ca.Spec.IssuerRef.Name].Spec.SelfSigned)
	assert.Equal(t, 3, strings.Count(rendered, cmapi.WantInjectAnnotation+": podtailor-system/"+leaf.Name+"\n"))
}

func TestAlertsFireAndTheDashboardParses(t *testing.T) {
	promtool := func(args ...string) {
		output, err := exec.Command(testkit.Tool(t, "promtool"), args...).CombinedOutput()
		require.NoError(t, err, string(output))
	}
	promtool("check", "rules", "chart/files/alerts.yaml")
	promtool("test", "rules", "testdata/alerts_test.yaml")

	rendered := render(t, everything)
	assert.Contains(t, rendered, "kind: ServiceMonitor")
	assert.Contains(t, rendered, "alert: PodtailorDown")
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	configMaps := all[corev1.ConfigMap](t, rendered, "ConfigMap")
	require.NoError(t, json.Unmarshal([]byte(configMaps[0].Data["podtailor.json"]), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel%d_%d, expr: %q}\n", i, j, target.Expr)
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o644))
	promtool("check", "rules", path)
}

func TestTheConfigurationInUseIsRenderedFirst(t *testing.T) {
	for values, want := range map[string][]string{
		"webhook: {runFirst: false}": {"podtailor", "0-podtailor"},
		"webhook: {runFirst: true}":  {"0-podtailor", "podtailor"},
	} {
		rendered := render(t, values+"\ncertificates: {mode: cert-manager}")
		configurations := all[admissionv1.MutatingWebhookConfiguration](t, rendered, "MutatingWebhookConfiguration")
		require.Len(t, configurations, 2)
		for i, configuration := range configurations {
			assert.Equal(t, want[i], configuration.Name)
			assert.Contains(t, configuration.Annotations, "cert-manager.io/inject-ca-from")
			require.Len(t, configuration.Webhooks, 3)
			for _, hook := range configuration.Webhooks {
				assert.Equal(t, i == 0, len(hook.Rules) > 0, "%s of %s", hook.Name, configuration.Name)
			}
		}
		settings, err := cluster.SettingsOf(all[appsv1.Deployment](t, rendered, "Deployment")[0])
		require.NoError(t, err)
		assert.Equal(t, want[0] == "0-podtailor", settings.RunFirst)
	}
}
