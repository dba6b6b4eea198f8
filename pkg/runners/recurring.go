package runners

import (
	"cmp"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// generatedSuffix matches what the API server adds to a generateName. It has no vowels, so it is never a word.
const generatedSuffix = `[bcdfghj-np-tv-xz24-9]{5}`

// Recurring names a job in a way that stays the same from run to run, and from branch to branch.
type Recurring struct {
	// Job is empty if the runner names none.
	Project, Job string
	// IsVouched is set if the runner vouches for Project, so that the job's author cannot have chosen it.
	IsVouched bool
}

// Recurring returns the name of the pod's job that stays the same from run to run.
func (l *Layout) Recurring() Recurring {
	origin := OriginOf(l.pod)
	if l.runner.recurring != nil {
		origin = l.runner.recurring(l.pod, origin)
	}
	isVouched := Trusted(l.Runner, Project, l.pod) != "" ||
		origin.Project != "" && origin.Project == Trusted(l.Runner, ProjectID, l.pod)
	return Recurring{Legible(origin.Project), Legible(origin.Job), isVouched}
}

// StepName returns a name for the container that it also has in the job's next run.
func (l *Layout) StepName(c Container) string {
	if l.runner.stepName == nil {
		return c.Name
	}
	return Legible(cmp.Or(l.runner.stepName(c.Container), string(c.Role)))
}

// RunsInTurn reports whether only one of the job containers works at a time.
func (l *Layout) RunsInTurn() bool { return l.runner.runsInTurn }

// WorkStart returns when a container that has ended began its work. For a step that waited for its turn, that is later
// than the container's start.
func (l *Layout) WorkStart(ended *corev1.ContainerStateTerminated) time.Time {
	if l.runner.workStart != nil {
		if start := l.runner.workStart(ended); start.After(ended.StartedAt.Time) {
			return start
		}
	}
	return ended.StartedAt.Time
}

// Legible makes a name that a job's author chose short, and safe to print.
func Legible(name string) string {
	const longest = 200
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, strings.ToValidUTF8(name[:min(len(name), longest)], ""))
}
