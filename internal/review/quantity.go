package review

import (
	"bytes"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// ErrHugeQuantity is the fault of a quantity too long or too large to compare.
var ErrHugeQuantity = errors.New("a quantity is longer than 64 characters, or has an exponent of more than two digits")

// quantity refuses the likes of 1e999999999, on which arithmetic takes minutes.
type quantity resource.Quantity

func (q *quantity) UnmarshalJSON(data []byte) error {
	const longest, longestExponent = 64 + len(`""`), 2
	at := bytes.IndexAny(data, "eE")
	if len(data) > longest || at >= 0 && len(bytes.Trim(data[at+1:], `+-" `)) > longestExponent {
		return ErrHugeQuantity
	}
	return (*resource.Quantity)(q).UnmarshalJSON(data)
}

// quantities holds pointers, because a map makes room for eight values at once.
type quantities map[corev1.ResourceName]*quantity

func (q quantities) typed() corev1.ResourceList {
	if len(q) == 0 {
		return nil
	}
	list := make(corev1.ResourceList, len(q))
	for name, value := range q {
		list[name] = resource.Quantity(ptr.Deref(value, quantity{}))
	}
	return list
}
