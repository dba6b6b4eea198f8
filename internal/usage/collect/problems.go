package collect

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
)

// problems holds what is failing just now, for the log, a metric and doctor.
type problems struct {
	mu        sync.Mutex
	bySubject map[string]error
}

func newProblems() *problems {
	return &problems{bySubject: map[string]error{}}
}

// set records how the latest use of a subject went; nil means that it works. Only the start of a failure is logged.
func (p *problems) set(subject string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		delete(p.bySubject, subject)
		return
	}
	if _, wasFailing := p.bySubject[subject]; !wasFailing {
		slog.Error("cannot use "+subject, "error", err)
	}
	p.bySubject[subject] = err
}

// of returns what is wrong with the subject, or nil.
func (p *problems) of(subject string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bySubject[subject]
}

func (p *problems) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.bySubject)
}

// summary describes one problem and counts the others. It is empty if there are none.
func (p *problems) summary() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.bySubject) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(p.bySubject)))
	if p.bySubject[theDatabase] != nil {
		first = theDatabase // It matters most.
	}
	summary := fmt.Sprintf("cannot use %s: %.1000s", first, p.bySubject[first].Error())
	if others := len(p.bySubject) - 1; others > 0 {
		summary += fmt.Sprintf(" (and %d more)", others)
	}
	return summary
}
