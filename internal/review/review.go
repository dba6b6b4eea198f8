// Package review reads and writes AdmissionReviews. It decodes only what the
// rules read, since most of a review is managedFields and fields that we never touch.
package review

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Request is an admission request about objects of type T.
type Request[T any] struct {
	UID  types.UID `json:"uid"`
	Kind struct {
		Kind string `json:"kind"`
	} `json:"kind"`
	SubResource string                `json:"subResource"`
	Namespace   string                `json:"namespace"`
	Operation   admissionv1.Operation `json:"operation"`
	UserInfo    struct {
		Username string `json:"username"`
	} `json:"userInfo"`
	DryRun    bool `json:"dryRun"`
	Object    *T   `json:"object"`
	OldObject *T   `json:"oldObject"`

	body []byte
}

// Again decodes the object afresh. The body must not have been reused.
func (r *Request[T]) Again() *T {
	again, _ := Decode[T](r.body) // It has been decoded once already.
	return again.Object
}

// As in Kubernetes' decoder, names are case-sensitive, and invalid UTF-8 is replaced.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.WithUnmarshalers(json.UnmarshalFunc(decodeQuantity)))

// Decode reads a review, and overwrites all but the start of the body. Its
// errors give a place but never the text there, which may be a Secret's.
func Decode[T any](body []byte) (*Request[T], error) {
	body = trimmed[T](body)
	var review struct {
		Request *Request[T] `json:"request"`
	}
	if err := json.Unmarshal(body, &review, lenient); err != nil {
		return nil, describe(err)
	}
	if review.Request == nil {
		return nil, errors.New("the body is not an AdmissionReview: it has no request")
	}
	review.Request.body = body
	return review.Request, nil
}

func trimmed[T any](data []byte) []byte {
	if object, ok := any((*T)(nil)).(trimmable); ok {
		return object.unread().trim(data)
	}
	return data
}

// DecodePod reads a pod as Decode does, but leaves the data as it is.
func DecodePod(data []byte) (*Pod, error) {
	pod := &Pod{}
	if err := json.Unmarshal(trimmed[Pod](bytes.Clone(data)), pod, lenient); err != nil {
		return nil, describe(err)
	}
	return pod, nil
}

func describe(err error) error {
	var syntax *jsontext.SyntacticError
	var semantic *json.SemanticError
	switch {
	case errors.Is(err, ErrHugeQuantity):
		return ErrHugeQuantity
	case errors.As(err, &syntax):
		return fmt.Errorf("malformed JSON, or JSON nested deeper than the limit of %d levels, at %.200q", maxNesting, string(syntax.JSONPointer))
	case errors.As(err, &semantic):
		return fmt.Errorf("the value at %.200q has the wrong type or form", string(semantic.JSONPointer))
	}
	return errors.New("malformed JSON")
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
