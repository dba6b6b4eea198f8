package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// A profile's records are read by name, one after another. A listing by label would make the API server go through
// the records of every profile.

// cursor is what is known of one profile's record numbers.
type cursor struct {
	// from is the number at which reading starts, or 0. No waiting change has its record before it.
	from int64
	// highest is the highest number that is known to have been taken.
	highest int64
}

func (r *Recorder) cursorOf(profile string) cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cursors[profiles.Slug(profile)]
}

// advance moves a profile's cursor to a record that is known to exist.
func (r *Recorder) advance(profile string, to int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slug := profiles.Slug(profile)
	r.cursors[slug] = cursor{from: to, highest: max(to, r.cursors[slug].highest)}
}

func (r *Recorder) forget(slug string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cursors, slug)
}

// get reads one record. If an object has the name but is damaged, the record is nil and taken is true.
func (r *Recorder) get(ctx context.Context, name string, number int64) (record *records.Record, taken bool, err error) {
	object, err := r.archive.get(ctx, name)
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	if record, damaged := records.Decode(object); damaged == nil && record.Number == number {
		return record, true, nil
	}
	return nil, true, nil
}

// follow visits a profile's sound (undamaged) records from its cursor on, until visit returns false. It returns the
// last that it saw and, if it read to the end, the highest number that is taken.
func (r *Recorder) follow(
	ctx context.Context,
	profile string,
	waiting int,
	visit func(*records.Record) bool,
) (last *records.Record, highest int64, err error) {
	nameOf := func(number int64) string { return records.Name(profile, number) }
	at := r.cursorOf(profile)
	// intact means that no record after the cursor has expired. Records expire in order, so that holds while the
	// cursor's own is there. With no cursor, it is assumed unless this replica is far behind.
	intact := waiting < KeepRecords/2
	if at.from > 0 {
		last, intact, err = r.get(ctx, nameOf(at.from), at.from)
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
		record, taken, err := r.get(ctx, nameOf(highest+1), highest+1)
		if err != nil {
			return nil, 0, err
		}
		if !taken && highest >= at.highest {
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
		last, err = r.soundBefore(ctx, nameOf, at.from+1)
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

// findAgain works out a profile's cursor from a listing. That is needed when this replica has fallen a whole
// retention behind, or someone has deleted records. A number that is known to have been taken is not used again, so
// that its loss shows.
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
	number int64
	// isSettled is set for a record that is too old to be that of a waiting change.
	isSettled bool
}

// cursor returns a cursor that starts at the newest settled record, or else at the oldest, but within retention.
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

// survey lists the numbers of the stored records, by the slug of their profile. Those that were created before the
// given time count as settled.
func (r *Recorder) survey(ctx context.Context, selector string, before time.Time) (map[string]span, error) {
	spans := map[string]span{}
	err := r.archive.eachName(ctx, selector, func(slug string, number int64, created time.Time) {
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

// withoutStrays drops strays from the end of a span, so that the numbering does not jump to them. A stray is an
// object that is named like a record but is not a sound one, and whose number does not follow the one before.
func (r *Recorder) withoutStrays(ctx context.Context, slug string, s span) (span, error) {
	for last := len(s) - 1; last > 0 && s[last].number != s[last-1].number+1; last-- {
		number := s[last].number
		record, _, err := r.get(ctx, records.NameBySlug(slug, number), number)
		if record != nil || err != nil {
			return s, err
		}
		s = s[:last]
	}
	return s, nil
}
