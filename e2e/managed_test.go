package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podtailor/podtailor/e2e/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
)

// enforceAsAKS does to the webhook configurations what AKS's admissions enforcer does.
func (e *env) enforceAsAKS() {
	const patch = `[{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}}]`
	for _, configuration := range []client.Object{&registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}} {
		require.NoError(e.t, e.Objects.Get(e.t.Context(), client.ObjectKey{Name: "podtailor"}, configuration))
		if configuration.GetAnnotations()["admissions.enforcer/disabled"] != "true" {
			require.NoError(
				e.t,
				e.Objects.Patch(
					e.t.Context(),
					configuration,
					client.RawPatch(types.JSONPatchType, []byte(patch)),
					client.FieldOwner("admissionsenforcer"),
				),
			)
		}
	}
}

func TestUpgradesOnAKS(t *testing.T) {
	testkit.InTurn(t)
	testkit.Tool(t, "helm")
	e := onOwn(t, cluster.Options{APIServerOnly: true})
	e.helm("install", "networkPolicy: {enabled: true, webhookFrom: [{ipBlock: {cidr: 172.16.0.0/28}}]}")
	e.enforceAsAKS()
	e.helm("upgrade", "")

	// The first release had no annotation, so the enforcer has been at an installation of it.
	e.helm("upgrade", "webhook: {annotations: {admissions.enforcer/disabled: 'false'}}")
	e.enforceAsAKS()
	require.ErrorContains(t, e.HelmRelease(t.Context(), "upgrade", "replicas: 3"), `conflict with "admissionsenforcer"`)
	require.NoError(t, e.HelmReleaseWith(t.Context(), "replicas: 3", "upgrade", "--force-conflicts"))
	e.enforceAsAKS()
	e.helm("upgrade", "replicas: 2")
}

// gkeAdmission is the setting by which GKE limits the system priority classes.
const gkeAdmission = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

func TestWithTheAdmissionPluginsOfManagedClusters(t *testing.T) {
	testkit.InTurn(t)
	settings := filepath.Join(t.TempDir(), "admission.yaml")
	require.NoError(t, os.WriteFile(settings, []byte(gkeAdmission), 0o644))
	e := onOwn(t, cluster.Options{APIServerFlags: map[string]string{
		"admission-control-config-file": settings, "enable-admission-plugins": "PodTolerationRestriction",
	}})
	e.needsControllers()
	e.helm("install", `
priorityClassName: system-cluster-critical
runnerProfiles: [{name: closed, default_mem_limit: 1Gi, allow: {tolerations: []}}]`)

	e.run("GKE starts the replicas", func(t *testing.T, e *env) {
		_, err := e.try(e.unlabelled("priorityClassName: system-cluster-critical"))
		require.ErrorContains(t, err, "insufficient quota", "a namespace with no quota")
		e.eventually(func(c *assert.CollectT) {
			var pods corev1.PodList
			require.NoError(c, e.Objects.List(t.Context(), &pods, client.InNamespace(cluster.Namespace)))
			assert.Len(c, pods.Items, 2)
		})
	})

	e.serve(1)
	e.run("AKS's and OpenShift's own toleration passes", func(t *testing.T, e *env) {
		pod := e.create(withProfile(e.fixture("gitlab-19"), "closed"))
		assert.Equal(t, corev1.PodQOSBurstable, pod.Status.QOSClass)
		assert.Contains(t, toJSON(t, pod.Spec.Tolerations), corev1.TaintNodeMemoryPressure)
		e.refused(
			e.pod("closed", "tolerations: [{key: node.kubernetes.io/memory-pressure, operator: Exists}]"),
			"allow.tolerations",
		)
	})
}
