package history

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// clockSlack is how far the API server's clock may be from ours.
const clockSlack = 15 * time.Second

// catchUp prepares for the workers. It finds where each profile's records end, and adds to the backlog what the store
// cannot show: the profiles that were deleted while no replica ran, and the changes that dead replicas lost.
func (r *Recorder) catchUp(ctx context.Context) error {
	abandoned, err := r.awaitOlderReplicas(ctx)
	if err != nil {
		return err
	}
	spans, err := r.survey(ctx, "", r.started.Add(-clockSlack))
	if err != nil {
		return err
	}
	for slug, s := range spans {
		r.cursors[slug] = s.cursor()
	}
	heads, err := r.tidy(ctx, spans, r.foundAtStart)
	if err != nil {
		return err
	}
	// Reading after the records means that a profile missing here is gone, not new.
	current, err := r.profiles.Fresh(ctx, nil)
	if err != nil {
		return err
	}
	for _, head := range heads {
		// These profiles have records, but were missing when we started, so their deletion needs one too. The exception
		// is a profile that was created, and recorded, only after we started.
		wasDeleted := current.Profiles.Lookup(head.profile) == nil || head.time.Before(r.started)
		if wasDeleted && !head.deleted {
			r.backlog.amendStart(head.profile, r.started, func(*pending) {})
			r.queue.Add(head.profile)
		}
	}
	for _, lost := range abandoned {
		for name, version := range lost.Newest {
			r.backlog.amendStart(name, r.started, func(start *pending) { start.lostUpTo = version })
			r.queue.Add(name)
		}
	}
	r.inherited = slices.Collect(maps.Keys(abandoned))
	return nil
}

// awaitOlderReplicas waits for the replicas that are still recording changes from before our start, since our record
// of the present state would overtake theirs. It returns the backlogs of the replicas that died.
func (r *Recorder) awaitOlderReplicas(ctx context.Context) (records.Backlogs, error) {
	const patience = 5 * time.Minute
	since := time.Now()
	for {
		backlogs, err := r.archive.readBacklogs(ctx)
		if err != nil {
			return nil, err
		}
		delete(backlogs, r.id)
		busy := false
		for _, other := range backlogs {
			busy = busy || r.mustAwait(other, since)
		}
		if !busy || time.Since(r.started) > patience {
			maps.DeleteFunc(backlogs, func(_ string, b records.Backlog) bool { return !b.IsAbandoned() })
			return backlogs, nil
		}
		if !kube.Sleep(ctx, reportEvery) {
			return nil, ctx.Err()
		}
	}
}

// mustAwait reports whether another replica is still recording a change that we saw at start-up. It may have heard of
// that change after we started, so whatever it had before we began to wait counts. Only the younger of two replicas
// waits, so that they cannot wait for each other.
func (r *Recorder) mustAwait(other records.Backlog, since time.Time) bool {
	return !other.IsAbandoned() && other.Changes > 0 && other.Started.Before(r.started) && other.Oldest.Before(since)
}

// head is what catching up needs of a profile's newest record.
type head struct {
	profile string
	deleted bool
	time    time.Time
}

// tidy deletes the records that are past retention. It returns the newest record of each profile that still has
// records, but whose slug is not in present.
func (r *Recorder) tidy(ctx context.Context, spans map[string]span, present map[string]bool) (heads []head, err error) {
	for slug, s := range spans {
		nameOf := func(number int64) string { return records.NameBySlug(slug, number) }
		expired := s[:max(0, len(s)-KeepRecords)]
		if !present[slug] {
			last, err := r.soundBefore(ctx, nameOf, s.cursor().highest+1)
			switch {
			case err != nil:
				return nil, err
			case last == nil: // With no sound record, nothing says when the profile was deleted.
			case last.Action == records.Delete && time.Since(last.Time) > KeepDeleted:
				expired = s
				r.forget(slug)
			default:
				heads = append(heads, head{last.Profile, last.Action == records.Delete, last.Time})
			}
		}
		for _, record := range expired {
			r.expire(ctx, nameOf(record.number))
		}
	}
	return heads, nil
}

// tidyDaily applies retention once a day, until ctx ends.
func (r *Recorder) tidyDaily(ctx context.Context) {
	for kube.Sleep(ctx, 24*time.Hour) {
		persist(ctx, "expiring history", r.tidyAll)
	}
}

func (r *Recorder) tidyAll(ctx context.Context) error {
	present := map[string]bool{}
	for _, entry := range r.profiles.Snapshot().Profiles.Entries() {
		present[profiles.Slug(entry.Name)] = true
	}
	spans, err := r.survey(ctx, "", time.Time{})
	if err != nil {
		return err
	}
	_, err = r.tidy(ctx, spans, present)
	return err
}
