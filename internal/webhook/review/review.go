// Package review reads and writes AdmissionReviews, and the Kubernetes objects in them.
package review

import (
	"errors"
	"regexp"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Request is an admission request whose objects are decoded as T, in the same pass as the rest.
type Request[T any] struct {
	admissionv1.AdmissionRequest
	Object    *T `json:"object"`
	OldObject *T `json:"oldObject"`

	body []byte
}

// Decode reads a review. The body must stay as it is for as long as Again may be called.
func Decode[T any](body []byte) (*Request[T], error) {
	review, err := Unmarshal[struct {
		Request *Request[T] `json:"request"`
	}](body)
	if err != nil {
		return nil, err
	}
	if review.Request == nil {
		return nil, errors.New("the body is not an AdmissionReview: it has no request")
	}
	review.Request.body = body
	return review.Request, nil
}

// IsDryRun reports whether the API server will store nothing.
func (r *Request[T]) IsDryRun() bool { return r.DryRun != nil && *r.DryRun }

// Again decodes the object afresh, for a caller that has changed the first.
func (r *Request[T]) Again() *T {
	again, _ := Decode[T](r.body) // It has been decoded once already.
	return again.Object
}

var leadingUID = regexp.MustCompile(`"request"\s*:\s*\{\s*"uid"\s*:\s*"([\w-]{1,64})"`)

// UIDOf finds the UID of a review that cannot be decoded. Without it the API
// server would discard our answer, and the user would never see the reason.
func UIDOf(body []byte) types.UID {
	const head = 1024
	if match := leadingUID.FindSubmatch(body[:min(len(body), head)]); match != nil {
		return types.UID(match[1])
	}
	return ""
}
