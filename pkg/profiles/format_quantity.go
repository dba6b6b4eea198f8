package profiles

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Quantity is a Kubernetes quantity that may be left unset.
type Quantity struct{ *given }

// given is a quantity's value, and the text that the user typed for it. Quantity holds it by pointer to save memory,
// because most of a profile's quantities are unset.
type given struct {
	value resource.Quantity
	typed string
}

// IsSet reports whether the profile gives this quantity.
func (q Quantity) IsSet() bool { return q.given != nil }

// Value returns the amount, or zero if it is unset. It is a copy, since resource.Quantity's methods write to their
// receiver.
func (q Quantity) Value() resource.Quantity {
	if !q.IsSet() {
		return resource.Quantity{}
	}
	return q.value.DeepCopy()
}

// String returns the canonical form, or "" if the quantity is unset.
func (q Quantity) String() string {
	if !q.IsSet() {
		return ""
	}
	value := q.Value()
	return value.String()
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
	// The comparison above turned the value into a big decimal. Parsing it again makes it an int64, which admission can
	// copy without allocating.
	value, err = resource.ParseQuantity(value.String())
	_ = value.String() // Caches the canonical form.
	*q = Quantity{&given{value, typed}}
	return err
}

// notAQuantity returns the error for text that does not parse, with the right spelling if that can be guessed.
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
	value := q.Value()
	return other.IsSet() && value.Cmp(other.Value()) > 0
}

// isWhole reports whether the quantity is a whole number of the scale's unit.
func (q Quantity) isWhole(scale resource.Scale) bool {
	value := q.Value()
	return value.RoundUp(scale)
}
