package manifests_test

import (
	"cmp"
	"path"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/server"
	"github.com/podtailor/podtailor/internal/testkit"
	"github.com/podtailor/podtailor/internal/usage/report"
	"github.com/podtailor/podtailor/pkg/profiles"
)

func TestGocdnextValuesAreTakenAsTheyAre(t *testing.T) {
	values := string(testkit.Read(t, "pkg/profiles/testdata/helm-values.yaml"))
	rendered := render(t, values+`
helpURL: "https://example.com/ci%20help?a=b#c"
agent:
  jobNodeSelector: {pool: ci, spot: true}
  jobTolerations:
    - {key: ci-only, operator: Equal, value: "true", effect: NoSchedule}
    - {key: drain, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
`)
	want, got := testkit.Catalogue(t, values).Entries(), testkit.Catalogue(t, rendered).Entries()
	require.Len(t, got, 3)
	for i := range want {
		assert.Empty(t, profiles.Diff(want[i].Profile, got[i].Profile))
	}
	settings, err := cluster.SettingsOf(all[appsv1.Deployment](t, rendered, "Deployment")[0])
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/ci%20help?a=b#c", settings.HelpURL)
	assert.Equal(t, map[string]string{"pool": "ci", "spot": "true"}, settings.Baseline.NodeSelector)
	assert.Equal(t, []corev1.Toleration{
		{Key: "ci-only", Operator: "Equal", Value: "true", Effect: "NoSchedule"},
		{Key: "drain", Operator: "Exists", Effect: "NoExecute", TolerationSeconds: new(int64(30))},
	}, settings.Baseline.Tolerations)
}

func TestEveryFieldAndAnyTextSurviveTheChart(t *testing.T) {
	example := all[corev1.ConfigMap](t, string(testkit.Read(t, "manifests/examples/all-fields.yaml")), "ConfigMap")[0].Data["profiles.yaml"]
	awkward := `{name: awkward, env: {A: "{{ .Values }}", B: "x\n---\n  y \n", C: "$(D) <&> \u00e9", E: 20000000}}`
	values := "runnerProfiles:\n  - " + awkward + "\n  " + strings.ReplaceAll(example, "\n", "\n  ")
	want, got := testkit.Catalogue(t, values).Entries(), testkit.Catalogue(t, render(t, values)).Entries()
	require.Len(t, got, len(want))
	for i := range want {
		assert.Empty(t, profiles.Diff(want[i].Profile, got[i].Profile))
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"replica: 3":                                                     "replica",
		"webhook: {failurePolicy: Open}":                                 "failurePolicy",
		"agent: {jobNodeSelectors: {}}":                                  "jobNodeSelectors",
		"agent: {jobNodeSelector: {a b: c}}":                             "a b",
		"agent: {jobTolerations: [{value: x}]}":                          "key",
		"agent: {jobTolerations: [{key: a, tolerationSeconds: 5}]}":      "effect",
		"helpURL: wiki.example.com/ci":                                   "helpURL",
		"helpURL: https://a:b@example.com":                               "helpURL",
		"helpURL: https://example.com/$(HOME)":                           "helpURL",
		"usage: {prometheusURL: prometheus:9090}":                        "prometheusURL",
		"usage: {resources: {limit: {}}}":                                "limit",
		"usage: {costs: {prices: [{core_hour: 1}]}}":                     "gib_hour",
		"usage: {retentionDays: 0}":                                      "retentionDays",
		"usage: {prometheus: {headers: {Authorization: hunter2}}}":       "Authorization",
		"usage: {enabled: true, prometheus: {secret: a}}":                "no effect without usage.prometheusURL",
		"usage: {events: true}":                                          "no effect without usage.enabled",
		"usage: {page: {url: 'https://example.com'}}":                    "no effect without usage.enabled",
		"usage: {enabled: true, page: {ingress: {enabled: true}}}":       "needs usage.page.url",
		"usage: {enabled: true, page: {url: 'https://a:b@example.com'}}": "url",
		"image: {digest: 0123abcd}":                                      "digest",
		"ports: {webhook: 443}":                                          "webhook",
		"ports: {webhook: 8080}":                                         "must all differ",
		"networkPolicy: {webhookFrom: [{cidr: 10.0.0.0/8}]}":             "cidr",
		"secretNamespaces: [ci-*]":                                       "secretNamespaces",
		"runnerProfiles: [{name: a, max_memory: 1Gi}]":                   "max_memory",
		"runnerProfiles: [{name: a, max_mem: 8GB}]":                      "max_mem",
		"runnerProfiles: [{name: a, secrets: {TOKEN: hunter2}}]":         "secrets[TOKEN] is a literal",
		"runnerProfiles: [{name: a, secrets: {TOKEN=hunter2: null}}]":    "secrets[TOKEN] is a literal",
	} {
		output, err := tryRender(t, values)
		require.Error(t, err, values)
		assert.Contains(t, output, want)
		assert.NotContains(t, output, "hunter2")
	}
}

func TestRightsComeOnlyWithTheirValues(t *testing.T) {
	// rights lists "namespace resource verb", with * for the whole cluster.
	rights := func(values string) (list []string) {
		rendered := render(t, values)
		for _, role := range append(all[rbacv1.Role](t, rendered, "Role"), all[rbacv1.Role](t, rendered, "ClusterRole")...) {
			for _, rule := range role.Rules {
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						if (resource == "secrets" || resource == "pods") && role.Namespace != "podtailor-system" &&
							(verb == "get" || verb == "delete") {
							list = append(list, cmp.Or(role.Namespace, "*")+" "+resource+" "+verb)
						}
					}
				}
			}
		}
		return list
	}
	assert.Empty(t, rights(""))
	assert.Equal(t, []string{"ci secrets get", "ci secrets delete"}, rights("secretNamespaces: [ci]"))
	assert.Equal(t, []string{"* secrets get", "* secrets delete"}, rights(`secretNamespaces: ["*"]`))
	assert.Equal(t, []string{"* pods delete"}, rights("prune: {enabled: true}"))
}

func TestValuesReachTheDeploymentAndTheWebhooks(t *testing.T) {
	defaults := render(t, "")
	assert.EqualValues(t, 2, *all[appsv1.Deployment](t, defaults, "Deployment")[0].Spec.Replicas)
	assert.Len(t, all[policyv1.PodDisruptionBudget](t, defaults, "PodDisruptionBudget"), 1)

	rendered := render(t, `
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
priorityClassName: system-cluster-critical
resources: {limits: {memory: 1Gi}}
webhook: {failurePolicy: Ignore, timeoutSeconds: 9, namespaceSelector: {matchLabels: {wave: one}, matchExpressions: [{key: team, operator: Exists}]}}
`)
	pod := all[appsv1.Deployment](t, rendered, "Deployment")[0].Spec.Template.Spec
	assert.Equal(t, "system", pod.NodeSelector["pool"])
	assert.Equal(t, "system", pod.Tolerations[0].Key)
	assert.Equal(t, "system-cluster-critical", pod.PriorityClassName)
	assert.Equal(t, "1Gi", pod.Containers[0].Resources.Limits.Memory().String())
	for _, hook := range all[admissionv1.MutatingWebhookConfiguration](t, rendered, "MutatingWebhookConfiguration")[0].Webhooks {
		assert.Equal(t, admissionv1.Ignore, *hook.FailurePolicy)
		assert.EqualValues(t, 9, *hook.TimeoutSeconds)
		assert.Equal(t, map[string]string{"wave": "one"}, hook.NamespaceSelector.MatchLabels)
		expressions := hook.NamespaceSelector.MatchExpressions
		assert.Equal(t, []string{"kube-system", "podtailor-system"}, expressions[0].Values)
		assert.Equal(t, "team", expressions[len(expressions)-1].Key)
	}
}

func TestValuesForManagedClusters(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	rendered := render(t, `
image: {tag: ignored, digest: "`+digest+`"}
hostNetwork: true
createNamespace: true
usage: {enabled: true}
ports: {webhook: 10260}
certificates: {mode: cert-manager}
webhook: {annotations: {example.com/owner: "a: b"}}
networkPolicy: {enabled: true, webhookFrom: [{ipBlock: {cidr: 172.16.0.0/28}}]}
`)
	deployments := all[appsv1.Deployment](t, rendered, "Deployment")
	network := all[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy")[0].Spec
	selector, err := metav1.LabelSelectorAsSelector(&network.PodSelector)
	require.NoError(t, err)
	for i, deployment := range deployments {
		pod := deployment.Spec.Template
		assert.Equal(t, "podtailor@"+digest, pod.Spec.Containers[0].Image)
		assert.Equal(t, i == 0, pod.Spec.HostNetwork, "nothing calls the collector")
		assert.True(t, selector.Matches(labels.Set(pod.Labels)))
	}
	assert.Equal(
		t,
		"privileged",
		all[corev1.Namespace](t, rendered, "Namespace")[0].Labels["pod-security.kubernetes.io/enforce"],
	)
	assert.Equal(t, testkit.Object[networkingv1.NetworkPolicySpec](
		t,
		"ingress: [{ports: [{port: webhook}], from: [{ipBlock: {cidr: 172.16.0.0/28}}]}, {ports: [{port: metrics}]}]",
	).Ingress, network.Ingress)
	assert.Equal(t, []networkingv1.PolicyType{"Ingress"}, network.PolicyTypes)

	want := map[string]string{
		"admissions.enforcer/disabled":   "true",
		"cert-manager.io/inject-ca-from": "podtailor-system/podtailor",
		"example.com/owner":              "a: b",
	}
	assert.Equal(
		t,
		want,
		all[admissionv1.MutatingWebhookConfiguration](t, rendered, "MutatingWebhookConfiguration")[0].Annotations,
	)
	assert.Equal(
		t,
		want,
		all[admissionv1.ValidatingWebhookConfiguration](t, rendered, "ValidatingWebhookConfiguration")[0].Annotations,
	)

	assert.NotContains(t, render(t, ""), "NetworkPolicy")
	closed := all[networkingv1.NetworkPolicy](t, render(t, "networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}"), "NetworkPolicy")[0].Spec
	assert.Equal(t, []networkingv1.PolicyType{"Ingress", "Egress"}, closed.PolicyTypes)
	assert.Len(t, closed.Egress, 1)
}

func TestTheCollectorTakesItsValues(t *testing.T) {
	assert.NotContains(t, render(t, ""), "usage")
	rendered := render(
		t,
		"usage: {enabled: true, prometheusURL: 'http://prometheus.monitoring:9090/a', kubeletInsecureTLS: true}",
	)
	_, options := collectorOf(t, rendered)
	require.NoError(t, options.Check())
	assert.Equal(t, "http://prometheus.monitoring:9090/a", options.Prometheus.URL)
	assert.True(t, options.KubeletInsecureTLS)
	assert.NotContains(t, rendered, "nodes/metrics", "with Prometheus it needs no kubelet")
}

// collectorOf returns the collector's Deployment, and the options that its arguments give.
func collectorOf(t *testing.T, rendered string) (*appsv1.Deployment, server.CollectorOptions) {
	deployment := all[appsv1.Deployment](t, rendered, "Deployment")[1]
	var options server.CollectorOptions
	flags := pflag.NewFlagSet("webhook", pflag.ContinueOnError)
	options.AddFlags(flags)
	require.NoError(t, flags.Parse(deployment.Spec.Template.Spec.Containers[0].Args))
	return deployment, options
}

func TestWhereTheChartKeepsTheRecord(t *testing.T) {
	const withClaim = "usage: {enabled: true, persistence: {enabled: true, size: 9Gi, storageClass: fast}, retentionDays: 30"
	t.Run("an older chart's values give a temporary file", func(t *testing.T) {
		rendered := render(
			t,
			"usage: {enabled: true, persistence: null, postgres: null, prometheus: null, costs: null, retentionDays: null}",
		)
		_, options := collectorOf(t, rendered)
		assert.NotContains(t, rendered, "PersistentVolumeClaim")
		assert.Empty(t, options.DatabaseFile)
		assert.Equal(t, 400, options.RetentionDays)
	})
	t.Run("a claim", func(t *testing.T) {
		rendered := render(t, withClaim+"}")
		deployment, options := collectorOf(t, rendered)
		claim := all[corev1.PersistentVolumeClaim](t, rendered, "PersistentVolumeClaim")[0]
		assert.Equal(t, "9Gi fast", claim.Spec.Resources.Requests.Storage().String()+" "+*claim.Spec.StorageClassName)
		assert.Equal(t, "keep", claim.Annotations["helm.sh/resource-policy"])
		assert.Equal(t, 30, options.RetentionDays)
		assert.Zero(t, deployment.Spec.Strategy.RollingUpdate.MaxSurge.IntValue())
		assert.NotNil(t, deployment.Spec.Template.Spec.SecurityContext.FSGroup)
	})
	t.Run("OpenShift chooses the claim's group", func(t *testing.T) {
		rendered, err := tryRender(t, withClaim+"}", "--api-versions=security.openshift.io/v1")
		require.NoError(t, err)
		assert.NotContains(t, rendered, "fsGroup")
	})
	t.Run("PostgreSQL takes the claim's place", func(t *testing.T) {
		rendered := render(t, withClaim+", postgres: {secret: db}}")
		deployment, options := collectorOf(t, rendered)
		assert.Empty(t, options.DatabaseFile)
		variable := deployment.Spec.Template.Spec.Containers[0].Env[1]
		key := variable.ValueFrom.SecretKeyRef
		assert.Equal(t, "PODTAILOR_POSTGRES_URL db url", variable.Name+" "+key.Name+" "+key.Key)
	})
}

func TestCostsAndPrometheusReachTheCollector(t *testing.T) {
	const costs = `{currency: USD, prices: [{node_labels: {spot: true}, core_hour: 0.0000012, gib_hour: 2}], teams: [{name: "no", projects: ["*"]}]}`
	const values = `{ports: {metrics: 8082}, usage: {enabled: true, prometheusURL: "https://example.com", ` +
		`prometheus: {secret: a, caConfigMap: b, headers: {X-Scope-OrgID: "a=b,c"}}, costs: `
	rendered := render(t, values+costs+"}}")
	deployment, options := collectorOf(t, rendered)
	assert.Equal(t, map[string]string{"X-Scope-OrgID": "a=b,c"}, options.Prometheus.Headers)
	assert.Equal(t, "127.0.0.1:8083", options.APIAddress)
	var mounted []string
	for _, mount := range deployment.Spec.Template.Spec.Containers[0].VolumeMounts {
		mounted = append(mounted, mount.MountPath)
	}
	assert.Subset(
		t,
		mounted,
		[]string{options.Prometheus.SecretDir, path.Dir(options.Prometheus.CAFile), path.Dir(options.CostsFile)},
	)

	want, err := report.ReadCosts("", strings.NewReader(costs))
	require.NoError(t, err)
	got, err := report.ReadCosts(
		"",
		strings.NewReader(all[corev1.ConfigMap](t, rendered, "ConfigMap")[0].Data["costs.yaml"]),
	)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	changed, _ := collectorOf(t, render(t, values+"{teams: [{name: all}]}}}"))
	assert.NotEqual(t, deployment.Spec.Template.Annotations, changed.Spec.Template.Annotations, "new costs restart it")
}
