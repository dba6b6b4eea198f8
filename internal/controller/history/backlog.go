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
	// Past maxBacklogSize bytes, a new change replaces its profile's last waiting one. The newest state is in memory
	// anyway.
	maxBacklogSize = 48 << 20
	// Past maxBacklogProfiles, a change to yet another profile is left for the next start-up to find.
	maxBacklogProfiles = 100_000
)

// pending is a change that is waiting to be recorded.
type pending struct {
	cluster.Change
	// at is when this replica saw the change.
	at time.Time
	// witnesses holds an annotation for each user whom this replica saw make the write.
	witnesses map[string]string
	// gap is set if changes before this one were lost.
	gap bool
	// lostUpTo is the version of the newest write that a replica which died had yet to record.
	lostUpTo string
}

// profile returns the profile after the change. It is nil if the change deleted the profile, or left it invalid.
func (p pending) profile() *profiles.Profile {
	if p.Entry == nil {
		return nil
	}
	return p.Entry.Profile
}

// weight is how many bytes the change counts towards maxBacklogSize. What start-up found counts for nothing, since
// the store holds it too.
func (p pending) weight() int {
	if p.Initial {
		return 0
	}
	return p.Size
}

// backlog holds each profile's waiting changes, oldest first. The first may be in a worker's hands, and stays
// until it is done.
type backlog struct {
	mu          sync.Mutex
	waiting     map[string][]pending
	count, size int
}

// add appends a change to its profile's queue, within the limits on memory.
func (b *backlog) add(change pending) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := b.waiting[change.Name]
	switch last := len(queue) - 1; {
	case last < 0 && len(b.waiting) >= maxBacklogProfiles:
		slog.Error("history's backlog is full, so a change is not recorded until the next start",
			"profile", change.Name)
		return
	case last > 0 && b.size+change.weight() > maxBacklogSize:
		b.count--
		b.size -= queue[last].weight()
		change.gap = true
		queue = queue[:last]
	}
	b.waiting[change.Name] = append(queue, change)
	b.count++
	b.size += change.weight()
}

// amendStart edits the change that says what start-up found of a profile. If there is none, it first adds one which
// says that the profile was absent. No worker may be running.
func (b *backlog) amendStart(name string, at time.Time, amend func(*pending)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if queue := b.waiting[name]; len(queue) == 0 || !queue[0].Initial {
		absent := pending{Change: cluster.Change{Name: name, Initial: true}, at: at}
		b.waiting[name] = append([]pending{absent}, queue...)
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
	b.count--
	b.size -= queue[0].weight()
	queue[0] = pending{} // The array lives on, and must not keep the profile in memory.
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

// report summarises the backlog for other replicas and for the CLI. It names only the changes since start-up, since
// the next start-up can find the others again.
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
