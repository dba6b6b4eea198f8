package history

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
)

// Retention.
const (
	// KeepRecords is how many of a profile's newest records are kept.
	KeepRecords = 100
	// KeepDeleted is how long a deleted profile's records are kept.
	KeepDeleted = 365 * 24 * time.Hour
)

// record stores one change, unless another replica has. waiting is the length of the profile's backlog.
func (r *Recorder) record(ctx context.Context, change pending, waiting int) error {
	const largeProfile = 256 << 10
	if change.Size > largeProfile {
		r.large.Lock()
		defer r.large.Unlock()
	}
	// Losing a race for a number means that there is a new record to look at.
	const attempts = 10
	for attempt := 1; ; attempt++ {
		err := r.append(ctx, change, waiting)
		if !apierrors.IsAlreadyExists(err) || attempt == attempts {
			return err
		}
	}
}

func causeOf(write cluster.Write) records.Cause {
	return records.Cause{
		Kind:            write.Object.Kind,
		Name:            write.Object.Name,
		UID:             write.UID,
		ResourceVersion: write.ResourceVersion,
		Deleted:         write.Deleted,
	}
}

// isAfter reports whether c is a later write than other, to the same object.
func isAfter(c, other records.Cause) bool {
	return c.UID != "" && c.UID == other.UID && !other.Deleted &&
		(c.Deleted || cluster.IsOlder(other.ResourceVersion, c.ResourceVersion))
}

// append makes one attempt to store a change as the profile's next record. It fails with AlreadyExists if another
// replica takes the number first.
func (r *Recorder) append(ctx context.Context, change pending, waiting int) error {
	cause := causeOf(change.Cause)
	sawLaterWrite := false
	// Reading stops at the change's own record. What start-up found is always compared with the newest record.
	readOn := func(stored *records.Record) bool {
		sawLaterWrite = sawLaterWrite || isAfter(stored.Cause, cause)
		return change.Initial || stored.Cause != cause
	}
	last, highest, err := r.follow(ctx, change.Name, waiting, readOn)
	if err != nil {
		return err
	}
	last = cmp.Or(last, &records.Record{Action: records.Delete}) // A profile with no record did not exist.

	// What start-up found is compared by content, unless the record is abridged and so may lack that.
	isRecorded := last.Cause == cause && (!change.Initial || last.Abridged)
	if isRecorded {
		r.advance(change.Name, last.Number)
		return r.addWitnesses(ctx, records.Name(change.Name, last.Number), change.witnesses)
	}
	isOvertaken := sawLaterWrite || change.Initial && last.Time.After(change.at)
	if isOvertaken {
		return nil // Another replica has already recorded a later state, and this one must not follow it.
	}

	seals, err := r.seal(ctx, change.profile())
	if err != nil {
		return err
	}
	change.gap = change.gap || hasUnmarkedLoss(change, last)
	record, err := describe(change, seals, last)
	if err != nil || record == nil {
		if change.Initial && last.Number > 0 {
			r.advance(change.Name, last.Number)
		}
		return err
	}
	record.Number = highest + 1
	record.Cause = cause
	record.Gap = record.Gap || last.Number != highest // The records in between are damaged or gone.
	return r.store(ctx, record, change.witnesses)
}

// hasUnmarkedLoss reports whether a replica died with changes to the profile that came after the last record, and
// no other replica has marked that gap yet.
func hasUnmarkedLoss(change pending, last *records.Record) bool {
	isMarked := last.Gap && last.Late && last.Cause == causeOf(change.Cause)
	return change.lostUpTo != "" && !isMarked && cluster.IsOlder(last.Cause.ResourceVersion, change.lostUpTo)
}

// store creates a numbered record, announces it, and deletes the record that it pushes out of retention.
func (r *Recorder) store(ctx context.Context, record *records.Record, witnesses map[string]string) error {
	object, err := record.Object(witnesses)
	if err != nil {
		return err
	}
	if err := r.archive.create(ctx, object); err != nil {
		return err
	}
	r.advance(record.Profile, record.Number)

	record.State, record.Secrets = nil, nil // An announcement needs neither, and should not keep them in memory.
	if record.Late {
		r.announce(ctx, *record)
	} else {
		r.announcing.Go(func() { r.announce(ctx, *record) })
	}
	if record.Number > KeepRecords {
		r.expire(ctx, records.Name(record.Profile, record.Number-KeepRecords))
	}
	return nil
}

// addWitnesses adds the users whom this replica saw to a record that is already stored.
func (r *Recorder) addWitnesses(ctx context.Context, name string, witnesses map[string]string) error {
	if len(witnesses) == 0 {
		return nil
	}
	return kube.IgnoreNotFound(r.archive.annotate(ctx, name, witnesses))
}

// expire deletes a record that is past retention. A failure is only logged, since the daily pass tries again.
func (r *Recorder) expire(ctx context.Context, name string) {
	err := r.archive.delete(ctx, name)
	if kube.IgnoreNotFound(err) != nil {
		slog.Error("could not delete an old history record", "record", name, "error", err)
	}
}
