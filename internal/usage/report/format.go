package report

import (
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/internal/usage/advice"
)

// Amount formats hours for people to read: as a whole number from 100 up, and with three significant digits below.
func Amount(hours float64) string {
	if math.Abs(hours) >= 100 {
		return message.NewPrinter(language.English).Sprintf("%.0f", hours)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(hours, 'g', 3, 64), 64) // It was just formatted.
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Money formats a cost with two decimals, or with more if it would otherwise look like nothing.
func Money(cost float64) string {
	if cost > 0 && cost < 0.1 {
		return Amount(cost)
	}
	return message.NewPrinter(language.English).Sprintf("%.2f", cost)
}

// Percent returns, for example, "3.3%".
func Percent(part, whole int) string {
	return strings.TrimSuffix(strconv.FormatFloat(100*float64(part)/float64(max(whole, 1)), 'f', 1, 64), ".0") + "%"
}

// Size formats a request or a limit as people write it, such as 1536Mi or 2G.
func Size(bytes int64) string {
	const mebibyte, megabyte = 1 << 20, 1_000_000
	if bytes%mebibyte != 0 && bytes%megabyte == 0 {
		return resource.NewQuantity(bytes, resource.DecimalSI).String()
	}
	return usage.Bytes(bytes).String()
}

// RoughSize formats a size that was measured, such as 1.4Gi.
func RoughSize(bytes int64) string { return advice.Bytes(float64(bytes)) }

// Duration formats whole seconds, such as 4m12s or 2h.
func Duration(seconds float64) string {
	text := (time.Duration(seconds) * time.Second).String()
	text = strings.Replace(text, "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

// Count returns, for example, "1 pod" or "3 pods".
func Count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(number) + " " + noun + "s"
}
