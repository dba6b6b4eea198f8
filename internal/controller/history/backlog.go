package history

import (
	"log/slog"
	"sync"
	"time"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

const (
	// Past maxBacklogSize, a profile's waiting changes merge into its newest. That one is in memory anyway.
	maxBacklogSize = 48 << 20
	// Past maxBacklogProfiles, a change to yet another profile is left for the next start-up to find.
	maxBacklogProfiles = 100_000
)

// pending is a change that is waiting to be recorded.
type pending struct {
	cluster.Change
	at        time.Time
	witnesses map[string]string
	// gap is set if changes before this one were lost.
	gap bool
	// lostUpTo is the version of the newest write that a replica which died had yet to record.
	lostUpTo string
}

// profile is nil if the change deleted the profile, or left it invalid.
func (p pending) profile() *profiles.Profile {
	if p.Entry == nil {
		return nil
	}
	return p.Entry.Profile
}

// weight leaves out what was there at start-up, which the store holds too.
func (p pending) weight() int {
	if p.Initial {
		return 0
	}
	return p.Size
}

// backlog holds each profile's waiting changes, oldest first. The first may be in a worker's hands, and stays until it is done.
type backlog struct {
	mu          sync.Mutex
	waiting     map[string][]pending
	count, size int
}

func (b *backlog) add(change pending) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.waiting[change.Name]
	switch last := len(queue) - 1; {
	case last < 0 && len(b.waiting) >= maxBacklogProfiles:
		slog.Error(
			"history's backlog is full, so a change is not recorded until the next start",
			"profile",
			change.Name,
		)
		return
	case last > 0 && b.size+change.weight() > maxBacklogSize:
		b.count, b.size, change.gap = b.count-1, b.size-queue[last].weight(), true
		queue = queue[:last]
	}
	b.waiting[change.Name] = append(queue, change)
	b.count, b.size = b.count+1, b.size+change.weight()
}

// amendStart changes what start-up found of a profile, adding that it was absent if it found nothing. No worker may be running.
func (b *backlog) amendStart(name string, at time.Time, amend func(*pending)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if queue := b.waiting[name]; len(queue) == 0 || !queue[0].Initial {
		b.waiting[name] = append([]pending{{Change: cluster.Change{Name: name, Initial: true}, at: at}}, queue...)
		b.count++
	}
	amend(&b.waiting[name][0])
}

// next returns a profile's oldest change, and how many it has waiting.
func (b *backlog) next(name string) (change pending, waiting int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if queue := b.waiting[name]; len(queue) > 0 {
		return queue[0], len(queue)
	}
	return pending{}, 0
}

// done drops a profile's oldest change.
func (b *backlog) done(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.waiting[name]
	b.count, b.size, queue[0] = b.count-1, b.size-queue[0].weight(), pending{}
	b.waiting[name] = queue[1:]
	if len(queue) == 1 {
		delete(b.waiting, name)
	}
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.count
}

// report names only the changes since start-up. Those from before it can be found again.
func (b *backlog) report() records.Backlog {
	b.mu.Lock()
	defer b.mu.Unlock()
	report := records.Backlog{Seen: time.Now(), Newest: map[string]string{}}
	for name, queue := range b.waiting {
		for _, change := range queue {
			if change.Initial {
				if time.Since(change.at) > records.TooLong {
					report.Found++
				}
				continue
			}
			report.Changes++
			if report.Oldest.IsZero() || change.at.Before(report.Oldest) {
				report.Oldest = change.at
			}
			if report.Newest[name] != "" || len(report.Newest) < records.MostNamed {
				report.Newest[name] = change.Cause.ResourceVersion
			}
		}
	}
	return report
}
