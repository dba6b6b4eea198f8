package review

import (
	"bytes"
	"errors"

	"k8s.io/apimachinery/pkg/api/resource"
)

// ErrHugeQuantity is the fault of a quantity too long or too large to compare.
var ErrHugeQuantity = errors.New("a quantity is longer than 64 characters, or has an exponent of more than two digits")

// decodeQuantity refuses the likes of 1e999999999, on which arithmetic takes minutes.
func decodeQuantity(data []byte, into *resource.Quantity) error {
	const longest, longestExponent = 64 + len(`""`), 2
	at := bytes.IndexAny(data, "eE")
	if len(data) > longest || at >= 0 && len(bytes.Trim(data[at+1:], `+-" `)) > longestExponent {
		return ErrHugeQuantity
	}
	return into.UnmarshalJSON(data)
}
