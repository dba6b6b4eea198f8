package review

import (
	"bytes"

	json "github.com/goccy/go-json"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Answer is our response to a review.
type Answer struct {
	UID types.UID
	// Code is 0 if the request is allowed.
	Code    int32
	Message string
	// RetryAfterSeconds, on a 503, has client-go send the request again by itself.
	RetryAfterSeconds int32
	Warnings          []string
	Patch             []jsonpatch.Operation
	Audit             map[string]string
}

// operation has jsonpatch.Operation's fields without its slow MarshalJSON.
type operation struct {
	Operation string `json:"op"`
	Path      string `json:"path"`
	Value     any    `json:"value,omitempty"`
}

// EncodePatch writes the operations as a JSON patch. The same operations always give the same bytes.
func EncodePatch(into *bytes.Buffer, patch []jsonpatch.Operation) error {
	operations := make([]operation, len(patch))
	for i, op := range patch {
		operations[i] = operation(op)
	}
	return json.NewEncoder(into).Encode(operations)
}

// Encode returns the answer as an AdmissionReview, in the buffer's memory.
func (a *Answer) Encode(buffer *bytes.Buffer) ([]byte, error) {
	buffer.Reset()
	response := &admissionv1.AdmissionResponse{
		UID:              a.UID,
		Allowed:          a.Code == 0,
		Warnings:         a.Warnings,
		AuditAnnotations: a.Audit,
	}
	switch {
	case a.Code != 0:
		response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: a.Code, Message: a.Message}
		if a.RetryAfterSeconds > 0 {
			response.Result.Details = &metav1.StatusDetails{RetryAfterSeconds: a.RetryAfterSeconds}
		}
	case len(a.Patch) > 0:
		if err := EncodePatch(buffer, a.Patch); err != nil {
			return nil, err
		}
		response.Patch = buffer.Bytes()
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	// The review is written after the patch, in the same buffer.
	err := json.NewEncoder(buffer).Encode(&admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Response: response,
	})
	return buffer.Bytes()[len(response.Patch):], err
}
