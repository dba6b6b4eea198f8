package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Records are read by name, one after another. A listing by label would make the API server go through every profile's.

// cursor is what is known of one profile's record numbers.
type cursor struct {
	// from is a record that no waiting change precedes, or 0.
	from int64
	// highest is the highest number that is known to have been taken.
	highest int64
}

func (r *Recorder) cursorOf(profile string) cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cursors[profiles.Slug(profile)]
}

func (r *Recorder) advance(profile string, to int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slug := profiles.Slug(profile)
	r.cursors[slug] = cursor{to, max(to, r.cursors[slug].highest)}
}

func (r *Recorder) forget(slug string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cursors, slug)
}

// get returns a nil record for a number that is taken by a damaged one.
func (r *Recorder) get(ctx context.Context, name string, number int64) (record *records.Record, taken bool, err error) {
	object, err := r.client.AppsV1().ControllerRevisions(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	if record, damaged := records.Decode(object); damaged == nil && record.Number == number {
		return record, true, nil
	}
	return nil, true, nil
}

// follow visits a profile's sound records from its cursor on, until visit returns false.
// It returns the last that it saw, and the highest number that is taken.
func (r *Recorder) follow(
	ctx context.Context,
	profile string,
	waiting int,
	visit func(*records.Record) bool,
) (last *records.Record, highest int64, err error) {
	at := r.cursorOf(profile)
	// Records expire in order, so while the cursor's own is there, none after it has expired.
	intact := waiting < KeepRecords/2
	if at.from > 0 {
		last, intact, err = r.get(ctx, records.Name(profile, at.from), at.from)
		if err != nil {
			return nil, 0, err
		}
	}
	if !intact {
		at, err = r.findAgain(ctx, profile, at.highest)
		if err != nil {
			return nil, 0, err
		}
	}
	if last != nil && !visit(last) {
		return last, at.highest, nil
	}
	for highest = at.from; ; highest++ {
		record, taken, err := r.get(ctx, records.Name(profile, highest+1), highest+1)
		if err != nil {
			return nil, 0, err
		} else if !taken && highest >= at.highest {
			break
		}
		if record != nil {
			last = record
			if !visit(record) {
				return last, highest + 1, nil
			}
		}
	}
	if last == nil {
		last, err = r.soundBefore(ctx, func(number int64) string { return records.Name(profile, number) }, at.from+1)
	}
	return last, highest, err
}

// soundBefore returns the newest sound record below a number, or nil.
func (r *Recorder) soundBefore(ctx context.Context, nameOf func(int64) string, limit int64) (*records.Record, error) {
	for number := limit - 1; number > max(0, limit-1-KeepRecords); number-- {
		if record, _, err := r.get(ctx, nameOf(number), number); record != nil || err != nil {
			return record, err
		}
	}
	return nil, nil
}

// findAgain is for a replica that has fallen a whole retention behind, or whose records someone has deleted.
// A number that is known to have been taken is not used again, so that its loss shows.
func (r *Recorder) findAgain(ctx context.Context, profile string, taken int64) (cursor, error) {
	found, err := r.survey(ctx, records.Selector(profile), time.Time{})
	at := found[profiles.Slug(profile)].cursor()
	at.highest = max(at.highest, taken)
	at.from = max(0, max(at.from, at.highest-KeepRecords)-1) // The first one is to be visited too.
	return at, err
}

// span holds a profile's record numbers in order.
type span []numbered

type numbered struct {
	number    int64
	isSettled bool
}

func (s span) cursor() (at cursor) {
	for i, record := range s {
		at.highest = record.number
		if i == 0 || record.isSettled {
			at.from = record.number
		}
	}
	at.from = max(at.from, at.highest-KeepRecords)
	return at
}

// survey reads the names of the records, by the slug of their profile. Those created before the time are settled.
func (r *Recorder) survey(ctx context.Context, selector string, before time.Time) (map[string]span, error) {
	spans := map[string]span{}
	err := records.EachName(ctx, r.metadata, r.namespace, selector, func(slug string, number int64, created time.Time) {
		spans[slug] = append(spans[slug], numbered{number, created.Before(before)})
	})
	for slug, s := range spans {
		slices.SortFunc(s, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
		if err == nil {
			spans[slug], err = r.withoutStrays(ctx, slug, s)
		}
	}
	return spans, err
}

// withoutStrays drops from the end what only has a record's name, and does not follow the one before.
func (r *Recorder) withoutStrays(ctx context.Context, slug string, s span) (span, error) {
	for last := len(s) - 1; last > 0 && s[last].number != s[last-1].number+1; last-- {
		if record, _, err := r.get(
			ctx,
			records.NameBySlug(slug, s[last].number),
			s[last].number,
		); record != nil ||
			err != nil {
			return s, err
		}
		s = s[:last]
	}
	return s, nil
}
