package store

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// setColumn parses a cell into its field of the row. An error reads on from the cell's text, as in "is empty".
func setColumn(row *usage.Row, column, cell string) (err error) {
	text := strings.TrimSpace(cell)
	switch column {
	case "start":
		row.Start, err = time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
		if err != nil {
			return errors.New("is not a time like 2026-03-01T09:00:00Z; in a spreadsheet, keep the column as text")
		}
	case "seconds":
		row.Seconds, err = number(text)
		if text == "" {
			return errors.New("is empty")
		}
	case "namespace":
		row.Namespace = text
	case "profile":
		row.Profile = text
		if text == "" {
			return errors.New("is empty")
		}
	case "project":
		row.Project = text
	case "job":
		row.Name = text
	case "container":
		row.Container = text
	case "role":
		row.Role = cmp.Or(strings.ToLower(text), "job")
		if !slices.Contains(profiles.Roles(), row.Role) {
			return errors.New("is not one of " + strings.Join(profiles.Roles(), ", "))
		}
	case "mem_request":
		row.MemRequest, err = byteCount(text)
	case "mem_limit":
		row.MemLimit, err = byteCount(text)
	case "mem_peak":
		row.MemPeak, err = byteCount(text)
	case "cpu_request":
		row.CPURequest, err = number(text)
	case "cpu_limit":
		row.CPULimit, err = number(text)
	case "cpu_seconds":
		row.CPUSeconds, err = number(text)
	case "oom_killed":
		row.OOMKilled, err = strconv.ParseBool(cmp.Or(text, "false"))
		if err != nil {
			return errors.New("is not true or false")
		}
	}
	return err
}

var (
	wholeBytes = regexp.MustCompile(`^(\d{1,16})(\.0{1,2})?$`)
	// rounded matches the scientific notation in which a spreadsheet saves a large number.
	rounded = regexp.MustCompile(`^\d[\d.,]*[eE]\+?\d+$`)
)

// byteCount parses a number of bytes. An empty cell is 0.
func byteCount(text string) (int64, error) {
	const pebibyte = 1 << 50
	if rounded.MatchString(text) {
		return 0, errors.New(
			"has lost its last digits; in a spreadsheet, format the column as a number with no decimals",
		)
	}
	parts := wholeBytes.FindStringSubmatch(cmp.Or(text, "0"))
	if parts == nil {
		return 0, errors.New("is not a whole number of bytes; write it with no unit or separator")
	}
	count, _ := strconv.ParseInt(parts[1], 10, 64) // It has at most sixteen digits.
	if count > pebibyte {
		return 0, errors.New("is more than 1Pi")
	}
	return count, nil
}

// number parses seconds or cores. An empty cell is 0.
func number(text string) (float64, error) {
	value, err := strconv.ParseFloat(cmp.Or(text, "0"), 64)
	if err != nil || !(value >= 0 && value <= 1e9) { // That refuses NaN too.
		return 0, errors.New("is not a number from 0 to a billion; write it with a decimal point, and no unit")
	}
	return value, nil
}

// formula matches text that a spreadsheet would evaluate, even if apostrophes already guard it.
var formula = regexp.MustCompile(`^'*\s*[=+@\t\r-]`)

// toCell puts an apostrophe before text that looks like a formula, so that a spreadsheet does not evaluate it.
func toCell(text string) string {
	if formula.MatchString(text) {
		return "'" + text
	}
	return text
}

// fromCell undoes toCell.
func fromCell(cell string) string {
	if formula.MatchString(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}
