package history

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podtailor/podtailor/internal/cluster"
	"github.com/podtailor/podtailor/internal/cluster/kube"
	"github.com/podtailor/podtailor/internal/cluster/records"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// Retention.
const (
	// KeepRecords is how many of a profile's newest records are kept.
	KeepRecords = 100
	// KeepDeleted is how long a deleted profile's records are kept.
	KeepDeleted = 365 * 24 * time.Hour
)

// record stores one change, unless another replica has.
func (r *Recorder) record(ctx context.Context, change pending, waiting int) error {
	if largeProfile := 256 << 10; change.Size > largeProfile {
		r.large.Lock()
		defer r.large.Unlock()
	}
	// Losing a race for a number means that there is a new record to look at.
	const attempts = 10
	for attempt := 1; ; attempt++ {
		if err := r.append(ctx, change, waiting); !apierrors.IsAlreadyExists(err) || attempt == attempts {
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

func (r *Recorder) append(ctx context.Context, change pending, waiting int) error {
	cause, overtaken := causeOf(change.Cause), false
	last, number, err := r.follow(ctx, change.Name, waiting, func(earlier *records.Record) bool {
		overtaken = overtaken || isAfter(earlier.Cause, cause)
		return change.Initial || earlier.Cause != cause
	})
	last = cmp.Or(last, &records.Record{Action: records.Delete})
	switch {
	case err != nil:
		return err
	case last.Cause == cause && (!change.Initial || last.Abridged):
		r.advance(change.Name, last.Number)
		return r.addWitnesses(ctx, records.Name(change.Name, last.Number), change.witnesses)
	case overtaken || change.Initial && last.Time.After(change.at):
		return nil // Another replica has already recorded a later state, and this one must not follow it.
	}

	seals, err := r.seal(ctx, change.profile())
	if err != nil {
		return err
	}
	isPastLoss := last.Gap && last.Late && last.Cause == cause
	change.gap = change.gap ||
		change.lostUpTo != "" && !isPastLoss && cluster.IsOlder(last.Cause.ResourceVersion, change.lostUpTo)
	record, err := describe(change, seals, last)
	if err != nil || record == nil {
		if change.Initial && last.Number > 0 {
			r.advance(change.Name, last.Number)
		}
		return err
	}
	record.Number, record.Cause, record.Gap = number+1, cause, record.Gap || last.Number != number
	object, err := record.Object(change.witnesses)
	if err != nil {
		return err
	}
	if _, err := r.client.AppsV1().
		ControllerRevisions(r.namespace).
		Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return err
	}
	r.advance(change.Name, record.Number)
	record.State, record.Secrets = nil, nil
	if record.Late {
		r.announce(ctx, *record)
	} else {
		r.announcing.Go(func() { r.announce(ctx, *record) })
	}
	if record.Number > KeepRecords {
		r.expire(ctx, records.Name(change.Name, record.Number-KeepRecords))
	}
	return nil
}

// describe returns the record that leads from last to the change, or nil if nothing differs.
func describe(change pending, seals records.Seals, last *records.Record) (*records.Record, error) {
	record := &records.Record{
		Version: records.Version,
		Profile: change.Name,
		Action:  records.Update,
		Time:    change.at.UTC(),
		Late:    change.Initial,
		Seals:   seals,
		Changes: []profiles.Difference{},
	}
	if record.Time.Before(last.Time) {
		record.Time = last.Time // Replicas' clocks differ, and --at needs the order.
	}
	switch {
	case change.Entry == nil:
		record.Action = records.Delete
	case last.Action == records.Delete:
		record.Action = records.Create
	}
	record.Invalid = change.Entry != nil && change.Entry.Profile == nil
	var err error
	record.State, err = asStored(change.profile())
	if err != nil {
		return nil, err
	}

	if profile := change.profile(); profile != nil {
		record.Revision, record.Secrets = profile.Revision(), profile.ShownSecrets()
	}
	record.Changes = changesBetween(last, record)
	if len(record.Changes) == 0 && record.Invalid == last.Invalid && !change.gap {
		return nil, nil
	}
	// What start-up finds may be the sum of several changes.
	record.Gap = change.gap || change.Initial && last.Number > 0
	return record, nil
}

// changesBetween compares the states with all of each secret hidden, since an older record has no more. The seals say which secrets changed.
func changesBetween(last, next *records.Record) []profiles.Difference {
	changes := append([]profiles.Difference{}, profiles.Diff(last.State, next.State)...)
	was, is := secretsOf(last), secretsOf(next)
	changes = slices.DeleteFunc(
		changes,
		func(d profiles.Difference) bool { return was[d.Field] != nil || is[d.Field] != nil },
	)
	for field := range was {
		if is[field] == nil {
			changes = append(changes, profiles.Difference{Field: field, Old: was[field]})
		}
	}
	for name := range next.Secrets {
		field := secretField(name)
		if was[field] == nil || sealChanged(last.Seals, next.Seals, name) ||
			last.Secrets != nil && *was[field] != *is[field] {
			changes = append(changes, profiles.Difference{Field: field, Old: was[field], New: is[field]})
		}
	}
	slices.SortFunc(changes, func(a, b profiles.Difference) int { return strings.Compare(a.Field, b.Field) })
	return changes
}

func secretField(name string) string { return "secrets[" + name + "]" }

// secretsOf describes each of a record's secrets, by its field.
func secretsOf(record *records.Record) map[string]*string {
	described := map[string]*string{}
	if shown := record.Shown(); shown != nil {
		for name, secret := range shown.Secrets {
			described[secretField(name)] = new(secret.Describe())
		}
	}
	return described
}

// asStored returns the profile as a record gives it back, with no secret's text.
func asStored(profile *profiles.Profile) (stored *profiles.Profile, err error) {
	encoded, err := json.Marshal(profile)
	if err == nil {
		err = json.Unmarshal(encoded, &stored)
	}
	return stored, err
}

func (r *Recorder) addWitnesses(ctx context.Context, name string, witnesses map[string]string) error {
	if len(witnesses) == 0 {
		return nil
	}
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": witnesses}})
	if err == nil {
		_, err = r.client.AppsV1().
			ControllerRevisions(r.namespace).
			Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return kube.IgnoreNotFound(err)
}

// expire gives up on failure: the daily pass tries again.
func (r *Recorder) expire(ctx context.Context, name string) {
	if err := r.client.AppsV1().
		ControllerRevisions(r.namespace).
		Delete(ctx, name, metav1.DeleteOptions{}); kube.IgnoreNotFound(
		err,
	) != nil {
		slog.Error("could not delete an old history record", "record", name, "error", err)
	}
}
