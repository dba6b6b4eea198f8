package e2e_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
)

// otherWebhook registers someone else's webhook. Configurations run in order of name, so "a" is before us and "z"
// after.
func (e *env) otherWebhook(
	kind, order, scope string,
	answer func(*admissionv1.AdmissionRequest, *admissionv1.AdmissionResponse),
) {
	e.t.Helper()
	e.namedWebhook(kind, unique(order), scope, answer)
}

func (e *env) namedWebhook(
	kind, name, scope string,
	answer func(*admissionv1.AdmissionRequest, *admissionv1.AdmissionResponse),
) {
	e.t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(e.t, json.NewDecoder(r.Body).Decode(&review))
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		answer(review.Request, review.Response)
		assert.NoError(e.t, json.NewEncoder(w).Encode(review))
	}))
	e.t.Cleanup(server.Close)
	bundle, _ := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	require.NoError(e.t, e.Apply(e.t.Context(), fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: %s}
webhooks: [{name: other.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s}, %s}]
`, kind, name, server.URL, bundle, scope)))
}

// otherMutator has another webhook patch the namespace's pods.
func (e *env) otherMutator(order, patch string) {
	e.t.Helper()
	var called atomic.Bool
	e.otherWebhook("Mutating", order, `namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+e.ns+`}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]`,
		func(_ *admissionv1.AdmissionRequest, response *admissionv1.AdmissionResponse) {
			called.Store(true)
			response.Patch, response.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
		})
	e.eventually(func(c *assert.CollectT) {
		_, _ = e.try(e.pod("", ""))
		assert.True(c, called.Load())
	})
}
