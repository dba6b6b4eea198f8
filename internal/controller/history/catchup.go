package history

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// head is what catching up needs of a profile's newest record.
type head struct {
	number   int64
	deleted  bool
	time     time.Time
	revision string
	// names lists all of the profile's records.
	names []string
}

// newest returns each profile's head, and expires the records of those deleted long ago.
func (r *Recorder) newest(ctx context.Context) (map[string]head, error) {
	heads := map[string]head{}
	err := records.Each(ctx, r.client, r.namespace, "", func(object *appsv1.ControllerRevision) {
		record, err := records.Decode(object)
		if err != nil {
			return
		}
		h := heads[record.Profile]
		if h.names = append(h.names, object.Name); record.Number > h.number {
			h = head{record.Number, record.Action == records.Delete, record.Time, "", h.names}
			// Only a full comparison tells whether a secret changed.
			if record.State != nil && len(record.State.Secrets) == 0 {
				h.revision = record.State.Revision()
			}
		}
		heads[record.Profile] = h
	})
	if err != nil {
		return nil, err
	}
	for profile, h := range heads {
		if h.deleted && time.Since(h.time) > KeepDeleted {
			for _, name := range h.names {
				r.expire(ctx, name)
			}
			delete(heads, profile)
		}
	}
	return heads, nil
}

// catchUp narrows what was found at start-up to what history lacks, and adds the profiles that went meanwhile.
func (r *Recorder) catchUp(ctx context.Context) error {
	heads, err := r.newest(ctx)
	if err != nil {
		return err
	}
	// Reading after the records means that a profile missing here is gone, not new.
	now, err := r.profiles.Fresh(ctx, nil)
	if err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for name, h := range heads {
		_, wasThere := r.found[name]
		isQueued := func(p pending) bool { return p.Name == name }
		// A profile that was missing at start-up and has been created since was deleted too, if an older record has it.
		goneSinceRecord := now.Profiles.Lookup(name) == nil || h.time.Before(r.started) && slices.ContainsFunc(r.live, isQueued)
		if !wasThere && !h.deleted && goneSinceRecord {
			r.found[name] = pending{Change: cluster.Change{Name: name, Initial: true}, at: r.started}
		}
	}
	for name, found := range r.found {
		h, recorded := heads[name]
		if found.Entry != nil && found.Entry.Profile != nil && found.Entry.Profile.Revision() == h.revision {
			delete(r.found, name)
			continue
		}
		found.unrecorded = !recorded
		r.found[name] = found
	}
	return nil
}
