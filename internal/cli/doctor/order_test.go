package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/podtailor/podtailor/internal/testkit"
)

func TestWhichWebhooksSeeNewPodsAndInWhatOrder(t *testing.T) {
	configurations := *testkit.Object[[]admissionv1.MutatingWebhookConfiguration](t, `
- metadata: {name: zebra}
  webhooks:
  - {name: written-first, rules: [{operations: [CREATE], apiGroups: [""], resources: [pods]}]}
  - {name: also, reinvocationPolicy: Never, rules: [{operations: ["*"], apiGroups: ["*"], resources: ["*/*"]}]}
- metadata: {name: not-for-new-pods}
  webhooks:
  - {name: updates, rules: [{operations: [UPDATE], apiGroups: [""], resources: [pods]}]}
  - {name: subresource, rules: [{operations: [CREATE], apiGroups: [""], resources: [pods/exec]}]}
  - {name: other-group, rules: [{operations: [CREATE], apiGroups: [apps], resources: ["*"]}]}
- metadata: {name: aardvark}
  webhooks:
  - {name: again, reinvocationPolicy: IfNeeded, rules: [{operations: [CREATE], apiGroups: [""], resources: ["*"]}]}`)
	want := []podWebhook{{"aardvark", "again", true}, {"zebra", "written-first", false}, {"zebra", "also", false}}
	assert.Equal(t, want, podWebhooks(configurations))
}

func TestFindingsOnOrder(t *testing.T) {
	const (
		meshed   = "{name: p, labels: {sidecar.istio.io/inject: 'false'}}"
		deployer = "{name: p, service_account: deployer}"
		runFirst = "set the chart's webhook.runFirst, or have the runner set it"
		isFirst  = "podtailor is the first webhook to see a pod"
		harmless = ", and no profile has a setting that is known to need otherwise"
		tooLate  = `labels[sidecar.istio.io/inject] of profile "p" comes too late, since `
	)
	ours := podWebhook{configuration: "podtailor"}
	oursFirst := podWebhook{configuration: "0-podtailor"}
	istio := podWebhook{configuration: "istio-sidecar-injector"}
	cloud := podWebhook{configuration: "pod-identity-webhook"}
	for name, c := range map[string]struct {
		profile  string
		webhooks []podWebhook
		want     Finding
	}{
		"no webhook of ours sees pods": {
			meshed, []podWebhook{istio},
			failed(
				"neither MutatingWebhookConfiguration podtailor nor 0-podtailor has rules for pods, so no pod is shaped",
				reinstall,
			),
		},
		"a later webhook sees the profile's label": {meshed, []podWebhook{oursFirst, istio, ours}, passed(isFirst)},
		"an earlier webhook misses it": {
			meshed, []podWebhook{cloud, istio, ours},
			warned(tooLate+"istio-sidecar-injector is called before podtailor", runFirst),
		},
		"one that precedes even runFirst must be renamed": {
			meshed, []podWebhook{{configuration: "0-mesh", name: "inject.istio.io"}, oursFirst},
			warned(
				tooLate+"0-mesh is called before podtailor",
				"rename that configuration so that it sorts after 0-podtailor, or have the runner set it",
			),
		},
		"harmless earlier configurations are named once each": {
			"name: p", []podWebhook{istio, istio, cloud, ours},
			passed("podtailor is called after istio-sidecar-injector, pod-identity-webhook" + harmless),
		},
		"a cloud's webhook misses the profile's account": {
			deployer, []podWebhook{cloud, ours},
			warned(
				`service_account of profile "p" gives no cloud identity, since pod-identity-webhook is called before podtailor and not again`,
				runFirst,
			),
		},
		"a cloud's webhook that is called again sees it": {
			deployer, []podWebhook{{configuration: "azure-wi-webhook", isCalledAgain: true}, ours},
			passed("podtailor is called after azure-wi-webhook" + harmless),
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := examWith(t, c.profile)
			fine := e.judgeOrder(c.webhooks)
			assert.Equal(t, []Finding{c.want}, outcome(e, fine))
		})
	}
}
