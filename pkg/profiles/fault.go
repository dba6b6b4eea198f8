package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a file. Line and Column count from 1, and are 0 if unknown.
type Position struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// String returns file:line:column.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Fault is a mistake in a profile or in the file that holds it.
type Fault struct {
	Position
	Profile string `json:"profile,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// Warning marks a fault that leaves the profile usable.
	Warning bool `json:"warning,omitempty"`

	// isAboutOrder marks a warning that does not hold where podtailor is called before other webhooks.
	isAboutOrder bool
	// weakensGuard marks a warning that a guard is weaker than a parent made it.
	weakensGuard bool
}

// Text returns the fault without its position.
func (f Fault) Text() string {
	text := f.Message
	if f.Field != "" {
		text = f.Field + ": " + text
	}
	if f.Profile != "" {
		text = fmt.Sprintf("profile %q: %s", f.Profile, text)
	}
	return text
}

// String returns the fault on one line.
func (f Fault) String() string {
	if f.File == "" {
		return f.Text()
	}
	return f.Position.String() + ": " + f.Text()
}

// Faults is a list of faults.
type Faults []Fault

// Errors returns the faults that make a profile unusable.
func (fs Faults) Errors() Faults {
	return slices.DeleteFunc(slices.Clone(fs), func(f Fault) bool { return f.Warning })
}

// Warnings returns the faults that leave a profile usable.
func (fs Faults) Warnings() Faults {
	return slices.DeleteFunc(slices.Clone(fs), func(f Fault) bool { return !f.Warning })
}

// ForPullRequest returns the faults as a check of a pull request counts them: a guard that is weakened by accident is
// an error there. For a stored profile it is only a warning, so that the profile's pods go on running.
func (fs Faults) ForPullRequest() Faults {
	fs = slices.Clone(fs)
	for i := range fs {
		fs[i].Warning = fs[i].Warning && !fs[i].weakensGuard
	}
	return fs
}

// String returns the faults, one to a line.
func (fs Faults) String() string {
	lines := make([]string, len(fs))
	for i, fault := range fs {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

// Sort puts the faults in the order of the text.
func (fs Faults) Sort() {
	slices.SortStableFunc(fs, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// Problem is an error that keeps its cause and its remedy apart, for callers that show them apart.
type Problem struct{ Cause, Remedy string }

// Error returns "cause; remedy".
func (p Problem) Error() string {
	if p.Remedy == "" {
		return p.Cause
	}
	return p.Cause + "; " + p.Remedy
}

// Within returns the error as a Problem whose cause begins with the place, such as "annotation a: ".
func Within(place string, err error) Problem {
	problem := Problem{Cause: err.Error()}
	errors.As(err, &problem)
	return Problem{place + problem.Cause, problem.Remedy}
}
