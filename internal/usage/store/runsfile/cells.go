package runsfile

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// timeLayouts are the ways of writing a time that can have only one meaning. Parse accepts a fraction after the
// seconds.
var timeLayouts = func() (layouts []string) {
	dates := []string{
		"2006-1-2T",
		"2006-1-2 ",
		"2006/1/2 ",
		"2 Jan 2006 ",
		"2-Jan-2006 ",
		"2 January 2006 ",
		"Jan 2, 2006 ",
		"January 2, 2006 ",
	}
	for _, date := range dates {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " -0700 UTC"} {
				layouts = append(layouts, date+clock+zone)
			}
		}
		layouts = append(layouts, date[:len(date)-1])
	}
	return layouts
}()

// parseTime takes a time with no zone for UTC. An empty cell is the zero time.
func parseTime(text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	for i := 0; err != nil && text != "" && i < len(timeLayouts); i++ {
		at, err = time.Parse(timeLayouts[i], text)
	}
	if err != nil && text != "" {
		return at, errors.New("is not a time like 2026-03-01T09:00:00Z; in a spreadsheet, keep the column as text")
	}
	return at.UTC(), nil
}

func formatTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

var (
	// wholeBytes matches a whole number with empty decimals, or one with at least two marks between its thousands.
	wholeBytes = regexp.MustCompile(`^(?:(\d{1,16})[.,]0{1,2}|(\d{1,3}(?:[,. '\x{a0}\x{202f}]\d{3}){2,5}))$`)
	// scientific matches the notation in which a spreadsheet saves a large number.
	scientific = regexp.MustCompile(`^(\d)[.,]?(\d*)[eE]\+?(\d{1,3})$`)
	notADigit  = regexp.MustCompile(`\D`)
)

// parseBytes parses a number of bytes. An empty cell is 0.
func parseBytes(text string) (int64, error) {
	const pebibyte = 1 << 50
	if text == "" {
		return 0, nil
	}
	count, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		text, err = digitsOf(text)
		if err != nil {
			return 0, err
		}
		count, _ = strconv.ParseUint(text, 10, 64) // Too many digits give the largest value.
	}
	if count > pebibyte {
		return 0, errors.New("is more than 1Pi")
	}
	return int64(count), nil
}

// digitsOf returns the plain digits of a whole number that a spreadsheet has formatted.
func digitsOf(text string) (string, error) {
	if parts := wholeBytes.FindStringSubmatch(text); parts != nil {
		return notADigit.ReplaceAllString(parts[1]+parts[2], ""), nil
	}
	parts := scientific.FindStringSubmatch(text)
	if parts == nil {
		return "", errors.New("is not a whole number of bytes; write it with no unit or separator")
	}
	exponent, _ := strconv.Atoi(parts[3]) // It has at most three digits.
	if len(parts[2]) < exponent {
		return "", errors.New(
			"has lost its last digits; in a spreadsheet, format the column as a number with no decimals",
		)
	}
	return parts[1] + parts[2][:exponent], nil
}

func formatBytes(count int64) string {
	if count == 0 {
		return ""
	}
	return strconv.FormatInt(count, 10)
}

// parseNumber parses seconds or cores, with a decimal point or comma. An empty cell is 0.
func parseNumber(text string) (float64, error) {
	if text == "" {
		return 0, nil
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || !(value >= 0 && value <= 1e9) { // That refuses NaN too.
		return 0, errors.New(
			"is not a number from 0 to a billion; write it with no unit, and no mark between thousands",
		)
	}
	return value, nil
}

// formatNumber returns "" for 0.
func formatNumber(value float64) string {
	if value == 0 {
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0", "":
		return false, nil
	}
	return false, errors.New("is not true or false")
}

// formula matches where a spreadsheet would evaluate text: at a cell's start, and after anything at which it may split
// the cell. It matches even if apostrophes guard the place already.
var formula = regexp.MustCompile(`(^|[;\t\r\n])('*[\s"]*[=+@-])`)

// guarded matches a place that toCell has guarded.
var guarded = regexp.MustCompile(`(^|[;\t\r\n])'('*[\s"]*[=+@-])`)

// toCell puts an apostrophe before text that looks like a formula, so that a spreadsheet does not evaluate it.
func toCell(text string) string {
	mayBeFormula := strings.ContainsAny(text, ";\t\r\n") || strings.IndexAny(text, `=+@-'" `) == 0
	if !mayBeFormula {
		return text
	}
	return formula.ReplaceAllString(text, "$1'$2")
}

// fromCell undoes toCell.
func fromCell(cell string) string {
	if !strings.Contains(cell, "'") {
		return cell
	}
	return guarded.ReplaceAllString(cell, "$1$2")
}
