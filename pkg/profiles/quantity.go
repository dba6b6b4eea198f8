package profiles

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Quantity is a Kubernetes quantity that may be left unset.
type Quantity struct {
	value resource.Quantity
	typed string
}

// IsSet reports whether the profile gives this quantity.
func (q Quantity) IsSet() bool { return q.typed != "" }

// Value returns a copy, since resource.Quantity's methods write to their receiver.
func (q Quantity) Value() resource.Quantity { return q.value.DeepCopy() }

// String returns the canonical form, or "" if the quantity is unset.
func (q Quantity) String() string {
	if !q.IsSet() {
		return ""
	}
	return q.value.String()
}

// MarshalText implements encoding.TextMarshaler.
func (q Quantity) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

var (
	// The bounds on digits keep arithmetic quick: comparing 1e999999999 would take minutes.
	quantityShape = regexp.MustCompile(`^[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([a-zA-Z]{0,2}|[eE][+-]?\d{1,2})$`)
	looseBytes    = regexp.MustCompile(`(?i)^(\d{1,6}(?:\.\d{1,3})?) ?([kmgt])(i?b?)$`)
	decimalComma  = regexp.MustCompile(`^\d{1,6},\d{1,2}[a-zA-Z]{0,2}$`)
	largest       = resource.MustParse("1Pi")
)

// UnmarshalText implements encoding.TextUnmarshaler. Its errors do not repeat the text.
func (q *Quantity) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	if typed == "" {
		*q = Quantity{}
		return nil
	}
	if !quantityShape.MatchString(typed) {
		return notAQuantity(typed)
	}
	value, err := resource.ParseQuantity(typed)
	switch {
	case err != nil:
		return notAQuantity(typed)
	case value.Sign() <= 0:
		return errors.New("must be above zero; leave the field out to set nothing")
	case value.Cmp(largest) > 0:
		return errors.New("must be at most 1Pi")
	}
	// 1.1Gi is not a whole number of bytes, which the API server would warn of on every pod.
	if value.Format == resource.BinarySI {
		value.RoundUp(0)
	}
	_ = value.String() // Caches the canonical form.
	*q = Quantity{value, typed}
	return nil
}

func notAQuantity(typed string) error {
	if parts := looseBytes.FindStringSubmatch(typed); parts != nil {
		if parts[2]+parts[3] == "m" {
			return fmt.Errorf("is not a quantity; write %sm", parts[1])
		}
		return fmt.Errorf("is not a quantity; write %s%si", parts[1], strings.ToUpper(parts[2]))
	}
	if decimalComma.MatchString(typed) {
		return fmt.Errorf("has a decimal comma; write %s", strings.Replace(typed, ",", ".", 1))
	}
	return errors.New("is not a quantity; write CPU like 500m or 2, and sizes like 512Mi or 8Gi")
}

func (q Quantity) exceeds(other Quantity) bool {
	return q.IsSet() && other.IsSet() && q.value.Cmp(other.value) > 0
}

// isWhole reports whether the quantity is a whole number of the scale's unit.
func (q Quantity) isWhole(scale resource.Scale) bool {
	value := q.Value()
	return value.RoundUp(scale)
}
