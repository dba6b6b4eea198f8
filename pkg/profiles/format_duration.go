package profiles

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a positive length of time such as 90m, 24h, 7d or 1d12h. Zero means unset.
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(\d.*)?$`)

// ParseDuration reads Go's duration syntax, with d for days as well. Its error is a Problem.
func ParseDuration(text string) (Duration, error) {
	var days time.Duration
	text = strings.TrimSpace(text)
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.Atoi(parts[1]) // The pattern admits only digits.
		days = time.Duration(count) * day
		text = "0s" + parts[2]
	}
	rest, err := time.ParseDuration(text)
	if err != nil {
		return 0, Problem{"is not a duration", "write it with a unit, like 90m, 24h or 7d"}
	}
	if days+rest <= 0 {
		return 0, Problem{"must be above zero", "write one like 90m, 24h or 7d"}
	}
	return Duration(days + rest), nil
}

// String returns a short form that ParseDuration reads.
func (d Duration) String() string {
	length := time.Duration(d)
	if length > day && length%day == 0 && length < 10000*day {
		return strconv.Itoa(int(length/day)) + "d"
	}
	text := strings.Replace(length.String(), "m0s", "m", 1)
	if hours, whole := strings.CutSuffix(text, "h0m"); whole {
		return hours + "h"
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if len(text) > 0 {
		*d, err = ParseDuration(string(text))
	}
	return err
}
