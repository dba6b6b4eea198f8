package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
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
			require.NoError(e.t, e.Objects.Patch(e.t.Context(), configuration, client.RawPatch(types.JSONPatchType, []byte(patch)), client.FieldOwner("admissionsenforcer")))
		}
	}
}

func TestUpgradesOnAKS(t *testing.T) {
	t.Parallel()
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
