// Package runsfile reads and writes runs files, which are CSV tables with one row for each container of a pod.
package runsfile

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podtailor/podtailor/internal/podlife"
	"github.com/podtailor/podtailor/internal/usage"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// line is what one row of a file says, of its container and of that container's pod.
type line struct {
	pod *usage.Pod
	row *usage.Row
}

// column is one column, with the way to read and to write its cells. A cell is trimmed before it is read, and an error
// reads on from its text, as in "is empty".
type column struct {
	name string
	// unit lists what a header may say in brackets after the name.
	unit  []string
	read  func(line, string) error
	write func(line) string
}

var required = []string{"start", "seconds", "profile", "job", "mem_request", "mem_limit", "mem_peak"}

// columns lists all the columns, in the order in which they are written. New ones go at the end.
var columns = []column{
	needed(timeIn("start", func(l line) *time.Time { return &l.row.Start })),
	needed(secondsIn("seconds", func(l line) *float64 { return &l.row.Seconds }, "0")),
	textIn("namespace", func(l line) *string { return &l.row.Namespace }),
	needed(textIn("profile", func(l line) *string { return &l.row.Profile })),
	textIn("project", func(l line) *string { return &l.row.Project }),
	textIn("job", func(l line) *string { return &l.row.Name }),
	textIn("container", func(l line) *string { return &l.row.Container }),
	{name: "role", read: readRole, write: func(l line) string { return l.row.Role }},
	bytesIn("mem_request", func(l line) *int64 { return &l.row.MemRequest }),
	bytesIn("mem_limit", func(l line) *int64 { return &l.row.MemLimit }),
	bytesIn("mem_peak", func(l line) *int64 { return &l.row.MemPeak }),
	coresIn("cpu_request", func(l line) *float64 { return &l.row.CPURequest }),
	coresIn("cpu_limit", func(l line) *float64 { return &l.row.CPULimit }),
	secondsIn("cpu_seconds", func(l line) *float64 { return &l.row.CPUSeconds }, ""),
	switchIn("oom_killed", func(l line) *bool { return &l.row.OOMKilled }),

	textIn("pod", func(l line) *string { return &l.pod.UID }),
	textIn("url", func(l line) *string { return &l.pod.URL }),
	{name: "ending", read: readEnding, write: func(l line) string { return string(l.pod.Ending) }},
	secondsIn("wait_seconds", func(l line) *float64 { return &l.pod.WaitSeconds }, ""),
	{name: "held_seconds", unit: secondUnits, read: readHeld, write: writeHeld},
	{name: "own_request", read: readOwn, write: writeOwn},
	pairsIn("node_labels", func(l line) *usage.Pairs { return &l.pod.NodeLabels }, nil),

	textIn("cause", func(l line) *string { return &l.pod.Cause }),
	textIn("pod_name", func(l line) *string { return &l.pod.Name }),
	textIn("pod_container", func(l line) *string { return &l.row.PodContainer }),
	textIn("revision", func(l line) *string { return &l.pod.Revision }),
	textIn("runner", func(l line) *string { return &l.pod.Runner }),
	textIn("node", func(l line) *string { return &l.pod.Node }),
	timeIn("pod_created", func(l line) *time.Time { return &l.pod.Created }),
	timeIn("pod_scheduled", func(l line) *time.Time { return &l.pod.Scheduled }),
	timeIn("pod_started", func(l line) *time.Time { return &l.pod.Started }),
	timeIn("pod_stopped", func(l line) *time.Time { return &l.pod.Stopped }),
	timeIn("pod_gone", func(l line) *time.Time { return &l.pod.Gone }),
	bytesIn("pod_mem_request", func(l line) *int64 { return &l.pod.MemRequest }),
	coresIn("pod_cpu_request", func(l line) *float64 { return &l.pod.CPURequest }),
	pairsIn("extended", func(l line) *usage.Pairs { return &l.row.Extended }, isCount),
	numberIn("throttled", nil, func(l line) *float64 { return &l.row.Throttled }, ""),
	switchIn("never_ran", func(l line) *bool { return &l.row.NeverRan }),
	switchIn("daemon", func(l line) *bool { return &l.row.RunsDaemon }),
	bytesIn("mem_room", func(l line) *int64 { return &l.row.Room.Memory }),
	coresIn("cpu_room", func(l line) *float64 { return &l.row.Room.CPU }),
	switchIn("partial", func(l line) *bool { return &l.pod.IsPartial }),
	textIn("waited", func(l line) *string { return &l.pod.Waited }),
	{name: "note", read: readNote, write: writeNote},
}

// columnOf makes a column of a field, and of the ways to parse and to format its type.
func columnOf[T any](name string, field func(line) *T, parse func(string) (T, error), format func(T) string) column {
	read := func(l line, text string) (err error) {
		*field(l), err = parse(text)
		return err
	}
	return column{name: name, read: read, write: func(l line) string { return format(*field(l)) }}
}

// needed makes a column refuse an empty cell.
func needed(c column) column {
	read := c.read
	c.read = func(l line, text string) error {
		if text == "" {
			return errors.New("is empty")
		}
		return read(l, text)
	}
	return c
}

func textIn(name string, field func(line) *string) column {
	parse := func(text string) (string, error) { return text, nil }
	return columnOf(name, field, parse, func(text string) string { return text })
}

func timeIn(name string, field func(line) *time.Time) column {
	c := columnOf(name, field, parseTime, formatTime)
	c.unit = []string{"utc"}
	return c
}

func bytesIn(name string, field func(line) *int64) column {
	c := columnOf(name, field, parseBytes, formatBytes)
	c.unit = []string{"b", "bytes"}
	return c
}

var secondUnits = []string{"s", "sec", "seconds"}

func secondsIn(name string, field func(line) *float64, zero string) column {
	return numberIn(name, secondUnits, field, zero)
}

func coresIn(name string, field func(line) *float64) column {
	return numberIn(name, []string{"cores"}, field, "")
}

// numberIn makes a column of numbers, in which 0 is written as zero says.
func numberIn(name string, unit []string, field func(line) *float64, zero string) column {
	c := columnOf(name, field, parseNumber, func(value float64) string { return cmp.Or(formatNumber(value), zero) })
	c.unit = unit
	return c
}

func switchIn(name string, field func(line) *bool) column {
	return columnOf(name, field, parseSwitch, strconv.FormatBool)
}

// pairsIn makes a column of pairs. isValue, which may be nil, says which values it takes.
func pairsIn(name string, field func(line) *usage.Pairs, isValue func(string) bool) column {
	parse := func(text string) (usage.Pairs, error) {
		for pair := range strings.FieldsSeq(text) {
			_, value, hasValue := strings.Cut(pair, "=")
			if !hasValue || strings.ContainsAny(value, "=,;") || isValue != nil && !isValue(value) {
				return "", errors.New("is not written like a=1 b=2, with spaces between")
			}
		}
		return usage.Pairs(text), nil
	}
	return columnOf(name, field, parse, func(pairs usage.Pairs) string { return string(pairs) })
}

func isCount(text string) bool {
	value, err := strconv.ParseFloat(text, 64)
	return err == nil && value >= 0 && value <= 1<<50
}

func readRole(l line, text string) error {
	roles := profiles.Roles()
	i := slices.Index(roles, cmp.Or(strings.ToLower(text), "job"))
	if i < 0 {
		return errors.New("is not one of " + strings.Join(roles, ", "))
	}
	l.row.Role = roles[i]
	return nil
}

func readEnding(l line, text string) error {
	l.pod.Ending = podlife.Ending(strings.ToLower(text))
	if text != "" && !slices.Contains(podlife.Endings(), l.pod.Ending) {
		var names []string
		for _, ending := range podlife.Endings() {
			names = append(names, string(ending))
		}
		return errors.New("is not one of " + strings.Join(names, ", "))
	}
	return nil
}

func readHeld(l line, text string) (err error) {
	l.pod.KnowsHeld = text != ""
	l.pod.HeldSeconds, err = parseNumber(text)
	return err
}

func writeHeld(l line) string {
	if !l.pod.KnowsHeld {
		return ""
	}
	return cmp.Or(formatNumber(l.pod.HeldSeconds), "0")
}

func readOwn(l line, text string) error {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		switch word {
		case "memory":
			l.row.OwnsMemory = true
		case "cpu":
			l.row.OwnsCPU = true
		default:
			return errors.New("is not memory, cpu, or both with a space between")
		}
	}
	return nil
}

func writeOwn(l line) string {
	switch {
	case l.row.OwnsMemory && l.row.OwnsCPU:
		return "memory cpu"
	case l.row.OwnsMemory:
		return "memory"
	case l.row.OwnsCPU:
		return "cpu"
	}
	return ""
}

func readNote(l line, text string) error {
	l.pod.Note = usage.Pairs(text)
	return nil
}

// writeNote gives the note in a pod's first row only, since it is long.
func writeNote(l line) string {
	if l.row != &l.pod.Rows[0] {
		return ""
	}
	return string(l.pod.Note)
}
