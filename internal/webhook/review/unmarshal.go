package review

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"k8s.io/apimachinery/pkg/api/resource"
)

// As in Kubernetes' decoder, names are case-sensitive, and invalid UTF-8 is replaced.
var forObjects = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFunc(decodeQuantity)),
)

// Unmarshal decodes a Kubernetes object. Its errors give a place but never the text there, which may be a Secret's.
func Unmarshal[T any](data []byte) (*T, error) {
	object := new(T)
	if err := json.Unmarshal(data, object, forObjects); err != nil {
		return nil, describe(err)
	}
	return object, nil
}

// ErrHugeQuantity is the fault of a quantity too long or too large to compare.
var ErrHugeQuantity = errors.New("a quantity is longer than 64 characters, or has an exponent of more than two digits")

// decodeQuantity decodes a quantity, but refuses the likes of 1e999999999, on which arithmetic takes minutes.
func decodeQuantity(data []byte, into *resource.Quantity) error {
	const longest, longestExponent = 64 + len(`""`), 2
	at := bytes.IndexAny(data, "eE")
	hasLongExponent := at >= 0 && len(bytes.Trim(data[at+1:], `+-" `)) > longestExponent
	if len(data) > longest || hasLongExponent {
		return ErrHugeQuantity
	}
	return into.UnmarshalJSON(data)
}

func describe(err error) error {
	// maxNesting is the JSON library's own limit.
	const maxNesting = 10000
	var syntax *jsontext.SyntacticError
	var semantic *json.SemanticError
	switch {
	case errors.Is(err, ErrHugeQuantity):
		return ErrHugeQuantity
	case errors.As(err, &syntax):
		return fmt.Errorf("malformed JSON, or JSON nested deeper than the limit of %d levels, at %.200q",
			maxNesting, string(syntax.JSONPointer))
	case errors.As(err, &semantic):
		return fmt.Errorf("the value at %.200q %s", string(semantic.JSONPointer), mismatch(semantic))
	}
	return errors.New("malformed JSON")
}

// mismatch says how a value differs from what its field needs. It covers the mistakes that people make in YAML, where
// an unquoted yes is a boolean.
func mismatch(err *json.SemanticError) string {
	got := map[jsontext.Kind]string{'t': "a boolean", 'f': "a boolean", '0': "a number"}[err.JSONKind]
	switch {
	case err.GoType == reflect.TypeFor[resource.Quantity]() || err.GoType == reflect.TypeFor[*resource.Quantity]():
		return "is not a quantity, such as 500m or 2Gi"
	case err.GoType != nil && err.GoType.Kind() == reflect.String && got != "":
		return "is " + got + " where text is needed; put the value in quotes"
	}
	return "has the wrong type or form"
}
