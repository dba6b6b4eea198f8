package manifests_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/testkit"
)

func TestThePageAndTheEventsComeOnlyWithTheirValues(t *testing.T) {
	without := render(t, "usage: {enabled: true, page: null, events: null}")
	assert.NotRegexp(t, `page|--events`, without)

	rendered := render(t, `
ports: {metrics: 8090}
networkPolicy: {enabled: true}
usage:
  enabled: true
  events: true
  page:
    url: https://ci.example.com:8443/podtailor/
    ingress: {enabled: true, className: nginx, tlsSecret: tls, annotations: {a: b}}`)
	settings, err := cluster.SettingsOf(all[appsv1.Deployment](t, rendered, "Deployment")[0])
	require.NoError(t, err)
	assert.Equal(t, "https://ci.example.com:8443/podtailor", settings.JobPageURL)
	_, options := collectorOf(t, rendered)
	require.NoError(t, options.Check())
	assert.True(t, options.Events)
	assert.Equal(t, ":8091", options.PageAddress)
	want := testkit.Object[networkingv1.IngressSpec](t, `
ingressClassName: nginx
tls: [{hosts: [ci.example.com], secretName: tls}]
rules:
  - host: ci.example.com
    http:
      paths:
        - {path: /podtailor/jobs, pathType: Prefix, backend: {service: {name: podtailor-page, port: {name: page}}}}`)
	assert.Equal(t, *want, all[networkingv1.Ingress](t, rendered, "Ingress")[0].Spec)
	allowed := all[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy")[0].Spec.Ingress
	assert.Equal(t, "page", allowed[2].Ports[0].Port.StrVal)
}
