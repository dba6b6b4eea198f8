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

// set takes nil once the subject works again. Only a change is logged.
func (p *problems) set(subject string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch _, wasFailing := p.bySubject[subject]; {
	case err == nil:
		delete(p.bySubject, subject)
		return
	case !wasFailing:
		slog.Error("cannot use "+subject, "error", err)
	}
	p.bySubject[subject] = err
}

func (p *problems) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.bySubject)
}

func (p *problems) summary() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.bySubject) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(p.bySubject)))
	summary := fmt.Sprintf("cannot use %s: %.1000s", first, p.bySubject[first].Error())
	if others := len(p.bySubject) - 1; others > 0 {
		summary += fmt.Sprintf(" (and %d more)", others)
	}
	return summary
}
